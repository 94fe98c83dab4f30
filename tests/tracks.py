"""Small tracks for tests."""

import numpy as np
import pandas as pd


def track(*fixes, **columns):
    """A frame from (t, x) or (t, x, y)."""
    rows = [(t, float(x), float(y[0]) if y else 0.0) for t, x, *y in fixes]
    return pd.DataFrame(rows, columns=["t", "x", "y"]).astype({"t": int}).assign(**columns)


def spans(stays):
    return list(zip(stays["STAY_START_TIME"], stays["STAY_END_TIME"], strict=True))


def two_buses(**columns):
    """Bus 7 stays from 08:00 to 08:10, bus 3 from 08:05 to 08:15, in one feed."""
    df = pd.DataFrame(
        {
            "vehicle_id": [7, 3, 7, 3, 7, 3],
            "timestamp": pd.Timestamp("2024-03-01 08:00")
            + pd.to_timedelta([0, 5, 10, 15, 20, 25], "min"),
            "lon": [10.0, 11.0, 10.0002, 11.0, 10.1, 11.1],
            "lat": [50.0, 51.0, 50.0, 51.0002, 50.0, 51.0],
        }
    )
    return df.astype({"timestamp": "datetime64[us]"}).assign(**columns)


def wanderers(seed, rows=600, tracks=4, planar=False):
    """Tracks with stops, strays, gaps and equal times, sorted by track and time."""
    random = np.random.default_rng(seed)
    moving = np.cumsum(random.random(rows) < 0.1) % 2
    walk = (moving[:, None] * random.normal(0, 120, (rows, 2))).cumsum(0)
    strays = (random.random((rows, 1)) < 0.05) * 400
    # Whole tens of metres put many fixes exactly on the rim.
    east, north = np.round(walk + strays + random.normal(0, 25, (rows, 2)), -1).T
    if not planar:
        east, north = 20 + east / 60_000, random.uniform(-80, 80) + north / 111_000
    steps = random.choice([0, 10, 30, 60, 100, 900], rows, p=[0.05, 0.2, 0.3, 0.3, 0.12, 0.03])
    ids = np.sort(random.integers(tracks, size=rows))
    t = pd.Series(steps).groupby(ids).cumsum()
    return pd.DataFrame({"track_id": ids, "t": t, "x": east, "y": north})


def reordered(df, order, seed=0):
    if order == "feed":
        return df.sort_values("t", kind="stable", ignore_index=True)
    return df.sample(frac=1, random_state=seed, ignore_index=True) if order == "shuffled" else df
