"""GPX. GDAL writes it, but in reading would lose heart rates and the like."""

import warnings
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarry.errors import TarryError
from tarry.files.cells import type_columns
from tarry.files.settings import Settings
from tarry.files.sources import Source
from tarry.files.tracks import TRACK_NUMBER
from tarry.frames import from_table, wrap
from tarry.frames.geoarrow import declared_geometries
from tarry.inputs.fields import find_fields, has_time
from tarry.inputs.names import plain
from tarry.inputs.times import parse_times
from tarry.inputs.values import in_plain_type, is_number, is_text
from tarry.movement import motion
from tarry.operators import call_of

# The likeliest first: where the lines are, and their points within them.
_LAYERS = {
    "tracks": ("{*}trk", ".//{*}trkpt"),
    "routes": ("{*}rte", "{*}rtept"),
    "waypoints": (".", "{*}wpt"),
}
_NAMES = {"time": "timestamp", "ele": "elevation"}


def read_gpx(source: Source, settings: Settings, root: Element) -> pa.Table:
    if settings.layer not in (None, *_LAYERS):
        raise TarryError(f"layer is {settings.layer!r}, but {source} has {[*_LAYERS]}: name one")
    for lines, points in [_LAYERS[settings.layer]] if settings.layer else _LAYERS.values():
        found = [
            (number, _row(point, None if line is root else line.findtext("{*}name")))
            for number, line in enumerate(root.iterfind(lines))
            for point in line.iterfind(points)
        ]
        if found:
            break
    names = list(dict.fromkeys(name for _, row in found for name in row)) or [
        "timestamp",
        "lon",
        "lat",
    ]
    columns = {name: pa.array([row.get(name) for _, row in found], pa.string()) for name in names}
    if "timestamp" in columns:
        # The format has all times in UTC, though some devices do not say so.
        times = pc.replace_substring_regex(columns.pop("timestamp"), r"(T[\d:.]+)$", r"\1Z")
        columns = {"timestamp": times, **columns}
    table = type_columns(
        pa.table(columns), set(names) - {"timestamp", "name", "track_name"}, settings.ids
    )
    return table.append_column(TRACK_NUMBER, pa.array([number for number, _ in found], pa.int64()))


def _row(point: Element, track_name: str | None) -> dict[str, str]:
    """With every value within the point, those of extensions too."""
    values = {"lon": point.get("lon"), "lat": point.get("lat"), "track_name": track_name}
    for element in point.iterfind(".//*"):
        name = element.tag.rpartition("}")[2]
        values.setdefault(_NAMES.get(name, name), element.text)
    return {name: text.strip() for name, text in values.items() if text and text.strip()}


def write_gpx(table: pa.Table, path: Path, shape: str) -> None:
    """A track for each id. `shape` is its geometry, in degrees."""
    spare = [name for name in declared_geometries(table.schema) if name != shape]
    frame = wrap(table.drop_columns(spare))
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
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Longitude .* has been modified to fit")
        from_table("geopandas", fixes).to_file(path, driver="GPX", layer="track_points")
