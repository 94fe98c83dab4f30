"""KML. GDAL reads placemarks, but keeps only the first and the last time of a track."""

from typing import Any
from xml.etree.ElementTree import Element

import pyarrow as pa
import pyarrow.compute as pc

from tarry.errors import TarryError
from tarry.files.cells import type_columns
from tarry.files.combining import combine
from tarry.files.settings import Settings
from tarry.files.sources import Source
from tarry.files.tracks import TRACK_NUMBER, as_one_track, is_one_track
from tarry.files.vector import find_layers, read_layer, without_empty_columns

_LOOKS = ("altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon")


def read_kml(source: Source, settings: Settings, root: Element) -> pa.Table:
    """Its tracks as fixes, or if it has none, its placemarks."""
    tracks = [
        _track(track, number, placemark.findtext("{*}name"), source)
        for number, placemark in enumerate(root.iterfind(".//{*}Placemark"))
        for track in placemark.iterfind(".//{*}Track")
    ]
    if tracks and settings.layer is None:
        table = pa.concat_tables(tracks, promote_options="default")
        sensors = set(table.column_names) - {"timestamp", "track_name"}
        return without_empty_columns(type_columns(table, sensors, settings.ids))
    layers = [read_layer(source, number) for number in find_layers(source, settings)]
    if not layers:
        raise TarryError(f"{source} holds no track or placemark: check the file")
    table = combine(layers, [source] * len(layers))
    table = without_empty_columns(table.select([n for n in table.column_names if n not in _LOOKS]))
    return as_one_track(table) if is_one_track(table, settings) else table


def _track(track: Element, number: int, name: str | None, source: Source) -> pa.Table:
    times, places = _texts(track, "{*}when"), _texts(track, "{*}coord")
    if len(times) not in (0, len(places)):
        raise TarryError(
            f"{source} has a track of {len(places)} positions and {len(times)} times: correct it"
        )
    parts = pc.extract_regex(
        places, r"^(?P<lon>[^\s,]*)[\s,]*(?P<lat>[^\s,]*)[\s,]*(?P<elevation>.*)"
    )
    columns: dict[str, Any] = {
        "timestamp": times if len(times) else pa.nulls(len(places), pa.string())
    }
    columns |= {field.name: pc.struct_field(parts, field.name) for field in parts.type}
    columns["track_name"] = pa.repeat(pa.scalar(name and name.strip(), pa.string()), len(places))
    for sensor in track.iterfind(".//{*}SimpleArrayData[@name]"):
        if len(values := _texts(sensor, "{*}value")) == len(places):
            columns.setdefault(sensor.attrib["name"], values)
    return pa.table({**columns, TRACK_NUMBER: pa.repeat(number, len(places))})


def _texts(parent: Element, tag: str) -> pa.Array:
    return pc.ascii_trim_whitespace(pa.array([e.text for e in parent.iterfind(tag)], pa.string()))
