"""The lines that join each track's fixes."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarry.inputs.fields import Fields
from tarry.maps.colors import Colors
from tarry.maps.details import as_text
from tarry.maps.marks import Depth, Layer, Marks
from tarry.maps.rows import Rows
from tarry.maps.thinning import along_tracks

# A line breaks at a silence of this many usual gaps, if it is ten minutes too.
_LONG_GAPS = 10
_LONG_MILLISECONDS = 600_000
# Thinned further than to a fix in this time, a line would cut corners.
_FINE_MILLISECONDS = 15_000
_FEW_TRACKS = 10


def track_numbers(source: Rows, fields: Fields) -> Any:
    """A fix with no id has -1."""
    if not fields.ids:
        return np.zeros(source.count, np.int32)
    ids = source.column(fields.ids[0]) if len(fields.ids) == 1 else source.joined_text(fields.ids)
    ids = ids.cast(pa.string()) if pa.types.is_null(ids.type) else ids
    distinct = ids.unique()
    distinct = distinct.filter(pc.invert(distinct.is_null(nan_is_null=True)))
    return np.asarray(pc.index_in(ids, distinct).fill_null(-1))


def track_layer(
    source: Rows, fields: Fields, order: Any, place: Any, times: Any, tracks: Any, colors: Colors
) -> Layer:
    """`order` has the rows by track and time, and `colors` a row for each track's number."""
    order = order[(tracks[order] >= 0) & np.isfinite(times[order])]
    gaps, joins = np.diff(times[order]), np.diff(tracks[order]) == 0
    # Bursts of fixes would make the usual gap seem shorter than it is.
    usual = np.quantile(gaps[joins], 0.75) if joins.any() else 0
    joins &= gaps <= max(_LONG_GAPS * usual, _LONG_MILLISECONDS)
    pieces = np.concatenate([[0], np.cumsum(~joins)])[: len(order)]

    notes: list[str] = []
    kept = _affordable(tracks[order], usual, source.context.max_rows, notes)
    kept = kept[along_tracks(tracks[order[kept]], source.context.max_rows, [])]
    rows, starts = order[kept], np.flatnonzero(np.diff(pieces[kept], prepend=-1))
    numbers, firsts, places, counts = np.unique(tracks[rows], True, True, True)
    count = len(numbers)
    line = Marks(
        "line",
        place[0][rows],
        place[1][rows],
        places[starts],
        np.append(starts, len(rows)),
        times=times[rows],
        size=2.2 if count <= _FEW_TRACKS and len(rows) < 10_000 else 1,
        opacity=0.8 if count <= _FEW_TRACKS else 0.55,
    )
    details = {str(name): as_text(source.taken(name, rows[firsts])) for name in fields.ids}
    details["from"] = as_text(source.taken(fields.time, rows[firsts]))
    details["to"] = as_text(source.taken(fields.time, rows[firsts + counts - 1]))
    colors = Colors(colors.palette, colors.of(numbers), colors.title, colors.key)
    return Layer("tracks", count, [line], colors, Depth.TRACKS, details, notes=notes)


def _affordable(tracks: Any, usual_gap: float, most: int, notes: list[str]) -> Any:
    """The fixes of as many tracks as can be drawn faithfully. Fewer are better than false ones."""
    affordable = most * max(1, _FINE_MILLISECONDS / max(usual_gap, 1))
    numbers, counts = np.unique(tracks, return_counts=True)
    shuffled = np.random.default_rng(0).permutation(len(numbers))
    count = max(int((counts[shuffled].cumsum() <= affordable).sum()), _FEW_TRACKS)
    if count < len(numbers):
        notes.append(f"thinned to {count:,} of {len(numbers):,}")
    return np.flatnonzero(np.isin(tracks, numbers[shuffled[:count]]))
