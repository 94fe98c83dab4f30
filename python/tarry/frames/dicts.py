"""A list of dicts, a row each, as a stream takes them. A missing key is a null."""

from collections.abc import Mapping, Sequence
from itertools import chain, compress
from typing import Any

import pyarrow as pa

from tarry.errors import TarryError
from tarry.frames.base import Axes, Frame, Name, Result, from_objects


class DictFrame(Frame):
    kind = "dicts"

    def __init__(self, dicts: Sequence[Any]) -> None:
        super().__init__()
        if not all(isinstance(row, Mapping) for row in dicts):
            raise TarryError("a list must hold a dict for each row")
        self.dicts = dicts
        self.names = list(dict.fromkeys(chain.from_iterable(dicts)))
        self.rows = len(dicts)

    def _to_arrow(self, name: Name) -> pa.Array:
        return from_objects([row.get(name) for row in self.dicts])

    def with_columns(self, result: Result) -> Any:
        pairs = zip(self.dicts, result.columns.to_pylist(), strict=True)
        return [{**row, **added} for row, added in pairs]

    def filter(self, kept: pa.BooleanArray) -> Any:
        return list(compress(self.dicts, kept.to_pylist()))

    def moved(self, position: tuple[Name, ...], axes: Axes, added: Mapping[str, Any]) -> Any:
        new = pa.table(self.moved_columns(position, axes) | dict(added)).to_pylist()
        return [{**row, **own} for row, own in zip(self.dicts, new, strict=True)]

    def take(self, name: Name, rows: pa.Array) -> pa.Array:
        return self.column(name).take(rows)

    def summary(self, ids: Mapping[Name, Any], result: Result) -> Any:
        columns = result.after(ids, result.columns.columns)
        return pa.Table.from_arrays(list(columns.values()), list(map(str, columns))).to_pylist()

    def to_table(self, *, index: bool = False) -> pa.Table:
        return pa.table({str(name): self.column(name) for name in self.names})

    def subset(self, rows: Any, names: Sequence[Name] | None = None) -> Any:
        dicts = [self.dicts[row] for row in rows]
        return [{name: row.get(name) for name in names or row} for row in dicts]

    def concat(self, frames: Sequence[Any]) -> Any:
        return list(chain.from_iterable(frames))

    def restore(self, name: Name, values: pa.Array) -> pa.Array:
        return values

    def restore_rows(self, rows: pa.RecordBatch) -> Any:
        return rows.to_pylist()
