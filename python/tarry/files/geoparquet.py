"""Parquet as it is written, with the metadata of GeoParquet 1.0 for any geometry."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tarry.files.columnar import SPARK_SCHEMA
from tarry.files.geometry import shapes_of, with_geometry
from tarry.frames.geoarrow import as_geoarrow, declared_geometries

_KINDS = "Point LineString Polygon MultiPoint MultiLineString MultiPolygon GeometryCollection"
# The first five bytes of ISO's WKB, which is the only kind allowed: the byte order, then the type.
_TYPES = {
    mark + (number + 1000 * has_z).to_bytes(4, order): kind + " Z" * has_z  # type: ignore[arg-type]
    for number, kind in enumerate(_KINDS.split(), 1)
    for has_z in (False, True)
    for mark, order in ((b"\0", "big"), (b"\1", "little"))
}


def write_parquet(table: pa.Table, path: Path, primary: str) -> None:
    import pyarrow.parquet as pq

    # What an input file said of its columns no longer holds.
    notes = {
        k: v for k, v in (table.schema.metadata or {}).items() if k not in (b"geo", SPARK_SCHEMA)
    }
    if shapes := declared_geometries(table.schema):
        columns = {}
        for name, crs in shapes.items():
            table, columns[name] = _described(table, name, crs)
        geo = {"version": "1.0.0", "primary_column": primary, "columns": columns}
        notes[b"geo"] = json.dumps(geo)
    # Measures and shapes seldom repeat, and the search for repeats takes a third of the time.
    others = [
        f.name for f in table.schema if not (pa.types.is_floating(f.type) or f.name in shapes)
    ]
    pq.write_table(table.replace_schema_metadata(notes), path, use_dictionary=others)


def _described(table: pa.Table, name: str, crs: Any) -> tuple[pa.Table, dict[str, Any]]:
    """The table with that column as plain WKB, and what GeoParquet says of it."""
    from pyproj import CRS

    wkb = table[name]
    if (types := _types(wkb)) is None:
        shapes = shapes_of(table, name).to_numpy()
        wkb = with_geometry(pa.table({}), shapes, None)[0]
        types = _types(wkb) or []
    # Null says that the system is unknown. To leave it out would claim degrees.
    system = CRS.from_user_input(crs).to_json_dict() if crs else None
    about = {"encoding": "WKB", "geometry_types": types, "crs": system}
    if _edges(table, name) == "spherical":
        about["edges"] = "spherical"
    field = as_geoarrow(pa.field(name, wkb.type), "wkb", system)
    return table.set_column(table.column_names.index(name), field, wkb), about


def _types(shapes: pa.ChunkedArray) -> list[str] | None:
    """None unless all are WKB that can be written as it is."""
    if shapes.type not in (pa.binary(), pa.large_binary()):
        return None
    heads = pc.binary_slice(shapes, 0, 5).unique().drop_null().to_pylist()
    return sorted({_TYPES[head] for head in heads}) if _TYPES.keys() >= {*heads} else None


def _edges(table: pa.Table, name: str) -> Any:
    geo = json.loads((table.schema.metadata or {}).get(b"geo", "{}"))
    details = (table.field(name).metadata or {}).get(b"ARROW:extension:metadata")
    return (json.loads(details or "{}") | geo.get("columns", {}).get(name, {})).get("edges")
