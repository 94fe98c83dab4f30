"""Which rows a layer draws, and how it owns up to the rest."""

from typing import Any

import numpy as np


def thinned(drawable: Any, most: int, notes: list[str], fault: str = "no position") -> Any:
    """Evenly spread among the rows that are `drawable`."""
    rows = np.flatnonzero(drawable)
    note_missing(len(drawable) - len(rows), notes, fault)
    if len(rows) <= most:
        return rows
    notes.append(f"thinned to {most:,} of {len(rows):,}")
    # At random, since a stride could fall in step with the ticks or the tracks.
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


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
