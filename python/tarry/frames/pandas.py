"""pandas and GeoPandas frames. Index levels count as columns."""

import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tarry.errors import require
from tarry.frames.arrow import take
from tarry.frames.base import Frame, Name, Result, from_objects
from tarry.inputs.names import named

# Less than this is quicker to copy.
_LEAST_LENT_BYTES = 1 << 16


class PandasFrame(Frame):
    def __init__(self, df: pd.DataFrame) -> None:
        super().__init__()
        self.df = df
        self._arrays: dict[Name, Any] = {}
        self.rows = len(df)
        columns = [None if name is pd.NA else name for name in df.columns.tolist()]
        self.levels: dict[Name, int] = {}
        self.time_indexes: list[Name] = []
        for level, name in enumerate(df.index.names):
            values = df.index.levels[level] if df.index.nlevels > 1 else df.index
            is_times = isinstance(values, pd.DatetimeIndex)
            # Unless it only numbers the rows, it may tell tracks apart.
            if name is None and (is_times or df.index.nlevels > 1 or values.dtype.kind == "O"):
                name = f"(index level {level})"
            if is_times:
                self.time_indexes.append(name)
            if name is not None and name not in columns:
                self.levels[name] = level
        self.names = [*columns, *self.levels]
        geopandas = sys.modules.get("geopandas")
        self.geopandas = geopandas if geopandas and isinstance(df, geopandas.GeoDataFrame) else None
        self.kind = "geopandas" if self.geopandas else "pandas"

    def geometries(self) -> dict[Name, Any]:
        if "geopandas" not in sys.modules:
            return {}
        kinds = zip(self.names, self.df.dtypes.tolist(), strict=False)
        return {name: self._values(name).crs for name, kind in kinds if kind.name == "geometry"}

    def main_geometries(self) -> list[Name]:
        if self.geopandas and self.df.active_geometry_name in self.names:
            return [self.df.active_geometry_name]
        return super().main_geometries()

    def points(self, name: Name) -> tuple[pa.ChunkedArray, pa.ChunkedArray] | None:
        values, shapely = self._values(name), sys.modules.get("shapely")
        if shapely is None or str(values.dtype) not in ("geometry", "object"):
            return super().points(name)
        shapes = np.asarray(values)
        present = shapely.is_geometry(shapes)
        if not present.any() and str(values.dtype) == "object":
            return super().points(name)
        shapes = np.where(present, shapes, np.array(None))
        if ((shapely.get_type_id(shapes) > 0) & ~shapely.is_empty(shapes)).any():
            return None
        # Unlike get_x, this gives NaN for an empty point under every version of GEOS.
        bounds = shapely.bounds(shapes)
        return pa.chunked_array([bounds[:, 0]]), pa.chunked_array([bounds[:, 1]])

    def _values(self, name: Name) -> Any:
        """A numpy array where pandas holds a plain one, else its extension array."""
        if name not in self._arrays:
            is_level = name in self.levels
            series = (
                self.df.index.get_level_values(self.levels[name]) if is_level else self.df[name]
            )
            self._arrays[name] = (
                series.values if isinstance(series.dtype, np.dtype) else series.array
            )
        return self._arrays[name]

    def _to_arrow(self, name: Name) -> pa.Array | pa.ChunkedArray:
        values = self._values(name)
        # The core knows NaT and NaN, so times and floats need no search for nulls.
        if isinstance(values, pd.arrays.DatetimeArray):
            return pa.array(values.view("i8")).view(pa.timestamp(values.unit, values.tz))
        if isinstance(values, np.ndarray) and values.dtype.kind == "M":
            return pa.array(values.view("i8")).view(pa.from_numpy_dtype(values.dtype))
        if isinstance(values, np.ndarray):
            return from_objects(values) if values.dtype == object else pa.array(values)
        return pa.array(values, from_pandas=True)

    def to_table(self, *, index: bool = False) -> pa.Table:
        df = self.df
        if self.levels and not index:
            if isinstance(df.index, pd.DatetimeIndex) and df.index.name is None:
                df = df.rename_axis("index" if named("time", self.names) else "timestamp")
            df = df.reset_index(list(self.levels.values()))
        if self.geopandas:
            return pa.table(df.to_arrow(index=index))
        return pa.Table.from_pandas(df, preserve_index=index)

    def with_columns(self, result: Result) -> Any:
        # pandas copies a bare array, but takes a Series as it is.
        added = self._from_arrow(result).items()
        return self.df.assign(
            **{name: pd.Series(v, self.df.index, copy=False) for name, v in added}
        )

    def take(self, name: Name, rows: pa.Array) -> Any:
        if isinstance(self._values(name).dtype, pd.ArrowDtype):
            return pd.arrays.ArrowExtensionArray(take(self.column(name), rows))
        return _as_given(self._values(name).take(rows.to_numpy()))

    def summary(self, ids: Mapping[Name, Any], result: Result) -> Any:
        df = _new_frame({**ids, **self._from_arrow(result)}, len(result.columns))
        if "geometry" in result.kinds:
            geopandas = require("geopandas", extra="geo")
            df["geometry"] = geopandas.GeoSeries.from_wkb(df["geometry"], crs=result.crs)
            return geopandas.GeoDataFrame(df)
        if self.geopandas is None or "x" not in result.kinds:
            return df
        # A row's last point stands for it: a centre, or where a trip ends.
        last = len(result.kinds) - 1 - result.kinds[::-1].index("x")
        x, y = (result.columns[index].to_numpy() for index in (last, last + 1))
        points = self.geopandas.points_from_xy(x, y, crs=result.crs)
        return self.geopandas.GeoDataFrame(df, geometry=points)

    def subset(self, rows: Sequence[int], names: Sequence[Name] | None = None) -> Any:
        df = self.df.take(list(rows))
        if names is None:
            return df
        shapes = self.main_geometries() if self.geopandas else []
        return df[[name for name in df.columns if name in names or name in shapes]]

    def concat(self, frames: Sequence[Any]) -> Any:
        return pd.concat(frames)

    def restore(self, name: Name, values: pa.Array) -> Any:
        dtype = self._values(name).dtype
        if isinstance(dtype, pd.CategoricalDtype):
            return _categorical(values.to_pandas(), dtype)
        if isinstance(dtype, np.dtype):
            return _as_given(_writable(values).astype(dtype, copy=False))
        return pd.array(dtype.__from_arrow__(values), dtype=dtype)

    def restore_rows(self, rows: pa.RecordBatch) -> Any:
        table = pa.table(rows)
        df = self.geopandas.GeoDataFrame.from_arrow(table) if self.geopandas else table.to_pandas()
        df.columns = self.df.columns
        for name, dtype, now in zip(df.columns, self.df.dtypes, df.dtypes, strict=True):
            if isinstance(dtype, pd.CategoricalDtype):
                df[name] = _categorical(df[name], dtype)
            elif dtype != now and dtype.kind == now.kind == "O":
                df[name] = df[name].astype(dtype)
        return df

    def _from_arrow(self, result: Result) -> dict[Any, Any]:
        time_dtype = self._values(result.time_field).dtype
        triples = zip(result.columns.schema, result.columns.columns, result.kinds, strict=True)
        return {
            field.name: _to_pandas(column, field, kind, time_dtype)
            for field, column, kind in triples
        }


