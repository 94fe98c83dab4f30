"""Any source of fences as `Shapes`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import shapely

from tarry.errors import TarryError
from tarry.fences.geojson import check_depth, from_geojson, is_geojson, parse_geojson
from tarry.fences.shapes import Shapes, bad_fence
from tarry.files import read
from tarry.files.formats import suffix_of
from tarry.frames import from_table, wrap
from tarry.frames.geoarrow import with_extension_metadata
from tarry.inputs.fields import find_position
from tarry.inputs.names import named, plain
from tarry.inputs.systems import axes, to_floats
from tarry.operators import is_spark
from tarry.options import as_path

_WKT = re.compile(
    r"\s*(MULTI|GEOMETRY)?(POINT|LINESTRING|POLYGON|COLLECTION)[\sZM]*(\(|EMPTY)", re.I
)


def read_shapes(source: Any, name: Any = 0) -> Shapes:
    """`name` is the id of a source that is a single shape."""
    if source is None or isinstance(source, shapely.Geometry):
        return Shapes([source], [name])
    if isinstance(source, str) and source.lstrip("\ufeff \t\r\n").startswith(("{", "[")):
        return parse_geojson(source.lstrip("\ufeff"))
    if isinstance(source, bytes) or (isinstance(source, str) and _WKT.match(source)):
        return Shapes([_parse(source, name)], [name])
    if isinstance(source, str | os.PathLike):
        return _from_file(as_path(source))
    if isinstance(source, Mapping):
        return from_geojson(source) if is_geojson(source) else _from_items(source)
    if isinstance(source, geopandas.GeoSeries):
        return Shapes(np.asarray(source.array), source.index, crs=source.crs)
    if isinstance(source, pd.Series):
        return _from_items(dict(enumerate(source)), source.index)
    if isinstance(source, list | tuple | np.ndarray) and not _is_rows(source):
        return _from_items(dict(enumerate(source)))
    if not isinstance(source, pd.DataFrame) and hasattr(source, "__geo_interface__"):
        return from_geojson(source.__geo_interface__)
    return _from_frame(source.toArrow() if is_spark(source) else source)


def _is_rows(items: Any) -> bool:
    return len(items) > 0 and isinstance(items[0], Mapping) and not is_geojson(items[0])


def _parse(shape: str | bytes, name: Any) -> Any:
    try:
        with np.errstate(invalid="ignore"):
            if isinstance(shape, bytes):
                return shapely.from_wkb(shape)
            check_depth(shape)
            return shapely.from_wkt(shape)
    except (shapely.errors.ShapelyError, NotImplementedError) as error:
        fault = f"has too few points, or is not a geometry ({str(error)[:100].strip()}): correct it"
        raise bad_fence(name, fault) from error


def _from_items(items: Mapping[Any, Any], ids: Any = None) -> Shapes:
    ids, values = list(items if ids is None else ids), list(items.values())
    if all(isinstance(value, shapely.Geometry) for value in values):
        return Shapes(values, ids)
    parts = list(map(read_part, values, ids))
    crs = next((part.crs for part in parts if part.crs is not None), None)
    return Shapes(
        np.concatenate([in_system(part, crs) for part in parts]),
        [own for own, part in zip(ids, parts, strict=True) for _ in part.geometries],
        pd.concat([part.fields.reindex(range(len(part.ids))) for part in parts], ignore_index=True),
        crs,
    )


def read_part(source: Any, fence_id: Any) -> Shapes:
    """A source that is all one fence."""
    if isinstance(source, Mapping) and not is_geojson(source):
        raise bad_fence(fence_id, "is a dict that is not GeoJSON: give it a type and coordinates")
    if isinstance(source, list | tuple) and any(isinstance(v, list | tuple) for v in source):
        raise bad_fence(fence_id, "is a list of lists: make it a shapely Polygon or LineString")
    try:
        shapes = read_shapes(source, fence_id)
    except TarryError as error:
        raise TarryError(
            re.sub(r"^(fence \S+ )?", lambda _: f"fence {fence_id!r}: ", str(error))
        ) from error
    return shapes if len(shapes.geometries) else Shapes([None], [fence_id])


def in_system(shapes: Shapes, crs: Any) -> Any:
    if crs is None or shapes.crs is None:
        return shapes.geometries
    return np.asarray(geopandas.array.from_shapely(shapes.geometries, shapes.crs).to_crs(crs))


def _from_file(path: Path) -> Shapes:
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists fails on a name that is too long)
        raise TarryError(f"{str(path)[:200]!r} is no file, GeoJSON or WKT: check the fences")
    if suffix_of(path) in (".csv", ".tsv", ".txt", ".parquet", ".geoparquet"):
        return _from_frame(read(path))
    try:
        if path.suffix.lower() in (".json", ".geojson", ".wkt"):
            text = path.read_text("utf-8-sig")
            return (
                Shapes([_parse(text, 0)]) if path.suffix.lower() == ".wkt" else parse_geojson(text)
            )
        return _from_frame(pyogrio.read_dataframe(path, on_invalid="ignore"))
    except (OSError, UnicodeError, RuntimeError) as error:
        raise TarryError(f"cannot read fences from {path} ({error}): check the file") from error


def _from_frame(df: Any) -> Shapes:
    frame = wrap(df)
    if not isinstance(df, pd.DataFrame):
        table = with_extension_metadata(frame.to_table())
        frame = wrap(df := from_table("geopandas" if frame.geometries() else "pandas", table))
    geometries: Any
    fields, crs = df.reset_index(drop=True), None
    if declared := frame.main_geometries():
        geometries, crs = np.asarray(df[declared[0]].array), frame.geometries()[declared[0]]
    elif shapes := named("geometry", df.columns) or [n for n in df.columns if plain(n) == "wkt"]:
        values = df[shapes[0]].astype(object).where(df[shapes[0]].notna(), None)
        geometries = [
            _parse(value, name) if isinstance(value, str | bytes) else value
            for name, value in values.items()
        ]
    else:
        geometries = shapely.points(*map(to_floats, axes(frame, find_position(frame, None, None))))
    if df.index.name is not None and df.index.name not in fields:
        fields = fields.assign(**{str(df.index.name): df.index})
    return Shapes(geometries, df.index, fields, crs)
