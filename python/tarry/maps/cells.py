"""Hangouts as the cells that they are in."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from tarry import geohash
from tarry.maps import colors
from tarry.maps.details import as_text
from tarry.maps.marks import Depth, Layer, Marks, of_shapes, points
from tarry.maps.rows import Rows
from tarry.maps.thinning import thinned
from tarry.maps.ticks import tick_spans

_MOST_BITS = 60


def hangout_layer(source: Rows) -> Layer:
    """Of `hangout_summary`, `hangout_groups` or `hangout_top`."""
    notes: list[str] = []
    cells = source.column("HANGOUT_CELL")
    rows = thinned(np.asarray(cells.is_valid()), source.context.max_rows, notes)
    codes = cells.take(rows).to_numpy()
    if source.has("WINDOW_START_TIME"):
        name, title = "hangout cells", "tracks at once"
        counts = source.floats("N")[rows]
        spans = tick_spans(source.times("WINDOW_START_TIME"))
    else:
        name, title = "hangouts", "hangouts in the cell"
        counts = pd.Series(codes).map(cells.to_pandas().value_counts()).to_numpy()
        spans = source.times("HANGOUT_START_TIME"), source.times("HANGOUT_END_TIME")
    order = np.lexsort(((spans[1] - spans[0])[rows], counts))
    rows, codes, counts = rows[order], codes[order], pa.array(counts[order].astype(np.int64))
    details = source.details(rows, source.track_ids())
    details |= {} if source.has("N") else {title: as_text(counts)}
    return Layer(
        name,
        len(rows),
        _marks(codes, [axis[rows] for axis in source.place("HANGOUT_X", "HANGOUT_Y")]),
        source.chosen_colors(rows) or colors.scale(title, counts),
        Depth.SHAPES,
        details,
        (spans[0][rows], spans[1][rows]),
        spots=pd.factorize(codes)[0],
        notes=notes,
    )


def idle_cells(source: Rows, place: Any, times: Any, tracks: Any) -> Layer:
    """Of the fixes that `hangout` has labelled."""
    idle = np.flatnonzero(source.column("HANGOUT_CELL").is_valid())
    codes = source.taken("HANGOUT_CELL", idle).to_numpy()
    fixes = pd.DataFrame({"cell": codes, "row": idle, "time": times[idle], "track": tracks[idle]})
    cells = fixes.groupby("cell").agg(
        row=("row", "first"), start=("time", "min"), end=("time", "max"), n=("track", "nunique")
    )
    notes: list[str] = []
    cells = cells.iloc[thinned(np.ones(len(cells), bool), source.context.max_rows, notes)]
    cells = cells.sort_values("n")
    labels, counts = source.taken("HANGOUT_GEOHASH", cells["row"].to_numpy()), pa.array(cells["n"])
    return Layer(
        "hangout cells",
        len(cells),
        _marks(cells.index.to_numpy(), [axis[cells["row"]] for axis in place]),
        colors.scale("idle tracks", counts),
        Depth.SHAPES,
        {"HANGOUT_GEOHASH": as_text(labels), "idle tracks": as_text(counts)},
        (cells["start"].to_numpy(), cells["end"].to_numpy()),
        notes=notes,
    )


def _marks(codes: Any, place: Any) -> list[Marks]:
    """A cell is smaller than a pixel until one zooms in, so its centre is marked too."""
    if not len(codes):
        return [points(np.zeros(0), np.zeros(0), marker="square")]
    codes = codes.astype(np.int64)
    west, south, east, north = geohash.bounds(codes, bits=_depth(codes, *place))
    centres = points((west + east) / 2, (south + north) / 2, size=9, marker="square", outlined=True)
    return [*of_shapes(shapely.box(west, south, east, north), fill=0.45), centres]


def _depth(codes: Any, x: Any, y: Any) -> int:
    """No column has the bits, but only with the right ones are the cells where their rows are."""

    def offset(bits: int) -> float:
        lon, lat = geohash.decode(codes[:100], bits=bits)
        return float(np.nanmedian(np.hypot((lon - x[:100] + 180) % 360 - 180, lat - y[:100])))

    return min(range(max(int(codes.max()).bit_length(), 1), _MOST_BITS + 1), key=offset)
