"""Operators across tracks on batch frames: time is cut into slabs, and each is answered alone.

A slab also gets the rows around it that its answers depend on, and keeps only its own answers.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from tarry.frames.arrow import ArrowFrame
from tarry.plan import Plan
from tarry.spark.judge import with_promised_types
from tarry.spark.parcels import ROW_NUMBER, Sorting, pack
from tarry.spark.partition import in_order, limit_threads
from tarry.spark.schemas import needed_columns, result_schema

# A slab is this many times as long as the rows that it borrows.
_LENGTHS_PER_OVERLAP = 4
_LEAST_NANOS = 600 * 10**9


@dataclass(frozen=True)
class Slabs:
    """All are in the ticks of the plan's time column."""

    plan: Plan
    # Zero for one slab of all time.
    length: int
    behind: int
    ahead: int

    @staticmethod
    def cut(plan: Plan, period: int | None, behind: int, ahead: int = 0) -> "Slabs":
        """From nanoseconds. Slabs hold whole periods, and None is one period of all time."""
        least = max(_LENGTHS_PER_OVERLAP * (behind + ahead), _LEAST_NANOS)
        if period is None or max(least, period) >= 2**61:
            return Slabs(plan, 0, 0, 0)
        spans, tick = (-(-least // period) * period, behind, ahead), plan.job().nanos_per_tick
        return Slabs(plan, *(-(-span // tick) for span in spans))

    def holding(self, times: pa.ChunkedArray, shift: int = 0) -> Any:
        ticks = pa.array(self.plan.job().ticks(times)).fill_null(0).to_numpy()
        return (ticks + shift) // self.length if self.length else np.zeros(len(ticks), np.int64)

    def spread(self, time_field: Any, table: pa.Table) -> tuple[pa.Table, Any]:
        """The rows once for each slab that needs them, and those slabs."""
        shifts = (0, self.behind, -self.ahead)
        own, later, earlier = (self.holding(table[time_field], shift) for shift in shifts)
        rows, which = np.nonzero(np.stack([own == own, later != own, earlier != own], axis=1))
        return table.take(rows), np.stack([own, later, earlier], axis=1)[rows, which]


def run_by_slab(df: DataFrame, slabs: Slabs) -> DataFrame:
    plan = slabs.plan
    sorting = Sorting(lambda table: slabs.spread(plan.fields.time, table))
    parcels = pack(needed_columns(df, plan), sorting).repartition("bucket")
    function = _SlabFunction(slabs)
    return parcels.sortWithinPartitions("bucket").mapInArrow(
        function, result_schema(plan, df.schema)
    )


@dataclass(frozen=True)
class _SlabFunction:
    slabs: Slabs

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        limit_threads()
        plan = self.slabs.plan
        for slab, parcels in by_slab(batches):
            frame = ArrowFrame(in_order(parcels, ROW_NUMBER).drop_columns(ROW_NUMBER))
            plan.check_time_unit(frame)
            result = plan.apply(frame, check_degrees=False)
            result = result.filter(self.slabs.holding(result[0]) == slab)
            yield from with_promised_types(result, plan).to_batches(10_000)


def by_slab(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.Table]]:
    """From parcels that are sorted by slab."""
    parcels = (
        pair for batch in batches for pair in zip(batch["bucket"], batch["parcel"], strict=True)
    )
    for slab, own in groupby(parcels, key=lambda pair: pair[0].as_py()):
        yield slab, pa.concat_tables(pa.ipc.open_stream(p.as_buffer()).read_all() for _, p in own)
