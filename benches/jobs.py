"""Every operator with workaday options, and fixes in every shape to run them on."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
import tarry
from tarry.operators import OPERATORS

Job = tuple[Callable[..., Any], dict[str, Any]]
MOST_TRACKS = 2000


def traffic(roads: tarry.Roads, rows: int) -> pd.DataFrame:
    """A feed of vehicles that report every 10 s."""
    tracks = min(rows // 100, MOST_TRACKS)
    df = tarry.simulate(tracks, 10 * rows // tracks, roads=roads, spikes=0.002, backend="arrow")
    return df.select(range(4)).to_pandas()


def zones(df: pd.DataFrame) -> geopandas.GeoSeries:
    corners = df.sample(500, random_state=0)
    return geopandas.GeoSeries(
        shapely.buffer(shapely.points(corners.lon, corners.lat), 0.002), crs=4326
    )


def jobs(fences: Any, roads: Any) -> dict[str, Job]:
    needed = {
        **dict.fromkeys(["in_fence", "fence_join", "geofence", "fence_visits"], ("fences", fences)),
        **dict.fromkeys(["snap", "routes"], ("roads", roads)),
        **dict.fromkeys(["range_join", "range_count"], ("radius", 30)),
        "encounters": ("dist_threshold", 30),
        "moving_clusters": ("min_count", 5),
    }
    return {n: (op, dict([needed[n]] if n in needed else [])) for n, op in OPERATORS.items()}


def buses(data: Path, rows: int) -> pd.DataFrame:
    """Real days in their files' row order, and again in later weeks."""
    real = tarry.read(data / "tracks/austin_buses/*.csv")
    names = {
        "vehicle_id": "track_id",
        "timestamp": "timestamp",
        "longitude": "lon",
        "latitude": "lat",
    }
    real = real[list(names)].rename(columns=names)
    weeks = (pd.Timedelta(weeks=52 * number) for number in range(1 + rows // len(real)))
    return pd.concat([real.assign(timestamp=real.timestamp - w) for w in weeks], ignore_index=True)[
        :rows
    ]


def shapes(df: pd.DataFrame) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """Each with the options that it needs."""
    names = "vehicle-" + df.track_id.astype(str)
    points = geopandas.GeoDataFrame(
        df.iloc[:, :2], geometry=shapely.points(df.lon, df.lat), crs=4326
    )
    projected = points.to_crs(points[:100].estimate_utm_crs())
    by_track = df.sort_values("track_id", kind="stable", ignore_index=True)
    seconds = pd.to_timedelta(10 * np.arange(len(df)), "s")
    yield "plain", df, {}
    yield "grouped", by_track, {}
    yield "shuffled", df.sample(frac=1, random_state=0), {}
    yield "text ids", df.assign(track_id=names), {}
    yield "category", df.assign(track_id=names.astype("category")), {}
    yield "text times", df.astype({"timestamp": str}), {}
    yield "geometry", points, {}
    yield "UTM", df.iloc[:, :2].join(projected.get_coordinates()), {"wkid": projected.crs.to_epsg()}
    yield "chunks of 100", pa.Table.from_batches(pa.table(df).to_batches(100)), {}
    yield "50 columns", df.assign(**{f"c{number}": df.lon + number for number in range(46)}), {}
    yield "one track", by_track.assign(track_id=0, timestamp=df.timestamp[0] + seconds), {}
    # Spread over time, or a million would be near each other at once.
    yield (
        "a track a row",
        df.assign(track_id=df.index, timestamp=df.timestamp[0] + seconds / 100),
        {},
    )
    few = df.assign(track_id=df.index % 10, timestamp=df.timestamp[0] + seconds // 10)
    yield "one spot", few.assign(lon=df.lon[0], lat=df.lat[0]), {}
