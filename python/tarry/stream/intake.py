"""Holds each batch to the columns and types of a stream's first."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tarry.errors import TarryError
from tarry.frames import wrap
from tarry.frames.arrow import to_batch, without_pandas_type
from tarry.frames.base import Frame, Name
from tarry.inputs.fields import check_types
from tarry.inputs.systems import judge_system
from tarry.inputs.times import parse_times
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
        fields, keeps_rows = plan.fields, plan.adds_columns
        id_types = [plain_type(frame.column(name).type) for name in fields.ids]
        pattern = wrap(frame.subset([0], None if keeps_rows else [*fields.ids, fields.time]))
        for name in (name for name in frame.names if not isinstance(name, str)):
            if keeps_rows or name in fields.names():
                raise TarryError(f"a stream needs columns named by text: rename {name!r}")
        if not keeps_rows:
            plan.check_id_names(plan.added_fields().names)
            return Intake(plan, pattern, frame.names, id_types, None)
        schema = whole_rows(frame).schema
        plain = [field.with_type(plain_type(field.type)).with_nullable(True) for field in schema]
        return Intake(plan, pattern, frame.names, id_types, pa.schema(plain, schema.metadata))

    @property
    def presumes_one_track(self) -> bool:
        """Only because there was no other column, so that a new one would undo it."""
        return not self.plan.fields.ids and self.plan.call.shared["track_id_field"] is None

    def fixes(self, frame: Frame) -> pa.RecordBatch:
        """The columns that the core takes."""
        self._check(frame)
        table, count = self.plan.fixes(frame), len(self.id_types)
        *others, time, x, y = table.columns
        named = zip(others, self.id_types, self.plan.fields.ids, strict=False)
        ids = [_cast(column, kind, name) for column, kind, name in named]
        columns = [*ids, *others[count:], self.times(time), x, y]
        return to_batch(pa.Table.from_arrays(columns, names=table.column_names))

    def times(self, column: pa.ChunkedArray, *, exactly: bool = True) -> pa.ChunkedArray:
        wanted = self.plan.times.type
        if pa.types.is_timestamp(wanted) and column.type != wanted:
            kind = value_type(column)
            if pa.types.is_date(kind) or (is_text(kind) and wanted.unit == "us"):
                return column
            column = parse_times(column) if is_text(kind) else column
            if pa.types.is_timestamp(column.type):
                # NaT from pandas is the least integer, which no other unit holds.
                column = pc.if_else(pc.equal(column.cast(pa.int64()), -(2**63)), None, column)
        return _cast(column, wanted, self.plan.fields.time, exactly=exactly)

    def rows(self, frame: Frame) -> pa.RecordBatch | None:
        """Whole rows, if they are needed. Their schema may be wider than `row_schema`."""
        if self.row_schema is None:
            return None
        table, schema = whole_rows(frame), self.row_schema
        if frame.kind == "dicts":
            new = [name for name in table.column_names if name not in schema.names]
            schema = pa.schema([*schema, *(pa.field(name, pa.null()) for name in new)])
        elif set(table.column_names) != set(schema.names):
            raise other_columns(table.column_names, schema.names)
        columns = []
        for index, field in enumerate(schema):
            is_given = field.name in table.column_names
            columns.append(
                _widened(table[field.name], field) if is_given else pa.nulls(len(table), field.type)
            )
            if columns[-1].type != field.type:
                schema = without_pandas_type(
                    schema.set(index, field.with_type(columns[-1].type)), field.name
                )
        return to_batch(pa.Table.from_arrays(columns, schema=schema))

    def _check(self, frame: Frame) -> None:
        fields = self.plan.fields
        # Dicts often leave out keys that they have no value for.
        if frame.kind == "dicts":
            has_new = self.presumes_one_track and not set(frame.names) <= set(self.names)
            if has_new or not set(fields.essential()) <= set(frame.names):
                raise other_columns(frame.names, self.names)
        elif frame.names != self.names and set(map(str, frame.names)) != set(map(str, self.names)):
            raise other_columns(frame.names, self.names)
        types = [frame.column(name).type for name in (*fields.ids, fields.time)]
        if len(fields.position) == 2:
            types += [frame.column(name).type for name in fields.position]
        elif self._is_in_another_system(frame):
            raise TarryError(
                "this batch is in another coordinate system than the first: convert it"
            )
        if types != self._checked_types:
            check_types(frame, fields)
            self._checked_types = types

    def _is_in_another_system(self, frame: Frame) -> bool:
        plan = self.plan
        first = plan.system.crs if plan.given_as is None else plan.given_as[1]
        own = judge_system(frame, plan.fields.position, plan.call.shared["wkid"]).crs
        return bool(own != (None if isinstance(first, str) else first))


def whole_rows(frame: Frame) -> pa.Table:
    try:
        return frame.to_table(index=True)
    except (pa.ArrowException, OverflowError, ValueError) as error:
        raise TarryError(
            f"a stream keeps rows as Arrow, and cannot keep these ({error}): convert that column "
            "to one plain type, or drop it"
        ) from error


def other_columns(names: Sequence[Name], first: Sequence[Name]) -> TarryError:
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
        return pa.chunked_array([pa.nulls(len(column), wanted)])
    if _are_alike(column.type, wanted):
        with suppress(pa.ArrowInvalid):
            if not (exactly and pa.types.is_floating(wanted)):
                return column.cast(wanted, safe=exactly)
            # pyarrow's own check fails any integer past 2**53, and passes any rounded float.
            if (cast := column.cast(wanted, safe=False)).cast(column.type).equals(column):
                return cast
    raise TarryError(
        f"{name!r} holds {column.type} here, which does not fit the {wanted} that the stream began "
        "with: convert it, or begin with the wider type"
    )


def _widened(column: pa.ChunkedArray, field: pa.Field) -> Any:
    """In the field's type if the values allow, else in one that holds both."""
    try:
        return _cast(column, field.type, field.name)
    except pa.ArrowException as error:
        raise TarryError(
            f"a stream cannot keep column {field.name!r} ({error}): convert it"
        ) from error
    except TarryError:
        column = in_plain_type(column)
        if is_text(column.type) == is_text(field.type) or pa.types.is_null(field.type):
            with suppress(pa.ArrowException):
                schemas = [pa.schema([field]), pa.schema([field.with_type(column.type)])]
                return column.cast(pa.unify_schemas(schemas, promote_options="permissive")[0].type)
        raise
