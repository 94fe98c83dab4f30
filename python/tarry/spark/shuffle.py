"""A shuffle by track that moves parcels of Arrow instead of rows.

Spark's cost is by the row and the column. Parcels leave it almost nothing to do, and carry each
row's number for free, so that equal times keep their input order.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame

from tarry.frames.base import Name
from tarry.spark.spill import by_bucket, groups, track_hashes

ROW_NUMBER = "__tarry_row__"

_GROUP_BYTES = 64 << 20
# Spark hands over up to 10,000 parcels at a time.
_PARCEL_BYTES = 128 << 10
# Spark hashes buckets to partitions, so with only one to each a third would stay empty.
_BUCKETS_PER_PARTITION = 2
_PARCELS = pa.schema({"bucket": pa.int32(), "parcel": pa.binary()})


def shuffle(df: DataFrame, ids: tuple[Name, ...]) -> DataFrame:
    """Parcels for `unpack`, with all of a track's in one partition."""
    setting = df.sparkSession.conf.get("spark.sql.shuffle.partitions") or ""
    buckets = _BUCKETS_PER_PARTITION * (int(setting) if setting.isdecimal() else 200)
    # mapInArrow cannot find a column whose name has a dot, so they go in by position.
    plain = df.toDF(*(f"_{position}" for position in range(len(df.columns))))
    packed = plain.mapInArrow(_Pack(tuple(df.columns), ids, buckets), "bucket int, parcel binary")
    return packed.repartition("bucket")


def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for parcel in batch["parcel"]:
            yield from pa.ipc.open_stream(parcel.as_buffer())


@dataclass(frozen=True)
class _Pack:
    names: tuple[str, ...]
    ids: tuple[Name, ...]
    buckets: int

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        task = TaskContext.get()
        number = (task.partitionId() if task else 0) << 36
        for table in groups(batches, _GROUP_BYTES):
            table = table.rename_columns(self.names)
            parcel_rows = max(
                _PARCEL_BYTES * len(table) // max(table.get_total_buffer_size(), 1), 1
            )
            buckets, parcels = [], []
            for bucket, rows in by_bucket(table, track_hashes(table, self.ids) % self.buckets):
                # Only the order within a track matters, and this way a parcel's numbers adjoin.
                rows = rows.append_column(ROW_NUMBER, [np.arange(number, number + len(rows))])
                number += len(rows)
                for batch in rows.to_batches(parcel_rows):
                    buckets.append(bucket)
                    parcels.append(_parcel(batch))
            yield pa.record_batch([buckets, parcels], schema=_PARCELS)


def _parcel(batch: pa.RecordBatch) -> memoryview:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return memoryview(sink.getvalue())
