"""Polars frames. A lazy one is collected, and its result made lazy again."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from tarry.frames.base import Axes, Frame, Name, Result
from tarry.frames.geoarrow import declared_geometries


class PolarsFrame(Frame):
    def __init__(self, df: pl.DataFrame | pl.LazyFrame) -> None:
        super().__init__()
        self.kind = "lazy" if isinstance(df, pl.LazyFrame) else "polars"
        self.df = df.collect() if isinstance(df, pl.LazyFrame) else df
        self.names = self.df.columns
        self.rows = self.df.height

    def geometries(self) -> dict[Name, Any]:
        extensions = [n for n, kind in self.df.schema.items() if isinstance(kind, pl.BaseExtension)]
        if not extensions:
            return {}
        return dict(declared_geometries(self.df[extensions].clear().to_arrow().schema).items())

    def _to_arrow(self, name: Name) -> pa.ChunkedArray:
        series = self.df.get_column(str(name))
        if series.dtype == pl.Object:
            raise pa.ArrowTypeError("Python objects")
        return pa.chunked_array(series)

    def to_table(self, *, index: bool = False) -> pa.Table:
        if pl.Object in self.df.dtypes:
            raise pa.ArrowTypeError("a column holds Python objects")
        return self.df.to_arrow()

    def with_columns(self, result: Result) -> Any:
        return self._like_input(self.df.with_columns(_series(result)))

    def filter(self, kept: pa.BooleanArray) -> Any:
        return self._like_input(self.df.filter(pl.Series(kept)))

    def moved(self, position: tuple[Name, ...], axes: Axes, added: Mapping[str, Any]) -> Any:
        columns = (self.moved_columns(position, axes) | dict(added)).items()
        return self._like_input(self.df.with_columns(self._declared(n, own) for n, own in columns))

    def _declared(self, name: str, values: Any) -> pl.Series:
        """pyarrow drops an extension type that it does not know, and with it the CRS."""
        series, kind = pl.Series(name, values), self.df.schema.get(name)
        is_lost = isinstance(kind, pl.BaseExtension) and series.dtype == kind.ext_storage()
        return series.ext.to(kind) if is_lost and kind is not None else series

    def take(self, name: Name, rows: pa.Array) -> pl.Series:
        return self.df.get_column(str(name)).gather(pl.Series(rows))

    def summary(self, ids: Mapping[Name, Any], result: Result) -> Any:
        return self._like_input(
            pl.DataFrame({str(n): c for n, c in result.after(ids, _series(result)).items()})
        )

    def subset(self, rows: Any, names: Sequence[Name] | None = None) -> Any:
        df = self.df if names is None else self.df[[str(name) for name in names]]
        return self._like_input(df[np.asarray(rows)] if len(rows) else df.clear())

    def concat(self, frames: Sequence[Any]) -> Any:
        return pl.concat(
            [self._like_input(f.lazy().collect()) for f in frames], how="diagonal_relaxed"
        )

    def restore(self, name: Name, values: pa.Array) -> pl.Series:
        return self._recoded(pl.Series(str(name), values))

    def restore_rows(self, rows: pa.RecordBatch) -> Any:
        return self._like_input(pl.DataFrame([self._recoded(own) for own in pl.DataFrame(rows)]))

    def _recoded(self, series: pl.Series) -> pl.Series:
        kind = self.df.schema[series.name]
        if (
            isinstance(kind, pl.Enum)
            and not series.drop_nulls().is_in(kind.categories.to_list()).all()
        ):
            return series
        return series.cast(kind) if isinstance(kind, pl.Categorical | pl.Enum) else series

    def _like_input(self, df: pl.DataFrame) -> Any:
        return df.lazy() if self.kind == "lazy" else df


def _series(result: Result) -> list[pl.Series]:
    return pl.DataFrame(result.columns).get_columns()
