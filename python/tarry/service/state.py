"""All that the journal's entries add up to. Live requests and a replay take the same way."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from tarry.service import tables
from tarry.service.fencing import Feature
from tarry.service.inputs.fixes import ID
from tarry.service.pipelines import ROW, Design, Pipeline
from tarry.service.positions import Positions

# Smaller batches are not worth a thread for each pipeline.
_LEAST_FOR_THREADS = 2000
_ID_NAME = b"id_name"


@dataclass
class Outcome:
    # By pipeline.
    results: dict[str, pa.Table] = field(default_factory=dict)
    # Which rows some pipeline found too late.
    late: Any = ()


class State:
    def __init__(self, threads: Executor, forget_after: float | None) -> None:
        self._threads, self._forget_after = threads, forget_after
        self.pipelines: dict[str, Pipeline] = {}
        self.positions = Positions(forget_after)
        # What results call the id: as in a stream, the first fixes decide.
        self.id_name: str | None = None

    def push(self, fixes: pa.Table) -> Callable[[], Outcome]:
        """Large batches go on in other threads, until the outcome is asked for."""
        if self.id_name is None:
            self.id_name = fixes.schema.metadata[_ID_NAME].decode()
        numbered = fixes.append_column(ROW, pa.array(np.arange(len(fixes), dtype=np.int32)))
        each: Any = map if len(fixes) < _LEAST_FOR_THREADS else self._threads.map
        pushes = each(lambda pipeline: pipeline.push(numbered), self.pipelines.values())

        def outcome() -> Outcome:
            self.positions.add(fixes)
            results, late = zip(*pushes, strict=True) if self.pipelines else ((), ())
            rows = [table[ROW].to_numpy() for own in late for table in own]
            return Outcome(self._named(results), np.unique(np.concatenate(rows)) if rows else ())

        return outcome

    def change_fences(self, added: list[Feature], removed: list[str]) -> Outcome:
        pipelines = self.pipelines.values()
        return Outcome(self._named([own.change_fences(added, removed) for own in pipelines]))

    def advance(self, now: float) -> Outcome:
        moment = datetime.fromtimestamp(now, UTC)
        return Outcome(self._named([own.stream.advance(moment) for own in self.pipelines.values()]))

    def current(self, name: str) -> pa.Table | None:
        rows = self.pipelines[name].stream.current()
        return self.presented(rows) if len(rows) else None

    def presented(self, rows: pa.Table) -> pa.Table:
        names = rows.column_names
        if ROW in names:
            rows = rows.drop_columns(ROW)
        if self.id_name not in (None, *names) and ID in names:
            rows = rows.rename_columns({ID: self.id_name})
        return rows

    def _named(self, results: Iterable[Any]) -> dict[str, pa.Table]:
        pairs = zip(self.pipelines, results, strict=True)
        return {name: self.presented(rows) for name, rows in pairs if len(rows)}

    def replay(self, kind: str, body: bytes) -> None:
        """The entry's results were stored with it."""
        if kind == "fixes":
            self.push(tables.from_bytes(body))()
        elif kind == "fences":
            self.change_fences(**orjson.loads(body))
        else:
            self.advance(**orjson.loads(body))

    def save(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """What describes it, and its parts as bytes."""
        designs = {name: own.design.fingerprint for name, own in self.pipelines.items()}
        streams = self._threads.map(lambda own: own.stream.to_bytes(), self.pipelines.values())
        parts: dict[str, Any] = {"positions": tables.to_bytes(self.positions.latest())}
        parts |= {f"pipeline {name}": own for name, own in zip(designs, streams, strict=True)}
        return {"id_name": self.id_name, "pipelines": designs}, parts

    def restore(self, manifest: Any, part: Callable[[str], bytes], designs: list[Design]) -> None:
        """Takes up the saved pipelines whose design is still the same."""
        self.id_name = manifest["id_name"]
        self.positions = Positions(self._forget_after, tables.from_bytes(part("positions")))
        for design in designs:
            if manifest["pipelines"].get(design.name) == design.fingerprint:
                self.pipelines[design.name] = Pipeline(design, part(f"pipeline {design.name}"))


def with_id_name(fixes: pa.Table, name: str) -> pa.Table:
    return fixes.replace_schema_metadata({_ID_NAME: name})
