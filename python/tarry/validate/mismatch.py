"""Route mismatch, after Newson and Krumm (2009): the road wrongly added and the road missed, as a
share of the true route. It goes by the lines alone, so it can judge any matcher on any map."""

from typing import Any

import numpy as np
import pyarrow as pa

from tarry.errors import require
from tarry.frames.base import Frame, Name
from tarry.validate.tracks import Tracks, in_space

# Lines this near are one road. They are compared in pieces of at most this length.
_SAME_METRES = 1.5
_PIECE_METRES = 4.0


def route_mismatch(truth: Tracks, true_lines: Any, lines: Any, trips: Any) -> Any:
    """`true_lines` go with the truth's fixes, and `lines` with `trips`."""
    is_later = np.diff(truth.trips, prepend=-1) == 0
    true = _Segments(truth, true_lines[is_later], truth.trips[is_later])
    found = _Segments(truth, lines[trips >= 0], trips[trips >= 0])
    # The lesser, so that a road driven once does not excuse driving it twice.
    shared = np.minimum(true.length_along(found), found.length_along(true))
    wrong = true.lengths + found.lengths - 2 * shared
    return wrong.clip(0) / np.where(true.lengths > 0, true.lengths, np.nan)


def lines_of(frame: Frame, name: Name) -> Any:
    shapely = require("shapely", extra="geo")
    if frame.kind.endswith("pandas"):
        values = np.asarray(frame.take(name, pa.array(np.arange(frame.rows))))
    else:
        column = frame.column(name)
        values = column.cast(getattr(column.type, "storage_type", column.type)).to_numpy()
    return values if shapely.is_geometry(values).any() else shapely.from_wkb(values)


class _Segments:
    """Each trip's, as east + north·i in metres from its first true fix."""

    def __init__(self, truth: Tracks, lines: Any, trips: Any) -> None:
        self.shapely, self.count = require("shapely", extra="geo"), len(truth.ids)
        parts, rows = self.shapely.get_parts(lines, return_index=True)
        points, owners = self.shapely.get_coordinates(parts, return_index=True)
        flat, is_joined = _flat(truth, points, trips[rows[owners]]), np.diff(owners) == 0
        self.starts, self.steps = flat[:-1][is_joined], np.diff(flat)[is_joined]
        self.trips = trips[rows[owners[1:][is_joined]]]
        self.lengths = np.bincount(self.trips, np.abs(self.steps), self.count)

    def length_along(self, other: "_Segments") -> Any:
        counts = np.ceil(np.abs(self.steps) / _PIECE_METRES).astype(int)
        own = np.repeat(np.arange(len(counts)), counts)
        share = (np.arange(len(own)) - (counts.cumsum() - counts)[own] + 0.5) / counts[own]
        middles = self.starts[own] + share * self.steps[own]
        points = self.shapely.points(middles.real, middles.imag)
        is_near = self.shapely.dwithin(other.shapes()[self.trips[own]], points, _SAME_METRES)
        metres = is_near * np.abs(self.steps[own]) / counts[own]
        return np.bincount(self.trips[own], metres, self.count)

    def shapes(self) -> Any:
        order = np.argsort(self.trips, kind="stable")
        ends = np.c_[self.starts, self.starts + self.steps][order].view(float).reshape(-1, 2, 2)
        shapes = np.full(self.count, None)
        if len(ends):
            self.shapely.multilinestrings(
                self.shapely.linestrings(ends), indices=self.trips[order], out=shapes
            )
        self.shapely.prepare(shapes)
        return shapes


def _flat(truth: Tracks, points: Any, trips: Any) -> Any:
    places = in_space(truth.plan, *points.T, as_given=True)
    if "plane" in truth.plan.system.coordinates:
        return places[:, 0] + 1j * places[:, 1]
    ups = truth.places[np.searchsorted(truth.trips, trips).clip(max=len(truth.trips) - 1)]
    easts = np.cross([1e-9, 0, 1], ups)
    axes = (own / np.linalg.norm(own, axis=1)[:, None] for own in (easts, np.cross(ups, easts)))
    east, north = (np.einsum("ij,ij->i", places, axis) for axis in axes)
    return east + 1j * north
