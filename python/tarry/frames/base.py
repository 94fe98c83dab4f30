"""What tarry needs of a frame.

Only the columns in use become Arrow, and results are attached in the frame's own library. So
other columns can hold anything, and ids come back in the very type that they had.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import compress
from numbers import Real
from typing import Any, TypeAlias
from uuid import UUID

import pyarrow as pa

from tarry.errors import TarryError

Name: TypeAlias = Hashable
Axes: TypeAlias = tuple[pa.ChunkedArray, pa.ChunkedArray]


@dataclass(frozen=True)
class Result:
    """An operator's own columns, with what a frame needs to present them."""

    columns: pa.RecordBatch
    # Each is "x", "y", "geometry", "time", "duration", "measure" (NaN where null), the id of a
    # "track", a "query", a "fence" or a "way", or "other".
    kinds: Sequence[str]
    time_field: Name
    crs: Any

    def without(self, names: Sequence[str]) -> "Result":
        kept = [place for place, name in enumerate(self.columns.schema.names) if name not in names]
        kinds = [self.kinds[place] for place in kept]
        return replace(self, columns=self.columns.select(kept), kinds=kinds)

    def with_rows(self, columns: pa.RecordBatch) -> "Result":
        """Some of its rows. Copying them keeps no NaN under a null."""
        kinds = ["other" if kind == "measure" else kind for kind in self.kinds]
        return replace(self, columns=columns, kinds=kinds)

    def after(self, ids: Mapping[Name, Any], columns: Iterable[Any]) -> dict[Name, Any]:
        """`ids`, then `columns` under their names. An id that has such a name takes that place."""
        own = dict(zip(self.columns.schema.names, columns, strict=True))
        return {name: ids[name] for name in ids if name not in own} | own | dict(ids)


def from_objects(values: Any) -> pa.Array:
    """Python objects as Arrow, which by itself would bend every time to the form of the first."""
    try:
        array = pa.array(values, from_pandas=True)
    except (TypeError, ValueError) as error:
        if all(isinstance(value, UUID | None) for value in values):
            # Older versions of pyarrow do not know them.
            return pa.array([value and value.bytes for value in values], pa.uuid())
        raise pa.ArrowInvalid(str(error)) from error
    if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
        present = list(compress(values, array.is_valid().to_pylist()))
        kinds = set(map(type, present))
        if len({(issubclass(kind, datetime), issubclass(kind, Real)) for kind in kinds}) > 1:
            raise pa.ArrowInvalid("some are times, and some are dates or numbers")
        if len({getattr(time, "tzinfo", None) is None for time in present}) > 1:
            raise pa.ArrowInvalid("some times have a zone, and some have none")
    return array


class Frame(ABC):
    # Which library, and which of its classes. Snapshots hold these names.
    kind: str
    names: Sequence[Name]
    rows: int
    # Columns to take as the time if none has the name for it.
    time_indexes: Sequence[Name] = ()

    def __init__(self) -> None:
        self._columns: dict[Name, pa.ChunkedArray] = {}

    def column(self, name: Name) -> pa.ChunkedArray:
        if name not in self._columns:
            self._check_single(name)
            try:
                column = self._to_arrow(name)
            except (pa.ArrowException, OverflowError, UnicodeError) as error:
                raise TarryError(
                    f"column {name!r} has mixed or unusual types ({error}): convert it to one "
                    "plain type"
                ) from error
            self._columns[name] = (
                pa.chunked_array([column]) if isinstance(column, pa.Array) else column
            )
        return self._columns[name]

    def _check_single(self, name: Name) -> None:
        if self.names.count(name) > 1:
            raise TarryError(f"several columns are named {name!r}: rename or drop the others")

    def geometries(self) -> dict[Name, Any]:
        """The columns that are declared to be geometry, each with its CRS or None."""
        return {}

    def main_geometries(self) -> list[Name]:
        return list(self.geometries())

    def moved_columns(self, position: tuple[Name, ...], axes: Axes) -> dict[Any, Any]:
        """The position's columns as Arrow, with new values."""
        from tarry.frames.geoarrow import points_like

        if len(position) == 2:
            return dict(zip(position, axes, strict=True))
        return {position[0]: points_like(self.column(position[0]), *axes)}

    def points(self, name: Name) -> tuple[pa.ChunkedArray, pa.ChunkedArray] | None:
        """The x and y of a column of points, or None if it is not one."""
        from tarry.frames.geoarrow import points

        return points(self.column(name))

    @abstractmethod
    def _to_arrow(self, name: Name) -> pa.Array | pa.ChunkedArray: ...

    @abstractmethod
    def with_columns(self, result: Result) -> Any:
        """This frame with the result's columns added."""

    @abstractmethod
    def filter(self, kept: pa.BooleanArray) -> Any:
        """Some rows, of the same kind."""

    @abstractmethod
    def moved(self, position: tuple[Name, ...], axes: Axes, added: Mapping[str, Any]) -> Any:
        """This frame with new positions, in the form that it has them in, and columns added."""

    @abstractmethod
    def take(self, name: Name, rows: pa.Array) -> Any:
        """Some of a column, as the library's own array."""

    @abstractmethod
    def summary(self, ids: Mapping[Name, Any], result: Result) -> Any:
        """A new frame of `result.after` the ids, which are the library's own arrays."""

    @abstractmethod
    def to_table(self, *, index: bool = False) -> pa.Table:
        """Every column. With `index`, `from_table` can make the very same frame again."""

    # The rest serves streams, where the first frame is the pattern for all results.

    @abstractmethod
    def subset(self, rows: Any, names: Sequence[Name] | None = None) -> Any:
        """A copy of some rows, of the same kind."""

    @abstractmethod
    def concat(self, frames: Sequence[Any]) -> Any:
        """Frames of this kind, one after another."""

    @abstractmethod
    def restore(self, name: Name, values: pa.Array) -> Any:
        """Plain values as the library's own array, in the type that column `name` has."""

    @abstractmethod
    def restore_rows(self, rows: pa.RecordBatch) -> Any:
        """Rows of `to_table` in plain types, as a frame with this one's types."""
