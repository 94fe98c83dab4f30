"""pyarrow tables and record batches."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from tarry import _core
from tarry.frames.base import Frame, Name, Result
from tarry.frames.geoarrow import declared_geometries


class ArrowFrame(Frame):
    def __init__(self, table: pa.Table | pa.RecordBatch) -> None:
        super().__init__()
        self.table = table
        self.names = table.schema.names
        self.rows = table.num_rows

    def geometries(self) -> dict[Name, Any]:
        return dict(declared_geometries(self.table.schema).items())

    def _to_arrow(self, name: Name) -> pa.Array | pa.ChunkedArray:
        return self.table.column(name)

    def to_table(self) -> pa.Table:
        return pa.table(self.table)

    def with_columns(self, result: Result) -> Any:
        table = self.table
        for field, column in zip(result.columns.schema, result.columns.columns, strict=True):
            if field.name in self.names:
                table = table.set_column(self.names.index(field.name), field, column)
            else:
                table = table.append_column(field, column)
        return table

    def summary(self, id_fields: Sequence[Name], id_rows: pa.Array, result: Result) -> Any:
        fields = [self.table.field(name).with_nullable(True) for name in id_fields]
        ids = [take(self.column(name), id_rows) for name in id_fields]
        schema = pa.schema([*fields, *result.columns.schema])
        return type(self.table).from_arrays([*ids, *result.columns.columns], schema=schema)


def take(column: pa.ChunkedArray, rows: pa.Array) -> pa.Array:
    # pyarrow keeps a dictionary whole, with its order and its unused values.
    if pa.types.is_dictionary(column.type):
        return column.take(rows).combine_chunks()
    return pa.array(_core.take(column, rows))
