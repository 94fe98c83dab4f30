"""A pipeline whose settings have changed reads the end of the journal again, in silence.

Starting empty, it would report each track that stands in a fence as entering once more, and cut
short each stay that goes on.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

import orjson
import pyarrow as pa

from tarry.errors import TarryError
from tarry.service import tables
from tarry.service.fencing import Feature
from tarry.service.inputs.fixes import widened
from tarry.service.pipelines import Design, Pipeline
from tarry.service.schema import JOURNAL
from tarry.service.store import Store

# These keep a start to seconds.
_MOST_ENTRIES = 100_000
_MOST_BYTES = 256 << 20
_LEAST_ROWS_PER_PUSH = 5000


def caught_up(design: Design, fences: Mapping[str, Feature], store: Store) -> Pipeline:
    pipeline, after = Pipeline(design), store.before_tail(JOURNAL, _MOST_ENTRIES, _MOST_BYTES)
    # A fence has had its present shape since the last entry that added it.
    added_at = {
        feature["id"]: entry.number
        for entry in store.rows(JOURNAL, after)
        if entry.kind == "fences"
        for feature in orjson.loads(entry.body)["added"]
    }
    due: dict[int, list[Feature]] = {}
    for name, feature in fences.items():
        due.setdefault(added_at.get(name, after), []).append(feature)
    pipeline.change_fences(due.get(after, []), [])

    waiting: list[pa.Table] = []
    count, clock = 0, None
    for entry in store.rows(JOURNAL, after):
        if entry.kind == "fixes":
            waiting.append(widened(tables.from_bytes(entry.body), design.schema))
            count += len(waiting[-1])
        elif entry.kind == "clock":
            clock = orjson.loads(entry.body)["now"]
        if count >= _LEAST_ROWS_PER_PUSH or entry.number in due:
            _push(pipeline, waiting)
            waiting, count = [], 0
        if entry.number in due:
            pipeline.change_fences(due[entry.number], [])
    _push(pipeline, waiting)
    if clock is not None:
        pipeline.stream.advance(datetime.fromtimestamp(clock, UTC))
    return pipeline


def _push(pipeline: Pipeline, fixes: list[pa.Table]) -> None:
    # New settings may refuse what the old ones took.
    with suppress(TarryError):
        if fixes:
            pipeline.push(pa.concat_tables(fixes).combine_chunks())
