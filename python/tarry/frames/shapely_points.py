"""Points as shapely objects, to and from their coordinates."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from tarry.frames.base import Axes
from tarry.frames.geoarrow import points_like


def coordinates(shapes: Any) -> Axes | None:
    """None if some are not points. Nulls and empty shapes give NaN."""
    if not shapely.is_empty(shapes[shapely.get_type_id(shapes) > 0]).all():
        return None
    # Unlike get_x, this gives NaN for an empty point under every version of GEOS.
    bounds = shapely.bounds(shapes)
    return pa.chunked_array([bounds[:, 0]]), pa.chunked_array([bounds[:, 1]])


def new_points(x: Any, y: Any) -> Any:
    with _no_collection():
        return shapely.points(x, y)


def moved_points(old: Any, x: Any, y: Any) -> Any:
    """They keep their further axes. Where x is NaN, the old value stays."""
    new, is_lost = new_points(x, y), np.isnan(x)
    new[is_lost] = old[is_lost]
    rows = np.flatnonzero(~is_lost)
    high = rows[shapely.get_coordinate_dimension(old[rows] if is_lost.any() else old) > 2]
    if len(high):
        wkb = pa.chunked_array([shapely.to_wkb(old[high])], pa.large_binary())
        wkb = points_like(wkb, pa.array(x[high]), pa.array(y[high]))
        with _no_collection():
            new[high] = shapely.from_wkb(wkb.to_numpy(zero_copy_only=False))
    return new


@contextmanager
def _no_collection() -> Iterator[None]:
    """Python 3.11 looks for cycles again and again as shapes are made: most of the time taken."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
