"""Coordinate systems that only pyproj knows."""

import json
from functools import lru_cache, partial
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


def to_degrees(crs: CRS, x: Any, y: Any) -> Axes:
    return _arrays(_transformer(crs).transform(to_floats(x), to_floats(y)))


def reproject(source: Any, target: Any, x: Any, y: Any) -> Axes:
    return _arrays(_transformer(source, target).transform(to_floats(x), to_floats(y)))


def from_degrees(crs: CRS, x: Any, y: Any) -> Axes:
    return _arrays(_transformer(crs).transform(to_floats(x), to_floats(y), direction="INVERSE"))


def shapes_from_degrees(crs: CRS, wkb: pa.Array) -> pa.Array:
    shapely = require("shapely", extra="geo")
    shapes = shapely.from_wkb(wkb.to_numpy(zero_copy_only=False))
    project = partial(_transformer(crs).transform, direction="INVERSE")
    shapes = shapely.transform(shapes, lambda points: np.column_stack(project(*points.T)))
    return pa.array(shapely.to_wkb(shapes), wkb.type)


def _arrays(pair: Any) -> Axes:
    return pa.array(np.atleast_1d(pair[0])), pa.array(np.atleast_1d(pair[1]))


@lru_cache(maxsize=64)
def _judge_by_definition(name: str | int) -> tuple[CRS, System]:
    is_esri_code = isinstance(name, int) and name > 32767
    crs = CRS.from_user_input(f"ESRI:{name}" if is_esri_code else name)
    unit = crs.axis_info[0].unit_conversion_factor if crs.axis_info else 1.0
    if crs.is_geographic:
        return crs, System.degrees(crs, unprojected=not np.isclose(unit, np.radians(1)))
    if crs.is_engineering:
        return crs, System.plane(crs, unit)
    if not crs.is_projected:
        raise ProjError("no map has these coordinates")
    if crs.equals(CRS.from_epsg(3857)):
        return crs, System.web_mercator(crs)
    if area := crs.area_of_use:
        east = area.east if area.east > area.west else area.east + 360
        grid = np.meshgrid(np.linspace(area.west, east, 7), np.linspace(area.south, area.north, 7))
        points = _transformer(crs).transform(grid[0].ravel(), grid[1].ravel(), direction="INVERSE")
        if _distorts(crs, *points):
            return crs, System.degrees(crs, unprojected=True)
    return crs, System.plane(crs, unit)


@lru_cache(maxsize=64)
def _transformer(crs: CRS, target: Any = 4326) -> Transformer:
    return Transformer.from_crs(crs, target, always_xy=True)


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
