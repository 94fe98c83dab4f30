"""Results with ids in place of positions, drawn where the map's other sources have those ids."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from tarry.errors import TarryError
from tarry.inputs.names import is_id, named, plain
from tarry.maps import colors
from tarry.maps.marks import Depth, Layer, chords, points, sizes
from tarry.maps.results import Draft, spans_of
from tarry.maps.rows import Rows
from tarry.maps.ticks import tick_spans

_UNKNOWN = "an id that the other layers lack"


def visit_layer(source: Rows, others: list[Rows]) -> Layer:
    fences = [other for other in others if other.geometry is not None and not other.is_points]
    fences = [other for other in others if other.role == "fences"] or fences
    if not fences:
        raise TarryError(
            "visits have no position: give their fences too, as explore(fences, visits)"
        )
    ids = source.joined_text(["FENCE_ID"])
    place, spots = _standing(fences[-1], ids), pd.factorize(ids.to_pandas())[0]
    draft = Draft(source, np.isfinite(place[0]), spans_of(source, "VISIT"), fault=_UNKNOWN)
    draft.order_by(source.floats("N"))
    counts = np.bincount(spots)[spots][draft.rows]
    marks = [points(*draft.of(place), size=sizes(counts, 8, 26), outlined=True)]
    own = colors.scale("visits to the fence", pa.array(counts))
    return draft.layer("visits", marks, own, Depth.POINTS, spots=spots[draft.rows])


def join_layer(source: Rows, others: list[Rows]) -> Layer:
    """The objects are the first fixes on the map, and the queries the last source of any kind."""
    objects = _first_fixes(others, "joins")
    times, ids = source.times("JOIN_TIME"), source.joined_text(["QUERY_ID"])
    queries = [other for other in others if other is not objects][-1:] or [objects]
    is_moving = is_fixes(queries[0])
    start = _moving(queries[0], ids, times) if is_moving else _standing(queries[0], ids)
    if source.count and np.isnan(start[0]).all():
        raise TarryError("no layer has this join's queries: give them too, after the objects")
    if source.has("OBJECT_ID"):
        end = _moving(objects, source.joined_text(["OBJECT_ID"]), times)
        draft = Draft(source, np.isfinite(start[0] + end[0]), tick_spans(times), fault=_UNKNOWN)
        marks = [
            chords(draft.of(start), draft.of(end), opacity=0.7),
            points(*draft.of(end), size=4),
        ]
        own = colors.scale("distance, m", source.taken("JOIN_DISTANCE", draft.rows))
        return draft.layer("pairs", marks, own, Depth.SHAPES)
    draft = Draft(source, np.isfinite(start[0]), tick_spans(times), fault=_UNKNOWN)
    draft.order_by(counts := source.floats("N"))
    marks = [points(*draft.of(start), size=sizes(counts[draft.rows], 6, 24), outlined=True)]
    spots = None if is_moving else pd.factorize(ids.to_pandas())[0][draft.rows]
    own = colors.scale("most in range", source.taken("N", draft.rows))
    return draft.layer("counts", marks, own, Depth.POINTS, spots=spots)


def mileage_layer(source: Rows, others: list[Rows]) -> Layer:
    """At each track's end."""
    ids, last = source.joined_text(source.track_ids()), np.full(source.count, np.finfo(float).max)
    place = _moving(_first_fixes(others, "mileages"), ids, last)
    draft = Draft(source, np.isfinite(place[0]), fault=_UNKNOWN)
    own = colors.scale(
        "mileage, km", pa.array(source.floats("MILEAGE_DISTANCE")[draft.rows] / 1000)
    )
    marks = [points(*draft.of(place), size=12, outlined=True)]
    return draft.layer("mileage", marks, own, Depth.POINTS)


def is_fixes(source: Rows) -> bool:
    has_points = source.geometry is None or source.is_points
    return source.role != "fences" and has_points and source.fields is not None


def _first_fixes(others: list[Rows], what: str) -> Rows:
    for other in others:
        if is_fixes(other):
            return other
    raise TarryError(f"{what} have no position: give the fixes too, as explore(fixes, result)")


def _moving(fixes: Rows, ids: pa.Array, times: Any) -> tuple[Any, Any]:
    """Each track's latest fix at each time."""
    assert fixes.fields is not None
    x, y = fixes.place(*fixes.fields.position)
    own = fixes.joined_text(fixes.fields.ids)
    known = pd.DataFrame(
        {"id": own.to_pandas(), "t": fixes.times(fixes.fields.time), "x": x, "y": y}
    )
    wanted = pd.DataFrame({"id": ids.to_pandas() if fixes.fields.ids else "", "t": times})
    wanted = wanted.astype({"id": known["id"].dtype}).sort_values("t")
    found = pd.merge_asof(wanted, known.dropna().sort_values("t", kind="stable"), on="t", by="id")
    found = found.set_axis(wanted.index).sort_index()
    return found["x"].to_numpy(), found["y"].to_numpy()


def _standing(source: Rows, ids: pa.Array) -> tuple[Any, Any]:
    """By whichever column has the most of these ids, else by the rows' numbers."""
    if source.geometry is None:
        x, y = source.place(*source.position)
    else:
        x, y = shapely.bounds(shapely.point_on_surface(source.shapes()))[:, :2].T
    names = [n for n in source.names if is_id(n) or plain(n) == "name" or named("track", [n])]
    keys = [source.joined_text([name]) for name in names]
    index = getattr(getattr(source.frame, "df", None), "index", range(source.count))
    keys.append(pa.array(list(map(str, index)), pa.string()))
    matches = [pc.index_in(ids, key) for key in keys]
    rows = np.asarray(min(matches, key=lambda match: match.null_count).fill_null(-1))
    return np.append(x, np.nan)[rows], np.append(y, np.nan)[rows]
