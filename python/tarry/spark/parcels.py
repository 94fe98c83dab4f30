"""Rows cross Spark's shuffle as parcels of Arrow, each of one bucket of tracks.

Spark's cost is by the row and the column. Parcels leave it almost nothing to do, change no type,
and carry each row's number for free, so that equal times keep their input order.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext
from pyspark.sql import DataFrame

from tarry.sealed import write_table
from tarry.spark.schemas import by_position
from tarry.spark.spill import by_bucket, groups

Batches: TypeAlias = Iterable[pa.RecordBatch]

ROW_NUMBER = "__tarry_row__"
PARCELS = "bucket long, kind byte, parcel binary"

# The kinds of parcel.
OBJECTS, QUERIES, NOTICE = range(3)

_GROUP_BYTES = 64 << 20
# Spark hands over up to 10,000 parcels at a time.
_PARCEL_BYTES = 128 << 10
_SCHEMA = pa.schema({"bucket": pa.int64(), "kind": pa.int8(), "parcel": pa.binary()})


@dataclass(frozen=True)
class Sorting:
    # The rows, which it may repeat, and the bucket of each.
    spread: Callable[[pa.Table], tuple[pa.Table, Any]]
    # Chooses a few rows to copy to each of so many buckets.
    notice: Callable[[pa.Table], pa.Table] | None = None
    buckets: int = 0
    kind: int = OBJECTS


def bucket_count(df: DataFrame) -> int:
    setting = df.sparkSession.conf.get("spark.sql.shuffle.partitions") or ""
    # Spark hashes buckets to partitions, so with only one to each a third would stay empty.
    return 2 * (int(setting) if setting.isdecimal() else 200)


def pack(df: DataFrame, sorting: Sorting) -> DataFrame:
    names = df.columns

    def named(batches: Batches) -> Batches:
        return (batch.rename_columns(names) for batch in batches)

    return pack_results(by_position(df), named, sorting)


def pack_results(
    df: DataFrame, function: Callable[[Batches], Batches], sorting: Sorting
) -> DataFrame:
    """What `df.mapInArrow(function)` would give, without making Spark's rows of it."""

    def packer(batches: Batches) -> Iterator[pa.RecordBatch]:
        task = TaskContext.get()
        return packed(function(batches), sorting, (task.partitionId() if task else 0) << 36)

    return df.mapInArrow(packer, PARCELS)


def packed(batches: Batches, sorting: Sorting, number: int = 0) -> Iterator[pa.RecordBatch]:
    """Rows are numbered from `number` on."""
    for table in groups(batches, _GROUP_BYTES):
        parcels, most_rows = [], parcel_rows(table)
        # Only the order within a bucket matters, and this way a parcel's numbers adjoin.
        for bucket, rows in by_bucket(*sorting.spread(table)):
            own = to_parcels(_numbered(rows, number), most_rows)
            parcels += [(bucket, sorting.kind, parcel) for parcel in own]
            number += len(rows)
        if sorting.notice is not None:
            for notice in to_parcels(rows := _numbered(sorting.notice(table), number), most_rows):
                parcels += [(bucket, NOTICE, notice) for bucket in range(sorting.buckets)]
            number += len(rows)
        yield pa.record_batch(list(zip(*parcels, strict=True)), schema=_SCHEMA)


def _numbered(rows: pa.Table, first: int) -> pa.Table:
    return rows.append_column(ROW_NUMBER, [np.arange(first, first + len(rows))])


def to_parcels(table: pa.Table, rows: int) -> Iterator[bytes]:
    return map(write_table, table.to_batches(rows))


def parcel_rows(table: pa.Table) -> int:
    return max(int(_PARCEL_BYTES * len(table) / max(table.get_total_buffer_size(), 1)), 1)


def unpack(batches: Batches) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for parcel in batch["parcel"]:
            yield from pa.ipc.open_stream(parcel.as_buffer())


def to_table(parcels: Iterable[Any]) -> pa.Table | None:
    """Their rows, in the order in which they were packed."""
    if not (batches := list(filter(len, chain.from_iterable(map(pa.ipc.open_stream, parcels))))):
        return None
    return in_order(pa.Table.from_batches(batches), ROW_NUMBER).drop_columns(ROW_NUMBER)


def in_order(table: pa.Table, field: str) -> pa.Table:
    # It is often enough for whole batches to change places.
    batches = table.to_batches()
    by_first = pc.sort_indices(pa.concat_arrays([batch[field][:1] for batch in batches]))
    moved = pa.Table.from_batches([batches[index] for index in by_first.to_pylist()])
    is_rising = pc.all(pc.less(moved[field][:-1], moved[field][1:]), skip_nulls=False).as_py()
    return moved if is_rising else table.sort_by(field)
