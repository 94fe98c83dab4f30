"""Snapshots in the store. Each is written piece by piece, so that commits can go on between.

The last good one stays until the note that describes the next has been committed.
"""

import time
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import orjson

from tarry.service.schema import SNAPSHOT
from tarry.service.store import Store

_PIECE_BYTES = 1 << 20


class Snapshots:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Of the last one that is whole.
        self.manifest: Any = None
        self._steps: Iterator[bool] | None = None

    def open(self, notes: Mapping[str, str]) -> None:
        self.manifest, self._steps = orjson.loads(notes.get("snapshot", "null")), None
        with self._store.transaction():
            self._store.delete_after(SNAPSHOT, self.manifest["last_piece"] if self.manifest else 0)

    @property
    def entry(self) -> int:
        """The last entry of the journal that it includes."""
        return int(self.manifest["entry"]) if self.manifest else 0

    @property
    def is_saving(self) -> bool:
        return self._steps is not None

    def part(self, name: str) -> bytes:
        after, last = self.manifest["parts"][name]
        return b"".join(row.body for row in islice(self._store.rows(SNAPSHOT, after), last - after))

    def begin(self, entry: int, about: dict[str, Any], parts: dict[str, Any]) -> None:
        self._steps = self._saving(about | {"entry": entry}, parts)

    def go_on(self, seconds: float) -> None:
        """For that long, and one step at least."""
        deadline = time.monotonic() + seconds
        while self._steps is not None:
            if not next(self._steps, False):
                self._steps = None
            if time.monotonic() >= deadline:
                return

    def _saving(self, manifest: dict[str, Any], parts: dict[str, Any]) -> Iterator[bool]:
        store, places = self._store, {}
        with store.transaction():
            old = store.numbers(SNAPSHOT)
        number = old.stop - 1
        for name in list(parts):
            data, after = memoryview(parts.pop(name)), number
            for start in range(0, len(data), _PIECE_BYTES):
                with store.transaction():
                    store.add_piece(number := number + 1, data[start : start + _PIECE_BYTES])
                yield True
            places[name] = after, number
        manifest |= {"parts": places, "last_piece": number}
        with store.transaction():
            store.note("snapshot", orjson.dumps(manifest).decode())
        self.manifest = manifest
        for number in old:
            with store.transaction():
                store.delete_through(SNAPSHOT, number)
            yield True
