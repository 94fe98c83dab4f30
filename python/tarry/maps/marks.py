"""What is to be drawn, in degrees or planar metres, whichever library then draws it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, TypeAlias

import numpy as np
import shapely

from tarry.maps.colors import Colors

Marker: TypeAlias = Literal[
    "circle", "ring", "square", "diamond", "triangle", "inverted_triangle", "x"
]


class Depth(IntEnum):
    """From the bottom. A map opens on what lies above the ground, if anything does."""

    GROUND = 0
    TRACKS = 1
    FIXES = 2
    SHAPES = 3
    POINTS = 4
    ALERTS = 5


@dataclass
class Marks:
    """Points, or paths through them, all in one style."""

    shape: Literal["point", "line", "area"]
    x: Any
    y: Any
    # The row of its layer that each point or path stands for.
    rows: Any
    # Where each path begins, then where the last ends.
    offsets: Any = None
    # Whether each ring is a hole in the last one that is not.
    holes: Any = None
    # A track has one at each vertex, so that part of it can be shown.
    times: Any = None
    # In pixels: a point's diameter or a line's width. For points it can be one for each row.
    size: Any = 1.5
    opacity: float = 0.9
    marker: Marker = "circle"
    # In white, or in its own colour.
    outlined: bool = False
    rimmed: bool = False
    dashed: bool = False


@dataclass
class Layer:
    """What one switch of the legend shows."""

    name: str
    count: int
    marks: list[Marks]
    colors: Colors
    depth: Depth
    # Text for each row, by heading.
    details: dict[str, Any] = field(default_factory=dict)
    # When each row starts and ends, in milliseconds.
    spans: tuple[Any, Any] | None = None
    # Of the rows in view that share a spot, only the last is drawn.
    spots: Any = None
    # What the size of its points shows.
    sized_by: str | None = None
    # For the labels of its key that have a marker of their own.
    markers: dict[str, Marker] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def points(x: Any, y: Any, **style: Any) -> Marks:
    rows = np.flatnonzero(np.isfinite(x + y))
    return Marks("point", x[rows], y[rows], rows, **style)


def chords(start: Any, end: Any, **style: Any) -> Marks:
    """A straight line for each row. Both ends are pairs of x and y."""
    rows = np.flatnonzero(np.isfinite(start[0] + start[1] + end[0] + end[1]))
    x, y = (np.column_stack([start[axis][rows], end[axis][rows]]).ravel() for axis in (0, 1))
    return Marks("line", x, y, rows, np.arange(len(rows) + 1) * 2, **style)


def of_shapes(shapes: Any, *, fill: float = 0.15, **style: Any) -> Iterator[Marks]:
    """The areas, lines and points among shapely geometries. `style` is for the lines."""
    parts, rows = np.asarray(shapes), np.arange(len(shapes))
    while True:
        parts, index = shapely.get_parts(parts, return_index=True)
        rows = rows[index]
        if not (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
            break
    dimensions = np.where(shapely.is_empty(parts), -1, shapely.get_dimensions(parts))
    if (areas := dimensions == 2).any():
        # Normal form winds holes the other way, which is how matplotlib knows them.
        rings, index = shapely.get_rings(shapely.normalize(parts[areas]), return_index=True)
        holes = np.diff(index, prepend=-1) == 0
        yield _paths("area", rings, rows[areas][index], holes=holes, opacity=fill, size=1.2)
    if (lines := dimensions == 1).any():
        yield _paths("line", parts[lines], rows[lines], **style)
    if (dots := dimensions == 0).any():
        x, y = shapely.get_coordinates(parts[dots]).T
        yield Marks("point", x, y, rows[dots], size=7, outlined=True)


def _paths(shape: Literal["line", "area"], paths: Any, rows: Any, **style: Any) -> Marks:
    x, y = shapely.get_coordinates(paths).T
    offsets = np.concatenate([[0], shapely.get_num_coordinates(paths).cumsum()])
    return Marks(shape, x, y, rows, offsets, **style)


def sizes(values: Any, least: float = 7, most: float = 22) -> Any:
    """Diameters whose areas grow with the values. A few huge ones do not shrink the rest."""
    values = np.nan_to_num(np.asarray(values, float)).clip(0)
    top = np.quantile(values, 0.98) if len(values) else 0
    if len(values) == 0 or top == values.min():
        return np.full(len(values), least + (most - least) / 4)
    return np.maximum(least, most * np.sqrt(np.minimum(values / top, 1))).round(1)
