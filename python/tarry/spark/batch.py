"""Operators on batch frames: a shuffle by track, then the frame driver in `mapInArrow`."""

from functools import partial
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from tarry.call import Call
from tarry.errors import TarryError
from tarry.inputs.fields import given_field
from tarry.operators import Operator, call_of, is_spark
from tarry.spark.judge import judge_sample, judge_schema
from tarry.spark.parcels import ROW_NUMBER, Sorting, pack
from tarry.spark.partition import PartitionFunction
from tarry.spark.schemas import empty_frame, needed_columns, result_schema
from tarry.spark.spill import track_hashes


def run_on_spark(df: DataFrame, call: Call) -> DataFrame:
    plan = judge_sample(df, call)
    setting = df.sparkSession.conf.get("spark.sql.shuffle.partitions") or ""
    # Spark hashes buckets to partitions, so with only one to each a third would stay empty.
    buckets = 2 * (int(setting) if setting.isdecimal() else 200)
    sorting = Sorting(buckets, partial(track_hashes, ids=plan.fields.ids))
    parcels = pack(needed_columns(df, plan), sorting).repartition("bucket")
    function = PartitionFunction(plan, judged=True, order_field=ROW_NUMBER)
    return parcels.mapInArrow(function, result_schema(plan, df.schema))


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
    plan = judge_schema(fields, call) if df is None else judge_sample(df, call)
    order = order_field and str(given_field(empty_frame(fields), "order_field", order_field))
    function = PartitionFunction(plan, judged=df is not None, order_field=order)
    return function, result_schema(plan, fields)