def _new_frame(columns: dict[Any, Any], rows: int) -> pd.DataFrame:
    # The constructor costs as much as ten thousand fixes. pandas 3 offers a way round it.
    is_ready = all(
        isinstance(c, np.ndarray | pd.arrays.ArrowExtensionArray) for c in columns.values()
    )
    if not is_ready or pd.__version__.startswith("2."):
        return pd.DataFrame(columns, copy=False)
    from pandas.api.internals import create_dataframe_from_blocks

    blocks = [
        (column.reshape(1, rows) if isinstance(column, np.ndarray) else column, np.array([place]))
        for place, column in enumerate(columns.values())
    ]
    names = _index_of(tuple(columns)).view()
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(rows), names)


@lru_cache(maxsize=64)
def _index_of(names: tuple[Any, ...]) -> pd.Index:
    return pd.Index(list(names), tupleize_cols=False)


def _as_given(values: Any) -> Any:
    """A frame would inspect bare objects, and might give them another type."""
    return pd.Series(values, dtype=object) if values.dtype == object else values


def _categorical(values: pd.Series, dtype: pd.CategoricalDtype) -> pd.Categorical:
    new = pd.Index(values.dropna().unique()).difference(dtype.categories)
    return pd.Categorical(
        values, dtype.categories.append(new) if len(new) else dtype.categories, dtype.ordered
    )


def _to_pandas(column: pa.Array, field: pa.Field, kind: str, time_dtype: Any) -> Any:
    """A writable array. Times and durations are stored the way that the time column is."""
    time_dtype = time_dtype if kind in ("time", "duration") else None
    if isinstance(time_dtype, pd.ArrowDtype):
        return pd.arrays.ArrowExtensionArray(column)
    if kind == "measure":
        return _writable(_values_under_nulls(column))
    if pa.types.is_large_string(field.type):
        return column.to_pandas().array
    if field.nullable and pa.types.is_integer(field.type):
        return pd.arrays.IntegerArray(
            _writable(_values_under_nulls(column)), _flags(column.is_null())
        )
    if field.nullable and pa.types.is_boolean(field.type):
        return pd.arrays.BooleanArray(_flags(column), _flags(column.is_null()))
    values = _writable(column)
    if pa.types.is_timestamp(field.type) and field.type.tz:
        zone = getattr(time_dtype, "tz", field.type.tz)
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(zone).array
    if getattr(time_dtype, "na_value", None) is pd.NA and time_dtype.kind in "iuf":
        return pd.array(values, dtype=time_dtype)
    return values


def _flags(column: pa.BooleanArray) -> Any:
    """Many times quicker than pyarrow's own conversion. The core's arrays have no offset."""
    bits = np.frombuffer(column.buffers()[1] or b"", np.uint8)
    return np.unpackbits(bits, count=len(column), bitorder="little").view(bool)


def _values_under_nulls(column: pa.Array) -> pa.Array:
    return pa.Array.from_buffers(column.type, len(column), [None, column.buffers()[1]])


def _writable(column: pa.Array) -> Any:
    """The column's own memory, which pyarrow would only lend. Nothing else refers to a result's."""
    values = column.to_numpy(zero_copy_only=False)
    if values.flags.writeable:
        return values
    if values.nbytes < _LEAST_LENT_BYTES:
        return values.copy()
    interface = values.__array_interface__ | {"data": (values.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=values))
