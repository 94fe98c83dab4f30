"""Results that have positions of their own, and plain shapes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from tarry.inputs.names import named
from tarry.maps import colors
from tarry.maps.colors import Colors
from tarry.maps.details import as_text, span_text
from tarry.maps.marks import Depth, Layer, Marker, Marks, chords, of_shapes, points, sizes
from tarry.maps.rows import Rows
from tarry.maps.thinning import nearest, thinned
from tarry.maps.ticks import tick_spans

# An exit and an entry are often at one fix, where these two make a star.
_EVENTS: dict[str, tuple[Marker, str]] = {
    "exit": ("inverted_triangle", colors.RED),
    "enter": ("triangle", colors.GREEN),
    "dwell": ("circle", colors.ORANGE),
    "cross": ("x", colors.INK),
}


class Draft:
    """The rows of a source that one layer will draw."""

    def __init__(self, source: Rows, drawable: Any, spans: Any = None, **fault: str) -> None:
        self.source = source
        self.notes: list[str] = []
        self.rows = thinned(drawable, source.context.max_rows, self.notes, **fault)
        self.all_spans = spans

    def order_by(self, values: Any) -> None:
        """The last is drawn on top."""
        self.rows = self.rows[np.argsort(values[self.rows], kind="stable")]

    def of(self, place: Any) -> tuple[Any, Any]:
        return place[0][self.rows], place[1][self.rows]

    def layer(self, name: str, marks: list[Marks], own: Colors, depth: Depth, **more: Any) -> Layer:
        return Layer(
            name,
            len(self.rows),
            marks,
            self.source.chosen_colors(self.rows) or own,
            depth,
            self.source.details(self.rows, self.source.track_ids()),
            self.all_spans and self.of(self.all_spans),
            notes=self.notes,
            **more,
        )


def spans_of(source: Rows, start: str) -> tuple[Any, Any] | None:
    names = f"{start}_START_TIME", f"{start}_END_TIME"
    return (source.times(names[0]), source.times(names[1])) if source.has(*names) else None


def stay_layers(source: Rows) -> Iterator[Layer]:
    place, spans = source.place("STAY_CENTER_X", "STAY_CENTER_Y"), spans_of(source, "STAY")
    lengths = spans[1] - spans[0] if spans else np.zeros(source.count)
    draft, own = Draft(source, np.isfinite(place[0]), spans), colors.single(colors.ORANGE)
    draft.order_by(-lengths)
    if has_places := source.has("PLACE_ID"):
        own = colors.categories("place", source.taken("PLACE_ID", draft.rows), missing="no place")
        yield _places(source, place, lengths, draft.rows, own)
    size = sizes(
        lengths[draft.rows], *((5, 10) if has_places else (6, 18 if source.count < 100 else 13))
    )
    # Stays come back to the same spots, where white outlines would pile up and hide them.
    marks = [points(*draft.of(place), size=size, opacity=0.55, rimmed=True)]
    yield draft.layer("stays", marks, own, Depth.POINTS, sized_by="duration" if spans else None)


def _places(source: Rows, place: Any, lengths: Any, drawn: Any, own: Colors) -> Layer:
    stays = pd.DataFrame({"x": place[0], "y": place[1], "length": lengths, "code": -1})
    stays.loc[drawn, "code"] = own.codes.astype(int)
    # The middle one, since a mean would be wrong across the antimeridian.
    groups = stays.groupby(source.floats("PLACE_ID"))
    places = (
        groups[["x", "y"]]
        .quantile(0.5, "nearest")
        .assign(n=groups.size(), length=groups["length"].sum(), code=groups["code"].max())
    )
    places = places[places["code"] >= 0]
    details = {
        "PLACE_ID": as_text(pa.array(places.index.astype(np.int64))),
        "stays": as_text(pa.array(places["n"])),
        "in all": pa.array(list(map(span_text, places["length"] / 1000)), pa.string()),
    }
    size = sizes(places["n"], 16, 44)
    marks = [points(places["x"].to_numpy(), places["y"].to_numpy(), size=size, marker="ring")]
    matching = Colors(own.palette, places["code"].to_numpy(np.uint8))
    return Layer("places", len(places), marks, matching, Depth.SHAPES, details, sized_by="stays")


def trip_layer(source: Rows) -> Layer:
    start, end = (source.place(f"TRIP_{e}_X", f"TRIP_{e}_Y") for e in ("START", "END"))
    draft = Draft(source, np.isfinite(start[0] + end[0]), spans_of(source, "TRIP"))
    width = 2.5 if len(draft.rows) < 300 else 1.5 if len(draft.rows) < 3000 else 0.8
    if _has_shapes(source):
        marks = list(of_shapes(source.shapes()[draft.rows], size=width, opacity=0.75))
    else:
        marks = [chords(draft.of(start), draft.of(end), size=width, opacity=0.75, dashed=True)]
        draft.notes.append("from start to end only: for their courses, use geometry=True")
    marks.append(points(*draft.of(end), size=3 + 2 * width, outlined=True))
    distances = pa.array(source.floats("TRIP_DISTANCE")[draft.rows] / 1000)
    own = colors.scale("length, km", distances, colors.COOL)
    return draft.layer("trips", marks, own, Depth.SHAPES)


def route_layer(source: Rows) -> Layer:
    shapes = source.shapes()
    draft = Draft(source, ~shapely.is_missing(shapes), spans_of(source, "ROUTE"))
    own, ids = colors.single(colors.GREEN), source.track_ids()
    if ids and len((tracks := source.joined_text(ids).take(draft.rows)).unique()) > 1:
        own = colors.categories(", ".join(map(str, ids)), tracks)
    marks = list(of_shapes(shapes[draft.rows], size=4.5, opacity=0.75))
    return draft.layer("routes", marks, own, Depth.TRACKS)


def event_layer(source: Rows) -> Layer:
    place, times = source.place("FENCE_X", "FENCE_Y"), source.times("FENCE_TIME")
    draft = Draft(source, np.isfinite(place[0]), (times, times))
    kinds, size = source.taken("FENCE_EVENT", draft.rows), 11 if len(draft.rows) < 1000 else 7
    (x, y), markers = draft.of(place), {kind: marker for kind, (marker, _) in _EVENTS.items()}
    marks = [
        points(
            np.where(kinds.to_numpy() == kind, x, np.nan),
            y,
            size=size,
            marker=marker,
            rimmed=True,
        )
        for kind, marker in markers.items()
    ]
    own = colors.categories(None, kinds, {kind: color for kind, (_, color) in _EVENTS.items()})
    return draft.layer("events", marks, own, Depth.ALERTS, markers=markers)


def encounter_layer(source: Rows) -> Layer:
    place, spans = source.place("ENCOUNTER_X", "ENCOUNTER_Y"), spans_of(source, "ENCOUNTER")
    lengths = spans[1] - spans[0] if spans else np.zeros(source.count)
    draft = Draft(source, np.isfinite(place[0]), spans)
    draft.order_by(-lengths)
    size = sizes(lengths[draft.rows], 10, 22)
    marks = [points(*draft.of(place), size=size, marker="diamond", outlined=True)]
    return draft.layer(
        "encounters", marks, colors.single(colors.GREEN), Depth.ALERTS, sized_by="duration"
    )


def cluster_layer(source: Rows) -> Layer:
    place = source.place("CLUSTER_X", "CLUSTER_Y")
    draft = Draft(source, np.isfinite(place[0]), tick_spans(source.times("CLUSTER_TIME")))
    hulls = of_shapes(source.shapes()[draft.rows], fill=0.2) if _has_shapes(source) else ()
    size = sizes(source.floats("N")[draft.rows], 6, 14)
    marks = [*hulls, points(*draft.of(place), size=size, opacity=0.75, outlined=True)]
    own = colors.categories("CLUSTER_ID", source.taken("CLUSTER_ID", draft.rows))
    return draft.layer("clusters", marks, own, Depth.POINTS, sized_by="members")


def shape_layer(source: Rows, around: Sequence[Marks] = ()) -> Layer:
    shapes = source.shapes()
    draft = Draft(source, is_drawable := ~shapely.is_missing(shapes))
    if len(draft.rows) < is_drawable.sum() and any(len(marks.x) for marks in around):
        draft.rows = nearest(shapes, around, len(draft.rows))
        draft.notes[-1] += ", the nearest to the rest"
    is_lines = (shapely.get_dimensions(shapes) < 2).all() and source.role != "fences"
    name = source.role if source.role != "frame" else "lines" if is_lines else "areas"
    is_network = is_lines and (source.role == "roads" or len(shapes) > 100)
    marks = list(
        of_shapes(
            shapes[draft.rows],
            fill=0.22 if name == "areas" else 0.08,
            size=1 if is_network else 2.5,
        )
    )
    own = colors.single(colors.GREY if is_network or name == "areas" else colors.PURPLE)
    layer = draft.layer(name, marks, own, Depth.GROUND)
    if source.context.color is not None and layer.colors is not own:
        for areas in (own for own in marks if own.shape == "area"):
            areas.opacity = 0.55
    return layer


def _has_shapes(source: Rows) -> bool:
    """A GeoDataFrame's summaries have points even if no shapes were asked for."""
    if source.geometry is not None:
        return not source.is_points
    names = named("geometry", source.names)
    return names == ["geometry"] and pa.types.is_large_binary(source.column("geometry").type)
