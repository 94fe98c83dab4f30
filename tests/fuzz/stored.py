"""Targets: snapshots and saved roads that were changed, and then given the right checksum."""

import hashlib
import json
from functools import cache
from pathlib import Path
from random import Random

import tarry
from snapshots.make import REST, frame
from tarry.operators import OPERATORS
from tarry.roads.network import SEAL as ROADS
from tarry.stream.snapshot import SEAL as SNAPSHOT

from fuzz.calls import required
from fuzz.frames import fixes
from fuzz.values import NUMBERS, changed_bytes, changed_tree

_TESTS = Path(__file__).resolve().parent.parent
_JSON = [*NUMBERS, None, True, "", "x", "planar", "stay", [], [0], {}]
_CHECKSUM = slice(12, 44)


@cache
def _fixtures(pattern):
    return [path.read_bytes() for path in sorted(_TESTS.glob(pattern))]


def _resealed(random, seal, data):
    manifest, parts = seal.unpack(data)
    parts, way = {name: bytes(part) for name, part in parts.items()}, random.random()
    if way < 0.1:
        body = changed_bytes(random, data[_CHECKSUM.stop :])
        return data[: _CHECKSUM.start] + hashlib.sha256(body).digest() + body
    if way < 0.4:
        changed = changed_tree(random, json.loads(json.dumps(manifest)), _JSON)
        return seal.pack(changed if isinstance(changed, dict) else {}, parts)
    name = random.choice([*parts, *[own for own in ("state", "map") if own in parts] * len(parts)])
    parts[name] = (
        changed_bytes(random, parts[name]) if way < 0.95 else random.choice([*parts.values()])
    )
    return seal.pack(manifest, parts)


def snapshots(random):
    data = _resealed(random, SNAPSHOT, random.choice(_fixtures("snapshots/*.tarry")))
    live = tarry.Stream.from_bytes(data)
    live.late()
    live.current()
    live.push(frame(REST))
    live.to_bytes()
    live.flush()


@cache
def _half_run(name):
    """An operator's snapshot amid some fixes, and the rest of those."""
    rows, function = fixes(Random(0), 60), OPERATORS[name]
    live = tarry.Stream(function, lateness=20, **required(function))
    live.push(rows[:40])
    return live.to_bytes(), rows[40:]


def states(random):
    """Small changes, which the core's state often survives being read with."""
    data, rest = _half_run(random.choice(sorted(OPERATORS)))
    manifest, parts = SNAPSHOT.unpack(data)
    name = random.choice(["state", *(own for own in parts if own.startswith("placed"))])
    if name in parts:
        changed = bytearray(parts[name])
        small = [at for at, byte in enumerate(changed) if byte < 64]
        changed[random.choice(small)] = random.choice([0, 1, 2, 3, 9, 127])
        parts[name] = changed
    live = tarry.Stream.from_bytes(SNAPSHOT.pack(manifest, parts))
    live.current()
    live.push(rest)
    live.to_bytes()
    live.flush()


def roads(random):
    data = _resealed(random, ROADS, random.choice(_fixtures("saved_roads/*.roads")))
    loaded = tarry.Roads.from_bytes(data)
    loaded.to_frame()
    drives = tarry.simulate(2, "1min", roads=loaded)
    tarry.routes(drives, loaded, wkid=loaded.system.crs or "planar")
