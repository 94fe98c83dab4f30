"""A join's second frame: whether its queries move, and which columns they have."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tarry.call import Call
from tarry.errors import TarryError
from tarry.frames import wrap
from tarry.frames.base import Frame
from tarry.inputs.fields import has_time
from tarry.inputs.names import named, plain
from tarry.operators import is_fences, is_spark
from tarry.options import INPUT_DEFAULTS


def checked_query_fields(fields: Any) -> dict[str, Any]:
    if not isinstance(fields, Mapping | None):
        raise TarryError("query_fields must be a dict, such as {'x_field': 'east'}")
    for option in (fields or {}).keys() - INPUT_DEFAULTS.keys():
        raise TarryError(f"query_fields has no option {option!r}: use {', '.join(INPUT_DEFAULTS)}")
    Call.checked("", {}, fields or {})
    return dict(fields or {})


def with_queries(
    options: dict[str, Any], queries: Any, shared: Mapping[str, Any]
) -> dict[str, Any]:
    """A join's options, with what it is to be joined against."""
    if queries is None:
        return options | {"against": "objects"}
    if is_fences(queries):
        raise TarryError("only range_count takes Fences: for pairs, use fence_join")
    if is_spark(queries):
        from tarry.spark.schemas import empty_frame

        frame: Frame = empty_frame(queries.schema)
    else:
        frame = wrap(queries.to_frame() if type(queries).__name__ == "GeoSeries" else queries)
    if has_time(frame, query_options(frame, shared, options)["time_field"]):
        return options | {"against": "moving", "queries": queries if is_spark(queries) else frame}

    from tarry.standing import StandingQueries

    if is_spark(queries) and queries.isStreaming:
        raise TarryError(
            "queries with no time stand still, so they cannot be a stream: give them one"
        )
    standing = StandingQueries(options, {o: shared.get(o, d) for o, d in INPUT_DEFAULTS.items()})
    standing.add(queries.toArrow() if is_spark(queries) else frame)
    return options | {"against": "standing", "standing": standing}


def query_options(
    frame: Frame, shared: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, Any]:
    """The objects' options serve the queries where these have such columns."""
    names, own = set(map(plain, frame.names)), {**INPUT_DEFAULTS, **shared}
    for option in ("track_id_field", "time_field", "x_field", "y_field"):
        fields = own[option] if isinstance(own[option], list | tuple) else [own[option]]
        if not fields or not names.issuperset(map(plain, fields)):
            own[option] = None
    if own["track_id_field"] is None and not named("track", frame.names):
        own["track_id_field"] = next((n for n in frame.names if plain(n) == "queryid"), None)
    if any(crs is not None for crs in frame.geometries().values()):
        own["wkid"] = None
    return {**own, **options["query_fields"]}


def query_call(frame: Frame, call: Call) -> Call:
    """The call as it applies to queries: the last operator alone, reading their ranges."""
    options = {**call.options, "reads_queries": True}
    return replace(
        call, steps=((call.name, options),), shared=query_options(frame, call.shared, options)
    )
