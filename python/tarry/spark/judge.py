"""What the driver decides before any work starts."""

from dataclasses import replace

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from tarry.frames.arrow import ArrowFrame
from tarry.inputs.fields import find_fields
from tarry.inputs.times import TimeFormat
from tarry.inputs.values import SAMPLE_ROWS, is_text
from tarry.operators import Call
from tarry.plan import Plan
from tarry.spark.schemas import column, empty_frame


def judge_sample(df: DataFrame, call: Call) -> Plan:
    """Judge from the first complete rows."""
    fields = find_fields(empty_frame(df.schema), call.shared, whole=False)
    columns = [column(name) for name in fields.names()]
    complete = df.select(*columns)
    for field in columns:
        complete = complete.where(field.isNotNull())
    sample = ArrowFrame(complete.limit(SAMPLE_ROWS).toArrow())
    plan = Plan.judge(sample, call, fields)
    # A trial finds here, as a TarryError, most of what would fail deep in a task.
    replace(plan, call=call.with_shared(on_invalid="ignore")).apply(sample)
    return plan


def judge_schema(schema: StructType, call: Call) -> Plan:
    """Judge from types alone, which is enough to know the result's."""
    frame = empty_frame(schema)
    plan = Plan.judge(frame, call, find_fields(frame, call.shared, whole=False))
    if is_text(frame.column(plan.fields.time).type):
        return replace(plan, times=TimeFormat(pa.timestamp("us", "UTC")))
    return plan
