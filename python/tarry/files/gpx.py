"""GPX, through GDAL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarry.errors import TarryError, require
from tarry.files.settings import Settings
from tarry.files.sources import Source
from tarry.files.tracks import TRACK_NUMBER
from tarry.files.vector import find_layers, read_layer, without_empty_columns
from tarry.frames import from_table, wrap
from tarry.inputs.fields import find_fields, has_time
from tarry.inputs.names import plain
from tarry.inputs.systems import axes
from tarry.inputs.times import parse_times
from tarry.inputs.values import in_plain_type, is_number, is_text, sample
from tarry.movement import motion
from tarry.operators import call_of

# The layers of points, the likeliest first, each with the layer that has their lines' names.
_LINES = {"track_points": "tracks", "route_points": "routes", "waypoints": None}
_NAMES = {"ele": "elevation", "track_seg_id": "segment"}


def read_gpx(source: Source, settings: Settings) -> pa.Table:
    for layer in find_layers(source, settings).values() if settings.layer else _LINES:
        with _reading_extensions():
            table = read_layer(source, layer)
        if layer not in _LINES:
            return without_empty_columns(table)
        if len(table):
            break
    numbers = table[0] if (lines := _LINES[layer]) else np.zeros(len(table), np.int8)
    # The format has all times in UTC, though some devices do not say so.
    times = pc.replace_substring_regex(table["time"], r"(T[\d:.]+)$", r"\1Z")
    lon, lat = axes(wrap(table), ("geometry",))
    columns = {"timestamp": times, "lon": lon, "lat": lat}
    if lines:
        columns["track_name"] = read_layer(source, lines)["name"].take(numbers)
    for name in table.column_names:
        if name.endswith("TrackPointExtension") and is_text(table[name].type):
            columns |= _sensors(table[name])
        elif not re.fullmatch(r"time|geometry|\w+_(fid|point_id)", name):
            columns[_NAMES.get(name, name)] = table[name]
    table = pa.table(columns)
    table = without_empty_columns(table) if len(table) else table.select(range(3))
    return table.append_column(TRACK_NUMBER, pa.chunked_array([np.asarray(numbers)]))


@contextmanager
def _reading_extensions() -> Iterator[None]:
    """By itself GDAL misses those of most files, and it has no option for one file alone."""
    pyogrio, option = require("pyogrio", extra="geo"), "GPX_USE_EXTENSIONS"
    before = pyogrio.get_gdal_config_option(option)
    pyogrio.set_gdal_config_options({option: True})
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options({option: before})


def _sensors(extensions: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    """Heart rate, cadence and the like, which GDAL leaves as Garmin's XML."""
    names = dict.fromkeys(re.findall(r"<(?:\w+:)?(\w+)>", "".join(sample(extensions).to_pylist())))
    number = r"\s*(?P<number>-?\d+(?:\.\d*)?)\s*<"
    found = {name: pc.extract_regex(extensions, rf"[<:]{name}>{number}") for name in names}
    return {name: pc.struct_field(own, 0).cast(pa.float64()) for name, own in found.items()}


def write_gpx(table: pa.Table, path: Path) -> None:
    """A track for each id. `table` has its geometry, in degrees."""
    frame = wrap(table)
    if not has_time(frame, None):
        raise TarryError("GPX holds fixes, and these rows have no time: use .geojson")
    fields = find_fields(frame, call_of(motion, {}))
    times, place = frame.column(fields.time), fields.position[0]
    times = parse_times(times) if is_text(times.type) else times
    if is_number(times.type) or len(fields.position) != 1 or frame.points(place) is None:
        raise TarryError("GPX holds points with dates: convert the times, or use .geojson")
    ids = in_plain_type(frame.column(fields.ids[0])) if fields.ids else [path.stem] * len(table)
    names = pa.chunked_array([ids] if isinstance(ids, list) else ids).cast(pa.string())
    if names.null_count or table[place].null_count:
        raise TarryError("GPX cannot hold a fix with no id or position: drop those, or use .csv")
    columns = {
        "track_fid": pc.index_in(names, names.unique()),
        "track_seg_id": np.zeros(len(table), np.int32),
        "track_name": names,
        "time": times.cast(pa.timestamp("ms", "UTC"), safe=False),
    }
    heights = [n for n in table.column_names if plain(n) in ("ele", "elevation", "altitude")]
    if heights and is_number(table[heights[0]].type):
        columns["ele"] = table[heights[0]].cast(pa.float64())
    fixes = pa.table(columns).append_column(table.field(place), table[place])
    fixes = fixes.sort_by([("track_fid", "ascending"), ("time", "ascending")])
    # GDAL's way in for Arrow cannot fill the fields that GPX has ready made.
    from_table("geopandas", fixes).to_file(path, driver="GPX", layer="track_points")
