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
    raw = tarry.simulate(1, "5min", every=1, spikes=0.01, size=600, planar=True, seed=5)
    cleaned = tarry.clean(raw, wkid="planar")
    stages = {"raw": raw, "clean": cleaned, "smooth": tarry.smooth(cleaned, wkid="planar")}
    figure, panels = plt.subplots(1, 3, figsize=(12, 4))
    for axes, (name, df) in zip(panels, stages.items(), strict=True):
        axes.plot(raw.true_x, raw.true_y, color="0.85", linewidth=7)
        axes.set(xlim=(-90, 690), ylim=(-90, 690), aspect="equal")
        axes.plot(df.x, df.y, **FIXES)
        metres = tarry.motion(df, wkid="planar").MOTION_DISTANCE.sum()
        axes.set_title(f"{name}: {metres:,.0f} m")
    save(figure, "cleaning.png")


def roads(pbf: str) -> None:
    network = tarry.Roads(pbf)
    dense = tarry.simulate(1, "6min", roads=network, every=1, noise=15, seed=2)
    figure, panels = plt.subplots(1, 2, figsize=(12, 5))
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
