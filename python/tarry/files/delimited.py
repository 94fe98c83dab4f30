"""Delimited text, which pyarrow reads once it is told where the table is and what not to guess."""

import re
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tarry.errors import TarryError
from tarry.files.cells import NUMBER, unescape
from tarry.files.chunks import may_hold
from tarry.files.layout import Layout, find_layout, not_text, unnamed
from tarry.files.settings import Settings
from tarry.files.sources import Source
from tarry.inputs.names import named, plain

_BLOCK_BYTES = 1 << 22
_TOTAL = re.compile(r"(grand )?(totals?|totaal|totale|sum|summe|summa|gesamt):?", re.IGNORECASE)
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(?P<zone>Z|[+-][\d:]+)?")


def read_delimited(source: Source, settings: Settings) -> pa.Table:
    """Columns stay text, for `type_columns`, where pyarrow's guess could change a value."""
    layout = find_layout(source, settings.separator, settings.encoding, settings.columns)
    table = _read_typed(source, layout, settings)
    for index, field in enumerate(table.schema):
        if pa.types.is_binary(field.type):
            raise not_text(source, settings.encoding)
        if table[index].null_count == len(table):
            # It then fits with whatever other files have.
            table = table.set_column(index, field.name, pa.nulls(len(table)))
        elif pa.types.is_string(field.type):
            _refuse_swallowed_rows(table[index], source, layout)
            if settings.escape:
                table = table.set_column(index, field.name, unescape(table[index]))
    if layout.names[-1] == unnamed(table.num_columns) and table[-1].null_count == len(table):
        table = table.remove_column(table.num_columns - 1)
    return _without_totals(_without_empty_rows(_without_repeated_headers(table)), settings)


def _read_typed(source: Source, layout: Layout, settings: Settings) -> pa.Table:
    texts, times = {}, {}
    for index, name in enumerate(layout.names):
        cells = [row[index] for row in layout.rows if index < len(row) and row[index]]
        if _needs_care(name, cells, settings):
            texts[name] = pa.string()
        spellings = list(map(_ISO_TIME.fullmatch, cells)) if settings.is_time(name) else []
        if spellings and spellings[0] and all(spellings) and not settings.is_id(name):
            times[name] = pa.timestamp("us", "UTC" if spellings[0]["zone"] else None)
    # It is much quicker to take the rest for like the first rows, and to start again if it is not.
    quoted = layout.has_quotes
    if times or not quoted:
        with suppress(pa.ArrowInvalid, TarryError):
            table = _read_rows(source, layout, settings.encoding, texts | times, quoted=quoted)
            if quoted or not any(c.type == pa.string() and may_hold(c, '"') for c in table.columns):
                return table
    return _read_rows(source, layout, settings.encoding, texts, quoted=True)


def _needs_care(name: str, cells: list[str], settings: Settings) -> bool:
    if settings.is_id(name) or not cells:
        return True
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    if settings.is_time(name) or plain(name) == "date" or named("x", [name]) or named("y", [name]):
        return not numbers or any("," in cell for cell in numbers)
    if any(re.fullmatch(r".*,.*|0\d+|\d+[eE]\d+|0x\w+", cell) for cell in cells):
        return True
    is_whole = any(re.fullmatch(r"[\d+-]+", cell) for cell in cells)
    return is_whole and not any("." in cell for cell in numbers)


def _read_rows(
    source: Source, layout: Layout, encoding: str, types: dict[str, pa.DataType], *, quoted: bool
) -> pa.Table:
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(layout.separator + " \t"):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        with source.open() as stream:
            return pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=layout.names,
                    skip_rows=layout.lines,
                    encoding=encoding,
                    block_size=_BLOCK_BYTES,
                ),
                # Without newlines_in_values, an open quote silently drops the rest of its block.
                pyarrow.csv.ParseOptions(
                    delimiter=layout.separator,
                    quote_char='"' if quoted else False,
                    newlines_in_values=quoted,
                    invalid_row_handler=on_ragged,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types, strings_can_be_null=True, quoted_strings_can_be_null=False
                ),
            )
    except pa.ArrowInvalid as error:
        if ragged:
            raise TarryError(
                f"{source} has {len(layout.names)} columns, but {ragged[0].actual_columns} in the "
                f"row {ragged[0].text[:200]!r}: correct that row, or if it is the last, fetch "
                "the whole file. If all are so, set columns"
            ) from error
        if not layout.rows:
            return pa.schema(dict.fromkeys(layout.names, pa.null())).empty_table()
        if "UTF8" in str(error):
            raise not_text(source, encoding) from error
        raise
    except UnicodeError as error:
        raise not_text(source, encoding) from error


def _refuse_swallowed_rows(cells: pa.ChunkedArray, source: Source, layout: Layout) -> None:
    """A quote that is never closed makes one cell of the rows after it."""
    if not may_hold(cells, "\n"):
        return
    mark = re.escape(layout.separator) if layout.separator != "\t" else r"\t"
    row = rf"\n([^\n{mark}]*{mark}){{{min(len(layout.names) - 1, 100)}}}"
    for cell in cells.filter(pc.match_substring_regex(cells, row))[:1].to_pylist():
        start = cell.partition("\n")[0][:60]
        raise TarryError(f"{source} has a quote that is never closed, before {start!r}: close it")


def _without_repeated_headers(table: pa.Table) -> pa.Table:
    """Files that were joined end to end have them, and so nothing but text."""
    if any(kind != pa.string() for kind in table.schema.types):
        return table
    is_header = pa.scalar(True)
    for name, column in zip(table.column_names, table.columns, strict=True):
        cells = pc.utf8_trim(column, "\ufeff \t")
        is_header = pc.and_(is_header, pc.equal(cells, name).fill_null(False))
        if not pc.any(is_header).as_py():
            return table
    return table.filter(pc.invert(is_header))


def _without_empty_rows(table: pa.Table) -> pa.Table:
    if not all(column.null_count for column in table.columns):
        return table
    filled = table[0].is_valid()
    for column in table.columns[1:]:
        filled = pc.or_(filled, column.is_valid())
    return table.filter(filled)


def _without_totals(table: pa.Table, settings: Settings) -> pa.Table:
    """A spreadsheet's last row may have a label and sums. With no time, it is no fix."""
    if not len(table) or table[0].type != pa.string():
        return table
    times = [place for place, name in enumerate(table.column_names) if settings.is_time(name)]
    lasts = [table[place][-1] for place in times if place]
    is_untimed = times and all(not last.is_valid or last.equals(pa.scalar("")) for last in lasts)
    is_total = is_untimed and _TOTAL.fullmatch((table[0][-1].as_py() or "").strip())
    return table[:-1] if is_total else table
