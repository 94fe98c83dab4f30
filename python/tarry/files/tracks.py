"""Track ids for files that have none of their own."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarry.files.settings import Settings
from tarry.files.sources import Source
from tarry.frames.geoarrow import declared_geometries
from tarry.inputs.names import Role, is_added, is_measure, mentioning, plain

# A reader numbers the tracks of its file in this column, which `with_track_ids` then replaces.
TRACK_NUMBER = "\0track"


def file_names(sources: Sequence[Source]) -> list[str]:
    """Each from the folder that all share, so that none says more of the machine than it must."""
    paths = [os.path.abspath(source.path) for source in sources]  # noqa: PTH100 (keeps links)
    shared = os.path.commonpath([os.path.dirname(path) for path in paths])  # noqa: PTH120
    return [os.path.relpath(path, shared).replace(os.sep, "/") for path in paths]


def with_track_ids(table: pa.Table, file: str) -> pa.Table:
    """The file's name, and if it holds several tracks, their numbers from 1."""
    if TRACK_NUMBER not in table.column_names:
        return table
    numbers = np.unique(table[TRACK_NUMBER].to_numpy(), return_inverse=True)[1]
    count = numbers.max(initial=0) + 1
    ids = pa.array([f"{file} #{number + 1}" for number in range(count)] if count > 1 else [file])
    return table.drop_columns(TRACK_NUMBER).add_column(0, "track_id", ids.take(numbers))


def as_one_track(table: pa.Table) -> pa.Table:
    return table.append_column(TRACK_NUMBER, pa.array(np.zeros(len(table), np.int8)))


def is_one_track(table: pa.Table, settings: Settings) -> bool:
    """Whether it has times and positions, and no column that could tell tracks apart."""
    names, shapes = table.column_names, declared_geometries(table.schema)
    if settings.ids or any(map(settings.is_id, names)) or TRACK_NUMBER in names:
        return False
    if not any(map(settings.is_time, names)) or not (shapes or mentioning("x", names)):
        return False
    roles: tuple[Role, ...] = ("x", "y", "geometry")
    return all(
        name in shapes
        or settings.is_time(name)
        or is_added(name)
        or any(mentioning(role, [name]) for role in roles)
        or is_measure(name)
        or _names_nothing(name, column)
        for name, column in zip(names, table.columns, strict=True)
    )


def _names_nothing(name: str, column: Any) -> bool:
    if pa.types.is_floating(column.type):
        return bool(pc.any(pc.not_equal(column, pc.floor(column))).as_py())
    if pa.types.is_nested(column.type):
        return False
    distinct = len(column.unique())
    # pandas and R write their row numbers under no name.
    return distinct <= 1 or (plain(name) == "column1" and distinct == len(column))
