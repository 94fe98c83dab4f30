"""What the driver decides before any work starts: the plan, and the schema of the result."""

from dataclasses import replace
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type
from pyspark.sql.types import StructField, StructType

from tarry.frames.arrow import ArrowFrame
from tarry.frames.base import Name
from tarry.inputs.fields import Fields
from tarry.inputs.times import TimeFormat
from tarry.inputs.values import SAMPLE_ROWS, is_text
from tarry.operators import Call
from tarry.plan import Plan


class SchemaFrame(ArrowFrame):
    """A Spark schema as a frame with no rows."""

    def __init__(self, schema: StructType) -> None:
        super().__init__(pa.schema([(f.name, _arrow_type(f)) for f in schema]).empty_table())


def _arrow_type(field: StructField) -> pa.DataType:
    try:
        return to_arrow_type(field.dataType)
    except (TypeError, NotImplementedError):
        # It fits no role, but may be there.
        return pa.struct([])


def column(name: Name) -> Column:
    """A column by its exact name, dots and backticks included."""
    return functions.col("`{}`".format(str(name).replace("`", "``")))


def judge(frame: SchemaFrame, call: Call, fields: Fields, df: DataFrame | None) -> Plan:
    """Judge from the first complete rows of `df`, or without it from types alone."""
    if df is None:
        plan = Plan.judge(frame, call, fields)
        has_text_times = is_text(frame.column(fields.time).type)
        return replace(plan, times=TimeFormat(pa.timestamp("us", "UTC"))) if has_text_times else plan
    columns = [column(name) for name in fields.names()]
    complete = df.select(*columns)
    for field in columns:
        complete = complete.where(field.isNotNull())
    sample = ArrowFrame(complete.limit(SAMPLE_ROWS).toArrow())
    plan = Plan.judge(sample, call, fields)
    # A trial finds here, as a TarryError, most of what would fail deep in a task.
    replace(plan, call=call.with_shared(on_invalid="ignore")).apply(sample)
    return plan


def result_schema(plan: Plan, schema: StructType) -> StructType:
    added = {field.name: _spark_field(field) for field in plan.added_fields()}
    if plan.adds_columns:
        kept = [added.pop(field.name, field) for field in schema]
    else:
        kept = [StructField(str(name), schema[str(name)].dataType) for name in plan.fields.ids]
    return StructType([*kept, *added.values()])


def _spark_field(field: Any) -> StructField:
    kind = from_arrow_type(field.type, prefer_timestamp_ntz=True)
    return StructField(field.name, kind, field.nullable)
