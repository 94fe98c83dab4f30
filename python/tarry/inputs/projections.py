"""Coordinate systems that only pyproj knows."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from pyproj import CRS, Geod, Transformer
from pyproj.exceptions import ProjError

from tarry.errors import TarryError, require
from tarry.frames.base import Axes
from tarry.inputs.systems import System, to_floats

# A projection that stretches any direction by more than this is not measured on its plane.
MOST_DISTORTION = 0.005
_STEP_METRES = 100.0
# About two metres, which is as well as WGS 84 itself is defined.
_SAME_DEGREES = 2e-5
# Each thread has to build the transformation again.
_LEAST_ROWS_A_THREAD = 50_000


def judge_crs(given: Any, axes: Axes) -> System:
    try:
        name = json.dumps(given) if isinstance(given, dict) else getattr(given, "srs", given)
        crs, system = _judge_by_definition(name)
        if "plane" in system.coordinates and crs.is_projected:
            # Data can lie far outside the area that a projection was made for.
            rows = np.linspace(0, len(axes[0]) - 1, min(len(axes[0]), 64)).astype(int)
            if _distorts(crs, *(to_floats(axis.take(rows)) for axis in axes)):
                return System.degrees(crs, unprojected=True)
    except (ProjError, TypeError, ValueError) as error:
        raise TarryError(
            f"{str(given)[:80]!r} is not a known coordinate system of the Earth: set wkid to an "
            "EPSG code such as 4326, or to 'planar'"
        ) from error
    return system


def reproject(source: Any, target: Any, x: Any, y: Any) -> Axes:
    return _transformed(_transformer(source, target), x, y, "FORWARD")


def from_degrees(crs: CRS, x: Any, y: Any) -> Axes:
    return _transformed(_transformer(crs), x, y, "INVERSE")


def shapes_from_degrees(crs: CRS, wkb: pa.Array) -> pa.Array:
    shapely = require("shapely", extra="geo")
    shapes = shapely.from_wkb(wkb.to_numpy(zero_copy_only=False))
    shapes = shapely.transform(
        shapes, lambda points: np.column_stack(from_degrees(crs, *map(pa.array, points.T)))
    )
    return pa.array(shapely.to_wkb(shapes), wkb.type)


def _transformed(transformer: Transformer, x: Any, y: Any, direction: str) -> Axes:
    """pyproj releases the GIL, and keeps a transformation for each thread."""

    def transform(xs: Any, ys: Any) -> None:
        # pyproj gives a single point back as numbers, and not in place.
        xs[:], ys[:] = transformer.transform(xs, ys, direction=direction, inplace=True)

    x, y = (np.array(to_floats(axis)) for axis in (x, y))
    if (threads := min(len(x) // _LEAST_ROWS_A_THREAD, _most_threads())) < 2:
        transform(x, y)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(transform, np.array_split(x, threads), np.array_split(y, threads)))
    return pa.array(x), pa.array(y)


def _most_threads() -> int:
    """The core refuses a limit that is no number."""
    limit = os.environ.get("TARRY_THREADS", "")
    return int(limit) if limit.isdecimal() else pa.cpu_count()


@lru_cache(maxsize=64)
def _judge_by_definition(name: str | int) -> tuple[CRS, System]:
    is_esri_code = isinstance(name, int) and name > 32767
    crs = CRS.from_user_input(f"ESRI:{name}" if is_esri_code else name)
    unit = crs.axis_info[0].unit_conversion_factor if crs.axis_info else 1.0
    if crs.is_geographic:
        return crs, System.degrees(crs, unprojected=not _is_like_wgs84(crs, unit))
    if crs.is_engineering:
        return crs, System.plane(crs, unit)
    if not crs.is_projected:
        raise ProjError("no map has these coordinates")
    if crs.equals(CRS.from_epsg(3857)):
        return crs, System.web_mercator(crs)
    if crs.area_of_use:
        points = _transformer(crs).transform(*_all_over(crs), direction="INVERSE")
        if _distorts(crs, *points):
            return crs, System.degrees(crs, unprojected=True)
    return crs, System.plane(crs, unit)


@lru_cache(maxsize=64)
def _transformer(crs: CRS, target: Any = 4326) -> Transformer:
    return Transformer.from_crs(crs, target, always_xy=True)


def _all_over(crs: CRS) -> tuple[Any, Any]:
    """Longitudes and latitudes across the area that a system is for."""
    west, south, east, north = crs.area_of_use.bounds if crs.area_of_use else (-180, -80, 180, 80)
    east = east if east > west else east + 360
    lon, lat = np.meshgrid(np.linspace(west, east, 7), np.linspace(south, north, 7))
    return lon.ravel(), lat.ravel()


def _is_like_wgs84(crs: CRS, radians_per_unit: float) -> bool:
    """Older datums are hundreds of metres off, and some count from another meridian."""
    given = _all_over(crs)
    shifts = (np.subtract(_transformer(crs).transform(*given), given) + 180) % 360 - 180
    is_same = np.abs(shifts).max(axis=0) <= _SAME_DEGREES
    return bool(np.isclose(radians_per_unit, np.radians(1)) and is_same.mean() > 0.9)


def _distorts(crs: CRS, x: Any, y: Any) -> bool:
    """Whether a short step on the map, from any of these points, is much off on the ground."""
    angles = np.linspace(0, np.pi, 8, endpoint=False)[:, None]
    step = _STEP_METRES / crs.axis_info[0].unit_conversion_factor
    transform = _transformer(crs).transform
    start = transform(np.tile(x, len(angles)), np.tile(y, len(angles)))
    end = transform((x + step * np.cos(angles)).ravel(), (y + step * np.sin(angles)).ravel())
    metres = np.asarray(Geod(ellps="WGS84").inv(*start, *end)[2])
    stretch = np.abs(metres[np.isfinite(metres)] / _STEP_METRES - 1)
    return bool((stretch > MOST_DISTORTION).any())
