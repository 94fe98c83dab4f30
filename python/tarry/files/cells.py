"""Cells of delimited text: numbers that may not be numbers, and text that must stay text."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tarry.inputs.names import is_id, plain
from tarry.inputs.values import sample

NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")

# A spreadsheet runs a cell that starts so. An apostrophe in front keeps it text.
_FORMULA = r"'*[=+\-@\t\r]"


def escape(texts: Any) -> Any:
    escaped = pc.replace_substring_regex(texts, f"^({_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(texts, f"^(?:{NUMBER.pattern})$"), texts, escaped)


def unescape(texts: Any) -> Any:
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, f"^'({_FORMULA})", r"\1")


def type_columns(table: pa.Table, untyped: set[str], ids: Sequence[str]) -> pa.Table:
    """Make numbers of the `untyped` columns that are numbers, and tidy their text."""
    for index, field in enumerate(table.schema if untyped else []):
        if pa.types.is_string(field.type):
            column = table[index]
            if field.name in untyped:
                column = _typed(column, is_id(field.name) or plain(field.name) in map(plain, ids))
            column = unescape(column) if pa.types.is_string(column.type) else column
            table = table.set_column(index, field.name, column)
    return table


def _typed(texts: pa.ChunkedArray, is_id: bool) -> pa.ChunkedArray:
    if texts.null_count == len(texts):
        return pa.chunked_array([pa.nulls(len(texts))])
    texts = pc.ascii_trim_whitespace(texts)
    if pc.any(blank := pc.equal(texts, "")).as_py():
        texts = pc.if_else(blank, None, texts)
    if not all(NUMBER.fullmatch(text) for text in sample(texts, 100).to_pylist()):
        return texts
    # 007 is a name, and not the same one as 7.
    zeros = pc.filter(texts, pc.starts_with(texts, "0"))
    if pc.any(pc.match_substring_regex(zeros, r"^0[^.,]+$")).as_py():
        return texts
    with suppress(pa.ArrowInvalid):
        return texts.cast(pa.int64())
    if is_id:
        # pandas writes whole numbers so, once one is missing.
        with suppress(pa.ArrowInvalid):
            return pc.replace_substring_regex(texts, r"^([1-9]\d*|0)[.,]0+$", r"\1").cast(
                pa.int64()
            )
    # So are 3e3078, and more digits than a float holds.
    if is_id or not pc.any(pc.match_substring_regex(texts, "[.,]")).as_py():
        return texts
    # 1,234 could be a thousand times either.
    commas = pc.filter(texts, pc.match_substring(texts, ","))
    if pc.all(pc.match_substring_regex(commas, r"^[+-]?[1-9]\d{0,2},\d{3}$")).as_py():
        return texts
    with suppress(pa.ArrowInvalid):
        return pc.replace_substring(texts, ",", ".").cast(pa.float64())
    return texts
