"""`routes` against OSRM, Valhalla and fastmm on simulated drives with stops. It needs Python 3.12.

Each peer is told the true noise, and tuned for each cell on other drives in the same city. tarry
has its defaults. All run on one thread, and of a peer only its own call is timed.
"""

import argparse
import os
import time
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import shapely
import tarry
from harness import describe_machine, header, race, ratio, row
from roads_peers import Fastmm, Osrm, Valhalla

SPACINGS, NOISES = (1, 10, 30, 60), (5, 15)
DURATION = "20min"


def drives(roads: tarry.Roads, count: int, every: int, noise: int, seed: int) -> pd.DataFrame:
    df = tarry.simulate(count, DURATION, roads=roads, every=every, noise=noise, seed=seed)
    # A vehicle that hardly moved has no route to get wrong.
    df = df[df.groupby("track_id").true_distance.transform("max") > 1000]
    return df.sort_values("track_id", kind="stable", ignore_index=True)


def errors(result: pd.DataFrame, truth: pd.DataFrame) -> tuple[float, float]:
    """Route mismatch and mileage error, over all trips together."""
    scores = tarry.validate.score(result, truth)
    lengths = truth.groupby("track_id").true_distance.max().to_numpy()
    return tuple(scores[m] @ lengths / lengths.sum() for m in ("ROUTE_MISMATCH", "MILEAGE_ERROR"))


def try_peer(peer: Any, df: pd.DataFrame, options: dict[str, Any]) -> tuple[float, float, float]:
    """Its errors, and its seconds."""
    found, seconds = [], 0.0
    for track, trip in df.groupby("track_id"):
        request, start = peer.request(trip, **options), time.perf_counter()
        try:
            answer = peer.match(request)
        except RuntimeError:
            continue
        finally:
            seconds += time.perf_counter() - start
        found += [(track, shapely.LineString(line)) for line in peer.lines(answer) if len(line) > 1]
    result = pd.DataFrame(found, columns=["track_id", "line"])
    points, rows = shapely.get_coordinates(result.line, return_index=True)
    steps = tarry.motion(
        pd.DataFrame({"uid": rows, "t": range(len(rows)), **dict(zip("xy", points.T, strict=True))})
    )
    result["ROUTE_DISTANCE"] = steps.groupby("uid").MOTION_DISTANCE.sum()
    result["geometry"] = shapely.to_wkb(result.pop("line"))
    return *errors(result, df), seconds


def compare(pbf: Path, trips: int, folder: Path) -> None:
    roads, peers = tarry.Roads(pbf), [kind(pbf, folder) for kind in (Osrm, Valhalla, Fastmm)]
    names = ["tarry", *(peer.name for peer in peers)]
    header(
        "s apart", "noise, m", *(f"{name}: mismatch, mileage, fixes/s" for name in names), "speed"
    )
    for every, noise in product(SPACINGS, NOISES):
        # A dense trip takes a peer far longer.
        count = trips // 4 if every == 1 else trips
        trial, df = (
            drives(roads, count // 4, every, noise, 1),
            drives(roads, count, every, noise, 2),
        )
        figures = []
        for peer in peers:
            best = min(peer.settings(noise), key=lambda own, p=peer: try_peer(p, trial, own)[0])
            figures.append(try_peer(peer, df, best))
        call = partial(tarry.routes, df[["track_id", "timestamp", "lon", "lat"]], roads)
        figures.insert(0, (*errors(call(), df), race({"": call})[""]))
        cells = [f"{wrong:.2%}, {long:+.1%}, {len(df) / s:,.0f}" for wrong, long, s in figures]
        row([every, noise, *cells, ratio(min(own[2] for own in figures[1:3]) / figures[0][2], 2)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pbf", type=Path, help="a city's .osm.pbf file")
    parser.add_argument("--trips", type=int, default=160)
    arguments = parser.parse_args()
    os.environ["TARRY_THREADS"] = "1"
    describe_machine("osrm-bindings", "pyvalhalla", "fastmm")
    with TemporaryDirectory() as folder:
        compare(arguments.pbf, arguments.trips, Path(folder))


if __name__ == "__main__":
    main()
