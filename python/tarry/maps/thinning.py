"""Which rows a layer draws, and how it owns up to the rest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from tarry.maps.marks import Marks

_LANDMARKS = 50


def thinned(drawable: Any, most: int, notes: list[str], fault: str = "no position") -> Any:
    """Evenly spread among the rows that are `drawable`."""
    rows = np.flatnonzero(drawable)
    note_missing(len(drawable) - len(rows), notes, fault)
    if len(rows) <= most:
        return rows
    notes.append(f"thinned to {most:,} of {len(rows):,}")
    # At random, since a stride could fall in step with the ticks or the tracks.
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def nearest(shapes: Any, around: Sequence[Marks], most: int) -> Any:
    """The shapes nearest to a sample of what else is drawn."""
    others = np.concatenate([np.column_stack([marks.x, marks.y]) for marks in around])
    others = others[np.linspace(0, len(others) - 1, _LANDMARKS).astype(int)]
    corners = shapely.bounds(shapes)
    centres = (corners[:, :2] + corners[:, 2:]) / 2
    gaps = np.full(len(shapes), np.inf)
    for other in others:
        gaps = np.fmin(gaps, np.square(centres - other).sum(axis=1))
    return np.sort(np.argsort(gaps)[:most])


def along_tracks(tracks: Any, most: int, notes: list[str]) -> Any:
    """Among fixes in order of track and time: each track's ends, and evenly between."""
    if len(tracks) <= most:
        return np.arange(len(tracks))
    starts = np.flatnonzero(np.diff(tracks, prepend=tracks[0] - 1))
    ends = np.union1d(starts, np.append(starts[1:], len(tracks)) - 1)
    ends = ends if len(ends) <= most // 2 else ends[:0]
    kept = np.union1d(ends, np.linspace(0, len(tracks) - 1, most - len(ends)).astype(int))
    notes.append(f"thinned to {len(kept):,} of {len(tracks):,}")
    return kept


def note_missing(count: int, notes: list[str], fault: str = "no position") -> None:
    if count:
        notes.append(f"{count:,} with {fault} left out")
