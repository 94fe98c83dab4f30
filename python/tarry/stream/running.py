"""A stream that has seen its first rows: frames go into the core, and results come back."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from tarry import _core
from tarry.frames import wrap
from tarry.frames.base import Frame
from tarry.frames.dicts import DictFrame
from tarry.inputs.invalid import InvalidRows
from tarry.inputs.values import is_text
from tarry.stream.intake import Intake


@dataclass(frozen=True)
class _Shortcut:
    """Dicts that pyarrow reads as this type need no check and no cast."""

    type: pa.DataType
    columns: list[int]


class Running:
    def __init__(self, intake: Intake) -> None:
        self.intake = intake
        self.core = _core.Stream(intake.plan.job(), intake.plan.call.stream_options())
        self._shortcut: _Shortcut | None = None

    def push(self, frame: Frame) -> list[int]:
        """Returns which rows are late. If it raises, nothing has changed."""
        fixes, rows = self.intake.fixes(frame), self.intake.rows(frame)
        counts, late = self.core.push(fixes, None, rows, False)
        if counts is not None:
            plan = self.intake.plan
            InvalidRows(*counts).report(frame, plan.fields, plan.call.shared["on_invalid"])
            _, late = self.core.push(fixes, None, rows, True)
        if rows is not None:
            self.intake.row_schema = rows.schema
        self._shortcut = self._find_shortcut(frame, fixes) if isinstance(frame, DictFrame) else None
        return late

    def push_like_last(self, dicts: list[Any]) -> list[int] | None:
        """`push` for dicts just like the last ones, in a few microseconds. None if they are not."""
        if self._shortcut is None or (array := _infer(dicts)) is None:
            return None
        if array.type != self._shortcut.type or array.null_count:
            return None
        # Among several datetimes, pyarrow would let one without a zone pass.
        if len(dicts) > 1 and pa.types.is_timestamp(array.type[self._shortcut.columns[-3]].type):
            return None
        counts, late = self.core.push(array, self._shortcut.columns, None, False)
        return late if counts is None else None

    def _find_shortcut(self, frame: DictFrame, fixes: pa.RecordBatch) -> _Shortcut | None:
        plan, array = self.intake.plan, _infer(frame.dicts[:1])
        names = [*plan.fields.ids, plan.fields.time, *plan.fields.position]
        if array is None or self.intake.row_schema is not None or plan.system.unprojected:
            return None
        columns = [array.type.get_field_index(str(name)) for name in names]
        if len(columns) != fixes.num_columns or -1 in columns:
            return None
        pairs = zip(
            (array.type[column].type for column in columns), fixes.schema.types, strict=True
        )
        is_same = all(own == taken or (is_text(own) and is_text(taken)) for own, taken in pairs)
        return _Shortcut(array.type, columns) if is_same else None

    def present(self, columns: Any, sources: Any) -> Any:
        """The core's results, as the kind of frame that came first."""
        plan, pattern = self.intake.plan, self.intake.pattern
        result, sources = plan.result(pa.record_batch(columns)), pa.record_batch(sources)
        if (schema := self.intake.row_schema) is None:
            ids = sources.columns or [pa.array([], kind) for kind in self.intake.id_types]
            named = zip(plan.fields.ids, ids, strict=True)
            return pattern.summary(
                {name: pattern.restore(name, own) for name, own in named}, result
            )
        rows = pa.record_batch(sources.columns if sources else [[]] * len(schema), schema=schema)
        return wrap(pattern.restore_rows(rows)).with_columns(result)


def _infer(dicts: Any) -> pa.Array | None:
    try:
        array = pa.array(dicts)
    except (pa.ArrowException, OverflowError, TypeError):
        return None
    return array if isinstance(array, pa.StructArray) else None
