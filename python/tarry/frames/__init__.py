"""One view of every kind of frame."""

import sys
from typing import Any

import pyarrow as pa

from tarry.errors import TarryError, require
from tarry.frames.arrow import ArrowFrame, to_batch
from tarry.frames.base import Frame
from tarry.frames.dicts import DictFrame


def wrap(df: Any) -> Frame:
    if isinstance(df, Frame):
        return df
    if isinstance(df, list | tuple):
        return DictFrame(df)
    # A library that is not imported yet cannot have made the frame.
    if (pandas := sys.modules.get("pandas")) and isinstance(df, pandas.DataFrame):
        from tarry.frames.pandas import PandasFrame

        return PandasFrame(df)
    if (polars := sys.modules.get("polars")) and isinstance(
        df, polars.DataFrame | polars.LazyFrame
    ):
        from tarry.frames.polars import PolarsFrame

        return PolarsFrame(df)
    if isinstance(df, pa.Table | pa.RecordBatch):
        return ArrowFrame(df)
    if hasattr(df, "__arrow_c_stream__"):
        try:
            return ArrowFrame(pa.RecordBatchReader.from_stream(df).read_all())
        except pa.ArrowInvalid as error:
            raise TarryError(f"cannot read this {type(df).__name__} as a table: {error}") from error
    raise TarryError(
        f"expected a pandas, Polars, Arrow or Spark frame, not a {type(df).__name__}: "
        "tarry.read opens a file as one"
    )


def from_table(kind: str, table: pa.Table) -> Any:
    """A frame of the given `Frame.kind`."""
    if kind in ("polars", "lazy") and len(set(table.column_names)) < table.num_columns:
        raise TarryError("several columns have the same name: rename or drop the others")
    try:
        return _converted(kind, table)
    except TarryError:
        raise
    except (pa.ArrowException, ValueError, OverflowError, NotImplementedError) as error:
        raise TarryError(
            f"these rows do not convert to {kind} ({error}): give that kind"
        ) from error


def _with_signed_codes(table: pa.Table) -> pa.Table:
    """Polars' categories have unsigned ones, which pyarrow 21 cannot give to pandas."""
    for index, field in enumerate(table.schema):
        kind = field.type
        if pa.types.is_dictionary(kind) and pa.types.is_unsigned_integer(kind.index_type):
            kind = pa.dictionary(pa.int64(), kind.value_type, kind.ordered)
            table = table.set_column(index, field.with_type(kind), table[index].cast(kind))
    return table


def _converted(kind: str, table: pa.Table) -> Any:
    if kind in ("polars", "lazy"):
        df = require("polars", extra="polars").DataFrame(table)
        return df.lazy() if kind == "lazy" else df
    table = _with_signed_codes(table) if kind in ("pandas", "geopandas") else table
    if kind == "geopandas":
        return require("geopandas", extra="geo").GeoDataFrame.from_arrow(table)
    if kind == "pandas":
        return table.to_pandas()
    if kind == "dicts":
        return table.to_pylist()
    return to_batch(table) if kind == "batch" else table
