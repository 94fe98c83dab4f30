"""Holds each batch to the columns and types of a stream's first."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tarry.errors import TarryError
from tarry.frames import wrap
from tarry.frames.arrow import to_batch
from tarry.frames.base import Frame, Name
from tarry.inputs.fields import check_types
from tarry.inputs.systems import judge_system
from tarry.inputs.values import in_plain_type, is_number, is_text, plain_type, value_type
from tarry.plan import Plan


@dataclass
class Intake:
    plan: Plan
    # A row of the first batch, whose kind and types the results take.
    pattern: Frame
    names: Sequence[Name]
    id_types: Sequence[pa.DataType]
    # How whole rows are kept, if the operator adds columns.
    row_schema: pa.Schema | None
    _checked_types: Sequence[pa.DataType] = ()

    @staticmethod
    def of_first(frame: Frame, plan: Plan) -> "Intake":
        id_types = [plain_type(frame.column(name).type) for name in plan.fields.ids]
        if not plan.adds_columns:
            plan.check_id_names(plan.added_fields().names)
            pattern = wrap(frame.subset([0], plan.fields.names()))
            return Intake(plan, pattern, frame.names, id_types, None)
        schema = whole_rows(frame).schema
        fields = [field.with_type(plain_type(field.type)).with_nullable(True) for field in schema]
        row_schema = pa.schema(fields, schema.metadata)
        return Intake(plan, wrap(frame.subset([0])), frame.names, id_types, row_schema)

    def fixes(self, frame: Frame) -> pa.RecordBatch:
        """The columns that the core takes."""
        self._check(frame)
        *ids, time, x, y = self.plan.fixes(frame).columns
        named = zip(ids, self.id_types, self.plan.fields.ids, strict=True)
        ids = [_cast(column, kind, name) for column, kind, name in named]
        columns = [*ids, self.times(time), x, y]
        return to_batch(pa.Table.from_arrays(columns, names=[""] * len(columns)))

    def times(self, column: Any, *, exactly: bool = True) -> Any:
        kind, wanted = value_type(column), self.plan.times.type
        if pa.types.is_timestamp(wanted) and (is_text(kind) or pa.types.is_date(kind)):
            return column
        if (
            pa.types.is_timestamp(kind)
            and pa.types.is_timestamp(wanted)
            and kind.unit != wanted.unit
        ):
            # NaT from pandas is the least integer, which no other unit holds.
            column = pc.if_else(pc.equal(column.cast(pa.int64()), -(2**63)), None, column)
        return _cast(column, wanted, self.plan.fields.time, exactly=exactly)

    def rows(self, frame: Frame) -> pa.RecordBatch | None:
        """Whole rows, if they are needed. Their schema may be wider than `row_schema`."""
        if self.row_schema is None:
            return None
        table = whole_rows(frame)
        missing = set(self.row_schema.names) - set(table.column_names)
        if set(table.column_names) - set(self.row_schema.names) or (
            missing and frame.kind != "dicts"
        ):
            raise _other_columns(table.column_names, self.row_schema.names)
        columns = [
            pa.nulls(len(table), field.type)
            if field.name in missing
            else _widened(table[field.name], field)
            for field in self.row_schema
        ]
        fields = [
            f.with_type(column.type) for f, column in zip(self.row_schema, columns, strict=True)
        ]
        return to_batch(
            pa.Table.from_arrays(columns, schema=pa.schema(fields, self.row_schema.metadata))
        )

    def _check(self, frame: Frame) -> None:
        fields = self.plan.fields
        # Dicts often leave out keys that they have no value for.
        if frame.kind == "dicts":
            if not set(fields.names()) <= set(frame.names):
                raise _other_columns(frame.names, self.names)
        elif frame.names != self.names and set(frame.names) != set(self.names):
            raise _other_columns(frame.names, self.names)
        types = [frame.column(name).type for name in (*fields.ids, fields.time)]
        if len(fields.position) == 2:
            types += [frame.column(name).type for name in fields.position]
        elif (
            judge_system(frame, fields.position, self.plan.call.shared["wkid"]).crs
            != self.plan.system.crs
        ):
            raise TarryError(
                "this batch is in another coordinate system than the first: convert it"
            )
        if types != self._checked_types:
            check_types(frame, fields)
            self._checked_types = types


def whole_rows(frame: Frame) -> pa.Table:
    try:
        return frame.to_table(index=True)
    except (pa.ArrowException, OverflowError, ValueError) as error:
        raise TarryError(
            f"a stream keeps rows as Arrow, and cannot keep these ({error}): convert that column "
            "to one plain type, or drop it"
        ) from error


def _other_columns(names: Sequence[Name], first: Sequence[Name]) -> TarryError:
    return TarryError(
        f"this batch has the columns {list(names)}, but the stream began with {list(first)}: give "
        "every batch the same"
    )


def _are_alike(kind: pa.DataType, wanted: pa.DataType) -> bool:
    """Whether a cast would keep each value's meaning."""
    if pa.types.is_timestamp(kind) and pa.types.is_timestamp(wanted):
        return bool(kind.tz) == bool(wanted.tz)
    both_spans = pa.types.is_duration(kind) and pa.types.is_duration(wanted)
    return both_spans or (is_number(kind) and is_number(wanted))


def _cast(column: Any, wanted: pa.DataType, name: Name, *, exactly: bool = True) -> Any:
    if column.type == wanted or (column := in_plain_type(column)).type == wanted:
        return column
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    if column.null_count == len(column):
        return pa.nulls(len(column), wanted)
    if _are_alike(column.type, wanted):
        with suppress(pa.ArrowInvalid):
            # Integers past 2**53 count as lost in a float even when they are not.
            cast = column.cast(wanted, safe=exactly and not pa.types.is_floating(wanted))
            if (
                not exactly
                or not pa.types.is_floating(wanted)
                or cast.cast(column.type).equals(column)
            ):
                return cast
    raise TarryError(
        f"{name!r} holds {column.type} here, which does not fit the {wanted} that the stream began "
        "with: convert it, or begin with the wider type"
    )


def _widened(column: pa.ChunkedArray, field: pa.Field) -> Any:
    """In the field's type if the values allow, else in one that holds both."""
    try:
        return _cast(column, field.type, field.name)
    except TarryError:
        column = in_plain_type(column)
        with suppress(pa.ArrowException):
            schemas = [pa.schema([field]), pa.schema([field.with_type(column.type)])]
            return column.cast(pa.unify_schemas(schemas, promote_options="permissive")[0].type)
        raise
