"""Operators that take each row on its own. They need no shuffle, and in a stream no state."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import DataFrame

from tarry.frames.arrow import ArrowFrame
from tarry.plan import Plan
from tarry.spark.once import once_per_worker
from tarry.spark.schemas import by_position, needed_columns, result_schema, with_promised_types
from tarry.spark.spill import groups
from tarry.spark.tasks import BATCH_ROWS, limit_threads

_GROUP_BYTES = 8 << 20


def run_by_row(df: DataFrame, plan: Plan) -> DataFrame:
    rows = needed_columns(df, plan)
    function = once_per_worker(_RowFunction(plan, rows.columns))
    return by_position(rows).mapInArrow(function, result_schema(plan, df.schema))


@dataclass(frozen=True)
class _RowFunction:
    plan: Plan
    names: list[str]

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        limit_threads()
        for table in groups(batches, _GROUP_BYTES):
            frame = ArrowFrame(table.rename_columns(self.names))
            result = self.plan.apply(frame, check_degrees=False)
            yield from with_promised_types(result, self.plan).to_batches(BATCH_ROWS)
