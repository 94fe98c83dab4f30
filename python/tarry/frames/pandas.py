"""pandas and GeoPandas frames. Index levels count as columns."""

import sys
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tarry.errors import TarryError, require
from tarry.frames.arrow import take
from tarry.frames.base import Axes, Frame, Name, Result, from_objects
from tarry.frames.pandas_arrays import (
    as_given,
    categorical,
    filtered,
    flags,
    from_result,
    new_frame,
    taken,
    writable,
)
from tarry.inputs.names import named

_LEAST_ROWS_FOR_THREADS = 100_000


class PandasFrame(Frame):
    def __init__(self, df: pd.DataFrame) -> None:
        super().__init__()
        self.df = df
        self._arrays: dict[Name, Any] = {}
        self._points: dict[Name, Axes | None] = {}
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

    def points(self, name: Name) -> Axes | None:
        if name not in self._points:
            self._points[name] = self._read_points(name)
        return self._points[name]

    def _read_points(self, name: Name) -> Axes | None:
        if not self._holds_shapes(name):
            return super().points(name)
        from tarry.frames.shapely_points import coordinates

        shapes = np.asarray(values := self._values(name))
        if values.dtype == object:
            shapes = np.where(sys.modules["shapely"].is_geometry(shapes), shapes, np.array(None))
        return coordinates(shapes)

    def _holds_shapes(self, name: Name) -> bool:
        values, shapely = self._values(name), sys.modules.get("shapely")
        if shapely and values.dtype == object:
            return bool(shapely.is_geometry(values).any())
        return str(values.dtype) == "geometry"

    def _values(self, name: Name) -> Any:
        """A numpy array where pandas holds a plain one, else its extension array."""
        if name not in self._arrays:
            self._check_single(name)
            level = self.levels.get(name)
            series = self.df[name] if level is None else self.df.index.get_level_values(level)
            is_plain = isinstance(series.dtype, np.dtype)
            self._arrays[name] = series.values if is_plain else series.array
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

    def filter(self, kept: pa.BooleanArray) -> Any:
        return filtered(self.df, kept) if self._is_plain else self.subset(flags(kept).nonzero()[0])

    @property
    def _is_plain(self) -> bool:
        return type(self.df) is pd.DataFrame and self.df.shape[1] > 0

    def moved(self, position: tuple[Name, ...], axes: Axes, added: Mapping[str, Any]) -> Any:
        df = self.df.assign()
        if any(name in self.levels for name in position):
            raise TarryError("the position is in the index, where it cannot move: reset_index()")
        if len(position) == 2:
            # The first positions are the old columns themselves, if these hold the same numbers.
            for name, axis, old in zip(added, added.values(), position, strict=False):
                is_same = df[old].dtype == np.float64 and not axis.null_count
                df[name] = df[old] if is_same else axis.to_numpy()
            for field, axis in zip(position, axes, strict=True):
                df[field] = pd.Series(writable(axis), df.index, copy=False)
            return df
        df[position[0]] = pd.Series(self._moved_points(position[0], axes), df.index)
        return df.assign(**{name: axis.to_numpy() for name, axis in added.items()})

    def _moved_points(self, name: Name, axes: Axes) -> Any:
        old = self._values(name)
        if not self._holds_shapes(name):
            new = self.moved_columns((name,), axes)[name]
            is_arrow = isinstance(old.dtype, pd.ArrowDtype)
            return pd.arrays.ArrowExtensionArray(new) if is_arrow else new.to_numpy(False)
        from tarry.frames.shapely_points import moved_points

        new = moved_points(np.asarray(old), *(axis.to_numpy(zero_copy_only=False) for axis in axes))
        return new if old.dtype == object else type(old)(new, crs=old.crs)

    def take(self, name: Name, rows: pa.Array) -> Any:
        if isinstance(self._values(name).dtype, pd.ArrowDtype):
            return pd.arrays.ArrowExtensionArray(take(self.column(name), rows))
        return as_given(self._values(name).take(rows.to_numpy()))

    def summary(self, ids: Mapping[Name, Any], result: Result) -> Any:
        df = new_frame(
            result.after(ids, self._from_arrow(result, ids).values()), len(result.columns)
        )
        if "geometry" in result.kinds:
            geopandas = require("geopandas", extra="geo")
            df["geometry"] = geopandas.GeoSeries.from_wkb(df["geometry"], crs=result.crs)
            return geopandas.GeoDataFrame(df)
        if self.geopandas is None or "x" not in result.kinds:
            return df
        # A row's last point stands for it: a centre, or where a trip ends.
        last = len(result.kinds) - 1 - result.kinds[::-1].index("x")
        x, y = (result.columns[index].to_numpy() for index in (last, last + 1))
        from tarry.frames.shapely_points import new_points

        points = self.geopandas.array.from_shapely(new_points(x, y), crs=result.crs)
        return self.geopandas.GeoDataFrame(df, geometry=points, copy=False)

    def subset(self, rows: Any, names: Sequence[Name] | None = None) -> Any:
        rows = np.asarray(rows, np.int64)
        is_large = self._is_plain and len(rows) >= _LEAST_ROWS_FOR_THREADS
        df = taken(self.df, rows) if is_large else self.df.take(rows)
        if names is None:
            return df
        shapes = self.main_geometries() if self.geopandas else []
        return df[[name for name in df.columns if name in names or name in shapes]]

    def concat(self, frames: Sequence[Any]) -> Any:
        return pd.concat(frames)

    def restore(self, name: Name, values: pa.Array) -> Any:
        dtype = self._values(name).dtype
        if isinstance(dtype, pd.CategoricalDtype):
            return categorical(values.to_pandas(), dtype)
        if isinstance(dtype, np.dtype):
            return as_given(writable(values).astype(dtype, copy=False))
        return pd.array(dtype.__from_arrow__(values), dtype=dtype)

    def restore_rows(self, rows: pa.RecordBatch) -> Any:
        table = pa.table(rows)
        df = self.geopandas.GeoDataFrame.from_arrow(table) if self.geopandas else table.to_pandas()
        df.columns = self.df.columns
        for name, dtype, now in zip(df.columns, self.df.dtypes, df.dtypes, strict=True):
            if isinstance(dtype, pd.CategoricalDtype):
                df[name] = categorical(df[name], dtype)
            elif dtype != now and dtype.kind == now.kind == "O":
                df[name] = df[name].astype(dtype)
        return df

    def _from_arrow(self, result: Result, known: Container[Name] = ()) -> dict[Any, Any]:
        time_dtype = None if result.time_field is None else self._values(result.time_field).dtype
        triples = zip(result.columns.schema, result.columns.columns, result.kinds, strict=True)
        return {
            field.name: None
            if field.name in known
            else from_result(column, field, kind, time_dtype)
            for field, column, kind in triples
        }
