"""Joins on batch frames. Each slab of time is answered alone, and what lasts is then stitched."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window, functions, types

from tarry.plan import Plan
from tarry.spark.judge import judge_queries
from tarry.spark.slabs import SLAB, Slabs, run_by_slab, tick_number

_USUAL_GAP_NANOS = 300 * 10**9


def _by_slab(
    df: DataFrame, plan: Plan, *, borrowed_ticks: int = 0, numbered: tuple[str, ...] = ()
) -> DataFrame:
    options = plan.call.options
    every = options["every"].nanos
    gap = _USUAL_GAP_NANOS if options["max_gap"] is None else options["max_gap"].nanos
    # A track's leg can begin two gaps before a tick, and the fix that bridges to it come one after.
    slabs = Slabs.cut(plan, every, 2 * gap + (1 + borrowed_ticks) * every, gap)
    queries = judge_queries(df, plan) if options.get("against") == "moving" else None
    return run_by_slab(df, slabs.answering(borrowed_ticks, numbered, gap), queries)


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
    first, last = functions.col(tick_number(start)), functions.col(tick_number(end))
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


def clusters_on_spark(df: DataFrame, plan: Plan) -> DataFrame:
    """Each slab also answers the tick before its first, to show whose ids its own go on with."""
    rows = _by_slab(df, plan, borrowed_ticks=1, numbered=("CLUSTER_TIME",))
    own, borrowed = rows.where("NOT is_borrowed"), rows.where("is_borrowed")
    keys, cluster = [tick_number("CLUSTER_TIME"), "TRACK_IDS"], [SLAB, "CLUSTER_ID"]
    parents = own.select(*keys, functions.col("CLUSTER_ID").alias("parent"))
    links = borrowed.join(parents, keys).select(*cluster, "parent")
    lineage = own.select(*cluster).distinct().join(links, cluster, "left")
    schema = types.StructType(
        [types.StructField(name, types.LongType()) for name in (*cluster, "id")]
    )
    ids = lineage.repartition(1).mapInArrow(_number_lineages, schema)
    names = [name for name in rows.columns if name not in (SLAB, "is_borrowed", keys[0])]
    return own.join(ids, cluster).withColumn("CLUSTER_ID", functions.col("id")).select(*names)


def _number_lineages(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Within a slab, ids are in the order of birth. A parent is in the slab before."""
    if not (batches := list(batches)):
        return
    table = pa.Table.from_batches(batches).sort_by(
        [(SLAB, "ascending"), ("CLUSTER_ID", "ascending")]
    )
    slabs, ids, parents = (column.fill_null(-1).to_numpy() for column in table.columns)
    keys = np.rec.fromarrays([slabs, ids])
    roots = np.searchsorted(keys, np.rec.fromarrays([slabs - 1, parents]))
    roots = np.where(parents < 0, np.arange(len(ids)), roots)
    while ((further := roots[roots]) != roots).any():
        roots = further
    yield pa.record_batch(
        [slabs, ids, (np.cumsum(parents < 0) - 1)[roots]], [SLAB, "CLUSTER_ID", "id"]
    )
