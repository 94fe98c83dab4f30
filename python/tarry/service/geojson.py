"""Results as GeoJSON."""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from tarry.service.inputs.fixes import X, Y

MEDIA_TYPE = "application/geo+json"


def features(rows: pa.Table | None, numbers: Iterable[int] = (), **members: Any) -> list[bytes]:
    """Each has all the columns as properties, the next of `numbers` as its id, and `members`."""
    if rows is None:
        return []
    names = [name for name in rows.column_names if name != "geometry"]
    values = zip(*(_values(rows[name]) for name in names), strict=True)
    ids = [{"id": number} for number in numbers] or [{}] * len(rows)
    return [
        orjson.dumps(
            {"type": "Feature", **own, **members}
            | {"geometry": shape, "properties": dict(zip(names, row, strict=True))}
        )
        for own, shape, row in zip(ids, _geometries(rows), values, strict=True)
    ]


def collection(parts: Sequence[bytes], **members: Any) -> bytes:
    head = orjson.dumps({"type": "FeatureCollection", **members})
    return b"".join([head[:-1], b',"features":[', b",".join(parts), b"]}"])


def iso_times(times: Any) -> Any:
    texts = times.cast(pa.timestamp("us")).cast(pa.string())
    texts = pc.replace_substring(pc.replace_substring(texts, " ", "T"), ".000000", "")
    return pc.binary_join_element_wise(texts, "Z", "")


def _values(column: pa.ChunkedArray) -> Any:
    if pa.types.is_timestamp(column.type):
        column = iso_times(column)
    elif pa.types.is_duration(column.type):
        column = pc.divide(column.cast(pa.duration("us")).cast(pa.int64()), 1e6)
    return column.to_pylist()


def _geometries(rows: pa.Table) -> list[Any]:
    """The result's own shape, else the fix, else its last pair of X and Y: a centre or an end."""
    names = rows.column_names
    if "geometry" in names:
        shapes = shapely.from_wkb(rows["geometry"].to_numpy(zero_copy_only=False))
        return [text and orjson.Fragment(text) for text in shapely.to_geojson(shapes)]
    pairs = [(name, f"{name[:-1]}Y") for name in names if name.endswith("_X")] + [(X, Y)]
    pairs = [(x, y) for x, y in pairs if x in names and y in names]
    if not pairs:
        return [None] * len(rows)
    points = zip(*(rows[name].to_pylist() for name in pairs[-1]), strict=True)
    return [None if None in point else {"type": "Point", "coordinates": point} for point in points]
