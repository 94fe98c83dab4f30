"""pyarrow tables and record batches."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from tarry import _core
from tarry.frames.base import Axes, Frame, Name, Result
from tarry.frames.geoarrow import declared_geometries, primary_geometry, without_bounds
from tarry.inputs.values import in_one_chunk, in_plain_type, plain_type

_SHORTEST_CHUNKS = 1024
_PANDAS_INDEX = "__index_level_0__"
_VIEWS = (pa.string_view(), pa.binary_view())


class ArrowFrame(Frame):
    def __init__(self, table: pa.Table | pa.RecordBatch) -> None:
        super().__init__()
        self.table = _without_empty_chunks(table)
        self.kind = "table" if isinstance(table, pa.Table) else "batch"
        self.names = table.schema.names
        self.rows = table.num_rows
        if _PANDAS_INDEX in self.names and pa.types.is_timestamp(table.field(_PANDAS_INDEX).type):
            self.time_indexes = [_PANDAS_INDEX]

    def geometries(self) -> dict[Name, Any]:
        return dict(declared_geometries(self.table.schema).items())

    def main_geometries(self) -> list[Name]:
        declared = super().main_geometries()
        primary = primary_geometry(self.table.schema) if len(declared) > 1 else None
        return declared if primary is None else [primary]

    def _to_arrow(self, name: Name) -> pa.Array | pa.ChunkedArray:
        return _in_long_chunks(self.table.select([name])).column(0)

    def to_table(self, *, index: bool = False) -> pa.Table:
        return _as_table(self.table)

    def with_columns(self, result: Result) -> Any:
        table = self.table
        for field, column in zip(result.columns.schema, result.columns.columns, strict=True):
            if field.name in self.names:
                table = _replaced(table, field, column)
            else:
                table = table.append_column(field, column)
        return table

    def filter(self, kept: pa.BooleanArray) -> Any:
        try:
            return _in_long_chunks(self.table).filter(kept)
        except pa.ArrowNotImplementedError:
            # pyarrow filters no views.
            return self.subset(kept.to_numpy(zero_copy_only=False).nonzero()[0])

    def moved(self, position: tuple[Name, ...], axes: Axes, added: Mapping[str, Any]) -> Any:
        table = _as_table(self.table)
        for name, column in self.moved_columns(position, axes).items():
            table = _replaced(table, table.field(name).with_type(column.type), column)
        for name, column in added.items():
            table = table.append_column(name, column)
        return table if self.kind == "table" else to_batch(table)

    def take(self, name: Name, rows: pa.Array) -> pa.Array:
        return take(self.column(name), rows)

    def summary(self, ids: Mapping[Name, Any], result: Result) -> Any:
        columns, own = result.after(ids, result.columns.columns), result.columns.schema
        fields = [
            own.field(name) if name in own.names else self.table.field(name).with_nullable(True)
            for name in columns
        ]
        return self._with_types(pa.schema(fields), list(columns.values()))

    def subset(self, rows: Any, names: Sequence[Name] | None = None) -> Any:
        table = _in_long_chunks(
            _as_table(self.table if names is None else self.table.select(names))
        )
        columns = [take(column, pa.array(rows, pa.int64())) for column in table.columns]
        # Views would keep all of their buffers alive.
        columns = [_cast(in_plain_type(c), c.type) if c.type in _VIEWS else c for c in columns]
        return self._with_types(table.schema, columns)

    def concat(self, frames: Sequence[Any]) -> Any:
        tables = list(map(pa.table, frames))
        try:
            table = pa.concat_tables(tables, promote_options="permissive")
        except pa.ArrowException:
            table = pa.concat_tables(_as_text_where_they_differ(tables), promote_options="default")
        return table if self.kind == "table" else to_batch(table)

    def restore(self, name: Name, values: pa.Array) -> pa.Array:
        kind = self.table.field(name).type
        if values.type == kind or values.type != plain_type(kind):
            return values
        if pa.types.is_dictionary(kind):
            values = values.dictionary_encode()
        # The values of many batches may be too many for the first one's codes.
        with suppress(pa.ArrowInvalid):
            return _cast(values, kind)
        return values

    def restore_rows(self, rows: pa.RecordBatch) -> Any:
        return self._with_types(self.table.schema, [self.restore(n, rows[n]) for n in self.names])

    def _with_types(self, schema: pa.Schema, columns: list[pa.Array]) -> Any:
        fields = [
            field.with_type(column.type) for field, column in zip(schema, columns, strict=True)
        ]
        return type(self.table).from_arrays(columns, schema=pa.schema(fields, schema.metadata))


def _as_table(rows: pa.Table | pa.RecordBatch) -> pa.Table:
    """`pa.table` would export and import every chunk."""
    return rows if isinstance(rows, pa.Table) else pa.Table.from_batches([rows])


def _replaced(table: Any, field: pa.Field, column: Any) -> Any:
    """With a new column for the one of its name, and no notes that describe the old one."""
    schema = without_bounds(without_pandas_type(table.schema, field.name), field.name)
    table = table.set_column(table.schema.names.index(field.name), field, column)
    return table.replace_schema_metadata(schema.metadata)


def _in_long_chunks(table: Any) -> Any:
    """Short ones cost more to go through one by one than to join."""
    chunks = max((getattr(column, "num_chunks", 1) for column in table.columns), default=1)
    if chunks > 1 + table.num_rows / _SHORTEST_CHUNKS:
        # The categories of all chunks together may be too many for their codes.
        with suppress(pa.ArrowException):
            return table.combine_chunks()
    return table


def _cast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """pyarrow 21 gives short views a null buffer, and crashes when it exports them."""
    if pa.types.is_dictionary(kind) and kind.value_type in _VIEWS:
        codes, words = values.indices.cast(kind.index_type), values.dictionary
        words = _cast(words, kind.value_type)
        return pa.DictionaryArray.from_arrays(codes, words, ordered=kind.ordered)
    values = values.cast(kind)
    buffers = values.buffers()
    if kind in _VIEWS and all(own is None for own in buffers[2:]):
        return pa.Array.from_buffers(kind, len(values), buffers[:2], offset=values.offset)
    return values


def _without_empty_chunks(table: pa.Table | pa.RecordBatch) -> Any:
    """pyarrow can slice out an empty chunk that it then fails to join to others."""
    is_chunked = isinstance(table, pa.Table) and table.num_columns and table.num_rows
    if not is_chunked or all(map(len, table.column(0).chunks)):
        return table
    return pa.Table.from_batches(list(filter(len, table.to_batches())), table.schema)


def _as_text_where_they_differ(tables: list[pa.Table]) -> Iterator[pa.Table]:
    kinds = {(field.name, field.type) for table in tables for field in table.schema}
    counts = Counter(name for name, _ in kinds)
    for table in tables:
        for index, name in enumerate(table.column_names):
            if counts[name] > 1:
                texts = [
                    None if value is None else str(value) for value in table[index].to_pylist()
                ]
                table = table.set_column(index, name, pa.array(texts, pa.large_string()))
        yield table


def without_pandas_type(schema: pa.Schema, name: str) -> pa.Schema:
    """pandas notes each column's type, and would convert one that has changed back again."""
    if (notes := schema.pandas_metadata) is None or name in notes["index_columns"]:
        return schema
    notes["columns"] = [column for column in notes["columns"] if column["name"] != name]
    return schema.with_metadata(schema.metadata | {b"pandas": json.dumps(notes)})


def to_batch(table: pa.Table) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(map(in_one_chunk, table.columns)), schema=table.schema)


def gather(values: pa.Array, indices: pa.Array) -> pa.Array:
    if not pa.types.is_dictionary(values.type):
        return pa.array(_core.gather(values, indices))
    codes, is_ordered = gather(values.indices, indices), values.type.ordered
    return pa.DictionaryArray.from_arrays(codes, values.dictionary, ordered=is_ordered, safe=False)


def take(column: pa.ChunkedArray, rows: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        # pyarrow keeps a dictionary whole, unless the chunks' together are too much for it.
        with suppress(pa.ArrowInvalid):
            return column.take(rows).combine_chunks()
        return take(in_plain_type(column), rows).dictionary_encode()
    return pa.array(_core.take(column, rows))
