"""What runs in a Spark task. It needs no sort in Spark, and takes a partition of any size."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext

from tarry import _core
from tarry.frames.arrow import ArrowFrame
from tarry.frames.base import Name
from tarry.plan import Plan

# A larger partition goes to disk, and is worked on a few tracks at a time.
SPILL_BYTES = 256 << 20
_SPILL_FILES = 64
_BATCH_ROWS = 10_000


@dataclass(frozen=True)
class PartitionFunction:
    plan: Plan
    # Whether the plan was made from values, not just from a schema.
    judged: bool
    order_field: str | None = None
    drop_order: bool = False
    spill_bytes: int = SPILL_BYTES

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if task := TaskContext.get():
            os.environ.setdefault("TARRY_THREADS", str(max(int(task.cpus()), 1)))
        for table in whole_tracks(iter(batches), self.plan.fields.ids, self.spill_bytes):
            yield from self._run(self._in_order(table)).to_batches(_BATCH_ROWS)

    def _in_order(self, table: pa.Table) -> pa.Table:
        if self.order_field is None:
            return table
        order = table[self.order_field]
        if not pc.all(pc.less_equal(order[:-1], order[1:]), skip_nulls=False).as_py():
            table = table.take(pc.sort_indices(order))
        return table.drop_columns(self.order_field) if self.drop_order else table

    def _run(self, table: pa.Table) -> pa.Table:
        frame = ArrowFrame(table)
        if self.judged:
            return self.plan.apply(frame, check_degrees=False)
        result = Plan.judge(frame, self.plan.call, self.plan.fields).apply(frame)
        # Spark was promised a type for text times before any was seen.
        for field in self.plan.added_fields():
            index = result.schema.get_field_index(field.name)
            result = result.set_column(index, field, result[index].cast(field.type))
        return result


def whole_tracks(
    batches: Iterator[pa.RecordBatch], ids: Sequence[Name], spill_bytes: int
) -> Iterator[pa.Table]:
    """Tables that together hold every row, each with all the rows of its tracks, in order."""
    groups = _groups(batches, spill_bytes)
    first, second = next(groups, None), next(groups, None)
    if first is None or second is None:
        yield from [] if first is None else [first]
        return
    folder = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0] or None
    with TemporaryDirectory(prefix="tarry-", dir=folder, ignore_cleanup_errors=True) as spill:
        groups = chain([first, second], groups)
        del first, second
        for path in _spill(groups, ids, Path(spill)):
            # Mapped, so that even one vast track need not fit in memory.
            with pa.memory_map(str(path)) as file:
                yield pa.ipc.open_stream(file).read_all()


def _groups(batches: Iterator[pa.RecordBatch], most_bytes: int) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in batches:
        if held and size + batch.nbytes > most_bytes:
            yield pa.Table.from_batches(held)
            held, size = [], 0
        held.append(batch)
        size += batch.nbytes
    if held:
        yield pa.Table.from_batches(held)


def _spill(tables: Iterable[pa.Table], ids: Sequence[Name], folder: Path) -> list[Path]:
    writers: dict[Path, pa.RecordBatchStreamWriter] = {}
    with ExitStack() as files:
        for table in tables:
            buckets = [pa.array(_core.track_buckets(b)) for b in table.select(ids).to_batches()]
            numbers = pc.bit_wise_and(pa.chunked_array(buckets, pa.uint8()), _SPILL_FILES - 1)
            for number in numbers.unique():
                path = folder / f"{number}.arrows"
                if path not in writers:
                    file = files.enter_context(pa.OSFile(str(path), "wb"))
                    writers[path] = files.enter_context(pa.ipc.new_stream(file, table.schema))
                writers[path].write_table(table.filter(pc.equal(numbers, number)).combine_chunks())
    return list(writers)
