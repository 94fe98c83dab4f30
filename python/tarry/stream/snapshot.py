"""A stream as bytes. docs/snapshots.md describes the format."""

import hashlib
import json
import struct
from dataclasses import asdict, dataclass, field
from typing import Any, cast

import pyarrow as pa

from tarry.call import Call
from tarry.errors import TarryError
from tarry.frames import from_table, wrap
from tarry.frames.arrow import to_batch
from tarry.frames.base import Frame
from tarry.inputs.fields import Fields
from tarry.inputs.systems import System
from tarry.inputs.times import TimeFormat
from tarry.options import Span
from tarry.plan import Plan
from tarry.stream.equipment import Equipment
from tarry.stream.intake import Intake, whole_rows
from tarry.stream.running import Running

# Any change to the parts, or to a type in the core that they hold, needs a new version, a way to
# read the old one, and a fixture.
VERSION = 1

_MAGIC = b"TARRYSNP"
_HEADER = struct.Struct("<8sI32s")
_LENGTH = struct.Struct("<Q")


@dataclass
class Contents:
    """Everything that a stream knows."""

    call: Call
    running: Running | None = None
    # Frames of rows that `late` has not handed back yet. An empty one keeps the columns.
    late: list[Any] = field(default_factory=list)
    # The time last given to `advance`, until the first rows show how to read it.
    promise: pa.Array | None = None
    has_ended: bool = False

    def late_rows(self) -> Any:
        assert self.running is not None
        pattern = self.running.intake.pattern
        filled = [frame for frame in self.late if wrap(frame).rows]
        return pattern.concat(filled or self.late or [pattern.subset([])])


def encode(contents: Contents, *, with_fences: bool = True) -> bytes:
    call = contents.call
    steps = [
        (name, {**own, "fences": None} if "fences" in own else own) for name, own in call.steps
    ]
    manifest: dict[str, Any] = {
        "call": {"steps": steps, "shared": call.shared, "stream": call.stream},
        "has_ended": contents.has_ended,
    }
    parts: dict[str, bytes] = {}
    if with_fences:
        manifest["fences"] = _write_fences(contents, parts)
    if contents.promise is not None:
        parts["promise"] = _write(pa.table({"time": contents.promise}))
    if contents.running is not None:
        manifest["input"] = _describe(contents.running.intake)
        parts |= _running_parts(contents.running, wrap(contents.late_rows()))
    manifest["parts"] = list(parts)
    sections = [json.dumps(manifest, default=_to_json).encode(), *parts.values()]
    body = b"".join(piece for part in sections for piece in (_LENGTH.pack(len(part)), part))
    return _HEADER.pack(_MAGIC, VERSION, hashlib.sha256(body).digest()) + body


def decode(data: bytes, fences: Any = None) -> Contents:
    """A snapshot that was made without its fences needs them given."""
    manifest, parts = _verified(memoryview(data))
    steps, shared, stream = (manifest["call"][key] for key in ("steps", "shared", "stream"))
    for step, (_, options) in enumerate(steps):
        if "fences" in options:
            options["fences"] = _read_fences(manifest, parts, step) if fences is None else fences
    contents = Contents(
        Call(tuple(map(tuple, steps)), shared, stream), has_ended=manifest["has_ended"]
    )
    if "promise" in parts:
        contents.promise = _read(parts["promise"])["time"].combine_chunks()
    if "state" in parts:
        contents.running = _restore_running(contents.call, manifest["input"], parts)
    if "late" in parts:
        contents.late = [from_table(manifest["input"]["kind"], _read(parts["late"]))]
    return contents


def _write_fences(contents: Contents, parts: dict[str, bytes]) -> list[Any]:
    """For each step: None, what describes its fences, or the earlier step that has the same."""
    steps, described = [options for _, options in contents.call.steps], list[Any]()
    for step, options in enumerate(steps):
        if (fences := options.get("fences")) is None:
            described.append(None)
            continue
        from tarry.fences.saving import describe

        if contents.running and (placed := contents.running.equipment.placed[step]):
            parts[f"placed {step}"] = placed.core.to_bytes()
        sharing = [number for number, own in enumerate(steps) if own.get("fences") is fences]
        if sharing[0] < step:
            described.append(sharing[0])
            continue
        about, tables = describe(
            fences, {steps[n].get("allowance_field") for n in sharing} - {None}
        )
        parts[f"shapes {step}"], parts[f"fences {step}"] = map(_write, tables)
        described.append(about)
    return described


