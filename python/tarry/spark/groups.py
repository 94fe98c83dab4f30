"""`hangout_groups` and `hangout_top` on batch frames.

A hangout can begin any time before a window, so fixes are first labelled track by track.
"""

from dataclasses import replace

from pyspark.sql import DataFrame, functions

from tarry.plan import Plan
from tarry.spark.partition import run_by_track
from tarry.spark.schemas import column, needed_columns
from tarry.spark.slabs import Slabs, run_by_slab

# A reading is a float, so it takes two to hold a cell.
_HALVES = ("__tarry_high__", "__tarry_low__")


def groups_on_spark(df: DataFrame, plan: Plan) -> DataFrame:
    options = plan.call.options
    labeller = replace(plan, call=replace(plan.call, steps=(("hangout", options),)))
    labelled = run_by_track(needed_columns(df, plan), labeller)
    cell = column("HANGOUT_CELL")
    halves = functions.shiftright(cell, 30), cell.bitwiseAND(2**30 - 1)
    # Invalid rows have been reported.
    valid = labelled.where(column("HANGOUT_IDLE").isNotNull())
    plan = replace(plan.with_options(labelled=True), fields=replace(plan.fields, readings=_HALVES))
    slabs = Slabs.cut(plan, options["window"] and options["window"].nanos, options["max_age"].nanos)
    return run_by_slab(valid.withColumns(dict(zip(_HALVES, halves, strict=True))), slabs)
