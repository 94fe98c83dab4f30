"""A colour for each row, and the key to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarry.inputs.names import is_id
from tarry.inputs.systems import to_floats
from tarry.inputs.values import in_plain_type, is_number
from tarry.maps.details import as_text

BLUE, ORANGE, GREEN, RED, PURPLE = "#2563c9", "#f28100", "#15965a", "#dc2f3c", "#8347c9"
TEAL, PINK, INK, SLATE, GREY = "#0d9aa8", "#d9479b", "#1f2937", "#7393b8", "#9aa3ad"
# For a crowd of fixes under a result, which pile up to their full colour.
MIST = "#aabfd6"
_DISTINCT = (BLUE, ORANGE, GREEN, RED, PURPLE, TEAL, PINK, "#8a5a2b", "#8f9a14", "#334155")
# Evenly lighter from end to end, so it reads in grey and to the colour-blind.
_RAMP = ("#f6c445", "#f79a3a", "#ee6f4b", "#d84a63", "#b2337a", "#832a86", "#4f2380", "#231a5e")
# For what is often drawn beside stays, which are orange.
COOL = ("#7ccba2", "#4fb8a5", "#2aa1a8", "#1b88ac", "#216cab", "#2b4f9e", "#2b347f", "#1d1a55")


@dataclass
class Colors:
    palette: list[str]
    # Each row's place in the palette, unless all have its first.
    codes: Any = None
    # What they show.
    title: str | None = None
    # Each label's colour.
    key: dict[str, str] = field(default_factory=dict)
    # For a scale, the labels of its ends. The palette's last colour is then for no value.
    ends: tuple[str, str] | None = None

    def of(self, rows: Any) -> Any:
        return np.zeros(len(rows), np.uint8) if self.codes is None else self.codes[rows]


def single(color: str) -> Colors:
    return Colors([color])


def by_column(name: str, values: Any) -> Colors:
    values = in_plain_type(values)
    kind = values.type
    is_count = pa.types.is_integer(kind) and len(values.unique()) <= len(_DISTINCT)
    if pa.types.is_temporal(kind) or (is_number(kind) and not is_count and not is_id(name)):
        return scale(name, values)
    return categories(name, values)


def categories(
    title: str | None, values: Any, known: Mapping[str, str] | None = None, missing: str = "none"
) -> Colors:
    """Colours repeat once there are too many to tell apart, and then have no key."""
    values = in_plain_type(values)
    values = as_text(values) if pa.types.is_nested(values.type) else values
    distinct = values.unique().drop_null().sort()
    labels = as_text(distinct).to_pylist()
    chosen = [_DISTINCT[place % len(_DISTINCT)] for place in range(len(labels))]
    chosen = [(known or {}).get(label, own) for label, own in zip(labels, chosen, strict=True)]
    palette = list(dict.fromkeys([*chosen, GREY]))
    places = np.array([*map(palette.index, chosen), len(palette) - 1], np.uint8)
    codes = places[np.asarray(pc.index_in(values, distinct).fill_null(-1))]
    key = dict(zip(labels, chosen, strict=True)) if len(labels) <= len(_DISTINCT) else {}
    if values.null_count:
        key[missing] = GREY
    return Colors(palette, codes, title, key)


def either(flags: Any, yes: tuple[str, str], no: tuple[str, str]) -> Colors:
    """Each is a label and its colour."""
    return Colors([no[1], yes[1]], np.asarray(flags, np.uint8), None, dict([yes, no]))


def scale(title: str, values: Any, ramp: Sequence[str] = _RAMP) -> Colors:
    is_time = pa.types.is_temporal(values.type)
    ticks = pa.int32() if is_time and values.type.bit_width == 32 else pa.int64()
    numbers = to_floats(values.cast(ticks) if is_time else values)
    known = np.flatnonzero(np.isfinite(numbers))
    if not len(known):
        return Colors([GREY], title=title)
    # A few wild values would leave one colour for all the others.
    order = known[np.argsort(numbers[known])]
    cut = 0 if pa.types.is_integer(values.type) and numbers[order[-1]] < 100 else len(order) // 50
    ends = order[[cut, -1 - cut]]
    low, high = numbers[ends]
    shares = (numbers - low) / (high - low) if high > low else np.sign(numbers - low) / 2 + 0.5
    steps = (shares * len(ramp)).clip(0, len(ramp) - 1)
    codes = np.nan_to_num(steps, nan=len(ramp)).astype(np.uint8)
    least, most = as_text(values.take(ends), digits=3).to_pylist()
    return Colors([*ramp, GREY], codes, title, ends=(least, most))
