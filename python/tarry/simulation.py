"""Simulated traffic, with the true positions beside the noisy ones."""

import json
import math
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from tarry import _core
from tarry.errors import TarryError
from tarry.frames import from_table
from tarry.options import (
    METRES_PER_DEGREE,
    MOST_COUNT,
    Duration,
    choice,
    flag,
    number_between,
    span,
    whole,
)
from tarry.roads import as_roads

Backend = Literal["pandas", "polars", "arrow"]

START = datetime(2024, 1, 1, 8, tzinfo=UTC)
_LONGEST_MICROS = 366 * 86_400 * 10**6
_BLOCK_METRES = 200
# The streets' south-west corner, in open sea.
_CORNER = (-30.0, 10.0)


def simulate(
    tracks: int,
    duration: Duration,
    *,
    roads: Any = None,
    every: Duration = "10s",
    group_size: int = 1,
    noise: float = 10,
    seed: int = 0,
    spread: float = 50,
    size: float | None = None,
    stops: float = 0.1,
    spikes: float = 0,
    gaps: float = 0,
    planar: bool = False,
    backend: Backend = "pandas",
) -> Any:
    """Simulate traffic on a network, after Brinkhoff (2002).

    Each convoy drives to a random junction, rests, and picks another. On `roads` a trip takes 2 to
    10 minutes, by what seems to its driver the quickest lawful way. Without them it goes up to 25
    blocks of 200 m on a grid, where every fifth street is a faster avenue. The same options give
    the same rows.

    Args:
        tracks: How many vehicles there are.
        duration: For how long they report, from 08:00 UTC on 1 January 2024.
        roads: A `Roads` to drive on. Positions are then in its coordinates.
        every: The time between a vehicle's fixes.
        group_size: How many drive in each convoy.
        noise: The standard deviation of each coordinate's error, in metres.
        seed: Another gives other traffic.
        spread: How many metres a convoy is long.
        size: The side of the grid in metres. The default has 100 vehicles to a square kilometre.
        stops: The chance of waiting at a junction. At 0 nobody rests either.
        spikes: The share of fixes that are 300 m to 3 km off.
        gaps: The chance at each fix that 1 to 10 minutes of fixes are lost.
        planar: Give `x` and `y` in metres, in place of `lon` and `lat`.
        backend: The kind of frame to return.

    Returns:
        Fixes by time and then track: `track_id`, `timestamp`, the position, the true position as
        `true_lon` and `true_lat` or `true_x` and `true_y`, `convoy`, the next junction as
        `destination`, and `is_spike`. With `roads`, also `true_distance`, the metres so far, and
        `true_route`, the line since the fix before as WKB.

    Example:
        >>> simulate(3, "1min").shape
        (18, 9)
    """
    tracks, group_size = (
        whole("tracks", tracks, MOST_COUNT),
        whole("group_size", group_size, MOST_COUNT),
    )
    micros, length = span("every", every).nanos // 1000, span("duration", duration).nanos // 1000
    if not (micros > 0 and 0 < length <= _LONGEST_MICROS):
        raise TarryError("every and duration must be more than zero, and duration a year at most")
    # Vehicles drive on until the tick after the last, and their whole way is kept.
    micros = min(micros, length)
    if roads is not None and (size is not None or planar):
        raise TarryError("size and planar are for the grid: leave them out with roads")
    size = (
        max(2000, 100 * math.sqrt(tracks))
        if size is None
        else number_between("size", size, 200, 5e6)
    )
    ticks = -(-length // micros)
    options = {
        **{"tracks": tracks, "ticks": ticks, "every": micros / 1e6, "seed": check_seed(seed)},
        "keeps_traces": roads is not None,
        "group_size": min(group_size, tracks),
        "spread": number_between("spread", spread, 0, 1e5),
        "noise": number_between("noise", noise, 0, 1e5),
        **{
            o: number_between(o, v, 0, 1)
            for o, v in {"stops": stops, "spikes": spikes, "gaps": gaps}.items()
        },
    }
    kind = "table" if choice("backend", backend, Backend) == "arrow" else backend
    roads = None if roads is None else as_roads(roads)
    grid = int(size // _BLOCK_METRES) + 1, _BLOCK_METRES
    network = None if roads is None else roads.placed(roads.system).core
    made = pa.record_batch(_core.simulate(json.dumps(options), grid, network))

    ids, moments = (
        np.tile(np.arange(tracks), ticks),
        int(START.timestamp() * 1e6) + micros * np.arange(ticks),
    )
    columns = {
        "track_id": ids,
        "timestamp": pa.array(moments.repeat(tracks), pa.timestamp("us", "UTC")),
    }
    for prefix in "", "true_":
        x, y = made[f"{prefix}x"].to_numpy(), made[f"{prefix}y"].to_numpy()
        if roads is not None and roads.system.takes_degrees:
            columns |= {f"{prefix}lon": x, f"{prefix}lat": y}
        elif roads is not None or flag("planar", planar):
            columns |= {f"{prefix}x": x, f"{prefix}y": y}
        else:
            columns |= in_degrees(prefix, x, y)
    columns |= {
        "convoy": ids // group_size,
        "destination": made["destination"],
        "is_spike": made["is_spike"],
    }
    if roads is not None:
        columns |= {name: made[name] for name in ("true_distance", "true_route")}
    table = pa.table(columns)
    return from_table(kind, table.filter(~made["is_lost"].to_numpy(False)) if gaps else table)


def check_seed(seed: int) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**64:
        raise TarryError(f"seed must be a whole number that is not negative, not {seed!r}")
    return int(seed)


def in_degrees(prefix: str, east: Any, north: Any) -> dict[str, Any]:
    """Columns for places that are so many metres from the corner."""
    lat = _CORNER[1] + north / METRES_PER_DEGREE
    lon = _CORNER[0] + east / METRES_PER_DEGREE / np.cos(np.radians(lat))
    return {f"{prefix}lon": lon, f"{prefix}lat": lat}
