"""Polars frames. A lazy one is collected, and its result made lazy again."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from tarry.frames.base import Frame, Name, Result
from tarry.frames.geoarrow import declared_geometries


class PolarsFrame(Frame):
    def __init__(self, df: pl.DataFrame | pl.LazyFrame) -> None:
        super().__init__()
        self.lazy = isinstance(df, pl.LazyFrame)
        self.df = df.collect() if isinstance(df, pl.LazyFrame) else df
        self.names = self.df.columns
        self.rows = self.df.height

    def geometries(self) -> dict[Name, Any]:
        extensions = [name for name, kind in self.df.schema.items() if hasattr(kind, "ext_name")]
        if not extensions:
            return {}
        return dict(declared_geometries(self.df[extensions].clear().to_arrow().schema).items())

    def _to_arrow(self, name: Name) -> pa.ChunkedArray:
        series = self.df.get_column(str(name))
        if series.dtype == pl.Object:
            raise pa.ArrowTypeError("Python objects")
        return pa.chunked_array(series)

    def to_table(self) -> pa.Table:
        return self.df.to_arrow()

    def with_columns(self, result: Result) -> Any:
        return self._like_input(self.df.with_columns(_series(result)))

    def summary(self, id_fields: Sequence[Name], id_rows: pa.Array, result: Result) -> Any:
        rows = pl.Series(id_rows)
        ids = [self.df.get_column(str(name)).gather(rows) for name in id_fields]
        return self._like_input(pl.DataFrame([*ids, *_series(result)]))

    def _like_input(self, df: pl.DataFrame) -> Any:
        return df.lazy() if self.lazy else df


def _series(result: Result) -> list[pl.Series]:
    return pl.DataFrame(result.columns).get_columns()
