"""A call together with all that is judged from a frame, so that it is judged only once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, get_args

import pyarrow as pa
import pyarrow.compute as pc

from tarry import _core
from tarry.call import Call
from tarry.errors import TarryError
from tarry.frames import wrap
from tarry.frames.base import Frame, Result
from tarry.frames.geoarrow import as_geoarrow
from tarry.inputs.fields import Fields, find_fields
from tarry.inputs.invalid import InvalidRows
from tarry.inputs.systems import System, axes, judge_system
from tarry.inputs.times import TimeFormat, judge_times
from tarry.inputs.values import in_lists, in_plain_type, with_field_names
from tarry.options import TimeUnit
from tarry.progress import progress

if TYPE_CHECKING:
    from tarry.fences.placing import Placed

# Shorter chunks cost more to hand over one by one than to join.
_SHORTEST_CHUNKS = 1024
_NO_FIXES = pa.table({})

CHANGE = pa.field("CHANGE", pa.int8(), nullable=False)


@dataclass(frozen=True)
class Plan:
    call: Call
    fields: Fields
    times: TimeFormat
    system: System

    @staticmethod
    def judge(frame: Frame, call: Call, fields: Fields | None = None) -> "Plan":
        fields = fields or find_fields(frame, call)
        times = TimeFormat(pa.null())
        if fields.time is not None:
            column, unit = frame.column(fields.time), call.shared["time_unit"]
            times = judge_times(column, fields.time, unit, call.bare_spans())
        system = judge_system(frame, fields.position, call.shared["wkid"])
        system = system.in_degrees() if call.needs_degrees else system
        for fences in (options["fences"] for _, options in call.steps if "fences" in options):
            system = fences.fit(system, needs_metres=not call.ignores("time"))
        return Plan(call, fields, times, system)

    def with_options(self, **options: Any) -> "Plan":
        """For a call of one operator."""
        steps = ((self.call.name, {**self.call.options, **options}),)
        return replace(self, call=replace(self.call, steps=steps))

    def apply(self, frame: Frame, *, check_degrees: bool = True) -> Any:
        """The result, as a frame of the same kind."""
        job = self.job(self.placed())
        with progress(self.call.name, frame.rows) as report:
            columns, id_rows, (counts,) = job.run([self.fixes(frame)], report)
        if counts is not None:
            invalid = InvalidRows(*counts)
            if check_degrees and self.system.takes_degrees:
                invalid.check_degrees(frame, self.fields)
            invalid.report(frame, self.fields, self.call.shared["on_invalid"])
        result = self._with_changes(self.result(*columns))
        if job.shape == "across":
            return self.across(frame, result)
        if job.shape == "labels":
            return self.label(frame, result, None if id_rows is None else pa.array(id_rows))
        self.check_id_names(result.columns.schema.names)
        rows = pa.array(id_rows)
        return frame.summary({name: frame.take(name, rows) for name in self.fields.ids}, result)

    def label(self, frame: Frame, result: Result, rows: pa.Array | None = None) -> Any:
        """`frame`, or those `rows` of it, with the result's columns."""
        if self.call.options.get("joins") and rows is None:
            # A chain gives each row a list of fences.
            index = result.kinds.index("fence")
            rows, columns = pc.list_parent_indices(lists := result.columns[index]), result.columns
            field = columns.field(index).with_type(lists.type.value_type)
            result = replace(
                result, columns=columns.take(rows).set_column(index, field, lists.flatten())
            )
        return (frame if rows is None else wrap(frame.subset(rows.to_numpy()))).with_columns(result)

    def across(self, pattern: Frame, result: Result) -> Any:
        """A result across tracks, with its ids in the types that they have in `pattern`."""
        ids = {}
        for index, kind in enumerate(result.kinds):
            if kind == "track":
                field, column = result.columns.field(index), result.columns[index]
                column = in_lists(column, partial(with_field_names, names=self.fields.ids))
                columns = result.columns.set_column(index, field.with_type(column.type), column)
                result = replace(result, columns=columns)
                if len(self.fields.ids) == 1 and not pa.types.is_nested(column.type):
                    ids[field.name] = pattern.restore(self.fields.ids[0], column)
        return pattern.summary(ids, result)

    def count_valid(self, frame: Frame) -> int:
        """It refuses coordinates that cannot be degrees, as `apply` does."""
        if (counts := self.job().count_invalid(self.fixes(frame))) is None:
            return frame.rows
        if self.system.takes_degrees:
            InvalidRows(*counts).check_degrees(frame, self.fields)
        return frame.rows - sum(counts[0])

    def check_time_unit(self, frame: Frame) -> None:
        """Clocks that read zero can mislead a sample, but only towards too coarse a unit."""
        time, units = self.fields.time, get_args(TimeUnit)
        if time is None:
            return
        shown = judge_times(frame.column(time), time, self.call.shared["time_unit"], []).unit
        if units.index(shown) > units.index(self.times.unit):
            raise TarryError(
                f"column {time!r} seemed to count in {self.times.unit} at first, but in {shown} "
                "further on: set time_unit"
            )

    def check_id_names(self, added: Iterable[str]) -> None:
        for name in set(self.fields.ids).intersection(added):
            raise TarryError(f"the result has a column {name!r} of its own: rename the track id")

    def placed(self) -> "list[Placed | None]":
        """Each operator's fences, if it has any."""
        steps = (options for _, options in self.call.steps)
        return [own["fences"].placed(self.system) if "fences" in own else None for own in steps]

    def job(self, placed: "Sequence[Placed | None]" = ()) -> _core.Job:
        """Without `placed`, it only shows what its results are like."""
        steps, times = zip_longest(placed, self.call.steps), self.times
        equipment = [own.equipment(options) if own else None for own, (_, options) in steps]
        return _core.Job(
            self.call.kernels(), equipment, self.system.coordinates, times.type, times.unit
        )

    @property
    def adds_columns(self) -> bool:
        """Whether the operator keeps every row, rather than making rows of its own."""
        return self.job().shape == "labels"

    def empty_result(self) -> Result:
        """In it, an id has the type of a single track's."""
        return self._with_changes(self.result(*self.job().run([_NO_FIXES], None)[0]))

    def added_fields(self) -> pa.Schema:
        return self.empty_result().columns.schema

    def _with_changes(self, result: Result) -> Result:
        if not self.call.has_history:
            return result
        added = pa.repeat(pa.scalar(1, CHANGE.type), len(result.columns))
        columns = result.columns.append_column(CHANGE, added)
        return replace(result, columns=columns, kinds=[*result.kinds, "other"])

    def fixes(self, frame: Frame) -> pa.Table:
        """The columns that the core takes: the id's, any readings, then time, x and y."""
        x, y = axes(frame, self.fields.position)
        if self.system.unprojected:
            from tarry.inputs.projections import to_degrees

            x, y = to_degrees(self.system.crs, x, y)
        ids, readings = self.fields.ids, self.fields.readings
        columns = [
            pa.chunked_array([pa.nulls(frame.rows)]) if name is None else frame.column(name)
            for name in (*ids, *readings, self.fields.time)
        ]
        chunks = max(column.num_chunks for column in columns)
        columns += [x, y]
        if chunks > 1 + frame.rows / _SHORTEST_CHUNKS:
            columns = [in_plain_type(column).combine_chunks() for column in columns]
        return pa.Table.from_arrays(
            columns, [""] * len(ids) + ["reading"] * len(readings) + [""] * 3
        )

    def result(self, columns: Any, kinds: list[str]) -> Result:
        """The core's columns, in the input's coordinates."""
        batch, crs = pa.record_batch(columns), self.system.crs
        if self.system.unprojected:
            from tarry.inputs.projections import from_degrees, shapes_from_degrees

            arrays = batch.columns
            for index, kind in enumerate(kinds):
                if kind == "x":
                    arrays[index : index + 2] = from_degrees(crs, *arrays[index : index + 2])
                elif kind == "geometry":
                    arrays[index] = shapes_from_degrees(crs, arrays[index])
            batch = pa.record_batch(arrays, schema=batch.schema)
        if "fence" in kinds:
            index, ids = kinds.index("fence"), self.call.options["fences"].ids
            named = in_lists(batch[index], ids.take)
            batch = batch.set_column(index, batch.field(index).with_type(named.type), named)
        if "geometry" in kinds:
            index = kinds.index("geometry")
            batch = batch.set_column(
                index, as_geoarrow(batch.field(index), "wkb", crs), batch[index]
            )
        return Result(batch, kinds, self.fields.time, crs)
