"""`Stream`: what users hold."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import RLock
from typing import Any, Self

import numpy as np
import pyarrow as pa

from tarry.atomic import replacing
from tarry.errors import LateRowsWarning, TarryError, warn
from tarry.frames import from_table, wrap
from tarry.frames.base import Frame
from tarry.inputs.fields import find_fields
from tarry.inputs.queries import query_call
from tarry.operators import Operator, call_of, is_spark
from tarry.options import Duration, as_path
from tarry.plan import Plan
from tarry.stream import snapshot
from tarry.stream.intake import Intake, whole_rows
from tarry.stream.running import Running, fit_for_stream, meet_queries


class Stream:
    """An operator on rows as they arrive.

    However the rows are cut into batches, all results together are the rows that one call on the
    whole frame returns, as long as no fix is late. Each call returns the new ones, as the kind of
    frame that was pushed first.

    Args:
        operator: Such as `tarry.stay`.
        lateness: How far a fix may be behind the newest of its track. Fixes wait that long.
        history: How much of each track to keep, for backlogs. Nothing waits: a fix that comes out
            of order corrects the results, whose CHANGE is 1 for a row added and -1 for one
            withdrawn.
        forget_after: A track that is silent for longer is closed and freed. It is the default and
            the limit of `max_gap`.
        drop_duplicates: Ignore a fix with the track, time and position of an earlier one, so that
            a batch delivered twice does no harm.
        options: The operator's own.

    Example:
        >>> import tarry
        >>> live = tarry.Stream(tarry.stay, wkid="planar")
        >>> live.push([{"t": 0, "x": 0, "y": 0}, {"t": 400, "x": 10, "y": 0}])
        []
        >>> [stay["STAY_DURATION"] for stay in live.push([{"t": 460, "x": 500, "y": 0}])]
        [400]
    """

    def __init__(
        self,
        operator: Operator,
        *,
        lateness: Duration = 0,
        history: Duration | None = None,
        forget_after: Duration | None = None,
        drop_duplicates: bool = False,
        **options: Any,
    ) -> None:
        options |= {"lateness": lateness, "history": history, "forget_after": forget_after}
        call = call_of(operator, options | {"drop_duplicates": drop_duplicates})
        self._begin(snapshot.Contents(fit_for_stream(call)))

    def _begin(self, contents: snapshot.Contents) -> None:
        self._own = contents
        self._lock = RLock()

    @classmethod
    def _of(cls, contents: snapshot.Contents) -> Self:
        stream = cls.__new__(cls)
        stream._begin(contents)
        return stream

    def then(self, operator: Operator, **options: Any) -> "Stream":
        """A new stream, in which `operator` reads the fixes that this one's would return."""
        if self._own.running is not None or self._own.has_ended:
            raise TarryError("this stream has begun: call then before the first push")
        call = self._own.call.then(call_of(operator, options))
        return Stream._of(snapshot.Contents(fit_for_stream(call)))

    def push(self, batch: Any, queries: Any = None) -> Any:
        """Take a frame or a list of dicts. A batch that is refused leaves the stream as it was.

        Args:
            batch: Fixes.
            queries: For a join, its queries' fixes, or with no time, queries to add. If the first
                push has none, not even an empty frame, the objects are joined with each other.
        """
        with self._lock:
            if self._own.has_ended:
                raise TarryError("this stream was flushed, so its input has ended: make a new one")
            if queries is not None or self._own.early_queries is not None:
                return self._push_join(batch, queries)
            running = self._running()
            late = running.push_few(batch) if running and type(batch) is list else None
            if late == []:
                return self._collect()
            frame = self._as_first_kind(batch)
            if running is None:
                return self._push_first(frame)
            if late is None:
                late = running.push(frame) if frame.rows else []
            return self._collect(frame, late)

    def advance(self, now: Any) -> Any:
        """Promise that no more fixes come at or before `now`, given as the time column is."""
        with self._lock:
            time, promise = _as_time(now), self._own.promise
            if (running := self._running()) is not None:
                running.advance(time)
            elif promise is not None and promise.type == time.type:
                self._own.promise = pa.concat_arrays([promise, time]).sort()[-1:]
            else:
                self._own.promise = time
            return self._collect()

    def flush(self) -> Any:
        """The input has ended: close every track."""
        with self._lock:
            own = self._own
            if own.running is None and own.early_queries is not None:
                # No object ever came, so the queries must stand in for them.
                queries = wrap(from_table(own.early_kind, own.early_queries))
                call = replace(query_call(queries, own.call), steps=own.call.steps)
                own.running = self._start(queries, Plan.judge(queries, call))
            own.has_ended, own.early_queries = True, None
            if (running := self._running()) is not None:
                running.core.flush()
            return self._collect()

    def current(self) -> Any:
        """What is open now: the rows that `flush` would add. It changes nothing."""
        with self._lock:
            running = self._running()
            return (
                self._own.nothing.subset([])
                if running is None
                else running.present(*running.core.current())
            )

    def late(self, *, queries: bool = False) -> Any:
        """Hand back the rows that came too late, or a join's such `queries`, and forget them."""
        with self._lock:
            if queries:
                frames, self._own.late_queries = self._own.late_queries, []
                return wrap(frames[0]).concat(frames) if frames else []
            if self._own.running is None:
                return []
            rows = self._own.late_rows()
            self._own.late = [wrap(rows).subset([])]
            return rows

    @property
    def tracks(self) -> int:
        """How many tracks are in memory."""
        with self._lock:
            return 0 if self._own.running is None else self._own.running.core.tracks()

    @property
    def fences(self) -> Any:
        """The `Fences` of its last operator that has any, to add to and remove from."""
        steps = reversed(self._own.call.steps)
        return next((options["fences"] for _, options in steps if "fences" in options), None)

    @property
    def queries(self) -> Any:
        """A join's queries that stand still, to `add(frame)` to and `remove(*ids)` from."""
        if "standing" not in self._own.call.options:
            raise TarryError(
                "this stream has no queries that stand still: begin it with queries=[]"
            )
        return self._own.call.options["standing"]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the options and all state. A failure or a kill leaves the old file whole."""
        with self._lock, replacing(as_path(path)) as draft:
            draft.write_bytes(self.to_bytes())

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Stream":
        """A saved stream, which goes on as if it had never stopped. Loading runs no code."""
        try:
            data = as_path(path).read_bytes()
        except OSError as error:
            raise TarryError(f"cannot read {path}: {error.strerror}. Check the path") from error
        return Stream.from_bytes(data)

    def to_bytes(self) -> bytes:
        """What `save` writes, for keeping elsewhere than in a file."""
        with self._lock:
            self._running()
            return snapshot.encode(self._own)

    @staticmethod
    def from_bytes(data: bytes) -> "Stream":
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TarryError(f"a snapshot is bytes, not a {type(data).__name__}")
        return Stream._of(snapshot.decode(data))

    def __reduce__(self) -> tuple[Any, ...]:
        return Stream.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        names = " then ".join(name for name, _ in self._own.call.steps)
        return f"<tarry.Stream of {names}, {self.tracks:,} tracks>"

    def _push_join(self, batch: Any, queries: Any) -> Any:
        own, batch, running = self._own, [] if batch is None else batch, self._own.running
        kind = running.queries.pattern.kind if running and running.queries else None
        objects, asking = (
            self._as_first_kind(batch),
            _as_kind([] if queries is None else queries, kind),
        )
        with _undoing_refusal(own):
            own.call = meet_queries(own.call, asking, has_begun=running is not None)
            if "standing" in own.call.options:
                return self.push(batch)
            if (running := self._running()) is None:
                return self._push_first_join(objects, asking)
        if not asking.rows:
            return self._collect(objects, running.push(objects) if objects.rows else [])
        late, late_queries = running.push_both(objects, asking)
        own.late_queries += [asking.subset(late_queries)] if late_queries else []
        return self._collect(objects, late, len(late_queries))

    def _push_first_join(self, objects: Frame, queries: Frame) -> Any:
        """Queries wait until some object has come to judge the stream by."""
        own = self._own
        if objects.names and self._plan(objects).count_valid(objects):
            return self._push_first(objects, queries if queries.rows else None)
        result = self._push_first(objects)
        if queries.rows:
            tables = [t for t in (own.early_queries, whole_rows(queries)) if t is not None]
            own.early_queries, own.early_kind = wrap(tables[0]).concat(tables), queries.kind
        return result

    def _start(self, frame: Frame, plan: Plan) -> Running:
        """With what came before there was a fix to judge by."""
        own, running = self._own, Running(Intake.of_first(frame, plan))
        if own.early_queries is not None:
            running.push_both(wrap([]), wrap(from_table(own.early_kind, own.early_queries)))
        if own.promise is not None:
            try:
                running.advance(own.promise)
            except TarryError as error:
                own.promise = None
                raise TarryError(f"an earlier advance is void, so push again: {error}") from error
        return running

    def _running(self) -> Running | None:
        if (running := self._own.running) is not None:
            running.equipment.update(running.core)
        return running

    def _as_first_kind(self, batch: Any) -> Frame:
        if is_spark(batch):
            raise TarryError("on Spark, call the operator itself on a streaming DataFrame")
        own = self._own
        return _as_kind(batch, own.running.intake.pattern.kind if own.running else own.kind)

    def _push_first(self, frame: Frame, queries: Frame | None = None) -> Any:
        """Judge the stream by this batch, unless it has no valid row to judge by."""
        if not frame.names:
            return self._collect()
        plan = self._plan(frame)
        if plan.call.ignores("time"):
            if plan.call.stream["drop_duplicates"]:
                raise TarryError(f"{plan.call.name} reads no id or time: leave out drop_duplicates")
            result = plan.apply(frame, check_degrees=self._own.kind is None)
            self._own.kind, self._own.nothing = frame.kind, wrap(wrap(result).subset([]))
            return result
        if plan.count_valid(frame) == 0:
            result = plan.apply(frame)
            self._own.nothing = wrap(result)
            return result
        running = self._start(frame, plan)
        late, late_queries = (
            running.push_both(frame, queries) if queries else (running.push(frame), [])
        )
        self._own.running, self._own.promise, self._own.early_queries = running, None, None
        self._own.late_queries = [queries.subset(late_queries)] if queries and late_queries else []
        self._own.late = [frame.subset([])]
        return self._collect(frame, late, len(late_queries))

    def _plan(self, frame: Frame) -> Plan:
        call = self._own.call
        return Plan.judge(frame, call, find_fields(frame, call, whole=False))

    # The next two serve streams that each follow a share of the tracks, as on Spark.

    def _judge_by(self, sample: pa.Table) -> None:
        """Begin as if `sample` were the first batch, without taking its rows."""
        if self._own.running is None and (plan := self._plan(frame := wrap(sample))).count_valid(
            frame
        ):
            self._own.running = Running(Intake.of_first(frame, plan))

    def _witness(self, sample: pa.Table) -> Any:
        """Tell the time by other streams' fixes, and close the tracks that it shows are silent."""
        if (running := self._own.running) is not None:
            running.core.witness(running.intake.fixes(wrap(sample)))
        return self._collect()

    def _collect(
        self, frame: Frame | None = None, late: Sequence[int] = (), late_queries: int = 0
    ) -> Any:
        if (running := self._own.running) is None:
            return self._own.nothing.subset([])
        if frame is not None and (late or late_queries):
            self._own.late += [frame.subset(late)] if late else []
            rows = (
                f"{len(late):,} of {frame.rows:,} rows"
                + f" and {late_queries:,} for late(queries=True)" * bool(late_queries)
            )
            # Results wait in the core, so they outlive a warning that has been made an error.
            warn(
                LateRowsWarning(
                    f"{rows} took no part, being too late or dated over a day ahead: late() hands "
                    "them back, and lateness allows more"
                )
            )
        is_empty_list = not running.core.catch_up() and running.intake.pattern.kind == "dicts"
        results = [] if is_empty_list else running.present(*running.core.collect())
        running.core.clear()
        return results


def _as_kind(batch: Any, kind: str | None) -> Frame:
    frame = wrap([batch] if isinstance(batch, Mapping) else batch)
    if kind is None or frame.kind == kind or not frame.rows:
        return frame
    try:
        return wrap(from_table(kind, frame.to_table()))
    except (pa.ArrowException, ValueError) as error:
        raise TarryError(
            f"this batch does not convert to {kind} ({error}): push that kind"
        ) from error


@contextmanager
def _undoing_refusal(contents: snapshot.Contents) -> Iterator[None]:
    """Queries are met before their objects are checked."""
    call, standing = contents.call, contents.call.options.get("standing")
    queries = None if standing is None else standing.table
    try:
        yield
    except TarryError:
        contents.call = call
        if standing is not None:
            standing.table, standing.changes = queries, standing.changes + 1
        raise


def _as_time(now: Any) -> pa.Array:
    if isinstance(now, np.datetime64) and np.datetime_data(now.dtype)[0] in "YMWDhm":
        now = now.astype("datetime64[s]")
    with suppress(pa.ArrowException, OverflowError):
        if not (time := pa.array([now], from_pandas=True)).null_count:
            return time
    raise TarryError(f"advance needs a time, not {now!r}")
