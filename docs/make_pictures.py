"""Draws cleaning.png and roads.png. Its argument is an .osm.pbf file of a town."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import tarry

HERE = Path(__file__).parent
FIXES = {"color": "#d1495b", "marker": ".", "markersize": 3, "linewidth": 0.4}


def save(figure: plt.Figure, name: str) -> None:
    for axes in figure.axes:
        axes.set_axis_off()
    figure.savefig(HERE / name, dpi=90, bbox_inches="tight")


def cleaning() -> None:
    raw = tarry.validate.suite(12, duration="6min").query("track_id == 10")
    stages = {"raw": raw, "clean": tarry.clean(raw), "smooth": tarry.smooth(tarry.clean(raw))}
    figure, panels = plt.subplots(1, 3, figsize=(12, 2.8))
    for axes, (name, df) in zip(panels, stages.items(), strict=True):
        axes.plot(raw.true_lon, raw.true_lat, color="0.85", linewidth=7)
        axes.margins(0.15)
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim(), aspect="equal")
        axes.plot(df.lon, df.lat, **FIXES)
        axes.set_title(f"{name}: {tarry.motion(df).MOTION_DISTANCE.sum():,.0f} m")
    figure.supxlabel(f"The true ride, in grey, is {raw.true_distance.max():,.0f} m", fontsize=10)
    save(figure, "cleaning.png")


def roads(pbf: str) -> None:
    network = tarry.Roads(pbf)
    dense = tarry.simulate(1, "6min", roads=network, every=1, noise=15, seed=2)
    figure, panels = plt.subplots(1, 2, figsize=(12, 3.2))
    for axes, every in zip(panels, (1, 30), strict=True):
        found = tarry.routes(df := dense[::every], network).plot(ax=axes, linewidth=2.5, zorder=3)
        axes.plot(df.lon, df.lat, **FIXES | {"linewidth": 0, "markersize": 3 + every / 4})
        limits = {"xlim": found.get_xlim(), "ylim": found.get_ylim()}
        network.to_frame().plot(ax=axes, color="0.8", linewidth=0.7, zorder=1).set(**limits)
        axes.set_title(f"15 m of noise, every {every} s")
    figure.supxlabel("Roads © OpenStreetMap contributors", fontsize=8)
    save(figure, "roads.png")


if __name__ == "__main__":
    cleaning()
    roads(sys.argv[1])
