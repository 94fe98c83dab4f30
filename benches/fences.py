"""`fence_join` against spatial joins, and the rates of events and of changes.

The fences are real, from the data folder, and the points are simulated. Every contender goes from a
pandas frame of points and a GeoDataFrame to a pandas frame of matches, and builds its own index.
"""

import argparse
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import sedonadb
import shapely
import tarry
from fleet import fleet
from harness import agree, describe_machine, header, race, ratio, row


def with_tarry(points: pd.DataFrame, fences: geopandas.GeoDataFrame) -> pd.DataFrame:
    return tarry.fence_join(points, fences)


def with_shapely(points: pd.DataFrame, fences: geopandas.GeoDataFrame) -> pd.DataFrame:
    """Points sorted by x, a slice of them for each prepared polygon, and two threads."""
    parts, owners = shapely.get_parts(fences.geometry.to_numpy(), return_index=True)
    shapely.prepare(parts)
    boxes = shapely.bounds(parts)

    def join(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(points.lon.to_numpy()[rows]) + rows.start
        x, y = points.lon.to_numpy()[order], points.lat.to_numpy()[order]
        starts, ends = np.searchsorted(x, boxes[:, 0]), np.searchsorted(x, boxes[:, 2], "right")
        found = []
        # A prepared polygon cannot be shared between threads.
        own = parts if rows.start == 0 else shapely.get_parts(fences.geometry.to_numpy())
        for part, (_, south, _, north), start, end in zip(own, boxes, starts, ends, strict=True):
            near = start + np.flatnonzero((y[start:end] >= south) & (y[start:end] <= north))
            shapely.prepare(part)
            found.append(order[near[shapely.intersects_xy(part, x[near], y[near])]])
        return np.concatenate(found), np.repeat(owners, list(map(len, found)))

    half = len(points) // 2
    with ThreadPoolExecutor(2) as threads:
        rows, ids = zip(*threads.map(join, [slice(0, half), slice(half, None)]), strict=True)
    return points.take(np.concatenate(rows)).assign(FENCE_ID=np.concatenate(ids))


def with_sedonadb(points: pd.DataFrame, fences: geopandas.GeoDataFrame) -> pd.DataFrame:
    db = sedonadb.connect()
    batches = pa.Table.from_batches(pa.table(points).to_batches(1 << 16))
    db.create_data_frame(batches).to_memtable().to_view("points")
    db.create_data_frame(as_wkb(fences)).to_view("fences")
    query = """SELECT lon, lat, id AS "FENCE_ID" FROM points JOIN fences
        ON ST_Intersects(ST_GeomFromWKB(wkb), ST_Point(lon, lat))"""
    return db.sql(query).to_pandas()


def with_geopandas(points: pd.DataFrame, fences: geopandas.GeoDataFrame) -> pd.DataFrame:
    shapes = geopandas.points_from_xy(points.lon, points.lat, crs=4326)
    joined = fences[["geometry"]].sjoin(geopandas.GeoDataFrame(points, geometry=shapes))
    return joined.reset_index(names="FENCE_ID")


def with_duckdb(
    points: pd.DataFrame, fences: geopandas.GeoDataFrame, extension: Path
) -> pd.DataFrame:
    import duckdb

    db = duckdb.connect()
    db.load_extension(str(extension))
    db.register("points", points)
    db.register("fences", as_wkb(fences))
    query = """SELECT lon, lat, id AS FENCE_ID FROM points JOIN fences
        ON ST_Intersects(ST_GeomFromWKB(wkb), ST_Point(lon, lat))"""
    return db.sql(query).df()


def as_wkb(fences: geopandas.GeoDataFrame) -> pa.Table:
    return pa.table({"id": np.arange(len(fences)), "wkb": fences.geometry.to_wkb()})


def read(folder: Path, name: str) -> geopandas.GeoDataFrame:
    return geopandas.read_file(folder / "fences" / name)[["geometry"]].to_crs(4326)


def scenes(folder: Path, count: int) -> Iterator[tuple[str, float, pd.DataFrame, pd.DataFrame]]:
    """A name, the ratio to reach, points and fences."""
    random = np.random.default_rng(0)

    def anywhere(fences: geopandas.GeoDataFrame, count: int = count) -> pd.DataFrame:
        points = random.uniform(*fences.total_bounds.reshape(2, 2), (count, 2))
        return pd.DataFrame(points, columns=["lon", "lat"]).copy()

    zones, queens = read(folder, "nyc_taxi_zones.zip"), read(folder, "nybb_16a.zip")[1:2]
    yield "one polygon", 10, anywhere(queens), queens.reset_index(drop=True)
    yield "263 taxi zones", 10, anywhere(zones), zones

    stops = tarry.read(next(folder.glob("fences/austin_bus_stops*")))
    stops = geopandas.GeoSeries.from_xy(stops.stop_lon, stops.stop_lat, crs=4326)
    halts = stops.to_crs(32614).buffer(100).to_crs(4326).to_frame("geometry")
    yield "2,695 halts", 5, anywhere(halts), halts

    rims = shapely.get_coordinates(zones.geometry.segmentize(2e-4))
    near = rims[random.integers(len(rims), size=count)] + random.normal(0, 1e-4, (count, 2))
    yield "within 10 m of borders", 5, pd.DataFrame(near, columns=["lon", "lat"]).copy(), zones

    world = read(folder, "naturalearth_countries.zip")
    mixed = pd.concat([anywhere(zones, count // 2), anywhere(world, count // 2)])
    mixed = mixed.sample(frac=1, random_state=0, ignore_index=True)
    yield "zones and countries", 2, mixed, pd.concat([zones, world], ignore_index=True)


def compare_joins(folder: Path, counts: list[int], others: dict) -> None:
    header(
        "points",
        "fences",
        "tarry, ms",
        "to the faster",
        "shapely",
        "sedonadb",
        *others,
        "index, MB",
    )
    for count in counts:
        for name, goal, points, fences in scenes(folder, count):
            calls = {"tarry": with_tarry, "shapely": with_shapely, "sedonadb": with_sedonadb}
            calls |= others if count == counts[0] else {}
            tallies = {
                own: call(points, fences).FENCE_ID.value_counts().to_dict()
                for own, call in calls.items()
            }
            for own in calls:
                agree(f"{name}, {own}", tallies[own] == tallies["tarry"], True)
            seconds = race({own: partial(call, points, fences) for own, call in calls.items()}, 2)
            leads = {own: taken / seconds["tarry"] for own, taken in seconds.items()}
            tarry.in_fence(points[:1], index := tarry.Fences(fences))
            cells = [
                f"{leads[own]:.1f}x" if own in leads else ""
                for own in ["shapely", "sedonadb", *others]
            ]
            lead = ratio(min(leads["shapely"], leads["sedonadb"]), goal)
            row(
                [
                    f"{count:,}",
                    name,
                    f"{seconds['tarry'] * 1e3:.0f}",
                    lead,
                    *cells,
                    f"{index.index_bytes / 1e6:.1f}",
                ]
            )


def taxis(zones: geopandas.GeoDataFrame, rows: int, order: str) -> pd.DataFrame:
    """The simulated fleet, with each vehicle moved to begin in a zone."""
    df = fleet(rows, 10_000, order)
    starts = shapely.get_coordinates(zones.geometry.representative_point())[
        df.vehicle_id % len(zones)
    ]
    firsts = df.groupby("vehicle_id")[["lon", "lat"]].transform("first")
    # At a tenth of its speed, it stays in the city.
    df[["lon", "lat"]] = (df[["lon", "lat"]] - firsts) / 10 + starts
    return df.copy()


def time_events(folder: Path, counts: list[int]) -> None:
    zones = read(folder, "nyc_taxi_zones.zip")
    header("fixes", "order", "events", "million fixes a second", "with a margin and confirm")
    for count, order in itertools.product(counts, ["grouped", "feed"]):
        events = partial(
            tarry.geofence, taxis(zones, count, order), tarry.Fences(zones), min_dwell=600
        )
        seconds = race({"plain": events, "steady": partial(events, margin=20, confirm=60)})
        rates = [f"{count / taken / 1e6:.0f}" for taken in seconds.values()]
        row([f"{count:,}", order, f"{len(events()):,}", *rates])


def time_changes() -> None:
    random = np.random.default_rng(0)
    corners = random.uniform(0, 10, (100_000, 2))
    fences = tarry.Fences(shapely.box(*corners.T, *(corners + 0.01).T))
    live, serial = tarry.Stream(tarry.geofence, fences=fences), itertools.count(10**6)

    def add_and_enter() -> None:
        x = 20 + (number := next(serial)) % 1000 / 10
        fences.add(number, shapely.box(x, 0, x + 0.01, 1))
        agree("events", bool(live.push([{"t": number, "x": x, "y": 0.5}])), True)

    seconds = race({"add": add_and_enter})["add"]
    print(f"\nAdding a fence to 100,000, and a stream's first event in it: {seconds * 1e3:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the files of fences/")
    parser.add_argument("--points", type=int, nargs="+", default=[2 * 10**6, 2 * 10**7])
    parser.add_argument("--duckdb-spatial", type=Path, help="the file of DuckDB's extension")
    parser.add_argument("--no-geopandas", action="store_true")
    args = parser.parse_args()
    describe_machine("shapely", "sedonadb", "geopandas", "duckdb")
    others = {} if args.no_geopandas else {"geopandas": with_geopandas}
    if args.duckdb_spatial:
        others["DuckDB"] = partial(with_duckdb, extension=args.duckdb_spatial)
    compare_joins(args.data, args.points, others)
    time_events(args.data, args.points)
    time_changes()


if __name__ == "__main__":
    main()
