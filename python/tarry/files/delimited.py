"""Delimited text: finds the separator and the header, and lets pyarrow read the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tarry.errors import TarryError
from tarry.files.cells import NUMBER, unescape
from tarry.files.formats import compression_of
from tarry.inputs.names import is_id, mentioning, named, plain

_HEAD_BYTES = 1 << 20
_HEAD_ROWS = 200
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class _Layout:
    separator: str
    names: list[str]
    # Lines up to and including the header.
    lines: int
    rows: list[list[str]]
    # Higher for a likelier reading.
    score: tuple[int, bool, int]


def read_delimited(
    path: Path, separator: str | None, encoding: str, ids: Sequence[str], time_field: str | None
) -> pa.Table:
    """Columns stay text, for `type_columns`, where pyarrow's guess could change a value."""
    if separator is not None and not (len(separator) == 1 and separator.isascii()):
        raise TarryError(f"separator must be one character, not {separator!r}")
    head = _read_head(path, encoding)
    layouts = [layout for mark in separator or _SEPARATORS if (layout := _layout(head, mark))]
    if not layouts:
        raise TarryError(f"{path} has no header row: add one, or set separator")
    layout = max(layouts, key=lambda layout: layout.score)
    untyped = {
        name
        for index, name in enumerate(layout.names)
        if _needs_care(
            name, [row[index] for row in layout.rows if index < len(row)], ids, time_field
        )
    }
    table = _read_rows(path, layout, encoding, untyped)
    for index, field in enumerate(table.schema):
        if pa.types.is_binary(field.type):
            raise _not_text(path, encoding)
        if table[index].null_count == len(table):
            # It then fits with whatever other files have.
            table = table.set_column(index, field.name, pa.nulls(len(table)))
        elif pa.types.is_string(field.type):
            _refuse_swallowed_rows(table[index], path, layout)
            table = table.set_column(index, field.name, unescape(table[index]))
    return _without_empty_rows(table)


def _refuse_swallowed_rows(cells: pa.ChunkedArray, path: Path, layout: _Layout) -> None:
    """A quote that is never closed makes one cell of the rows after it."""
    mark = re.escape(layout.separator) if layout.separator != "\t" else r"\t"
    row = rf"\n([^\n{mark}]*{mark}){{{min(len(layout.names) - 1, 100)}}}"
    lines = cells.filter(pc.match_substring(cells, "\n"))
    for cell in lines.filter(pc.match_substring_regex(lines, row))[:1].to_pylist():
        start = cell.partition("\n")[0][:60]
        raise TarryError(f"{path} has a quote that is never closed, before {start!r}: close it")


def _read_head(path: Path, encoding: str) -> str:
    with pa.input_stream(path, compression_of(path)) as stream:
        head = stream.read(_HEAD_BYTES)
    try:
        # Far fewer characters than bytes, so that it never reaches one that was cut in two.
        text = io.TextIOWrapper(io.BytesIO(head), encoding, newline="").read(_HEAD_BYTES // 8)
    except LookupError as error:
        raise TarryError(f"encoding {encoding!r} is not known: try 'utf-8' or 'cp1252'") from error
    except UnicodeError as error:
        raise _not_text(path, encoding) from error
    if "\0" in text[:4]:
        raise _not_text(path, encoding)
    return text.removeprefix("\ufeff")


def _not_text(path: Path, encoding: str) -> TarryError:
    return TarryError(f"{path} is not {encoding} text: set encoding, such as 'cp1252' or 'utf-16'")


def _layout(head: str, separator: str) -> _Layout | None:
    """The header is the row that names the most roles, else the first full one."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                rows.append((reader.line_num, cells))
            if len(rows) == _HEAD_ROWS:
                break
    except csv.Error:
        return None
    widths = Counter(len(cells) for _, cells in reversed(rows))
    best = None
    for index, (lines, cells) in enumerate(rows[:50]):
        roles = sum(bool(mentioning(role, cells[:64])) for role in ("track", "time", "x", "y"))
        if roles < 3 and any(NUMBER.fullmatch(cell) for cell in cells[:64]):
            # Titles may hold numbers, but nothing below a row of data is the header.
            if len(cells) == widths.most_common(1)[0][0] and all(cells):
                break
            continue
        is_full = len(cells) == widths.most_common(1)[0][0] and sum(map(bool, cells)) * 2 > len(
            cells
        )
        score = (min(roles, len(cells)) if is_full or roles > 2 else 0, is_full, len(cells))
        if len(cells) > 1 and (best is None or score > best.score):
            below = [cells for _, cells in rows[index + 1 :]]
            best = _Layout(separator, _names(cells), lines, below, score)
    return best


def _names(cells: list[str]) -> list[str]:
    """Each is distinct, yet a repeated one still reads as the same name, and so as ambiguous."""
    names: list[str] = []
    for index, name in enumerate(unescape(pa.array(cells)).to_pylist()):
        name = name or f"column_{index + 1}"
        while name in names:
            name += "_"
        names.append(name)
    return names


def _needs_care(name: str, cells: list[str], ids: Sequence[str], time_field: str | None) -> bool:
    if is_id(name) or plain(name) in map(plain, ids):
        return True
    is_time = mentioning("time", [name]) or plain(name) in ("date", plain(time_field or "time"))
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    if is_time or named("x", [name]) or named("y", [name]):
        return not numbers or any("," in cell for cell in numbers)
    return not any(cells) or any(re.fullmatch(r"[\d,+-]+|\d+[eE]\d+|0x\w+", c) for c in cells)


def _read_rows(path: Path, layout: _Layout, encoding: str, untyped: set[str]) -> pa.Table:
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(layout.separator + " \t"):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        with pa.input_stream(path, compression_of(path)) as stream:
            return pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=layout.names, skip_rows=layout.lines, encoding=encoding
                ),
                # Without newlines_in_values, an open quote silently drops the rest of its block.
                pyarrow.csv.ParseOptions(
                    delimiter=layout.separator,
                    newlines_in_values=True,
                    invalid_row_handler=on_ragged,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(untyped, pa.string()),
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                ),
            )
    except pa.ArrowInvalid as error:
        if ragged:
            raise TarryError(
                f"{path} has {len(layout.names)} columns, but {ragged[0].actual_columns} in the "
                f"row {ragged[0].text[:200]!r}: correct that row, or if it is the last, fetch "
                "the whole file"
            ) from error
        if not layout.rows:
            return pa.schema(dict.fromkeys(layout.names, pa.null())).empty_table()
        if "UTF8" in str(error):
            raise _not_text(path, encoding) from error
        raise
    except UnicodeError as error:
        raise _not_text(path, encoding) from error


def _without_empty_rows(table: pa.Table) -> pa.Table:
    if not all(column.null_count for column in table.columns):
        return table
    filled = table[0].is_valid()
    for column in table.columns[1:]:
        filled = pc.or_(filled, column.is_valid())
    return table.filter(filled)
