"""The moving joins against scipy's cKDTree and a numba grid, on simulated traffic.

Every contender goes from two pandas frames to one. The peers are told more than tarry is: that the
rows are in time order, that every track reports at every tick, and that positions are on a plane.
They also leave each query's matches unsorted.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import product

import joins_numba
import numpy as np
import pandas as pd
import tarry
from harness import agree, describe_machine, header, peak_megabytes, race, ratio, row
from scipy.spatial import cKDTree

RADIUS = 150
GOALS = {"pairs": 5, "counts": 5, "nearest": 2}


def traffic(
    objects: int, queries: int, ticks: int, layout: str = "streets", **options
) -> list[pd.DataFrame]:
    """Every so many vehicles, one is a query. There are 100 objects to a square kilometre."""
    size, count = 100 * objects**0.5, objects + queries
    df = tarry.simulate(count, 10 * ticks, planar=True, **{"size": size, **options})
    df = df[["track_id", "timestamp", "x", "y"]].assign(timestamp=df.timestamp.dt.tz_localize(None))
    if layout == "uniform":
        random = np.random.default_rng(0)
        for axis in "x", "y":
            steps = np.arange(ticks)[:, None] * random.normal(0, 70, count)
            df[axis] = (random.uniform(0, size, count) + steps).ravel()
    is_query = df.track_id % (count // queries) == 0
    return [df[is_query == side].reset_index(drop=True) for side in (False, True)]


def with_tarry(
    job: str, frames: list[pd.DataFrame], radius: float = RADIUS, **options
) -> pd.DataFrame:
    if job == "nearest":
        return tarry.knn_join(*frames, wkid="planar", **options)
    operator = tarry.range_join if job == "pairs" else tarry.range_count
    return operator(*frames, radius=radius, wkid="planar", **options)


def by_tick(frames: list[pd.DataFrame]) -> Iterator[tuple]:
    times = [df.timestamp.to_numpy() for df in frames]
    columns = [[df[name].to_numpy() for name in ("track_id", "x", "y")] for df in frames]
    for time in np.arange(times[0][0], times[0][-1] + 1, np.timedelta64(10, "s")):
        ranges = [slice(own.searchsorted(time), own.searchsorted(time, "right")) for own in times]
        yield (
            time,
            *([column[own] for column in side] for side, own in zip(columns, ranges, strict=True)),
        )


def to_frame(ticks: list[tuple]) -> pd.DataFrame:
    times, *columns = zip(*ticks, strict=True)
    names = ["QUERY_ID", *(["N"] if len(columns) == 2 else ["OBJECT_ID", "JOIN_DISTANCE"])]
    table = {"JOIN_TIME": np.repeat(times, list(map(len, columns[0])))}
    return pd.DataFrame(
        table | dict(zip(names, map(np.concatenate, columns), strict=True)), copy=False
    )


def with_tree(job: str, frames: list[pd.DataFrame]) -> pd.DataFrame:
    plant, ticks = partial(cKDTree, balanced_tree=False, compact_nodes=False), []
    for time, (ids, *objects), (query_ids, *queries) in by_tick(frames):
        tree, points = plant(np.column_stack(objects)), np.column_stack(queries)
        if job == "counts":
            ticks.append(
                (
                    time,
                    query_ids,
                    tree.query_ball_point(points, RADIUS, workers=-1, return_length=True),
                )
            )
        elif job == "nearest":
            metres, found = tree.query(points, workers=-1)
            ticks.append((time, query_ids, ids[found], metres))
        else:
            found = plant(points).sparse_distance_matrix(tree, RADIUS, output_type="ndarray")
            ticks.append((time, query_ids[found["i"]], ids[found["j"]], found["v"]))
    return to_frame(ticks)


def with_numba(job: str, frames: list[pd.DataFrame]) -> pd.DataFrame:
    ticks = []
    for time, (ids, *objects), (query_ids, *queries) in by_tick(frames):
        grid, order = joins_numba.make_grid(*objects, 100.0 if job == "nearest" else float(RADIUS))
        if job == "nearest":
            found, metres = joins_numba.nearest(grid, order, *queries)
            ticks.append((time, query_ids, ids[found], metres))
            continue
        counts = joins_numba.count(grid, *queries, float(RADIUS))
        if job == "counts":
            ticks.append((time, query_ids, counts))
        else:
            found, metres = joins_numba.pairs(grid, order, *queries, float(RADIUS), counts)
            ticks.append((time, np.repeat(query_ids, counts), ids[found], metres))
    return to_frame(ticks)


def checksum(result: pd.DataFrame) -> tuple[int, int]:
    return len(result), int((result.QUERY_ID * result.iloc[:, 2] % 1009).sum())


def compare_peers(sizes: list[tuple[int, int, int]]) -> None:
    header("objects x queries", "layout", "job", "ms a tick", "to cKDTree", "to numba")
    for (objects, queries, ticks), layout in product(sizes, ["uniform", "streets"]):
        frames = traffic(objects, queries, ticks, layout)
        for job, goal in GOALS.items():
            calls = {
                own.__name__: partial(own, job, frames)
                for own in (with_tarry, with_tree, with_numba)
            }
            for name, call in calls.items():
                agree(f"{job}, {name}", checksum(calls["with_tarry"]()), checksum(call()))
            ours, tree, numba = race(calls, 2).values()
            cells = f"{ours / ticks * 1e3:.1f}", ratio(tree / ours, goal), ratio(numba / ours, 1)
            row([f"{objects:,} x {queries:,}", layout, job, *cells])


def compare_methods() -> None:
    header(
        "convoys of", "range, m", "job", "grid, ms a tick", "SCUBA to grid", "auto to the better"
    )
    cases = [(1, 150, "pairs"), (1, 150, "counts"), (1, 1500, "counts"), (100, 150, "pairs")]
    for group_size, radius, job in [
        *cases,
        (100, 1500, "counts"),
        (1000, 500, "counts"),
        (1000, 1500, "counts"),
    ]:
        frames = traffic(10_000, 10_000, 30, group_size=group_size, noise=2, spread=40, size=4000)
        calls = {
            own: partial(with_tarry, job, frames, radius, method=own)
            for own in ("grid", "scuba", "auto")
        }
        for name, call in calls.items():
            agree(name, checksum(calls["grid"]()), checksum(call()))
        grid, scuba, auto = race(calls).values()
        row(
            [
                group_size,
                radius,
                job,
                f"{grid / 30 * 1e3:.1f}",
                f"{grid / scuba:.2f}x",
                f"{auto / min(grid, scuba) - 1:+.0%}",
            ]
        )


def count_in_memory(df: pd.DataFrame) -> pd.DataFrame:
    return tarry.range_count(
        df, pd.DataFrame({"x": [0.0], "y": [0.0]}), radius=RADIUS, wkid="planar"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=["small", "large", "methods", "memory"])
    parts = parser.parse_args().parts
    describe_machine("scipy", "numba")
    sizes = {"small": (10_000, 10_000, 60), "large": (1_000_000, 100_000, 8)}
    compare_peers([size for name, size in sizes.items() if name in parts])
    if "methods" in parts:
        compare_methods()
    if "memory" in parts:
        header("objects", "ticks", "extra MB")
        for objects, ticks in (10**5, 10), (10**5, 100), (10**6, 10):
            row(
                [
                    f"{objects:,}",
                    ticks,
                    f"{peak_megabytes(count_in_memory, traffic(objects, 1, ticks)[0]):.0f}",
                ]
            )


if __name__ == "__main__":
    main()
