"""Frames as sorted arrays, in which a result and its truth can be set side by side."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tarry.errors import TarryError
from tarry.frames import wrap
from tarry.frames.base import Frame, Name
from tarry.inputs.fields import find_position
from tarry.inputs.names import words
from tarry.inputs.systems import System, to_floats
from tarry.movement import motion
from tarry.operators import call_of, is_spark
from tarry.options import EARTH_RADIUS
from tarry.plan import Plan


def is_truth(name: Name) -> bool:
    return words(name)[:1] == ("true",) or name == "is_spike"


def local(df: Any) -> Frame:
    if is_spark(df):
        raise TarryError("validation runs on one machine: collect the trips with toPandas()")
    return wrap(df)


@dataclass(frozen=True)
class Tracks:
    """Valid fixes by trip and time."""

    plan: Plan
    ids: pd.Index
    # For each fix: its row in the frame, its trip's place in `ids`, its seconds, and its position.
    rows: Any
    trips: Any
    seconds: Any
    # Metres in three dimensions, so that nothing is special about poles or the antimeridian.
    places: Any

    @staticmethod
    def of_truth(frame: Frame, options: dict[str, Any]) -> "Tracks":
        """The position is in the columns that begin with `true`, if there are any."""
        if names := [name for name in frame.names if is_truth(name)]:
            with suppress(TarryError):
                x, y = find_position(wrap(frame.subset([], names)), None, None)
                options = options | {"x_field": x, "y_field": y}
        return Tracks.of(frame, options)

    @staticmethod
    def of(frame: Frame, options: dict[str, Any], ids: pd.Index | None = None) -> "Tracks":
        plan = Plan.judge(frame, call_of(motion, options))
        *_, time, x, y = plan.fixes(frame).columns
        job, own = plan.job(), ids_of(frame, plan.fields.ids)
        ids = own.unique().dropna().sort_values() if ids is None else ids
        seconds = to_floats(pa.array(job.ticks(time))) * (job.nanos_per_tick / 1e9)
        trips, places = ids.get_indexer(own), in_space(plan, to_floats(x), to_floats(y))
        rows = np.flatnonzero((trips >= 0) & np.isfinite(seconds + places.sum(1)))
        rows = rows[np.lexsort((seconds[rows], trips[rows]))]
        return Tracks(plan, ids, rows, trips[rows], seconds[rows], places[rows])

    def total(self, values: Any) -> Any:
        return np.bincount(self.trips, values, len(self.ids))

    def lengths(self) -> Any:
        steps = np.linalg.norm(np.diff(self.places, axis=0, prepend=self.places[:1]), axis=1)
        return self.total(steps * (np.diff(self.trips, prepend=-1) == 0))

    def places_at(self, other: "Tracks") -> Any:
        """On the line between its fixes, at each of the other's times. NaN for a trip it lacks."""
        if not len(self.trips):
            return np.full_like(other.places, np.nan)
        # Complex numbers sort by their first part and then their second.
        keys, wanted = (own.trips + 1j * own.seconds for own in (self, other))
        after = np.searchsorted(keys, wanted)
        before, after = (np.clip(after + shift, 0, len(keys) - 1) for shift in (-1, 0))
        before = np.where(self.trips[before] == other.trips, before, after)
        after = np.where(self.trips[after] == other.trips, after, before)
        gone, span = (
            other.seconds - self.seconds[before],
            self.seconds[after] - self.seconds[before],
        )
        share = np.divide(gone, span, out=np.zeros_like(gone), where=span > 0)
        share[self.trips[before] != other.trips] = np.nan
        return self.places[before] + (self.places[after] - self.places[before]) * share[:, None]


def ids_of(frame: Frame, names: tuple[Name, ...]) -> pd.Index:
    if missing := [name for name in names if name not in frame.names]:
        raise TarryError(f"the result has no column {missing[0]!r}: keep the trips' ids in it")
    columns = [frame.column(name).to_pandas() for name in names]
    # An index holds no half floats.
    columns = [own.astype(float) if own.dtype == np.float16 else own for own in columns]
    if len(columns) > 1:
        return pd.MultiIndex.from_arrays(columns, names=names)
    return pd.Index(np.asarray(columns[0]), name=names[0]) if names else pd.Index([0] * frame.rows)


def in_space(plan: Plan, x: Any, y: Any, *, as_given: bool = False) -> Any:
    """Points as the core takes them, or else `as_given` in the input."""
    coordinates = json.loads(plan.system.coordinates)
    if as_given and plan.system.unprojected:
        x, y = map(to_floats, plan.system.convert(plan.system.crs, pa.array(x), pa.array(y)))
    if isinstance(coordinates, dict):
        return np.c_[x, y, np.zeros_like(x)] * coordinates["plane"]["metres_per_unit"]
    if coordinates == "web_mercator":
        x, y = map(to_floats, System.degrees(4326).convert(3857, pa.array(x), pa.array(y)))
    lon, lat = np.radians(x), np.radians(y)
    return np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)] * EARTH_RADIUS
