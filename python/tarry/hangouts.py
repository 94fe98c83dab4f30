"""Hangouts: a track that holds one geohash cell for long enough."""

import math
from typing import Any, Unpack

from tarry.errors import TarryError
from tarry.operators import FrameT, operator, run
from tarry.options import Duration, SharedOptions, metres, number_within, optional_span, span, whole

MOST_BITS = 60
_METRES_PER_DEGREE = math.radians(6_371_008.8)


@operator
def hangout(
    df: FrameT,
    *,
    cell_size: float = 75,
    min_dwell: Duration = "3min",
    precision: float = 0,
    sample_latitude: float = 37,
    bits: int | None = None,
    max_gap: Duration | None = None,
    **shared: Unpack[SharedOptions],
) -> FrameT:
    """Mark each fix at which its track is idle in a geohash cell.

    A track holds the cell of the fix that entered it while its fixes stay inside that cell, grown
    by `precision`. It is idle once it has held the cell for at least `min_dwell`.

    Args:
        df: Fixes in any order: a pandas, GeoPandas, Polars, Arrow or Spark frame.
        cell_size: The side, in metres, of a square with about a cell's area.
        min_dwell: How long a track must hold a cell to be idle.
        precision: How many metres a fix may be past the cell's sides.
        sample_latitude: Where cells have that size. They narrow towards the poles.
        bits: The depth of the cells, from 1 to 60, in place of `cell_size`.
        max_gap: After a longer silence, a fix enters its cell afresh.

    Returns:
        Every row in its place, with HANGOUT_IDLE, HANGOUT_DURATION, and while idle
        HANGOUT_GEOHASH and HANGOUT_CELL. A label can span several cells, so group by the cell.

    Example:
        >>> import pandas as pd
        >>> parked = pd.DataFrame({"t": [0, 100, 200], "lon": -73.975, "lat": 40.7666})
        >>> hangout(parked)["HANGOUT_DURATION"].tolist()
        [0, 0, 200]
    """
    options = _rule(cell_size, min_dwell, precision, sample_latitude, bits, max_gap)
    return run("hangout", df, options, shared)


@operator
def hangout_summary(
    df: FrameT,
    *,
    cell_size: float = 75,
    min_dwell: Duration = "3min",
    precision: float = 0,
    sample_latitude: float = 37,
    bits: int | None = None,
    max_gap: Duration | None = None,
    **shared: Unpack[SharedOptions],
) -> FrameT:
    """List each hangout.

    The hangouts are those that `hangout` marks with the same options, which are described there.

    Args:
        df: Fixes in any order: a pandas, GeoPandas, Polars, Arrow or Spark frame.

    Returns:
        A frame of the same kind with a row for each hangout, by track and then time: the track id,
        HANGOUT_GEOHASH, HANGOUT_CELL, HANGOUT_START_TIME, HANGOUT_END_TIME, HANGOUT_DURATION,
        HANGOUT_LAST_X, HANGOUT_LAST_Y, HANGOUT_ENDED, and the cell's centre, HANGOUT_X and
        HANGOUT_Y.

    Example:
        >>> import pandas as pd
        >>> parked = pd.DataFrame({"t": [0, 100, 200], "lon": -73.975, "lat": 40.7666})
        >>> hangout_summary(parked, bits=30)["HANGOUT_GEOHASH"].tolist()
        ['dr5rut']
    """
    options = _rule(cell_size, min_dwell, precision, sample_latitude, bits, max_gap)
    return run("hangout_summary", df, options, shared)


def _rule(
    cell_size: float,
    min_dwell: Duration,
    precision: float,
    sample_latitude: float,
    bits: int | None,
    max_gap: Duration | None,
) -> dict[str, Any]:
    depth = _depth(cell_size, sample_latitude) if bits is None else whole("bits", bits, MOST_BITS)
    return {
        "bits": depth,
        "min_dwell": span("min_dwell", min_dwell),
        "precision": metres("precision", precision),
        "max_gap": optional_span("max_gap", max_gap),
        "needs_degrees": True,
    }


def _depth(cell_size: float, sample_latitude: float) -> int:
    """The bits whose cell area is nearest in ratio to that square. Each bit halves the area."""
    latitude = math.radians(number_within("sample_latitude", sample_latitude, 89.9))
    world = math.sqrt(360 * 180 * math.cos(latitude)) * _METRES_PER_DEGREE
    size = metres("cell_size", cell_size)
    if size > 0 and 1 <= (bits := round(2 * (math.log2(world) - math.log2(size)))) <= MOST_BITS:
        return bits
    least, most = world / 2 ** (MOST_BITS / 2), world / 2**0.5
    raise TarryError(f"cell_size must be from {least:.2g} to {most:,.0f} metres, not {cell_size!r}")
