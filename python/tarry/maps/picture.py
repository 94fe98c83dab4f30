"""A scene as a matplotlib picture."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter

from tarry.errors import TarryError
from tarry.maps.marks import Layer, Marks
from tarry.maps.scene import Scene

_MARKERS = {
    "circle": "o",
    "ring": "o",
    "square": "s",
    "diamond": "d",
    "triangle": "^",
    "inverted_triangle": "v",
    "x": "x",
}
_POINTS_PER_PIXEL = 0.6


def draw(scene: Scene, ax: Any, *, legend: bool) -> Any:
    if ax is None:
        ax = pyplot.subplots(figsize=(9, 7), layout="compressed")[1]
    elif not isinstance(ax, Axes):
        raise TarryError(f"ax must be matplotlib's Axes, not a {type(ax).__name__}")
    for order, layer in enumerate(scene.layers, 2):
        shown = np.ones(layer.count, bool)
        if layer.spots is not None:
            shown[:] = False
            shown[layer.count - 1 - np.unique(layer.spots[::-1], return_index=True)[1]] = True
        for marks in layer.marks:
            _add(ax, marks, layer, shown[marks.rows]).set(zorder=1 + order / 100, gid=layer.name)
    _frame(ax, scene)
    if legend:
        _add_legend(ax, scene)
    if scene.title is not None:
        ax.set_title(scene.title, loc="left", parse_math=False)
    if scene.notes:
        # Under the axes, where it is kept even if the legend is not.
        ax.set_xlabel("\n".join(scene.notes), loc="left", size=8, color="#9a4b00", parse_math=False)
    return ax


def _add(ax: Any, marks: Marks, layer: Layer, shown: Any) -> Any:
    rows = marks.rows[shown]
    colors = to_rgba_array(layer.colors.palette)[layer.colors.of(rows)]
    size = _POINTS_PER_PIXEL * (marks.size if np.ndim(marks.size) == 0 else marks.size[rows])
    if marks.shape == "point":
        style = {"c": colors, "alpha": marks.opacity, "linewidths": 0.5 * marks.outlined}
        if marks.marker == "ring" or (marks.rimmed and marks.marker != "x"):
            fill = marks.opacity if marks.rimmed else 0.15
            style = {"facecolors": colors * [1, 1, 1, fill], "edgecolors": colors}
            style["linewidths"] = 0.6 if marks.rimmed else 1.2
        elif marks.marker == "x":
            style["linewidths"] = 1.3
        elif marks.outlined:
            style["edgecolors"] = "white"
        place = marks.x[shown], marks.y[shown]
        return ax.scatter(*place, s=size**2, marker=_MARKERS[marks.marker], **style)
    split = np.split(np.column_stack([marks.x, marks.y]), marks.offsets[1:-1])
    paths = [split[index] for index in np.flatnonzero(shown)]
    if marks.shape == "line":
        dashes = "dashed" if marks.dashed else "solid"
        lines = LineCollection(paths, colors=colors, linewidths=size, linestyles=dashes)
        lines.set_alpha(marks.opacity)
        return ax.add_collection(lines, autolim=False)
    shells = np.flatnonzero(~marks.holes[shown])
    rings = [Path(ring, closed=True) for ring in paths]
    ends = zip(shells, [*shells[1:], len(rings)], strict=False)
    areas = PathCollection(
        [Path.make_compound_path(*rings[start:end]) for start, end in ends],
        facecolors=colors[shells] * [1, 1, 1, marks.opacity],
        edgecolors=colors[shells],
        linewidths=size,
    )
    return ax.add_collection(areas, autolim=False)


def _frame(ax: Any, scene: Scene) -> None:
    west, south, east, north = scene.bounds
    width = 1 if scene.is_planar else max(np.cos(np.radians((south + north) / 2)), 0.1)
    # A straight track would leave a sliver.
    across, up = (east - west) * width, north - south
    wider, taller = max(up * 0.6 - across, 0) / 2 / width, max(across * 0.4 - up, 0) / 2
    ax.set(
        xlim=(west - wider, east + wider), ylim=(south - taller, north + taller), aspect=1 / width
    )
    ax.tick_params(labelsize=8, colors="#5f6b7a")
    ax.locator_params(nbins=5)
    ax.spines[:].set_color("#c3ccd8")
    if not scene.is_planar:
        ax.xaxis.set_major_formatter(
            FuncFormatter(lambda x, _: _degrees((x + 180) % 360 - 180, "EW"))
        )
        ax.yaxis.set_major_formatter(FuncFormatter(lambda y, _: _degrees(y, "NS")))


def _degrees(value: float, sides: str) -> str:
    return f"{round(abs(value), 6):.9g}°{sides[int(value < 0)]}"


def _add_legend(ax: Any, scene: Scene) -> None:
    entries = []
    for layer in reversed(scene.layers):
        own, key = layer.colors, layer.colors.key
        if own.ends is not None:
            key = {own.ends[0]: own.palette[0], own.ends[1]: own.palette[-2]}
        about = [own.title and f"colour: {own.title}", layer.sized_by and f"size: {layer.sized_by}"]
        label = "\n".join([f"{layer.name} ({layer.count:,})", *filter(None, about)])
        entries.append((_swatch(layer, "none" if key else own.palette[0]), label))
        entries += [(_swatch(layer, color, text), text) for text, color in key.items()]
    # matplotlib would drop a label that starts with _, and read one with $ as mathematics.
    box = ax.legend(
        [swatch for swatch, _ in entries],
        ["-"] * len(entries),
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        fontsize=9,
    )
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label, parse_math=False)


def _swatch(layer: Layer, color: str, label: str = "") -> Any:
    marks = layer.marks[0] if layer.marks else None
    if marks is None or marks.shape == "area":
        return Patch(color=color, alpha=0.55 if color != "none" else 0)
    if marks.shape == "line":
        return Line2D([], [], color=color, linewidth=2)
    fill: Any = "none" if marks.marker == "ring" else "full"
    return Line2D(
        [],
        [],
        color=color,
        linewidth=0,
        marker=_MARKERS[layer.markers.get(label, marks.marker)],
        fillstyle=fill,
    )
