"""The suite: simulated trips of every class, with their truth."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from tarry.options import Duration, number_between, span, whole
from tarry.simulation import START, check_seed, in_degrees
from tarry.validate.journeys import GAITS, travel
from tarry.validate.receivers import RECEPTIONS, receive

_SPACINGS = (1, 2, 5, 15, 60)
_CLASSES = pd.DataFrame(
    product(_SPACINGS, RECEPTIONS, GAITS), columns=["every", "reception", "gait"]
).astype({"reception": "category", "gait": "category"})

# Trips that are made together, which bounds the memory.
_TRIPS_AT_ONCE = 1200


def suite(trips: int = 10_000, *, seed: int = 0, duration: Duration = "20min") -> pd.DataFrame:
    """Simulated trips with known truth. The same options give the same rows.

    Trips take 60 classes in turn: walking, cycling and driving; 1, 2, 5, 15 and 60 s between fixes;
    and four kinds of reception. They turn, bend, wait and rest. Their errors drift, have heavy
    tails, and come with spikes, cold starts and gaps.

    Args:
        trips: How many.
        seed: Another gives other trips. tarry's defaults were chosen on none of them.
        duration: How long each lasts.

    Returns:
        Fixes by trip and time: `track_id`, `timestamp`, `lon` and `lat`; the truth as `true_lon`,
        `true_lat`, `true_distance` (metres so far) and `is_spike`; and the class as `gait`,
        `reception` and `every`.

    Example:
        >>> suite(60).groupby("reception").track_id.nunique().to_dict()
        {'canyon': 15, 'independent': 15, 'open': 15, 'precise': 15}
    """
    seconds = int(number_between("duration", span("duration", duration).nanos / 1e9, 60, 86_400))
    ids, random = np.arange(whole("trips", trips, 10**6)), np.random.default_rng(check_seed(seed))
    groups = np.array_split(ids, -(-trips // _TRIPS_AT_ONCE))
    return pd.concat([_trips(group, seconds + 1, random) for group in groups], ignore_index=True)


def _trips(ids: Any, seconds: int, random: np.random.Generator) -> pd.DataFrame:
    classes = _CLASSES.iloc[ids % len(_CLASSES)]
    places, distances = travel([GAITS[name] for name in classes.gait], seconds, random)
    errors, is_spike, is_lost = receive([RECEPTIONS[n] for n in classes.reception], seconds, random)
    is_heard = (np.arange(seconds) % classes.every.to_numpy()[:, None] == 0) & ~is_lost
    trip, second = np.nonzero(is_heard)
    truth = places[is_heard]
    seen = truth + errors[is_heard]
    return pd.DataFrame(
        {
            "track_id": ids[trip],
            "timestamp": pd.Timestamp(START).as_unit("us") + second.astype("timedelta64[s]"),
            **in_degrees("", seen.real, seen.imag),
            **in_degrees("true_", truth.real, truth.imag),
            "true_distance": distances[is_heard],
            "is_spike": is_spike[is_heard],
            **{name: classes[name].array.take(trip) for name in ("gait", "reception", "every")},
        }
    )
