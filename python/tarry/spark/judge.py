"""What the driver decides before any work starts."""

from dataclasses import replace

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from tarry.call import Call
from tarry.errors import TarryError
from tarry.frames.arrow import ArrowFrame
from tarry.inputs.fields import Fields, find_fields
from tarry.inputs.gaps import check_gaps
from tarry.inputs.times import TimeFormat
from tarry.inputs.values import is_text
from tarry.operators import is_spark
from tarry.plan import Plan
from tarry.spark.schemas import column, empty_frame

_SAMPLE_ROWS = 10_000


def judge_sample(df: DataFrame, call: Call) -> Plan:
    """Judge from the first complete rows. More would take a pass over all of them."""
    fields = find_fields(empty_frame(df.schema), call, whole=False)
    sample = _sample(df, fields)
    plan = Plan.judge(sample, call, fields)
    # This finds here, as a TarryError, most of what would fail deep in a task.
    plan.count_valid(sample)
    check_gaps(plan, sample, is_whole=sample.rows < _SAMPLE_ROWS)
    return plan


def judge_queries(objects: DataFrame, plan: Plan) -> tuple[DataFrame, Plan]:
    """A join's queries that move, as a Spark frame, and their plan."""
    df = plan.call.options["queries"]
    df = df if is_spark(df) else objects.sparkSession.createDataFrame(df.to_table())
    if df.isStreaming != objects.isStreaming:
        raise TarryError("only one of the objects and the queries is a stream: make them alike")
    own = plan.judge_queries(empty_frame(df.schema), whole=False)
    if df.isStreaming:
        return df, own
    own = plan.judge_queries(sample := _sample(df, own.fields), whole=False)
    own.count_valid(sample)
    check_gaps(own, sample, is_whole=sample.rows < _SAMPLE_ROWS)
    return df, own


def _sample(df: DataFrame, fields: Fields) -> ArrowFrame:
    complete = df.select(*map(column, fields.names()))
    for name in fields.essential():
        complete = complete.where(column(name).isNotNull())
    return ArrowFrame(complete.limit(_SAMPLE_ROWS).toArrow())


def judge_schema(schema: StructType, call: Call) -> Plan:
    """Judge from types alone, which is enough to know the result's."""
    frame = empty_frame(schema)
    plan = Plan.judge(frame, call, find_fields(frame, call, whole=False))
    if plan.fields.time is not None and is_text(frame.column(plan.fields.time).type):
        return replace(plan, times=TimeFormat(pa.timestamp("us", "UTC")))
    return plan


def with_promised_types(result: pa.Table, plan: Plan) -> pa.Table:
    """Spark takes only small offsets, and may have been given a type for text times unseen."""
    for promised in plan.added_fields():
        index = result.schema.get_field_index(promised.name)
        kind = promised.type if pa.types.is_timestamp(promised.type) else result[index].type
        field = promised.remove_metadata().with_type(_with_small_offsets(kind))
        result = result.set_column(index, field, result[index].cast(field.type))
    return result


def _with_small_offsets(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _with_small_offsets(kind.value_type)
    if pa.types.is_large_list(kind):
        return pa.list_(_with_small_offsets(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_with_small_offsets(field.type)) for field in kind])
    return {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}.get(kind, kind)
