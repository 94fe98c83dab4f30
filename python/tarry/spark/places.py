"""`places` on a batch frame. No place crosses a partition, so each is found whole in one task.

Partitions are tracks, or else areas: squares with stays in them, joined if they are near enough for
a place to span both. Only the list of squares has to fit in one task.
"""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window, functions, types

from tarry.frames.arrow import ArrowFrame
from tarry.inputs.fields import Fields
from tarry.inputs.systems import to_floats
from tarry.plan import Plan
from tarry.spark.partition import limit_threads
from tarry.spark.schemas import by_position, column, needed_columns, result_schema

_ROW, _AREA, _FIRST = "__tarry_row__", "__tarry_area__", "__tarry_first__"
_SQUARE = ["__tarry_x__", "__tarry_y__"]
_LEAST_SQUARE_METRES = 500
_METRES_PER_DEGREE = 111_200


def places_on_spark(df: DataFrame, plan: Plan) -> DataFrame:
    rows = needed_columns(df, plan).drop("PLACE_ID")
    rows = rows.withColumn(_ROW, functions.monotonically_increasing_id())
    keys = [column(name) for name in plan.fields.ids]
    if not keys:
        rows, keys = _with_areas(rows, plan), [column(_AREA)]
    schema = types.StructType([*rows.schema, types.StructField(_FIRST, types.LongType())])
    finder = _FirstCores(plan.with_options(by_row=True), rows.columns)
    found = by_position(rows.repartition(*keys)).mapInArrow(finder, schema)
    number = functions.row_number().over(Window.orderBy(_FIRST)) - 1
    numbered = found.where(column(_ROW) == column(_FIRST)).select(_FIRST, number.alias("PLACE_ID"))
    names = result_schema(plan, df.schema).names
    return found.join(numbered, _FIRST, "left").select(*map(column, names))


def _with_areas(rows: DataFrame, plan: Plan) -> DataFrame:
    reach = plan.call.options["dist_threshold"]
    side = max(_LEAST_SQUARE_METRES, reach)
    added = [types.StructField(name, types.DoubleType()) for name in _SQUARE]
    squarer = _Squares(plan, rows.columns, side)
    rows = by_position(rows).mapInArrow(squarer, types.StructType([*rows.schema, *added]))
    joiner = replace(
        plan.with_options(dist_threshold=reach + math.sqrt(2) * side, min_stays=1),
        fields=Fields((), None, tuple(_SQUARE)),
        system=replace(plan.system, unprojected=False),
    )
    schema = types.StructType([*added, types.StructField(_AREA, types.IntegerType())])
    areas = rows.select(*_SQUARE).distinct().repartition(1).mapInArrow(_Areas(joiner), schema)
    return rows.join(areas, _SQUARE, "left")


@dataclass(frozen=True)
class _Squares:
    """Adds the corner of each row's square that is nearest the origin, as the core would see it."""

    plan: Plan
    names: list[str]
    metres: float

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        coordinates = json.loads(self.plan.system.coordinates)
        unit = _METRES_PER_DEGREE if coordinates == "degrees" else 1
        if isinstance(coordinates, dict):
            unit = coordinates["plane"]["metres_per_unit"]
        side = self.metres / unit
        for batch in batches:
            batch = batch.rename_columns(self.names)
            axes = self.plan.fixes(ArrowFrame(batch)).columns[-2:]
            for name, axis in zip(_SQUARE, axes, strict=True):
                batch = batch.append_column(name, np.trunc(to_floats(axis) / side) * side + 0.0)
            yield batch


@dataclass(frozen=True)
class _Areas:
    plan: Plan

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if batches := list(batches):
            table = pa.Table.from_batches(batches)
            (columns, _), *_ = self.plan.job().run([self.plan.fixes(ArrowFrame(table))], None)
            yield from table.append_column(_AREA, pa.record_batch(columns)[0]).to_batches()


@dataclass(frozen=True)
class _FirstCores:
    """Adds the number of the row that is the first core of each row's place."""

    plan: Plan
    names: list[str]

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        limit_threads()
        if batches := list(batches):
            table = pa.Table.from_batches(batches).rename_columns(self.names).sort_by(_ROW)
            rows = self.plan.apply(ArrowFrame(table), check_degrees=False)["PLACE_ID"]
            yield from table.append_column(_FIRST, table[_ROW].take(rows)).to_batches(10_000)
