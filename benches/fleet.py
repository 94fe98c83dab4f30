"""A simulated fleet: seeded stop-and-go tracks, in the row orders that real data comes in."""

import numpy as np
import pandas as pd

ORDERS = ("grouped", "feed", "shuffled")
ID_KINDS = ("serial", "mmsi", "text")

METRES_PER_DEGREE = 111_195.0
REPORT_SECONDS = 30


def fleet(
    rows: int, tracks: int, order: str = "feed", ids: str = "serial", seed: int = 0
) -> pd.DataFrame:
    """Vehicles that report about every 30 s, with 5 m of noise, and stand still half the time."""
    random = np.random.default_rng(seed)
    shape = (tracks, rows // tracks)

    # A vehicle stops or sets off every 15 fixes on average, so some stops are too short to count.
    moving = np.cumsum(random.random(shape) < 1 / 15, axis=1) + random.integers(2, size=(tracks, 1))
    step = (moving % 2) * random.uniform(2, 15, shape) * REPORT_SECONDS
    heading = random.uniform(0, 2 * np.pi, (tracks, 1)) + random.normal(0, 0.4, shape).cumsum(1)
    north = (step * np.cos(heading)).cumsum(1) + random.normal(0, 5, shape)
    east = (step * np.sin(heading)).cumsum(1) + random.normal(0, 5, shape)
    lat = random.uniform(30, 50, (tracks, 1)) + north / METRES_PER_DEGREE
    lon = random.uniform(-120, -80, (tracks, 1)) + east / METRES_PER_DEGREE / 0.77

    milliseconds = random.integers(0.5e3 * REPORT_SECONDS, 1.5e3 * REPORT_SECONDS, shape).cumsum(1)
    time = np.datetime64("2024-03-01", "us") + milliseconds.ravel().astype("timedelta64[ms]")
    track = np.repeat(np.arange(tracks), shape[1])

    if order == "grouped":
        picked = np.arange(track.size)
    elif order == "feed":
        picked = np.argsort(time, kind="stable")
    else:
        picked = random.permutation(track.size)
    return pd.DataFrame(
        {
            "vehicle_id": _names(tracks, ids, random).take(track[picked]),
            "timestamp": time[picked],
            "lon": lon.ravel()[picked],
            "lat": lat.ravel()[picked],
        }
    )


def _names(tracks: int, kind: str, random: np.random.Generator) -> pd.Index:
    if kind == "serial":
        return pd.Index(np.arange(tracks))
    numbers = pd.Index(200_000_000 + np.sort(random.choice(600_000_000, tracks, replace=False)))
    return numbers if kind == "mmsi" else "veh-" + numbers.astype(str)
