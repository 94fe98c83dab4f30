"""Operators on batch frames, each partitioned in the way that suits it."""

from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from tarry.call import Call, gear_of
from tarry.errors import TarryError
from tarry.inputs.fields import given_field
from tarry.operators import Operator, call_of, is_spark
from tarry.spark.clusters import clusters_on_spark
from tarry.spark.groups import groups_on_spark
from tarry.spark.joins import encounters_on_spark, join_on_spark
from tarry.spark.judge import judge_sample, judge_schema
from tarry.spark.once import once_per_worker
from tarry.spark.partition import PartitionFunction, run_by_track
from tarry.spark.places import places_on_spark
from tarry.spark.rows import run_by_row
from tarry.spark.schemas import empty_frame, result_schema

# The operators that cannot take one track at a time.
_ACROSS_TRACKS = {
    "hangout_groups": groups_on_spark,
    "hangout_top": groups_on_spark,
    "range_join": join_on_spark,
    "range_count": join_on_spark,
    "knn_join": join_on_spark,
    "encounters": encounters_on_spark,
    "moving_clusters": clusters_on_spark,
    "places": places_on_spark,
}


def run_on_spark(df: DataFrame, call: Call) -> DataFrame:
    usual = run_by_row if call.ignores("time") else run_by_track
    return _ACROSS_TRACKS.get(call.name, usual)(df, judge_sample(df, call))


def arrow_function(
    operator: Operator,
    schema: StructType | DataFrame,
    *,
    order_field: str | None = None,
    **options: Any,
) -> tuple[PartitionFunction, StructType]:
    """An operator as the two arguments of `mapInArrow`, for jobs that partition by themselves.

    Each track must lie within one partition. Its rows may be in any order and any batches.

    Args:
        operator: A per-track operator, such as `tarry.stay`.
        schema: The input's schema, or better the input itself. With only a schema there is no
            sample, so each partition judges the unit of numeric times for itself unless
            `time_unit` is set, and text times with no offset count as UTC.
        order_field: A column that orders fixes of equal time. Without one they keep the order in
            which they reach the partition.
        options: The operator's own.

    Returns:
        The function, and the schema of its result.
    """
    df: Any = schema if is_spark(schema) else None
    fields = schema if df is None else df.schema
    if not isinstance(fields, StructType):
        raise TarryError(f"expected a Spark frame or its schema, not a {type(schema).__name__}")
    call = call_of(operator, options)
    call.refuse_stream_options()
    if call.name in _ACROSS_TRACKS:
        raise TarryError(f"{call.name} needs more than one partition sees: call it on the frame")
    plan = judge_schema(fields, call) if df is None else judge_sample(df, call)
    order = order_field and str(given_field(empty_frame(fields), "order_field", order_field))
    function = PartitionFunction(plan, judged=df is not None, order_field=order)
    function = function if gear_of(call.options) is None else once_per_worker(function)
    return function, result_schema(plan, fields)