def _read_fences(manifest: Any, parts: dict[str, memoryview], step: int) -> Any:
    from tarry.fences.saving import restore

    if isinstance(about := manifest["fences"][step], int):
        return manifest["call"]["steps"][about][1]["fences"]
    return restore(about, [_read(parts[f"{name} {step}"]) for name in ("shapes", "fences")])


def _verified(data: memoryview) -> tuple[Any, dict[str, memoryview]]:
    if not _MAGIC.startswith(data[: len(_MAGIC)]):
        raise TarryError("this is not a snapshot of a stream: load a file that Stream.save wrote")
    damaged = TarryError("the snapshot is cut short or damaged: load an earlier copy")
    if len(data) < _HEADER.size:
        raise damaged
    (_, version, checksum), body = _HEADER.unpack_from(data), data[_HEADER.size :]
    if version > VERSION:
        raise TarryError(
            f"the snapshot has format version {version}, and this tarry reads up to {VERSION}: "
            "upgrade tarry"
        )
    if version < 1 or hashlib.sha256(body).digest() != checksum:
        raise damaged
    sections = []
    while body:
        end = _LENGTH.size + _LENGTH.unpack_from(body)[0]
        sections.append(body[_LENGTH.size : end])
        body = body[end:]
    manifest = json.loads(bytes(sections[0]), object_hook=_from_json)
    return manifest, dict(zip(manifest["parts"], sections[1:], strict=True))


def _describe(intake: Intake) -> dict[str, Any]:
    plan, crs = intake.plan, intake.plan.system.crs
    return {
        "kind": intake.pattern.kind,
        "names": list(map(str, intake.names)),
        "fields": asdict(plan.fields),
        "time_unit": plan.times.unit,
        "crs": crs.to_wkt() if hasattr(crs, "to_wkt") else crs,
        "coordinates": plan.system.coordinates,
        "unprojected": plan.system.unprojected,
    }


def _running_parts(running: Running, late: Frame) -> dict[str, bytes]:
    intake, (state, ids, rows) = running.intake, running.core.save()
    types = [*intake.id_types, intake.plan.times.type]
    parts = {
        "state": state,
        "ids": _write(pa.record_batch(ids)),
        "pattern": _write(whole_rows(intake.pattern)),
        "types": _write(pa.schema(("", kind) for kind in types).empty_table()),
    }
    if (schema := intake.row_schema) is not None:
        kept = pa.record_batch(rows)
        parts["rows"] = _write(
            pa.record_batch(kept.columns, schema=schema) if kept else schema.empty_table()
        )
    try:
        parts["late"] = _write(whole_rows(late))
    except TarryError as error:
        if late.rows:
            raise TarryError(f"take the late rows with late() before saving: {error}") from error
    return parts


def _restore_running(call: Call, known: Any, parts: dict[str, memoryview]) -> Running:
    crs = known["crs"]
    if isinstance(crs, str):
        from pyproj import CRS

        crs = CRS.from_wkt(crs)
    fields = {key: tuple(v) if isinstance(v, list) else v for key, v in known["fields"].items()}
    *id_types, time_type = _read(parts["types"]).schema.types
    plan = Plan(
        call,
        Fields(**cast(Any, fields)),
        TimeFormat(time_type, known["time_unit"]),
        System(crs, known["coordinates"], known["unprojected"]),
    )
    pattern = wrap(from_table(known["kind"], _read(parts["pattern"])))
    kept_ids = to_batch(_read(parts["ids"]))
    rows = to_batch(_read(parts["rows"])) if "rows" in parts else None
    row_schema = None if rows is None else rows.schema
    saved = [parts.get(f"placed {step}") for step in range(len(call.steps))]
    equipment = Equipment.restored(plan, saved) if any(saved) else None
    running = Running(Intake(plan, pattern, known["names"], id_types, row_schema), equipment)
    running.core.restore(
        bytes(parts["state"]), kept_ids, pa.record_batch({}) if rows is None else rows
    )
    return running


def _write(table: pa.Table | pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write(table)
    return bytes(sink.getvalue())


def _read(part: memoryview) -> pa.Table:
    # The copy is aligned, as Arrow's buffers must be.
    table = pa.ipc.open_stream(bytes(part)).read_all()
    table.validate(full=True)
    return table


def _to_json(value: object) -> Any:
    # Anything else is a coordinate system or a numpy integer, and its text names it as well.
    return asdict(value) if isinstance(value, Span) else str(value)


def _from_json(value: dict[str, Any]) -> Any:
    return Span(**value) if value.keys() == {"option", "nanos", "bare"} else value
