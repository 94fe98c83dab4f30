"""JSON Lines, lists of JSON objects, and GeoJSON."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from tarry.errors import TarryError, require
from tarry.files.geometry import with_geometry, with_room_for_geometry
from tarry.files.layout import not_text
from tarry.files.settings import Settings
from tarry.files.sources import Source
from tarry.files.tracks import TRACK_NUMBER
from tarry.inputs.names import named

_HEAD_BYTES = 1 << 20
_PARTS = ("Point", "LineString", "Polygon")
_SHAPES = (*_PARTS, *(f"Multi{part}" for part in _PARTS), "GeometryCollection")
# A list of four numbers or more, as `json.dumps` writes it.
_LONG_POSITION = re.compile(r"(\[[-+.\de]+, [-+.\de]+, [-+.\de]+), [^][]+\]")
# GeoJSON sequences put a record separator before each value.
_BETWEEN = re.compile(r"[\s\x1e\ufeff]*")


def read_json(source: Source, settings: Settings) -> pa.Table:
    with suppress(ValueError, RecursionError):
        if (table := _read_plain_lines(source, settings)) is not None:
            return table
    try:
        documents = list(_documents(source.read().decode(settings.encoding)))
    except UnicodeError as error:
        raise not_text(source, settings.encoding) from error
    except (ValueError, RecursionError) as error:
        raise TarryError(
            f"{source} is not valid JSON ({error}): correct it, or fetch the whole file"
        ) from error
    rows = [row for document in documents for row in _rows(document, len(documents) == 1)]
    if not all(isinstance(row, dict) for row in rows):
        raise TarryError(f"{source} holds no table: give a list of objects, or one on each line")
    if not any(map(_is_geojson, [*documents[:1], *rows[:1]])):
        return _table(rows)
    features = [row if row.get("type") == "Feature" else {"geometry": row} for row in rows]
    # From before RFC 7946, and still written by GDAL.
    crs = _inside(documents[0], "crs", "properties", "name") or 4326
    return _from_features(features, crs, source)


def _read_plain_lines(source: Source, settings: Settings) -> pa.Table | None:
    """pyarrow is many times quicker, where each line is a row and each column of one type."""
    lines = source.read(_HEAD_BYTES).split(b"\n")[:-1]
    if len(lines) < 2 or not isinstance(first := json.loads(lines[0]), dict) or _is_geojson(first):
        return None
    # It would take text for times, and drop their offsets.
    head = pyarrow.json.read_json(pa.BufferReader(b"\n".join(lines))).schema
    texts = pa.schema(field.with_type(_with_text_times(field.type)) for field in head)
    known = pa.schema(field for field in texts if field != head.field(field.name))
    with source.open() as stream:
        table = pyarrow.json.read_json(stream, None, pyarrow.json.ParseOptions(known))
    table = _flat(table.select(list(dict.fromkeys([*head.names, *table.column_names]))))
    has_lost = any(
        pa.types.is_timestamp(f.type) or (settings.is_id(f.name) and pa.types.is_floating(f.type))
        for f in table.schema
    )
    return None if has_lost else table


def _with_text_times(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_with_text_times(field.type)) for field in kind])
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _documents(text: str) -> Iterator[Any]:
    decoder, place = json.JSONDecoder(), 0
    while (gap := _BETWEEN.match(text, place)) and gap.end() < len(text):
        document, place = decoder.raw_decode(text, gap.end())
        yield document


def _rows(document: Any, is_alone: bool) -> list[Any]:
    """An export often keeps its rows under one key, beside notes on them."""
    if _inside(document, "type") == "FeatureCollection":
        document = document.get("features")
    elif is_alone and isinstance(document, dict) and not _is_geojson(document):
        lists = [v for v in document.values() if v and isinstance(v, list) and type(v[0]) is dict]
        document = lists[0] if len(lists) == 1 and not named("x", document) else document
    return document if isinstance(document, list) else [document]


def _is_geojson(value: Any) -> bool:
    kind = _inside(value, "type")
    has_shape = kind in _SHAPES and ("coordinates" in value or "geometries" in value)
    return has_shape or kind in ("Feature", "FeatureCollection")


def _inside(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _from_features(features: list[dict[str, Any]], crs: Any, source: Source) -> pa.Table:
    shapely = require("shapely", extra="geo")
    fields: list[Any] = [
        f["properties"] if type(f.get("properties")) is dict else {} for f in features
    ]
    texts = [f.get("geometry") and json.dumps(f["geometry"]) for f in features]
    # GEOS refuses what some loggers put after the elevation, which RFC 7946 lets a reader ignore.
    texts = [_LONG_POSITION.sub(r"\1]", text) if text else None for text in texts]
    try:
        shapes = shapely.from_geojson(np.array(texts, object))
    except shapely.errors.ShapelyError as error:
        raise TarryError(
            f"{source} has a broken geometry ({str(error)[:100]}): correct it"
        ) from error
    # Converters from GPX and KML keep a time for each vertex of a line.
    times = [
        own.pop("coordTimes", None) or _inside(own.pop("coordinateProperties", None), "times")
        for own in fields
    ]
    pairs = zip(features, fields, strict=True)
    table = _table([{"id": f["id"], **own} if "id" in f else own for f, own in pairs])
    table = with_room_for_geometry(table)
    if not any(times):
        return with_geometry(table, shapes, crs)
    points, rows = shapely.get_coordinates(shapes, return_index=True)
    moments = []
    for own, count in zip(times, shapely.get_num_coordinates(shapes), strict=True):
        parts = own if isinstance(own, list) else [None] * count
        flat = [time for part in parts for time in (part if isinstance(part, list) else [part])]
        if len(flat) != count:
            raise TarryError(
                f"{source} has a line of {count} points and {len(flat)} times: correct it"
            )
        moments += flat
    # The line's own time, if it has one, is its start.
    kept = [name for name in table.column_names if not named("time", [name])]
    columns = {"timestamp": as_column(moments), **{name: table[name].take(rows) for name in kept}}
    columns |= {} if named("track", kept) else {TRACK_NUMBER: rows}
    return with_geometry(pa.table(columns), shapely.points(points), crs)


def _table(rows: list[dict[str, Any]]) -> pa.Table:
    names = dict.fromkeys(name for row in rows for name in row)
    return _flat(pa.table({name: as_column([row.get(name) for row in rows]) for name in names}))


def as_column(values: list[Any]) -> pa.Array:
    """Values of mixed kinds, and numbers too long to hold, become text."""
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        return pa.array(values)
    texts = [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
    return pa.array([text and text.encode(errors="replace") for text in texts], pa.string())


def _flat(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def write_json_lines(table: pa.Table, stream: Any) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    stream.write("".join(encode(row) + "\n" for row in table.to_pylist()).encode())
