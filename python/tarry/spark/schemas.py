"""Spark's types as Arrow's and back. PySpark's own converters are private, and keep changing."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession, functions, types

from tarry.errors import TarryError
from tarry.frames.arrow import ArrowFrame
from tarry.frames.base import Name
from tarry.inputs.values import in_plain_type, plain_type
from tarry.plan import Plan

_PAIRS: list[tuple[types.DataType, pa.DataType]] = [
    (types.BooleanType(), pa.bool_()),
    (types.ByteType(), pa.int8()),
    (types.ShortType(), pa.int16()),
    (types.IntegerType(), pa.int32()),
    (types.LongType(), pa.int64()),
    (types.FloatType(), pa.float32()),
    (types.DoubleType(), pa.float64()),
    (types.StringType(), pa.string()),
    (types.BinaryType(), pa.binary()),
    (types.DateType(), pa.date32()),
    (types.TimestampType(), pa.timestamp("us", "UTC")),
    (types.TimestampNTZType(), pa.timestamp("us")),
    (types.DayTimeIntervalType(), pa.duration("us")),
    (types.NullType(), pa.null()),
]
# Any other of Spark's types. It fits no role, but may be there.
UNKNOWN = pa.struct([])
# For each type that Spark lacks, one that it has, as when it reads Parquet.
_STAND_INS = [
    (pa.uint8(), pa.int16()),
    (pa.uint16(), pa.int32()),
    (pa.uint32(), pa.int64()),
    (pa.uint64(), pa.decimal128(20)),
    (pa.float16(), pa.float32()),
    (pa.date64(), pa.date32()),
    (pa.large_string(), pa.string()),
    (pa.large_binary(), pa.binary()),
    (pa.uuid(), pa.binary()),
]


def empty_frame(schema: types.StructType) -> ArrowFrame:
    """A frame with no rows, in which to recognise columns."""
    return ArrowFrame(pa.schema([(f.name, _to_arrow(f.dataType)) for f in schema]).empty_table())


def _id_fields(plan: Plan, schema: types.StructType) -> list[types.StructField]:
    return [types.StructField(name, schema[name].dataType) for name in map(str, plan.fields.ids)]


def _id_type(ids: list[types.StructField]) -> types.DataType | None:
    return ids[0].dataType if len(ids) == 1 else types.StructType(ids) if ids else None


def result_schema(
    plan: Plan, schema: types.StructType, queries: tuple[Plan, types.StructType] | None = None
) -> types.StructType:
    ids, own = _id_fields(plan, schema), plan.empty_result()
    id_types = {"track": _id_type(ids), "query": queries and _id_type(_id_fields(*queries))}
    added = {
        field.name: types.StructField(
            field.name, _to_spark(_as_spark_has(field.type), id_types.get(kind)), field.nullable
        )
        for field, kind in zip(own.columns.schema, own.kinds, strict=True)
    }
    if plan.adds_columns:
        if "RAW_X" in added and len(axes := plan.fields.position) == 2:
            added |= {str(n).upper(): types.StructField(str(n), types.DoubleType()) for n in axes}
        kept = [added.pop(field.name.upper(), field) for field in schema]
    else:
        kept = ids if plan.job().shape == "summary" else []
    return types.StructType([*kept, *added.values()])


def with_promised_types(result: pa.Table, plan: Plan) -> pa.Table:
    """Spark may have been given a type for text times unseen."""
    for promised in plan.added_fields():
        index = result.schema.get_field_index(promised.name)
        kind = promised.type if pa.types.is_timestamp(promised.type) else result[index].type
        field = promised.remove_metadata().with_type(_as_spark_has(kind))
        result = result.set_column(index, field, result[index].cast(field.type))
    return result


def to_spark(spark: SparkSession, columns: Mapping[str, Any]) -> DataFrame:
    table = pa.table({n: in_plain_type(c).cast(_as_spark_has(c.type)) for n, c in columns.items()})
    fields = [types.StructField(field.name, _to_spark(field.type, None)) for field in table.schema]
    return spark.createDataFrame(table, types.StructType(fields))


def needed_columns(df: DataFrame, plan: Plan) -> DataFrame:
    """A summary needs no columns but its own, and moving them is most of the cost."""
    if not plan.adds_columns:
        return df.select(*map(column, plan.fields.names()))
    if len(set(df.columns)) < len(df.columns):
        raise TarryError("several columns have the same name: rename or drop the others")
    # Spark would take stay_index and STAY_INDEX for one name, so the one must replace the other.
    added = {name.lower(): name for name in plan.added_fields().names}
    return df.toDF(*(added.get(name.lower(), name) for name in df.columns))


def by_position(df: DataFrame) -> DataFrame:
    """mapInArrow cannot find a column whose name has a dot."""
    return df.toDF(*(f"_{position}" for position in range(len(df.columns))))


def column(name: Name) -> Column:
    """A column by its exact name, dots and backticks included."""
    return functions.col("`{}`".format(str(name).replace("`", "``")))


def _to_arrow(kind: types.DataType) -> pa.DataType:
    if isinstance(kind, types.DecimalType):
        return pa.decimal128(kind.precision, kind.scale)
    if isinstance(kind, types.StructType):
        return pa.struct([(field.name, _to_arrow(field.dataType)) for field in kind])
    return next((arrow for spark, arrow in _PAIRS if type(spark) is type(kind)), UNKNOWN)


def _as_spark_has(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_large_list(kind):
        return pa.list_(_as_spark_has(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_as_spark_has(field.type)) for field in kind])
    if pa.types.is_timestamp(kind := plain_type(kind)):
        return pa.timestamp("us", kind.tz)
    # Not every extension type can be hashed.
    return next((own for lacking, own in _STAND_INS if kind == lacking), kind)


def _to_spark(kind: pa.DataType, id_type: types.DataType | None) -> types.DataType:
    if pa.types.is_list(kind):
        return types.ArrayType(_to_spark(kind.value_type, id_type))
    if id_type is not None:
        return id_type
    if pa.types.is_decimal(kind):
        return types.DecimalType(kind.precision, kind.scale)
    if pa.types.is_timestamp(kind) and kind.tz:
        return types.TimestampType()
    for spark in (spark for spark, arrow in _PAIRS if arrow == kind):
        return spark
    raise TarryError(f"Spark has no type for {kind}: give the fences or queries integers or text")
