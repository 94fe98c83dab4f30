"""A join's queries that have no time, and so stand still."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from threading import RLock
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarry import _core
from tarry.call import Call
from tarry.errors import TarryError
from tarry.frames import wrap
from tarry.frames.base import Frame
from tarry.inputs.fields import find_fields
from tarry.inputs.names import is_id, named, plain
from tarry.inputs.queries import query_call
from tarry.inputs.systems import System, judge_system, to_floats
from tarry.inputs.values import in_plain_type
from tarry.plan import Plan

_AXES, _SIZES = ["x", "y"], ["width", "height"]


class StandingQueries:
    """What `Stream.queries` gives. A change applies from the next tick that is answered."""

    def __init__(self, options: Mapping[str, Any], shared: Mapping[str, Any]) -> None:
        own = {name: options.get(name, []) for name in ("query_fields", "size_fields")}
        self.options = {**own, "destination_field": None, "ignores": ["time"]}
        self.shared = dict(shared)
        # A row for every query that there has been. The core knows each by the number of its row.
        self.table: pa.Table | None = None
        # As pyproj takes it, or "planar".
        self.crs: Any = None
        self.changes = 0

    def add(self, queries: Any) -> None:
        """Add a frame of points. One with the id of an earlier one moves that."""
        frame = wrap([queries] if isinstance(queries, Mapping) else queries)
        if not frame.names:
            return
        new, crs = self._read(frame)
        with _LOCK:
            if (old := self.table) is not None and len(old):
                if str(crs) != str(self.crs):
                    raise TarryError(
                        "these queries are in another system than the first: convert them"
                    )
                try:
                    new = new.cast(old.schema)
                except pa.ArrowException as error:
                    raise TarryError(
                        f"the first queries' ids are {old['id'].type}: give the same"
                    ) from error
                known = pc.index_in(new["id"], old["id"]).fill_null(-1).to_numpy()
                rows = np.arange(len(old))
                rows[known[known >= 0]] = len(old) + np.flatnonzero(known >= 0)
                rows = np.concatenate([rows, len(old) + np.flatnonzero(known < 0)])
                new = pa.concat_tables([old, new]).take(rows)
            self.table, self.crs, self.changes = new.combine_chunks(), crs, self.changes + 1

    def remove(self, *ids: Any) -> None:
        """Remove the queries with these ids."""
        with _LOCK:
            for missing in set(ids).difference(self):
                raise TarryError(f"there is no query {missing!r}: list(queries) gives their ids")
            if (table := self.table) is not None:
                is_gone = pc.is_in(table["id"], pa.array(ids, table["id"].type))
                self.table = table.set_column(1, "is_live", pc.and_not(table["is_live"], is_gone))
                self.changes += 1

    def __iter__(self) -> Any:
        return iter(
            [] if self.table is None else self.table.filter(self.table["is_live"])["id"].to_pylist()
        )

    def _read(self, frame: Frame) -> tuple[pa.Table, Any]:
        call = query_call(frame, Call((("", self.options),), self.shared, {}))
        if call.shared["track_id_field"] is None and not named("track", frame.names):
            names = [n for n in frame.names if is_id(n)] or [
                n for n in frame.names if plain(n) == "name"
            ]
            is_unique = len(names) == 1 and len(frame.column(names[0]).unique()) == frame.rows
            call = replace(
                call, shared={**call.shared, "track_id_field": names if is_unique else []}
            )
        fields = find_fields(frame, call)
        system = judge_system(frame, fields.position, call.shared["wkid"])
        plan = Plan.timeless(replace(call, steps=(("motion", {}),)), fields, system)
        plan.report_invalid(frame, plan.job().count_invalid(plan.fixes(frame)))
        if len(fields.ids) > 1:
            raise TarryError("queries that stand still take an id of one field: join them into one")
        *columns, _, x, y = (
            replace(plan, system=replace(system, unprojected=False)).fixes(frame).columns
        )
        ids = in_plain_type(columns.pop(0)) if fields.ids else self._numbers(frame)
        if len(ids.drop_null().unique()) < len(ids) - ids.null_count:
            raise TarryError(
                "some queries have the same id, and no time: give each an id of its own, or name "
                "their time_field in query_fields"
            )
        sizes = [*map(to_floats, columns[:2])] or [np.full(frame.rows, np.nan)] * 2
        x, y = to_floats(x), to_floats(y)
        limits = (360, 90) if system.takes_degrees else (1e100, 1e100)
        is_live = (np.abs(x) <= limits[0]) & (np.abs(y) <= limits[1])
        table = pa.table([ids, is_live, x, y, *sizes], ["id", "is_live", *_AXES, *_SIZES])
        return table.filter(table["id"].is_valid()), "planar" if system.crs is None else system.crs

    def _numbers(self, frame: Frame) -> pa.Array:
        """For queries with no id: a pandas index, or else 0, 1, ... through all that are added."""
        if (
            self.table is None
            and hasattr(frame, "df")
            and hasattr(frame.df, "index")
            and frame.df.index.is_unique
        ):
            return in_plain_type(pa.array(frame.df.index.to_numpy()))
        first = 0 if self.table is None else len(self.table)
        if first and pa.types.is_integer(self.table["id"].type):  # type: ignore[index]
            first = pc.max(self.table["id"]).as_py() + 1  # type: ignore[index]
        return pa.array(np.arange(first, first + frame.rows))

    # The rest serves the operators, as `Fences` does.

    def fit(self, system: System, *, needs_metres: bool) -> System:
        return system

    def placed(self, system: System) -> "Placed":
        with _LOCK:
            table = _NO_QUERIES if self.table is None else self.table
            order = pc.sort_indices(table["id"])
            live = table.append_column("number", order.sort().cast(pa.uint32())).take(order)
            live = live.filter(live["is_live"])
            x, y = (
                system.convert(self.crs, live["x"], live["y"])
                if len(live)
                else (live["x"], live["y"])
            )
            columns = pa.table([live["number"], x, y, *live.select(_SIZES).columns], [""] * 5)
            batch = pa.record_batch([c.combine_chunks() for c in columns.columns], [""] * 5)
            return Placed(self, system, _core.Standing(batch, system.coordinates), self.changes)

    def name(self, numbers: pa.Array) -> pa.Array:
        ids = (_NO_QUERIES if self.table is None else self.table)["id"]
        return pa.array(_core.gather(ids.combine_chunks(), numbers))


_LOCK = RLock()
_NO_QUERIES = pa.schema(
    {"id": pa.int64(), "is_live": pa.bool_()} | dict.fromkeys([*_AXES, *_SIZES], pa.float64())
).empty_table()


@dataclass(frozen=True)
class Placed:
    queries: StandingQueries
    system: System
    core: _core.Standing
    changes: int
    # No visit depends on a query.
    removals = 0

    @property
    def is_current(self) -> bool:
        return self.changes == self.queries.changes

    def updated(self, times: tuple[int, int] | None = None) -> "Placed":
        return self if self.is_current else self.queries.placed(self.system)

    def equipment(self, options: Any) -> _core.Standing:
        return self.core
