"""A short way into the core for a few dicts whose Python types show that they need no checks."""

import math
from datetime import datetime
from typing import Any

import pyarrow as pa

from tarry.stream.intake import Intake

# Longer lists are checked by the column, not row by row.
_MOST_ROWS = 200

_EXACT: dict[pa.DataType, tuple[type, ...]] = {
    pa.int64(): (int,),
    pa.float64(): (float, int),
    pa.large_string(): (str,),
}


class FewDicts:
    def __init__(self, intake: Intake) -> None:
        plan, fields = intake.plan, intake.plan.fields
        self._names = [*fields.ids, fields.time, *fields.position]
        self._time, time_type = fields.time, plan.times.type
        self._most_keys = math.inf
        self._is_naive = getattr(time_type, "tz", None) is None
        # For each Python type of time: the Arrow type to build, and the Python types that fit it.
        self._ways: dict[type, tuple[pa.DataType, list[tuple[type, ...]]]] = {}
        is_plain = intake.pattern.kind == "dicts" and intake.row_schema is None
        if intake.presumes_one_track:
            self._most_keys = len(self._names)
        if not is_plain or plan.system.unprojected or len(fields.position) != 2 or fields.readings:
            return
        times = dict.fromkeys(_EXACT.get(time_type, ()), time_type)
        if getattr(time_type, "unit", None) == "us":
            times = {datetime: time_type, str: pa.large_string()}
        for own, kind in times.items():
            kinds = [*intake.id_types, kind, pa.float64(), pa.float64()]
            struct = pa.struct(zip(map(str, self._names), kinds, strict=True))
            self._ways[own] = (
                struct,
                [_EXACT.get(k, (datetime,) if k is kind else ()) for k in kinds],
            )

    def convert(self, dicts: list[Any]) -> pa.StructArray | None:
        if not (self._ways and 0 < len(dicts) <= _MOST_ROWS):
            return None
        try:
            struct, fitting = self._ways[type(dicts[0][self._time])]
            for row in dicts:
                if len(row) > self._most_keys:
                    return None
                for name, types in zip(self._names, fitting, strict=True):
                    if type(row[name]) not in types:
                        return None
                if (
                    type(time := row[self._time]) is datetime
                    and (time.tzinfo is None) != self._is_naive
                ):
                    return None
            return pa.array(dicts, struct)
        except (LookupError, TypeError, ValueError, OverflowError):
            return None
