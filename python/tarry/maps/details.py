"""Values as the text that a person reads beside the pointer."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarry.inputs.values import in_plain_type, is_text

_MOST_CHARACTERS = 120
_MOST_ITEMS = 8


def as_text(values: Any, digits: int = 8) -> Any:
    """Fractions keep so many significant `digits`, but a whole part is never cut."""
    values = in_plain_type(values)
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    kind = values.type
    if pa.types.is_floating(kind):
        numbers = values.cast(pa.float64()).to_numpy(zero_copy_only=False)
        with np.errstate(all="ignore"):
            places = (digits - 1 - np.floor(np.log10(np.abs(numbers)))).clip(0, 12)
            rounded = (numbers * 10**places).round() / 10**places
        values = pa.array(np.where(np.isfinite(rounded), rounded, numbers), from_pandas=True)
    elif pa.types.is_timestamp(kind):
        values = pc.strftime(values, "%Y-%m-%d %H:%M:%S" + (" %Z" if kind.tz else ""))
        values = pc.replace_substring_regex(values, r"\.0+\b|(\.\d{3})\d+", r"\1")
    elif pa.types.is_duration(kind):
        spans = values.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        distinct, rows = np.unique(spans, return_inverse=True)
        values = pa.array(list(map(span_text, distinct)), pa.string()).take(rows)
    elif pa.types.is_nested(kind) or pa.types.is_large_binary(kind):
        values = pa.array(list(map(_spelt, values.to_pylist())), pa.string())
    texts = values if is_text(values.type) else values.cast(pa.string())
    return pc.utf8_slice_codeunits(texts, 0, _MOST_CHARACTERS).cast(pa.string())


def span_text(seconds: float) -> str | None:
    """In its two largest units."""
    if not np.isfinite(seconds):
        return None
    for size, name, part, part_name in (
        (86400, "d", 3600, "h"),
        (3600, "h", 60, "min"),
        (60, "min", 1, "s"),
    ):
        if seconds >= size:
            rest = int(seconds % size // part)
            return f"{int(seconds // size)} {name}" + (f" {rest} {part_name}" if rest else "")
    return f"{seconds:.3g} s"


def _spelt(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, dict | list):
        items = list(value.values() if isinstance(value, dict) else value)
        more = f" and {len(items) - _MOST_ITEMS} more" if len(items) > _MOST_ITEMS else ""
        return ", ".join(str(_spelt(item)) for item in items[:_MOST_ITEMS]) + more
    return None if value is None else str(value)
