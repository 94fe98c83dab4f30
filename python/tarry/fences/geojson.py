"""Fences from GeoJSON."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import shapely

from tarry.errors import TarryError
from tarry.fences.shapes import Shapes, bad_fence

# Brackets within brackets. A collection of features with polygons has eight.
MOST_DEPTH = 32

_TYPES = (
    "Feature FeatureCollection GeometryCollection Point MultiPoint LineString MultiLineString "
    "Polygon MultiPolygon"
)
_FAULTS = (ValueError, TypeError, LookupError, AttributeError, OverflowError)
_TEXT = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{(")], _STEPS[list(b"]})")] = 1, -1


def is_geojson(source: Mapping[Any, Any]) -> bool:
    return isinstance(kind := source.get("type"), str) and kind in _TYPES.split()


def check_depth(text: str) -> None:
    """For GeoJSON and WKT, whose parsers go as deep as they are led."""
    steps = _STEPS[np.frombuffer(_TEXT.sub("", text).encode(errors="replace"), np.uint8)]
    if steps[steps != 0].cumsum(dtype=np.int64).max(initial=0) > MOST_DEPTH:
        raise too_deep()


def too_deep() -> TarryError:
    return TarryError(f"the shapes are nested over {MOST_DEPTH} levels deep: flatten them")


def parse_geojson(text: str) -> Shapes:
    check_depth(text)
    try:
        document = json.loads(text)
    except ValueError as error:
        raise TarryError(f"the fences are not valid JSON ({error}): correct them") from error
    return from_geojson(document)


def from_geojson(document: Any) -> Shapes:
    if not isinstance(document, Mapping) or not is_geojson(document):
        raise TarryError("the fences are not GeoJSON: give a geometry, a Feature or a collection")
    features = document.get("features") if document["type"] == "FeatureCollection" else [document]
    if not isinstance(features, list | tuple) or not all(isinstance(f, Mapping) for f in features):
        raise TarryError('the fences\' "features" must be a list of objects: correct it')
    ids = [feature.get("id") for feature in features]
    if len({own is None for own in ids}) > 1:
        # Its number could be another's id, and make one fence of the two.
        ids = [f"feature {place}" if own is None else own for place, own in enumerate(ids)]
    ids = [place if own is None else own for place, own in enumerate(ids)]
    shapes = [f.get("geometry") if f.get("type") == "Feature" else f for f in features]
    fields = [
        {**({"id": f["id"]} if "id" in f else {}), **_mapping(f.get("properties"))}
        for f in features
    ]
    # From before RFC 7946, and still written by GDAL.
    crs = _mapping(_mapping(document.get("crs")).get("properties")).get("name")
    return Shapes(list(map(_geometry, shapes, ids)), ids, pd.DataFrame(fields, dtype=object), crs)


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _geometry(shape: Any, fence_id: Any) -> Any:
    if shape is None:
        return None
    _check_object_depth(shape, MOST_DEPTH)
    try:
        with np.errstate(invalid="ignore"):
            return shapely.geometry.shape(shape)
    except (shapely.errors.ShapelyError, *_FAULTS) as e:
        fault = f"has too few points, or is not a geometry ({str(e)[:100].strip()}): correct it"
        raise bad_fence(fence_id, fault) from e


def _check_object_depth(value: Any, levels: int) -> None:
    """Lists of coordinates go by their first item, since shapely refuses any that differ."""
    if isinstance(value, Mapping | list | tuple) and value:
        if levels == 0:
            raise too_deep()
        items = list(value.values()) if isinstance(value, Mapping) else value
        is_mixed = isinstance(value, Mapping) or isinstance(items[0], Mapping)
        for item in items if is_mixed else items[:1]:
            _check_object_depth(item, levels - 1)
