"""Cuts a partition of any size into tables of whole tracks."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from tarry import _core
from tarry.frames.base import Name

_FILE_BITS = 6


def whole_tracks(
    batches: Iterable[pa.RecordBatch], ids: Sequence[Name], most_bytes: int
) -> Iterator[pa.Table]:
    """One table if the batches are within `most_bytes`, else several by way of the disk."""
    tables = groups(batches, most_bytes)
    first = [table for table in (next(tables, None), next(tables, None)) if table is not None]
    if len(first) < 2:
        yield from first
        return
    folder = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0] or None
    with TemporaryDirectory(prefix="tarry-", dir=folder, ignore_cleanup_errors=True) as spill:
        paths = _spill(chain(first, tables), ids, Path(spill))
        first.clear()
        for path in paths:
            # Mapped, since putting the rows in order makes a copy.
            with pa.memory_map(str(path)) as file:
                yield pa.ipc.open_stream(file).read_all()


def groups(batches: Iterable[pa.RecordBatch], most_bytes: int) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in filter(len, batches):
        batch_bytes = batch.get_total_buffer_size()
        if held and size + batch_bytes > most_bytes:
            yield pa.Table.from_batches(held)
            held, size = [], 0
        held.append(batch)
        size += batch_bytes
    if held:
        yield pa.Table.from_batches(held)


def track_hashes(table: pa.Table, ids: Sequence[Name]) -> Any:
    """32 bits for each row that depend on its id alone, and are the same in every process."""
    if not ids:
        return np.zeros(len(table), np.uint32)
    batches = table.select(ids).to_batches()
    return np.concatenate([pa.array(_core.track_hashes(batch)) for batch in batches])


def by_bucket(table: pa.Table, buckets: Any) -> Iterator[tuple[int, pa.Table]]:
    """Each bucket that has rows, with those rows in their order."""
    least = buckets.min()
    # numpy sorts the narrowest integers by counting.
    buckets = (buckets - least).astype(np.min_scalar_type(buckets.max() - least))
    order = np.argsort(buckets, kind="stable")
    table, buckets = table.take(order), buckets[order]
    starts = [0, *np.flatnonzero(buckets[1:] != buckets[:-1]) + 1, len(table)]
    for start, end in pairwise(starts):
        yield int(least) + int(buckets[start]), table.slice(start, end - start)


def _spill(tables: Iterable[pa.Table], ids: Sequence[Name], folder: Path) -> list[Path]:
    writers: dict[Path, pa.RecordBatchStreamWriter] = {}
    with ExitStack() as files:
        for table in tables:
            for bucket, rows in by_bucket(table, track_hashes(table, ids) >> (32 - _FILE_BITS)):
                path = folder / f"{bucket}.arrows"
                if path not in writers:
                    file = files.enter_context(pa.OSFile(str(path), "wb"))
                    writers[path] = files.enter_context(pa.ipc.new_stream(file, table.schema))
                writers[path].write_table(rows)
    return list(writers)
