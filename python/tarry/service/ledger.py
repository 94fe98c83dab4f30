"""Keeps the state and the store in step.

An entry of the journal and the events that it causes are one transaction. So each event is stored
exactly once, and a replay only has to bring the state up to date.
"""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import orjson

from tarry.errors import TarryError
from tarry.service import fencing, tables
from tarry.service.events import Block, numbered
from tarry.service.fencing import Feature
from tarry.service.inputs.fixes import Fixes, joined, schema_with
from tarry.service.pipelines import designs
from tarry.service.refusals import NotFound
from tarry.service.schema import EVENTS, JOURNAL
from tarry.service.settings import Settings, seconds
from tarry.service.state import Outcome, State, with_id_name
from tarry.service.store import Store

# A snapshot waits until a replay would take this many times as long as the last snapshot did.
_WORK_PER_SNAPSHOT = 10


class Ledger:
    """For one thread. After any failure it must be opened again."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._schema = settings, schema_with(settings.keep)
        self.designs, self.store = designs(settings), Store(settings.store)
        self.allowances = frozenset().union(*(design.allowances for design in self.designs))
        self._threads = ThreadPoolExecutor(len(self.designs), "tarry-pipeline")
        # Replaced and never changed, so that other threads can read it.
        self.fences: Mapping[str, Feature] = {}
        self.notes: dict[str, str] = {}
        self.last_event = self._entry = self._saved_entry = 0
        # Events that are committed, and that nobody has been told of.
        self.news: list[Block] = []
        self.expired_event = 0
        self._is_in_step = False
        self._work_seconds = self._snapshot_seconds = 0.0

    def open(self) -> None:
        self.store.open()
        with self.store.transaction():
            identity, self.notes = self.notes.get("identity"), self.store.notes()
            manifest = orjson.loads(self.store.snapshot_part("manifest") or "null")
            newest = max(self.store.newest_entry(), manifest["entry"] if manifest else 0)
        if not (self._is_in_step and (newest, self.notes["identity"]) == (self._entry, identity)):
            self._load(manifest)

    def close(self) -> None:
        self.store.close()
        self._threads.shutdown()

    def _load(self, manifest: Any) -> None:
        self._is_in_step, forget_after = False, self._settings.forget_after
        self.state = State(
            self._threads, None if forget_after is None else seconds("forget_after", forget_after)
        )
        with self.store.transaction():
            self.fences, self.fences_changed = self.store.fences(), time.time()
            if manifest:
                self.state.restore(manifest, self.store.snapshot_part, self.designs)
        entry, event = (manifest["entry"], manifest["last_event"]) if manifest else (0, 0)
        self._saved_entry, began = entry, time.perf_counter()
        for row in self.store.entries(entry):
            if row.number != entry + 1:
                raise TarryError(f"entry {entry + 1} is missing from the store: restore a backup")
            self.state.replay(row.kind, row.body)
            entry, event = row.number, row.last_event
        self._entry, self.last_event, self._work_seconds = entry, event, time.perf_counter() - began

        if self.state.id_name is None:
            self.state.id_name = self._settings.input.track_id_field
        fences = list(self.fences.values())
        wanted = {design.name: design.fingerprint for design in self.designs}
        is_new = manifest is None or manifest["pipelines"] != wanted
        if is_new:
            fencing.check(fences, 2**63, self.allowances)
        self.state.complete(self.designs, fences)
        if is_new:
            self.save_snapshot()
        self._is_in_step = True

    def add_fixes(self, requests: Sequence[Fixes]) -> list[int]:
        """Returns how many of each were late."""
        began, self._is_in_step = time.perf_counter(), False
        fixes = with_id_name(joined(requests, self._schema), requests[0].id_name)
        outcome = self.state.push(fixes)
        self._work_seconds += time.perf_counter() - began
        self._commit("fixes", tables.to_bytes(fixes), outcome)
        if not len(outcome.late):
            return [0] * len(requests)
        ends = np.searchsorted(outcome.late, np.cumsum(list(map(len, requests))))
        return np.diff(ends, prepend=0).tolist()  # type: ignore[no-any-return]

    def put_fences(self, features: Sequence[Feature]) -> int:
        """Returns how many are new."""
        old, most = self.fences, self._settings.limits.fences
        fences = {**old, **{feature["id"]: feature for feature in features}}
        fencing.check_count(len(fences), max(most, len(old)))
        if changed := [own for own in features if own != old.get(own["id"])]:
            reshaped = [
                own
                for own in changed
                if own["id"] not in old
                or fencing.essence(own, self.allowances)
                != fencing.essence(old[own["id"]], self.allowances)
            ]
            self._change_fences(fences, changed, reshaped, [])
        return len(fences) - len(old)

    def remove_fence(self, name: str) -> None:
        if name not in self.fences:
            raise NotFound(f"there is no fence {name!r}: GET /fences lists them")
        self._change_fences({n: own for n, own in self.fences.items() if n != name}, [], [], [name])

    def _change_fences(
        self,
        fences: Mapping[str, Feature],
        changed: list[Feature],
        added: list[Feature],
        removed: list[str],
    ) -> None:
        began, self._is_in_step = time.perf_counter(), False
        outcome = self.state.change_fences(added, removed)
        self._work_seconds += time.perf_counter() - began
        body = orjson.dumps({"added": added, "removed": removed})
        self._commit("fences", body, outcome, (changed, removed))
        self.fences, self.fences_changed = fences, time.time()

    def advance(self, now: float) -> None:
        began, self._is_in_step = time.perf_counter(), False
        outcome = self.state.advance(now)
        self._work_seconds += time.perf_counter() - began
        self._commit("clock", orjson.dumps({"now": now}), outcome)

    def _commit(self, kind: str, body: Any, outcome: Outcome, fences: Any = None) -> None:
        blocks = list(numbered(outcome.results, self.last_event))
        last_event = blocks[-1].last if blocks else self.last_event
        with self.store.transaction():
            self.store.add_entry(self._entry + 1, last_event, kind, body)
            self.store.add_events([block.row() for block in blocks])
            if fences is not None:
                self.store.change_fences(*fences)
        self._entry, self.last_event, self._is_in_step = self._entry + 1, last_event, True
        self.news += blocks

    def note(self, name: str, value: str) -> None:
        with self.store.transaction():
            self.store.note(name, value)
        self.notes[name] = value

    @property
    def has_unsaved_entries(self) -> bool:
        return self._is_in_step and self._entry > self._saved_entry

    @property
    def is_snapshot_due(self) -> bool:
        least = seconds("snapshot_after", self._settings.snapshot_after)
        enough = max(least, _WORK_PER_SNAPSHOT * self._snapshot_seconds)
        return self._work_seconds > enough and self.has_unsaved_entries

    def save_snapshot(self) -> None:
        # If it fails for want of room, fixes may still fit: the next try waits its turn.
        began, self._work_seconds = time.perf_counter(), 0.0
        with self.store.transaction():
            numbers = {"entry": self._entry, "last_event": self.last_event}
            self.store.replace_snapshot(self.state.parts(numbers))
        self._saved_entry, self._snapshot_seconds = self._entry, time.perf_counter() - began

    def expire(self) -> bool:
        """Deletes some of what is past the retention. Returns whether there may be more."""
        before = time.time() - (self._settings.retention_seconds or np.inf)
        with self.store.transaction():
            entries, events = (self.store.expired(table, before) for table in (JOURNAL, EVENTS))
        if entries and entries[-1] > self._saved_entry:
            self.save_snapshot()
        with self.store.transaction():
            for table, numbers in ((JOURNAL, entries), (EVENTS, events)):
                if numbers:
                    self.store.delete_through(table, numbers[-1])
        self.expired_event = max([self.expired_event, *events])
        return bool(entries or events)
