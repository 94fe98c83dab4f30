"""The suite: simulated trips of every class, with their truth."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from tarry.errors import TarryError, require
from tarry.options import METRES_PER_DEGREE, Duration, number_between, span, whole
from tarry.roads import Roads, as_roads
from tarry.simulation import START, check_seed, in_degrees, simulate
from tarry.validate.journeys import GAITS, travel
from tarry.validate.receivers import RECEPTIONS, receive

_SPACINGS = (1, 2, 5, 15, 60)
_CLASSES = pd.DataFrame(
    product(_SPACINGS, RECEPTIONS, GAITS), columns=["every", "reception", "gait"]
).astype({"reception": "category", "gait": "category"})

# Trips that are made together, which bounds the memory.
_TRIPS_AT_ONCE = 1200


def suite(
    trips: int = 10_000, *, seed: int = 0, duration: Duration = "20min", roads: Any = None
) -> pd.DataFrame:
    """Simulated trips with known truth. The same options give the same rows.

    Trips take 60 classes in turn: walking, cycling and driving; 1, 2, 5, 15 and 60 s between fixes;
    and four kinds of reception. They turn, bend, wait and rest. Their errors drift, have heavy
    tails, and come with spikes, cold starts and gaps.

    Args:
        trips: How many.
        seed: Another gives other trips. tarry's defaults were chosen on none of them.
        duration: How long each lasts.
        roads: A `Roads` in degrees. Trips then move on it as `simulate` has them, with its profile
            as their gait, and have a `true_route`.

    Returns:
        Fixes by trip and time: `track_id`, `timestamp`, `lon` and `lat`; the truth as `true_lon`,
        `true_lat`, `true_distance` (metres so far) and `is_spike`; and the class as `gait`,
        `reception` and `every`.

    Example:
        >>> suite(60).groupby("reception").track_id.nunique().to_dict()
        {'canyon': 15, 'independent': 15, 'open': 15, 'precise': 15}
    """
    seconds = int(number_between("duration", span("duration", duration).nanos / 1e9, 60, 86_400))
    trips = whole("trips", trips, 10**6)
    ids, random = np.arange(trips), np.random.default_rng(check_seed(seed))
    groups = np.array_split(ids, -(-trips // _TRIPS_AT_ONCE))
    roads = None if roads is None else as_roads(roads)
    if roads is not None and not roads.system.takes_degrees:
        raise TarryError("the suite is in longitude and latitude: give roads that are too")
    parts = [_trips(group, seconds + 1, roads, random) for group in groups]
    return pd.concat(parts, ignore_index=True)


def _trips(
    ids: Any, seconds: int, roads: Roads | None, random: np.random.Generator
) -> pd.DataFrame:
    classes = _CLASSES.iloc[ids % len(_CLASSES)]
    if roads is None:
        gaits = [GAITS[name] for name in classes.gait]
        positions = partial(_in_the_open, *travel(gaits, seconds, random))
    else:
        classes = classes.assign(gait=pd.Categorical([roads.profile] * len(classes)))
        positions = partial(_on_roads, roads, random)
    errors, is_spike, is_lost = receive([RECEPTIONS[n] for n in classes.reception], seconds, random)
    is_heard = (np.arange(seconds) % classes.every.to_numpy()[:, None] == 0) & ~is_lost
    trip, second = np.nonzero(is_heard)
    return pd.DataFrame(
        {
            "track_id": ids[trip],
            "timestamp": pd.Timestamp(START).as_unit("us") + second.astype("timedelta64[s]"),
            **positions(is_heard, errors[is_heard]),
            "is_spike": is_spike[is_heard],
            **{name: classes[name].array.take(trip) for name in ("gait", "reception", "every")},
        }
    )


def _in_the_open(truth: Any, distances: Any, is_heard: Any, errors: Any) -> dict[str, Any]:
    truth, distances = truth[is_heard], distances[is_heard]
    seen = truth + errors
    return {
        **in_degrees("", seen.real, seen.imag),
        **in_degrees("true_", truth.real, truth.imag),
        "true_distance": distances,
    }


def _on_roads(roads: Roads, random: Any, is_heard: Any, errors: Any) -> dict[str, Any]:
    shapely, (trips, seconds) = require("shapely", extra="geo"), is_heard.shape
    seed = int(random.integers(2**63))
    made = simulate(trips, seconds, roads=roads, every=1, noise=0, seed=seed)
    made, is_heard = made.sort_values("track_id", kind="stable"), is_heard.ravel()
    truth = {name: made[name].to_numpy()[is_heard] for name in made if name.startswith("true_")}
    # Each second's line goes to the next fix that is heard.
    points, rows = shapely.get_coordinates(shapely.from_wkb(made.true_route), return_index=True)
    owners = (is_heard.cumsum() - is_heard)[rows]
    is_own = np.r_[np.flatnonzero(is_heard) // seconds, -1][owners] == rows // seconds
    lines = shapely.linestrings(points[is_own], indices=owners[is_own])
    degrees = errors / METRES_PER_DEGREE
    return {
        "lon": truth["true_lon"] + degrees.real / np.cos(np.radians(truth["true_lat"])),
        "lat": truth["true_lat"] + degrees.imag,
        **truth,
        "true_route": shapely.to_wkb(shapely.simplify(lines, 1e-9, preserve_topology=False)),
    }
