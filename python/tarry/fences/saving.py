"""Fences in a snapshot: as Arrow and JSON, so that loading runs no code."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa
from pyproj import CRS

from tarry.fences.collection import Fences
from tarry.fences.ids import FenceIds
from tarry.frames.arrow import to_batch
from tarry.options import FOREVER

_PLAIN = ("is_planar", "is_wkid_given", "antimeridian", "radius", "can_be_degrees")


def describe(fences: Fences, fields: Iterable[Any]) -> tuple[dict[str, Any], list[pa.Table]]:
    """Of the fences' own fields it keeps `fields`, which are allowances."""
    with fences.lock:
        about = {
            "crs": fences.crs and fences.crs.to_wkt(),
            **{name: getattr(fences, name) for name in _PLAIN},
            "removed": list(fences.removed),
            # An id that is a number can have become text in the column of all.
            "whole_ids": [n for v, n in fences.ids.numbers.items() if not isinstance(v, str)]
            if pa.types.is_large_string(fences.ids.values.type)
            else [],
        }
        spans = {str(field): fences.allowances(field) for field in fields}
        by_number = pa.Table.from_arrays([fences.ids.shown, *spans.values()], ["", *spans])
        return about, [pa.table(fences.parts()), by_number]


def restore(about: dict[str, Any], tables: list[pa.Table]) -> Fences:
    fences, (parts, by_number) = Fences(), tables
    vars(fences).update({key: about[key] for key in _PLAIN})
    fences.crs = about["crs"] and CRS.from_wkt(about["crs"])
    fences.batches, fences.removed = [to_batch(parts)], about["removed"]
    fences.ids = FenceIds(by_number[0].combine_chunks())
    values, removed = fences.ids.values.to_pylist(), set(fences.removed)
    for number in about["whole_ids"]:
        values[number] = (
            int(values[number]) if values[number].lstrip("-").isdecimal() else values[number]
        )
    fences.ids.numbers = {value: n for n, value in enumerate(values) if n not in removed}
    fences.fields = pd.DataFrame(index=range(len(by_number)))
    for name in by_number.column_names[1:]:
        nanos = by_number[name].to_numpy()
        fences.fields[name] = pd.Series(nanos.view("m8[ns]")).where(nanos != FOREVER)
    return fences
