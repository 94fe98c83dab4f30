"""Joins on batch frames. Each slab of time is answered alone, and what lasts is then stitched."""

from dataclasses import dataclass
from datetime import timedelta

import pyarrow as pa
from pyspark.sql import DataFrame, Window, functions, types

from tarry.options import USUAL_GAP_NANOS, Span
from tarry.plan import Plan
from tarry.spark.buckets import Bucket, map_buckets
from tarry.spark.judge import judge_queries
from tarry.spark.parcels import QUERIES, pack
from tarry.spark.schemas import empty_frame, needed_columns, result_schema
from tarry.spark.slabs import Slabs


def join_slabs(plan: Plan, ticks_before: int = 0) -> Slabs:
    """With rows enough for each to answer so many ticks before its own too."""
    options = plan.call.options
    every = options["every"].nanos
    gap = USUAL_GAP_NANOS if options["max_gap"] is None else options["max_gap"].nanos
    # A slab is too short to judge the usual gap by.
    plan = plan.with_options(max_gap=Span("max_gap", gap), queries=None)
    # A track's leg can begin two gaps before a tick, and the fix that bridges to it come one after.
    return Slabs.cut(plan, every, 2 * gap + (1 + ticks_before) * every, gap)


def _by_slab(df: DataFrame, plan: Plan, numbered: tuple[str, ...] = ()) -> DataFrame:
    slabs, rows = join_slabs(plan), needed_columns(df, plan)
    parcels, queries, their_schema = pack(rows, slabs.sorting(plan)), None, None
    if plan.call.options.get("against") == "moving":
        asking, own = judge_queries(df, plan)
        asking = needed_columns(asking, own)
        parcels = parcels.union(pack(asking, slabs.sorting(own, QUERIES)))
        queries, their_schema = (own, empty_frame(asking.schema).table), (own, asking.schema)
    schema = result_schema(plan, df.schema, their_schema)
    for name in numbered:
        schema.add(_tick_number(name), types.LongType())
    join = _Join(slabs, empty_frame(rows.schema).table, queries, numbered)
    return map_buckets(parcels, join, schema)


def _tick_number(column: str) -> str:
    return f"tick of {column}"


@dataclass(frozen=True)
class _Join:
    slabs: Slabs
    # Each side's columns with no rows, and for the queries their plan.
    objects: pa.Table
    queries: tuple[Plan, pa.Table] | None
    # Columns of times to give as numbers of ticks too.
    numbered: tuple[str, ...]

    def __call__(self, bucket: Bucket) -> pa.Table:
        queries = self.queries and (self.queries[0], bucket.queries or self.queries[1])
        result = self.slabs.answer(bucket.number, bucket.rows or self.objects, queries)
        for name in self.numbered:
            result = result.append_column(_tick_number(name), [self.slabs.periods(result[name])])
        return result


def join_on_spark(df: DataFrame, plan: Plan) -> DataFrame:
    if plan.call.options["question"] != "changes":
        return _by_slab(df, plan)
    # After a silence, the tick before can be any number of slabs back.
    pairs, ticks = (_by_slab(df, plan.with_options(question=own)) for own in ("pairs", "ticks"))
    ticks = ticks.withColumn("next", functions.lead("JOIN_TIME").over(Window.orderBy("JOIN_TIME")))
    gone = pairs.join(ticks.dropna(), "JOIN_TIME").withColumn("JOIN_TIME", functions.col("next"))
    both = pairs.withColumn("sign", functions.lit(1)).unionByName(
        gone.drop("next").withColumn("sign", functions.lit(-1))
    )
    changes = both.groupBy("JOIN_TIME", "QUERY_ID", "OBJECT_ID").agg(
        functions.first("JOIN_DISTANCE").alias("JOIN_DISTANCE"),
        functions.sum("sign").cast("byte").alias("JOIN_CHANGE"),
    )
    return changes.where("JOIN_CHANGE != 0")


def encounters_on_spark(df: DataFrame, plan: Plan) -> DataFrame:
    options, pair = plan.call.options, ["TRACK_A", "TRACK_B"]
    start, end, closest = (
        f"ENCOUNTER_{name}" for name in ("START_TIME", "END_TIME", "MIN_DISTANCE")
    )
    pieces = _by_slab(df, plan.with_options(min_duration=0), numbered=(start, end))
    first, last = functions.col(_tick_number(start)), functions.col(_tick_number(end))
    in_order = Window.partitionBy(*pair).orderBy(first)
    begins = functions.when(functions.lag(last).over(in_order) == first - 1, 0).otherwise(1)
    runs = pieces.withColumn("begins", begins).withColumn(
        "run", functions.sum("begins").over(in_order)
    )
    whole = runs.groupBy(*pair, "run").agg(
        functions.min(start).alias(start),
        functions.max(end).alias(end),
        (functions.max(last) - functions.min(first)).alias("ticks"),
        functions.min(functions.struct(closest, first, "ENCOUNTER_X", "ENCOUNTER_Y")).alias("at"),
    )
    every, duration = options["every"].nanos, whole[end] - whole[start]
    # Spark subtracts timestamps by the wall clock, which daylight saving moves.
    if pa.types.is_timestamp(plan.times.type):
        duration = functions.lit(timedelta(microseconds=every // 1000)) * whole.ticks
    duration = duration.cast(pieces.schema["ENCOUNTER_DURATION"].dataType).alias(
        "ENCOUNTER_DURATION"
    )
    whole = whole.where(whole.ticks >= -(-options["min_duration"].nanos // every))
    return whole.select(
        *pair, start, end, duration, f"at.{closest}", "at.ENCOUNTER_X", "at.ENCOUNTER_Y"
    )
