"""Questions about a column's type and typical values."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

SAMPLE_ROWS = 1000


def value_type(column: pa.ChunkedArray) -> pa.DataType:
    return column.type.value_type if pa.types.is_dictionary(column.type) else column.type


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def sample(column: pa.ChunkedArray, rows: int = SAMPLE_ROWS) -> pa.Array:
    """Values from all through a column, with no nulls or NaN. Empty only if it has no others."""
    # Slices, because taking rows from a chunked column may copy all of it.
    places = 50
    step = len(column) // places
    if len(column) > rows:
        pieces = [column.slice(place * step, rows // places) for place in range(places)]
        found = _present(
            pa.chunked_array([c for piece in pieces for c in piece.chunks], column.type)
        )
        if len(found):
            return found
    return _present(column)[:rows]


def _present(column: pa.ChunkedArray) -> pa.Array:
    if is_text(value_type(column)):
        texts = pc.utf8_trim_whitespace(in_plain_type(column))
        return texts.filter(pc.not_equal(texts, "")).combine_chunks()
    column = in_plain_type(column)
    if column.null_count or pa.types.is_floating(column.type):
        column = column.filter(pc.invert(column.is_null(nan_is_null=True)))
    return column.combine_chunks()


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type that holds the same values with no dictionary, views or small offsets."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    if kind in (pa.binary(), pa.binary_view()):
        return pa.large_binary()
    return pa.large_string() if is_text(kind) else kind


def in_plain_type(column: Any) -> Any:
    kind = plain_type(column.type)
    if pa.types.is_dictionary(column.type):
        column = column.cast(pa.dictionary(column.type.index_type, kind))
    return column if column.type == kind else column.cast(kind)


def in_one_chunk(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def categories_of(column: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray | None:
    """A column with no rows but the same categories, if it has any."""
    if not pa.types.is_dictionary(column.type):
        return None
    parts = [in_plain_type(own.dictionary) for own in getattr(column, "chunks", [column])]
    values = pa.chunked_array(parts, plain_type(column.type)).unique().drop_null()
    return pa.DictionaryArray.from_arrays(
        pa.array([], pa.int32()), values, ordered=column.type.ordered
    )


def in_categories(values: pa.Array, pattern: pa.DictionaryArray | None) -> pa.Array:
    """New values become the last categories. Those of another type stay plain."""
    if pattern is None or pattern.dictionary.type != values.type:
        return values
    categories = pa.concat_arrays([pattern.dictionary, values]).unique()
    codes = pc.index_in(values, categories)
    return pa.DictionaryArray.from_arrays(codes, categories, ordered=pattern.type.ordered)


def in_lists(column: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Changes a column's values, or if it holds lists, theirs."""
    if pa.types.is_large_list(column.type):
        return pa.LargeListArray.from_arrays(column.offsets, change(column.values))
    return change(column)


def with_field_names(ids: pa.Array, names: Sequence[Hashable]) -> pa.Array:
    """The core gives a composite id as a struct whose fields are numbered."""
    if len(names) < 2:
        return ids
    # A stream that has had no fix knows of no fields yet.
    parts = ids.flatten() if pa.types.is_struct(ids.type) else [ids] * len(names)
    return pa.StructArray.from_arrays(parts, list(map(str, names)))


def distinct_share(column: pa.ChunkedArray) -> float:
    present = len(column) - column.null_count
    return len(column.unique().drop_null()) / present if present > 1 else 0.0
