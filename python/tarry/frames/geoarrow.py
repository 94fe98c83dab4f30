"""Geometry columns in Arrow, as GeoArrow and GeoParquet declare them."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarry import _core
from tarry.errors import TarryError


def declared_geometries(schema: pa.Schema) -> dict[str, Any]:
    """Each geometry column's CRS: None if it has none, else something that pyproj takes."""
    try:
        return _declared(schema)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise TarryError(
            f"the table's GeoParquet or GeoArrow metadata is damaged ({error}): correct or drop it"
        ) from error


def _declared(schema: pa.Schema) -> dict[str, Any]:
    found = {}
    if geo := (schema.metadata or {}).get(b"geo"):
        for name, column in json.loads(geo)["columns"].items():
            if name in schema.names:
                found[name] = column.get("crs", "OGC:CRS84")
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
    if pa.types.is_struct(kind) and {"x", "y"} <= {field.name for field in kind}:
        return pc.struct_field(column, "x"), pc.struct_field(column, "y")
    if pa.types.is_fixed_size_list(kind) and pa.types.is_floating(kind.value_type):
        return pc.list_element(column, 0), pc.list_element(column, 1)
    if kind not in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return None
    try:
        pieces = _core.wkb_points(column)
    except TarryError:
        return None
    xs, ys = ([pa.array(piece[axis]) for piece in pieces] for axis in (0, 1))
    return pa.chunked_array(xs, pa.float64()), pa.chunked_array(ys, pa.float64())


def points_like(column: pa.ChunkedArray, x: pa.Array, y: pa.Array) -> pa.Array:
    """Other points in the same encoding. Native ones keep their further axes."""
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
    records = np.empty(len(old), [("order", "u1"), ("kind", "<u4"), ("pair", "<f8", 2)])
    records["order"], records["kind"], records["pair"] = 1, 1, pairs
    wkb = pa.array(records.view("V21"), pa.binary(21), mask=np.isnan(pairs[:, 0]))
    return pc.coalesce(wkb.cast(pa.large_binary()), old.cast(pa.large_binary())).cast(kind)


def with_extension_metadata(table: pa.Table) -> pa.Table:
    """Move what GeoParquet says of its columns to the columns, where other libraries look."""
    declared = json.loads((table.schema.metadata or {}).get(b"geo", "{}")).get("columns", {})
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
