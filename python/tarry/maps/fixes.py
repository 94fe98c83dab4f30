"""Fixes as points and tracks, coloured by whatever an operator has said of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarry.inputs.fields import Fields
from tarry.maps import colors
from tarry.maps.cells import idle_cells
from tarry.maps.colors import Colors
from tarry.maps.marks import Depth, Layer, chords, points
from tarry.maps.rows import Rows
from tarry.maps.thinning import along_tracks, note_missing, thinned
from tarry.maps.tracks import track_layer, track_numbers

_CROWD = 10_000


def fix_layers(source: Rows, fields: Fields, *, is_muted: bool, is_sole: bool) -> Iterator[Layer]:
    """They are muted where something else is the point of the map.

    Each track has a colour only if the map has no other fixes to be told from.
    """
    x, y = source.place(*fields.position)
    times, tracks = source.times(fields.time), track_numbers(source, fields)
    notes: list[str] = []
    is_drawn = np.isfinite(x)
    note_missing(int(np.count_nonzero(~is_drawn)), notes)
    if source.has("NOISE_REASON"):
        is_noise = np.asarray(source.column("NOISE_REASON").is_valid())
        yield _noise(source, fields, (x, y), times, is_noise & is_drawn)
        is_drawn, is_muted = is_drawn & ~is_noise, True

    order = np.flatnonzero(is_drawn)
    order = order[np.lexsort((times[order], tracks[order]))]
    rows = order[along_tracks(tracks[order], source.context.max_rows, notes)]
    place, spans = (x[rows], y[rows]), (times[rows], times[rows])
    is_moved = source.has("RAW_X", "RAW_Y")
    own = source.chosen_colors(rows) or _label_colors(source, rows)
    quiet = colors.MIST if len(rows) > _CROWD else colors.SLATE
    base = colors.single(colors.BLUE if is_moved or not (is_muted or own) else quiet)
    if fields.ids and is_sole and not (is_muted or is_moved or own):
        base = _track_colors(source, fields, tracks)

    if is_moved:
        yield _raw(source, [*fields.ids, fields.time], rows, place, spans)
    if source.role != "loose":
        yield track_layer(source, fields, order, (x, y), times, tracks, base)
    if source.has("HANGOUT_CELL", "HANGOUT_GEOHASH"):
        yield idle_cells(source, (x, y), times, tracks)
    opacity = 0.55 if is_muted and own is None else 0.8
    marks = [points(*place, size=_size(len(rows)) + (own is not None), opacity=opacity)]
    # The tracks' key serves the fixes too.
    own = own or Colors(base.palette, base.of(tracks[rows]))
    details = source.details(rows, [*fields.ids, fields.time])
    yield Layer("fixes", len(rows), marks, own, Depth.FIXES, details, spans, notes=notes)


def _size(count: int) -> float:
    return 6 if count < 300 else 4.5 if count < 3000 else 3 if count < 30_000 else 2


def _track_colors(source: Rows, fields: Fields, tracks: Any) -> Colors:
    """A row for each track's number, and then one for the fixes with no id."""
    firsts = np.roll(np.unique(tracks, return_index=True)[1], -1 if (tracks < 0).any() else 0)
    is_single = len(fields.ids) == 1
    ids = source.column(fields.ids[0]) if is_single else source.joined_text(fields.ids)
    return colors.categories(", ".join(map(str, fields.ids)), ids.take(firsts))


def _raw(source: Rows, first: list[Any], rows: Any, place: Any, spans: Any) -> Layer:
    """Where the fixes were before they were smoothed or snapped, each tied to where it is now."""
    x, y = source.place("RAW_X", "RAW_Y")
    raw = x[rows], y[rows]
    marks = [points(*raw, size=_size(len(rows))), chords(raw, place, size=1, opacity=0.6)]
    details = source.details(rows, [*first, "RAW_X", "RAW_Y"])
    own = colors.single(colors.GREY)
    return Layer("raw positions", len(rows), marks, own, Depth.TRACKS, details, spans)


def _noise(source: Rows, fields: Fields, place: Any, times: Any, is_noise: Any) -> Layer:
    notes: list[str] = []
    rows = np.flatnonzero(is_noise)
    rows = rows[thinned(is_noise[rows], source.context.max_rows, notes)]
    marks = [points(place[0][rows], place[1][rows], size=9, marker="x")]
    reasons = source.taken("NOISE_REASON", rows)
    labels = sorted(reasons.unique().to_pylist())
    warm = (
        colors.RED,
        colors.ORANGE,
        colors.PURPLE,
        colors.PINK,
        colors.GREEN,
        colors.INK,
        colors.TEAL,
    )
    own = colors.categories(None, reasons, dict(zip(labels, warm, strict=False)))
    details = source.details(rows, [*fields.ids, fields.time])
    spans = times[rows], times[rows]
    return Layer("noise", len(rows), marks, own, Depth.ALERTS, details, spans, notes=notes)


def _label_colors(source: Rows, rows: Any) -> Colors | None:
    """By the last operator's verdict."""
    for name in reversed(source.names):
        if name in ("MOTION_SPEED", "SMOOTH_SPEED"):
            return colors.scale("speed, m/s", source.taken(name, rows))
        if name == "FENCE_ID":
            return colors.categories("FENCE_ID", source.taken(name, rows))
        if name in _VERDICTS:
            values = source.taken(name, rows)
            is_flag = pa.types.is_boolean(values.type)
            flags = (
                values.fill_null(False) if is_flag else pc.invert(values.is_null(nan_is_null=True))
            )
            return colors.either(flags, *_VERDICTS[str(name)])
    return None


_VERDICTS = {
    "STAY_INDEX": (("staying", colors.ORANGE), ("moving", colors.SLATE)),
    "HANGOUT_IDLE": (("idle", colors.RED), ("moving", colors.SLATE)),
    "FENCE_WITHIN": (("inside", colors.RED), ("outside", colors.SLATE)),
    "SNAP_WAY_ID": (("on a road", colors.BLUE), ("on no road", colors.RED)),
}


def point_layers(source: Rows) -> Iterator[Layer]:
    """For rows that have a position and no time."""
    x, y = source.place(*source.position)
    notes: list[str] = []
    rows = thinned(np.isfinite(x), source.context.max_rows, notes)
    own = source.chosen_colors(rows) or _label_colors(source, rows)
    if own is None and source.has("PLACE_ID"):
        own = colors.categories("PLACE_ID", source.taken("PLACE_ID", rows))
    place, own = (x[rows], y[rows]), own or colors.single(colors.INK)
    if source.has("RAW_X", "RAW_Y"):
        yield _raw(source, [], rows, place, None)
    # In a crowd, outlines would hide all else.
    is_few = len(rows) < 300
    marks = [points(*place, size=_size(len(rows)) + 3 * is_few, marker="square", outlined=is_few)]
    depth = Depth.POINTS if is_few else Depth.FIXES
    yield Layer("points", len(rows), marks, own, depth, source.details(rows), notes=notes)
