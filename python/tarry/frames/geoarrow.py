"""Geometry columns in Arrow, as GeoArrow and GeoParquet declare them."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarry import _core
from tarry.errors import TarryError
from tarry.inputs.values import is_number


def declared_geometries(schema: pa.Schema) -> dict[str, Any]:
    """Each geometry column's CRS: None if it has none, else something that pyproj takes."""
    try:
        return _declared(schema)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise TarryError(
            f"the table's GeoParquet or GeoArrow metadata is damaged ({error}): correct or drop it"
        ) from error


def primary_geometry(schema: pa.Schema) -> str | None:
    """Of a schema that `declared_geometries` accepts."""
    name = _geoparquet(schema).get("primary_column")
    return name if name in schema.names else None


def _geoparquet(schema: pa.Schema) -> Any:
    return json.loads((schema.metadata or {}).get(b"geo") or '{"columns": {}}')


def _declared(schema: pa.Schema) -> dict[str, Any]:
    columns = _geoparquet(schema)["columns"].items()
    found = {name: own.get("crs", "OGC:CRS84") for name, own in columns if name in schema.names}
    for field in schema:
        metadata = field.metadata or {}
        extension = metadata.get(b"ARROW:extension:name", b"").decode()
        details = metadata.get(b"ARROW:extension:metadata")
        if isinstance(field.type, pa.ExtensionType):
            extension, details = field.type.extension_name, field.type.__arrow_ext_serialize__()
        if extension.startswith("geoarrow."):
            found[field.name] = json.loads(details or "{}").get("crs", found.get(field.name))
    return found


def points(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray] | None:
    """The x and y of WKB or native points. None if the column is something else."""
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return points(pa.chunked_array([c.storage for c in column.chunks], kind.storage_type))
    if pa.types.is_struct(kind) and {"x", "y"} <= {f.name for f in kind if is_number(f.type)}:
        return pc.struct_field(column, "x"), pc.struct_field(column, "y")
    if pa.types.is_fixed_size_list(kind) and pa.types.is_floating(kind.value_type):
        is_point = kind.list_size > 1
        return (pc.list_element(column, 0), pc.list_element(column, 1)) if is_point else None
    if kind not in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return None
    try:
        pieces = _core.wkb_points(column)
    except TarryError:
        return None
    xs, ys = ([pa.array(piece[axis]) for piece in pieces] for axis in (0, 1))
    return pa.chunked_array(xs, pa.float64()), pa.chunked_array(ys, pa.float64())


def points_like(column: pa.ChunkedArray, x: pa.Array, y: pa.Array) -> pa.Array:
    """Other points in the same encoding. They keep their further axes."""
    kind, old = column.type, column.combine_chunks()
    if isinstance(kind, pa.BaseExtensionType):
        return kind.wrap_array(points_like(pa.chunked_array([old.storage]), x, y))
    if pa.types.is_struct(kind):
        new = {"x": x, "y": y}
        axes = [new.get(f.name, old.field(f.name)).cast(f.type, safe=False) for f in kind]
        return pa.StructArray.from_arrays(axes, fields=list(kind), mask=old.is_null())
    pairs = np.column_stack([axis.to_numpy(zero_copy_only=False) for axis in (x, y)])
    if pa.types.is_fixed_size_list(kind):
        values = old.values.to_numpy(zero_copy_only=False).reshape(-1, kind.list_size)
        values = np.c_[pairs, values[old.offset :][: len(old), 2:]].astype(values.dtype)
        return pa.FixedSizeListArray.from_arrays(values.ravel(), type=kind, mask=old.is_null())
    return _wkb_like(old.cast(pa.large_binary()), pairs).cast(kind)


def _wkb_like(old: pa.LargeBinaryArray, pairs: Any) -> pa.Array:
    """Writes each pair over the first two numbers of a point, where it is not NaN."""
    nulls, offsets, data = old.buffers()
    rows = np.flatnonzero(~np.isnan(pairs[:, 0]))
    if not len(rows):
        return old
    starts, data = np.frombuffer(offsets, np.int64)[old.offset + rows], np.array(data, np.uint8)
    is_little = data[starts] == 1
    # The byte order and the type come first, and in PostGIS's form perhaps the system's code.
    has_code = data[starts + np.where(is_little, 4, 1)] & 0x20 != 0
    pairs = pairs[rows].astype("<f8", copy=False)
    pairs[~is_little] = pairs[~is_little].byteswap()
    at_every_byte = np.ndarray(len(data) - 15, "V16", data, strides=(1,))
    at_every_byte[starts + 5 + 4 * has_code] = pairs.view("V16").ravel()
    buffers = [nulls, offsets, pa.py_buffer(data)]
    return pa.Array.from_buffers(old.type, len(old), buffers, offset=old.offset)


def without_bounds(schema: pa.Schema, name: str) -> pa.Schema:
    """GeoParquet notes a column's bounds for readers to filter by. Moved points may leave them."""
    if name not in (notes := _geoparquet(schema))["columns"]:
        return schema
    for note in "bbox", "covering":
        notes["columns"][name].pop(note, None)
    return schema.with_metadata(schema.metadata | {b"geo": json.dumps(notes)})


def with_extension_metadata(table: pa.Table) -> pa.Table:
    """Move what GeoParquet says of its columns to the columns, where other libraries look."""
    declared = _geoparquet(table.schema).get("columns", {})
    for name, crs in declared_geometries(table.schema).items():
        index = table.schema.get_field_index(name)
        field = table.field(index)
        if name in declared and not isinstance(field.type, pa.BaseExtensionType):
            field = as_geoarrow(field, declared[name]["encoding"].lower(), crs)
            table = table.set_column(index, field, table[index])
    return table


def as_geoarrow(field: pa.Field, encoding: str, crs: Any) -> pa.Field:
    crs = f"EPSG:{crs}" if isinstance(crs, int) else crs
    details = {"crs": crs.to_json_dict() if hasattr(crs, "to_json_dict") else crs} if crs else {}
    metadata = {
        b"ARROW:extension:name": f"geoarrow.{encoding}",
        b"ARROW:extension:metadata": json.dumps(details),
    }
    return field.with_metadata(metadata | (field.metadata or {}))
