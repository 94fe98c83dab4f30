"""Operators across tracks on batch frames: time is cut into slabs, and each is answered alone.

A slab also gets the rows around it that its answers depend on, and keeps only its own answers.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, types

from tarry.frames.arrow import ArrowFrame
from tarry.options import Span
from tarry.plan import Plan
from tarry.spark.judge import with_promised_types
from tarry.spark.once import once_per_worker
from tarry.spark.parcels import ROW_NUMBER, Sorting, pack, to_table
from tarry.spark.partition import in_order, limit_threads
from tarry.spark.schemas import empty_frame, needed_columns, result_schema

SLAB = "slab"

# A slab is this many times as long as the rows that it borrows.
_LENGTHS_PER_OVERLAP = 4
_LEAST_NANOS = 600 * 10**9


def tick_number(column: str) -> str:
    return f"tick of {column}"


@dataclass(frozen=True)
class Slabs:
    plan: Plan
    # These four are in the ticks of the plan's time column. A length of zero is all time.
    period: int = 0
    length: int = 0
    behind: int = 0
    ahead: int = 0
    # How many periods before its own each also answers. It then adds SLAB and is_borrowed.
    borrowed: int = 0
    # Columns of times to give as numbers of periods too.
    numbered: tuple[str, ...] = ()

    @staticmethod
    def cut(plan: Plan, period: int | None, behind: int, ahead: int = 0) -> "Slabs":
        """From nanoseconds. Slabs hold whole periods, and None is one period of all time."""
        least, tick = (
            max(_LENGTHS_PER_OVERLAP * (behind + ahead), _LEAST_NANOS),
            plan.job().nanos_per_tick,
        )
        # This refuses a period that does not suit the column.
        plan.empty_result()
        if period is None or max(least, period) >= 2**61:
            return Slabs(plan, (period or 0) // tick)
        length = -(-least // period) * period
        return Slabs(plan, period // tick, length // tick, -(-behind // tick), -(-ahead // tick))

    def answering(self, borrowed: int, numbered: tuple[str, ...], max_gap: int) -> "Slabs":
        """A slab is too short to judge the usual gap by, so that is set."""
        plan = self.plan.with_options(max_gap=Span("max_gap", max_gap))
        return replace(self, plan=plan, borrowed=borrowed, numbered=numbered)

    def ticks(self, times: pa.ChunkedArray) -> Any:
        return pa.array(self.plan.job().ticks(times)).fill_null(0).to_numpy()

    def holding(self, ticks: Any) -> Any:
        return ticks // self.length if self.length else np.zeros(len(ticks), np.int64)

    def spread(self, plan: Plan, table: pa.Table) -> tuple[pa.Table, Any]:
        """The rows once for each slab that needs them, and those slabs."""
        ticks = self.ticks(plan.time_column(ArrowFrame(table)))
        own, later, earlier = (self.holding(ticks + s) for s in (0, self.behind, -self.ahead))
        rows, which = np.nonzero(np.stack([own == own, later != own, earlier != own], axis=1))
        return table.take(rows), np.stack([own, later, earlier], axis=1)[rows, which]


def run_by_slab(
    df: DataFrame, slabs: Slabs, queries: tuple[DataFrame, Plan] | None = None
) -> DataFrame:
    plan = slabs.plan.with_options(queries=None)
    slabs = replace(slabs, plan=plan)

    def parcels_of(df: DataFrame, plan: Plan, *, are_queries: bool) -> DataFrame:
        sorting = Sorting(lambda table: slabs.spread(plan, table), are_queries=are_queries)
        return pack(needed_columns(df, plan), sorting)

    parcels, sides = parcels_of(df, plan, are_queries=False), [(df, plan)]
    if queries is not None:
        parcels = parcels.union(parcels_of(*queries, are_queries=True))
        sides.append(queries)
    schema = result_schema(plan, df.schema, queries and (queries[1], queries[0].schema))
    for name in [*map(tick_number, slabs.numbered), *[SLAB] * slabs.borrowed]:
        schema.add(name, types.LongType())
    if slabs.borrowed:
        schema.add("is_borrowed", types.BooleanType())
    empties = [(own, empty_frame(needed_columns(frame, own).schema).table) for frame, own in sides]
    function = once_per_worker(_SlabFunction(slabs, empties))
    return parcels.repartition("bucket").sortWithinPartitions("bucket").mapInArrow(function, schema)


@dataclass(frozen=True)
class _SlabFunction:
    slabs: Slabs
    # For each side, its plan and its columns with no rows.
    sides: list[tuple[Plan, pa.Table]]

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        limit_threads()
        rows = (row for batch in batches for row in zip(*batch.columns, strict=True))
        for slab, own in groupby(rows, key=lambda row: row[0].as_py()):
            parcels, frames = list(own), []
            for side, (plan, empty) in enumerate(self.sides):
                table = to_table(p.as_buffer() for _, kind, p in parcels if kind.as_py() == side)
                table = (
                    empty if table is None else in_order(table, ROW_NUMBER).drop_columns(ROW_NUMBER)
                )
                frames.append(ArrowFrame(table))
                plan.check_time_unit(frames[-1])
            yield from self._answer(slab, *frames).to_batches(10_000)

    def _answer(self, slab: int, frame: ArrowFrame, queries: ArrowFrame | None = None) -> pa.Table:
        slabs, plan, first = self.slabs, self.slabs.plan, slab * self.slabs.length
        if slabs.length:
            plan = plan.with_options(
                slab=[first - slabs.borrowed * slabs.period, first + slabs.length - 1]
            )
        second = None if queries is None else (self.sides[1][0], queries)
        result = with_promised_types(plan.apply(frame, second, check_degrees=False), plan)
        # Times that are floats can be a little off their tick.
        numbers = [
            (slabs.ticks(result[n]) + slabs.period // 2) // slabs.period for n in slabs.numbered
        ]
        for name, own in zip(slabs.numbered, numbers, strict=True):
            result = result.append_column(tick_number(name), [own])
        if slabs.borrowed:
            result = result.append_column(SLAB, [np.full(len(result), slab)])
            result = result.append_column(
                "is_borrowed", [slabs.holding(numbers[0] * slabs.period) < slab]
            )
        return result
