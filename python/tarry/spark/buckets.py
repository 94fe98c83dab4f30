"""Work on whole buckets of parcels, one bucket at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from tarry.spark.once import once_per_worker
from tarry.spark.parcels import (
    NOTICE,
    OBJECTS,
    PARCELS,
    QUERIES,
    Batches,
    Sorting,
    pack_results,
    packed,
    to_table,
)
from tarry.spark.tasks import BATCH_ROWS, limit_threads

# A column that says which bucket a row is from, or is for.
BUCKET = "__tarry_bucket__"


@dataclass(frozen=True)
class Bucket:
    number: int
    # Each is None if there are none.
    rows: Any
    queries: Any
    notices: Any


def map_buckets(
    parcels: DataFrame, function: Callable[[Bucket], pa.Table], schema: StructType
) -> DataFrame:
    return _shuffled(parcels).mapInArrow(once_per_worker(_EachBucket(function)), schema)


def rework_buckets(
    parcels: DataFrame, function: Callable[[Bucket], pa.Table], sorting: Sorting
) -> DataFrame:
    """`map_buckets`, with its result in parcels."""
    return pack_results(_shuffled(parcels), once_per_worker(_EachBucket(function)), sorting)


def with_notices(
    parcels: DataFrame,
    summarise: Callable[[pa.Table], pa.Table],
    decide: Callable[[pa.Table], pa.Table],
) -> DataFrame:
    """The parcels, and for each bucket what one task decides from the summaries of all.

    `decide` takes and gives rows with a BUCKET. Spark usually shuffles `parcels` once for both
    uses, but is free to compute them twice, in another order.
    """
    parcels = parcels.repartition("bucket")
    summaries = pack_results(
        parcels.sortWithinPartitions("bucket"),
        _EachBucket(partial(_summary, summarise)),
        Sorting(lambda table: (table, np.zeros(len(table), np.int64))),
    )
    return parcels.union(summaries.repartition(1).mapInArrow(partial(_notices, decide), PARCELS))


def with_bucket(table: pa.Table, number: int) -> pa.Table:
    return table.append_column(BUCKET, [np.full(len(table), number)])


def by_own_bucket(table: pa.Table) -> tuple[pa.Table, Any]:
    return table.drop_columns(BUCKET), table[BUCKET].to_numpy()


def _summary(summarise: Callable[[pa.Table], pa.Table], bucket: Bucket) -> pa.Table:
    return with_bucket(summarise(bucket.rows), bucket.number)


def _notices(decide: Callable[[pa.Table], pa.Table], batches: Batches) -> Iterator[pa.RecordBatch]:
    limit_threads()
    for bucket in _buckets(batches):
        yield from packed(decide(bucket.rows).to_batches(), Sorting(by_own_bucket, kind=NOTICE))


def _shuffled(parcels: DataFrame) -> DataFrame:
    return parcels.repartition("bucket").sortWithinPartitions("bucket")


@dataclass(frozen=True)
class _EachBucket:
    function: Callable[[Bucket], pa.Table]

    def __call__(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        limit_threads()
        for bucket in _buckets(batches):
            yield from self.function(bucket).to_batches(BATCH_ROWS)


def _buckets(batches: Batches) -> Iterator[Bucket]:
    parcels = (row for batch in batches for row in zip(*batch.columns, strict=True))
    for number, own in groupby(parcels, key=lambda row: row[0].as_py()):
        by_kind: dict[int, list[tuple[int, pa.Buffer]]] = {OBJECTS: [], QUERIES: [], NOTICE: []}
        for _, kind, first, parcel in own:
            by_kind[kind.as_py()].append((first.as_py(), parcel.as_buffer()))
        yield Bucket(number, *map(to_table, by_kind.values()))
