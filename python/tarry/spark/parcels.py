"""Rows cross Spark's shuffle as parcels of Arrow, each of one bucket of tracks.

Spark's cost is by the row and the column. Parcels leave it almost nothing to do, change no type,
and carry each row's number for free, so that equal times keep their input order.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame

from tarry.sealed import write_table
from tarry.spark.schemas import by_position
from tarry.spark.spill import by_bucket, groups

ROW_NUMBER = "__tarry_row__"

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
    are_queries: bool = False


def pack(df: DataFrame, sorting: Sorting) -> DataFrame:
    packer = _Packer(tuple(df.columns), sorting)
    return by_position(df).mapInArrow(packer, "bucket long, kind byte, parcel binary")


def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for parcel in batch["parcel"]:
            yield from pa.ipc.open_stream(parcel.as_buffer())


def to_table(parcels: Iterable[Any]) -> pa.Table | None:
    batches = [batch for parcel in parcels for batch in pa.ipc.open_stream(parcel)]
    return pa.Table.from_batches(batches) if batches else None


def to_parcels(table: pa.Table, rows: int) -> Iterator[bytes]:
    return map(write_table, table.to_batches(rows))


def parcel_rows(table: pa.Table) -> int:
    return max(int(_PARCEL_BYTES * len(table) / max(table.get_total_buffer_size(), 1)), 1)


@dataclass(frozen=True)
class _Packer:
    names: tuple[str, ...]
    sorting: Sorting

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        task, sorting = TaskContext.get(), self.sorting
        number = (task.partitionId() if task else 0) << 36
        for table in groups(batches, _GROUP_BYTES):
            table, parcels = table.rename_columns(self.names), []
            most_rows = parcel_rows(table)
            for bucket, rows in by_bucket(*sorting.spread(table)):
                # Only the order within a track matters, and this way a parcel's numbers adjoin.
                rows = rows.append_column(ROW_NUMBER, [np.arange(number, number + len(rows))])
                number += len(rows)
                parcels += [
                    (bucket, int(sorting.are_queries), parcel)
                    for parcel in to_parcels(rows, most_rows)
                ]
            if sorting.notice is not None:
                for notice in to_parcels(sorting.notice(table), most_rows):
                    parcels += [(bucket, NOTICE, notice) for bucket in range(sorting.buckets)]
            yield pa.record_batch(list(zip(*parcels, strict=True)), schema=_SCHEMA)
