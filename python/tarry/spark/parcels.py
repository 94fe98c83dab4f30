"""Rows cross Spark's shuffle as parcels of Arrow, each of one bucket of tracks.

Spark's cost is by the row and the column. Parcels leave it almost nothing to do, change no type,
and carry their first row's number, so that equal times keep their input order.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame

from tarry.sealed import write_table
from tarry.spark.schemas import by_position
from tarry.spark.spill import by_bucket, groups

Batches: TypeAlias = Iterable[pa.RecordBatch]

ROW_NUMBER = "__tarry_row__"
PARCELS = "bucket long, kind byte, first long, parcel binary"

# The kinds of parcel.
OBJECTS, QUERIES, NOTICE = range(3)

_GROUP_BYTES = 64 << 20
# Spark hands over up to 10,000 parcels at a time.
_PARCEL_BYTES = 128 << 10
_SCHEMA = pa.schema(
    {"bucket": pa.int64(), "kind": pa.int8(), "first": pa.int64(), "parcel": pa.binary()}
)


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
        # Only the order within a bucket matters, so rows are numbered bucket by bucket.
        parts = [([own], sorting.kind, rows) for own, rows in by_bucket(*sorting.spread(table))]
        if sorting.notice is not None:
            parts.append((list(range(sorting.buckets)), NOTICE, sorting.notice(table)))
        for buckets, kind, rows in parts:
            for batch in filter(len, rows.to_batches(most_rows)):
                parcel = write_table(batch)
                parcels += [(bucket, kind, number, parcel) for bucket in buckets]
                number += len(batch)
        yield pa.record_batch(list(zip(*parcels, strict=True)), schema=_SCHEMA)


def parcel_rows(table: pa.Table) -> int:
    return max(int(_PARCEL_BYTES * len(table) / max(table.get_total_buffer_size(), 1)), 1)


def unpack(batches: Batches) -> Iterator[pa.RecordBatch]:
    """Each row has its ROW_NUMBER."""
    for batch in batches:
        for first, parcel in zip(batch["first"].to_pylist(), batch["parcel"], strict=True):
            rows = opened(parcel.as_buffer())
            yield rows.append_column(ROW_NUMBER, np.arange(first, first + len(rows)))


def to_table(parcels: Iterable[tuple[int, Any]]) -> pa.Table | None:
    """From parcels after their numbers, the rows in the order in which they were packed."""
    batches = [opened(parcel) for _, parcel in sorted(parcels, key=itemgetter(0))]
    return pa.Table.from_batches(batches) if batches else None


def opened(parcel: Any) -> pa.RecordBatch:
    return pa.ipc.open_stream(parcel).read_next_batch()
