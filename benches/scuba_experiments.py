"""The experiments of the SCUBA paper, on simulated convoys, drawn to one picture."""

import argparse
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import tarry
from harness import describe_machine, race
from joins import traffic
from tarry.frames import wrap
from tarry.operators import call_of
from tarry.plan import Plan

TICKS, RADIUS = 15, 1000
CONVOYS = [1, 10, 100, 1000]


def convoys(size: int, count: int = 10_000, spread: float = 40) -> list[pd.DataFrame]:
    return traffic(count, count, TICKS, group_size=size, noise=2, spread=spread, size=4000)


def count(frames: list[pd.DataFrame], radius: float = RADIUS, **core) -> pd.DataFrame:
    """With options that only the core has."""
    call = call_of(tarry.range_count, {"queries": frames[1], "radius": radius, "wkid": "planar"})
    return Plan.judge(frame := wrap(frames[0]), call.with_options(**core)).apply(frame)


def milliseconds(frames: list[pd.DataFrame], runs: dict) -> pd.Series:
    calls = {name: partial(count, frames, **options) for name, options in runs.items()}
    return pd.Series(race(calls, 2)) / TICKS * 1e3


def by_convoy_size() -> pd.DataFrame:
    runs = {method: {"method": method} for method in ("grid", "scuba", "auto")}
    # With no range there is next to nothing to join, which leaves the clusters' own cost.
    runs["incremental"] = {"method": "scuba", "radius": 0}
    runs["fresh"] = {"method": "scuba", "radius": 0, "fresh": True}
    runs["reading"] = {"question": "ticks"}
    times = pd.DataFrame({size: milliseconds(convoys(size), runs) for size in CONVOYS}).T
    times["join"] = (times.scuba - times.incremental).clip(lower=0)
    times[["incremental", "fresh"]] = times[["incremental", "fresh"]].sub(times.reading, axis=0)
    return times.assign(maintenance=times.incremental)


def by_cell_size() -> pd.DataFrame:
    runs = {cell: {"method": "grid", "cell": cell} for cell in (1 / 16, 1 / 4, 1, 4)}
    return pd.DataFrame({f"convoys of {n}": milliseconds(convoys(n), runs) for n in (1, 100)})


def by_shedding() -> pd.DataFrame:
    sheds, few = [0, 0.25, 0.5, 0.75, 1], convoys(100, 1000, 150)
    times = milliseconds(
        convoys(100, spread=150), {s: {"method": "scuba", "shed": s} for s in sheds}
    )

    def pairs(shed: float) -> np.ndarray:
        rows = tarry.range_join(*few, radius=RADIUS, shed=shed, wkid="planar")
        return (
            rows.JOIN_TIME.factorize()[0] << 40 | rows.QUERY_ID.to_numpy() << 20
        ) | rows.OBJECT_ID.to_numpy()

    exact, scores = pairs(0), {}
    for shed in sheds:
        right = np.isin(found := pairs(shed), exact, assume_unique=True).sum()
        scores[shed] = {
            "ms": times[shed],
            "precision": right / len(found),
            "recall": right / len(exact),
        }
    return pd.DataFrame(scores).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    picture = parser.parse_args().picture
    describe_machine()
    sizes, cells, shedding = by_convoy_size(), by_cell_size(), by_shedding()
    print(sizes.round(2), cells.round(2), shedding.round(4), sep="\n\n")

    figure, axes = plt.subplots(2, 3, figsize=(12, 6.5), layout="constrained")
    panels = [
        ("Time against convoy size", sizes[["grid", "scuba", "auto"]], "convoy size"),
        ("The grid's time against cell size", cells, "cell height / range"),
        ("Incremental against fresh clusters", sizes[["incremental", "fresh"]], "convoy size"),
        ("SCUBA's maintenance against its join", sizes[["maintenance", "join"]], "convoy size"),
        ("Shedding's speed", shedding[["ms"]].rename(columns={"ms": "scuba"}), "shed"),
        ("Shedding's accuracy", shedding[["precision", "recall"]], "shed"),
    ]
    for (title, data, along), own in zip(panels, axes.flat, strict=True):
        is_time = "precision" not in data
        data.plot(ax=own, marker="o", title=title, logx=along != "shed", grid=True)
        own.set(xlabel=along, ylabel="ms a tick" if is_time else "share of pairs")
        own.set_ylim(bottom=0 if is_time else None)
    figure.savefig(picture, dpi=80)


if __name__ == "__main__":
    main()
