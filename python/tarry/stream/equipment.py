"""A stream's own view of its fences and standing queries, in which each change has a time."""

from typing import Any

from tarry import _core
from tarry.call import gear_of
from tarry.plan import Plan

# A removed fence is kept this long past the stream's window, for tracks that lag behind the clock.
_GRACE_NANOS = 900 * 10**9


class Equipment:
    def __init__(self, plan: Plan, placed: list[Any] | None = None) -> None:
        self.plan = plan
        self.placed = plan.placed() if placed is None else placed
        self._nanos_per_tick = plan.job().nanos_per_tick
        self.can_change = any(own is not None for own in self.placed)

    @staticmethod
    def restored(plan: Plan, saved: list[memoryview | None]) -> "Equipment":
        placed: list[Any] = []
        for own, (_, options) in zip(saved, plan.call.steps, strict=True):
            if own is not None:
                from tarry.fences.placing import Placed

                placed.append(Placed.restored(options["fences"], plan.system, bytes(own)))
            else:
                placed.append(
                    None if (gear := gear_of(options)) is None else gear.placed(plan.system)
                )
        return Equipment(plan, placed)

    def job(self) -> _core.Job:
        return self.plan.job(self.placed)

    def update(self, core: _core.Stream) -> None:
        """Bring in what has changed since the last call. The clock has not moved since."""
        if not self.can_change or all(own is None or own.is_current for own in self.placed):
            return
        spans: Any = (self.plan.call.stream[option] for option in ("lateness", "history"))
        window = (_GRACE_NANOS + sum(s.nanos for s in spans if s)) // self._nanos_per_tick
        times = (now := core.clock()), max(now - window, -(2**63))
        placed = [None if own is None else own.updated(times) for own in self.placed]
        core.equip(self.plan.job(placed), _removals(placed) > _removals(self.placed))
        self.placed = placed


def _removals(placed: list[Any]) -> int:
    return sum(own.removals for own in placed if own is not None)
