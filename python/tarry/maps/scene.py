"""All sources of a map as layers, each drawn as what its columns show it to be."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tarry.errors import TarryError
from tarry.inputs.names import plain
from tarry.maps import colors, joined, results
from tarry.maps.cells import hangout_layer
from tarry.maps.fixes import fix_layers, point_layers
from tarry.maps.framing import bounds_of, join_across_antimeridian, period_of
from tarry.maps.marks import Depth, Layer
from tarry.maps.rows import Context, Rows
from tarry.options import INPUT_DEFAULTS, MOST_COUNT, whole

# Each result is known by a column that no other has.
_PLACED: dict[str, Callable[[Rows], Layer | Iterable[Layer]]] = {
    "STAY_CENTER_X": results.stay_layers,
    "TRIP_START_X": results.trip_layer,
    "ROUTE_WAY_ID": results.route_layer,
    "HANGOUT_X": hangout_layer,
    "FENCE_EVENT": results.event_layer,
    "ENCOUNTER_X": results.encounter_layer,
    "CLUSTER_X": results.cluster_layer,
}
_UNPLACED: dict[str, Callable[[Rows, list[Rows]], Layer]] = {
    "VISIT_START_TIME": joined.visit_layer,
    "JOIN_TIME": joined.join_layer,
    "MILEAGE_DISTANCE": joined.mileage_layer,
}
# For a second layer of one kind, such as the stays under other thresholds.
_SPARE_COLORS = (colors.TEAL, colors.PURPLE, colors.GREEN, colors.RED, colors.PINK, colors.INK)


@dataclass(frozen=True)
class Scene:
    # From the bottom up.
    layers: list[Layer]
    title: str | None
    is_planar: bool
    # West, south, east and north of the first view.
    bounds: tuple[float, float, float, float]
    # How many points lie far outside it.
    strays: int
    # In milliseconds, or None if nothing changes with time.
    period: tuple[float, float] | None
    # Empty if the times have none, and None if they are bare numbers.
    zone: str | None

    @property
    def view_notes(self) -> list[str]:
        return [f"points far outside the first view: {self.strays:,}"] if self.strays else []

    @property
    def notes(self) -> list[str]:
        own = [f"{layer.name}: {note}" for layer in self.layers for note in layer.notes]
        return own + self.view_notes


def compose(
    given: Sequence[Any],
    color: str | None,
    names: Sequence[str | None] | None,
    title: str | None,
    max_rows: int,
    fields: Mapping[str, Any],
    shown: Sequence[str] | None,
) -> Scene:
    _check(given, names, fields)
    is_planar = str(fields.get("wkid")).lower() == "planar"
    context = Context(fields, color, whole("max_rows", max_rows, MOST_COUNT), shown, is_planar)
    sources = [Rows(source, context) for source in given]
    _check_columns(sources, context)
    inputs = list(filter(_is_input, sources))
    layers: list[Layer] = []
    named = zip(sources, names or [None] * len(sources), strict=True)
    # Roads come last, since of too many, those around the rest are drawn.
    for source, name in sorted(named, key=lambda pair: pair[0].role == "roads"):
        if source.role == "roads":
            own = [results.shape_layer(source, around=[m for one in layers for m in one.marks])]
        else:
            own = _layers(source, inputs, is_alone=len(inputs) == len(sources))
        own[-1].notes += source.notes
        for layer in own:
            _tell_apart(layer, layers, name, is_only=len(own) == 1)
            layers.append(layer)
    layers.sort(key=lambda layer: layer.depth)
    if not context.is_planar:
        join_across_antimeridian(layers)
    data = [layer for layer in layers if layer.depth > Depth.GROUND and layer.count] or layers
    bounds, strays = bounds_of(data, is_planar=context.is_planar)
    period = period_of(layers)
    # Numbers that count from 1970 are dates too.
    is_dated = context.zone is None and period is not None and period[0] > 1e11
    zone = "UTC" if is_dated else context.zone
    title = None if title is None else str(title)
    return Scene(layers, title, context.is_planar, bounds, strays, period, zone)


def _is_input(source: Rows) -> bool:
    return not any(map(source.has, [*_PLACED, *_UNPLACED]))


def _check(given: Sequence[Any], names: Any, fields: Mapping[str, Any]) -> None:
    for option in fields.keys() - INPUT_DEFAULTS.keys():
        raise TarryError(
            f"a map has no option {option!r}: use color, names, title, max_rows, or one of "
            + ", ".join(INPUT_DEFAULTS)
        )
    if not given:
        raise TarryError("there is nothing to draw: give fixes, results, fences or a file")
    is_listed = isinstance(names, Collection) and getattr(names, "ndim", 1) == 1
    if names is not None and (isinstance(names, str) or not is_listed or len(names) != len(given)):
        raise TarryError(f"names must be a list with one for each of the {len(given)} sources")


def _check_columns(sources: list[Rows], context: Context) -> None:
    names = list(dict.fromkeys(name for source in sources for name in source.names))
    if context.color is not None and plain(str(context.color)) not in map(plain, names):
        raise TarryError(f"color is {context.color!r}, but the columns are {names[:40]}: name one")
    for name in context.shown or ():
        if name != "*" and plain(str(name)) not in map(plain, names):
            raise TarryError(
                f"show_fields has {name!r}, but the columns are {names[:40]}: name one"
            )
    inputs = [s for s in sources if s.geometry is None and _is_input(s)]
    for option, value in context.fields.items():
        fits = any(source.given(option) is not None for source in sources)
        if option.endswith("_field") and value is not None and inputs and not fits:
            raise TarryError(f"{option} is {value!r}, but the columns are {names[:40]}: name one")


def _layers(source: Rows, inputs: list[Rows], *, is_alone: bool) -> list[Layer]:
    for column, draw in _PLACED.items():
        if source.has(column):
            drawn = draw(source)
            return [drawn] if isinstance(drawn, Layer) else list(drawn)
    for column, join in _UNPLACED.items():
        if source.has(column):
            return [join(source, [own for own in inputs if own.role != "roads"])]
    if source.role == "fences" or (source.geometry is not None and not source.is_points):
        return [results.shape_layer(source)]
    if source.fields is None:
        return list(point_layers(source))
    later = inputs[inputs.index(source) + 1 :]
    is_covered = any(joined.is_fixes(other) for other in later)
    is_sole = not is_covered and not any(map(joined.is_fixes, inputs[: inputs.index(source)]))
    return list(
        fix_layers(source, source.fields, is_muted=not is_alone or is_covered, is_sole=is_sole)
    )


def _tell_apart(layer: Layer, earlier: list[Layer], name: str | None, *, is_only: bool) -> None:
    if name is not None:
        layer.name = str(name) if is_only else f"{name}: {layer.name}"
    taken, stem, number = {other.name for other in earlier}, layer.name, 1
    while layer.name in taken:
        layer.name = f"{stem} {(number := number + 1)}"
    used = [other.colors.palette for other in earlier if other.depth == layer.depth]
    if len(layer.colors.palette) == 1 and layer.colors.palette in used:
        spare = [color for color in _SPARE_COLORS if [color] not in used] or layer.colors.palette
        layer.colors = colors.single(spare[0])
