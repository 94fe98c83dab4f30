"""The first view of a map, in space and in time."""

from typing import Any

import numpy as np

from tarry.maps.marks import Layer, Marks
from tarry.options import METRES_PER_DEGREE

_WORLD = (-180.0, -60.0, 180.0, 75.0)
_LEAST_METRES = 300
# Nothing nearer to the rest than this is a stray.
_STRAY_METRES = 50_000
_STRAY_MILLISECONDS = 30 * 86_400_000


def join_across_antimeridian(layers: list[Layer]) -> None:
    """Longitudes run from 0 to 360 if that keeps things together, and no path leaps the map."""
    every = [marks for layer in layers for marks in layer.marks if len(marks.x)]
    if not every:
        return
    top = max(layer.depth for layer in layers if any(len(marks.x) for marks in layer.marks))
    data = [m.x for layer in layers if layer.depth >= min(top, 1) for m in layer.marks]
    x = np.concatenate(data)
    centre = 180 if np.std(x % 360) < 0.5 * np.std((x + 180) % 360) else 0
    for marks in every:
        if marks.shape == "point":
            marks.x = marks.x - 360 * np.round((marks.x - centre) / 360)
        else:
            marks.x = _unbroken(marks, centre)


def _unbroken(marks: Marks, centre: float) -> Any:
    x, starts, lengths = marks.x, marks.offsets[:-1], np.diff(marks.offsets)
    turns = np.round(np.diff(x, prepend=x[0]) / 360)
    if marks.shape == "area":
        # As fences have it: a wide edge crosses only from far east to far west.
        is_far, is_rim = np.abs(x) > 90, np.abs(np.abs(x) - 180) < 1e-6
        turns *= is_far & np.roll(is_far, 1) & ~(is_rim & np.roll(is_rim, 1))
    x = x - 360 * np.cumsum(turns)
    middles = np.add.reduceat(x, starts) / lengths
    return x - np.repeat(360 * np.round((middles - centre) / 360), lengths)


def bounds_of(
    layers: list[Layer], *, is_planar: bool
) -> tuple[tuple[float, float, float, float], int]:
    """Without the few wild points that would shrink the rest to a dot, and how many those are."""
    every = [marks for layer in layers for marks in layer.marks]
    x, y = (np.concatenate([np.zeros(0), *(getattr(m, axis) for m in every)]) for axis in "xy")
    if not len(x):
        return _WORLD, 0
    unit = 1 if is_planar else METRES_PER_DEGREE
    # A receiver with no fix reports 0, 0.
    is_real = (x != 0) | (y != 0) | is_planar
    is_real |= not is_real.any()
    is_near = np.ones(len(x), bool)
    if all(marks.shape != "area" for marks in every) or any(m.shape == "point" for m in every):
        reach = max(_STRAY_METRES / unit, *(3 * np.ptp(_core(axis[is_real])) for axis in (x, y)))
        is_near = _near(x, x[is_real], reach) & _near(y, y[is_real], reach)
    sides = []
    for axis in x[is_near], y[is_near]:
        margin = max(
            np.ptp(axis) * 0.05, (_LEAST_METRES / unit - np.ptp(axis)) / 2 * (not is_planar)
        )
        margin = margin or 1
        sides.append((float(axis.min() - margin), float(axis.max() + margin)))
    is_point = np.concatenate([np.full(len(m.x), m.shape == "point") for m in every])
    strays = int(np.count_nonzero(~is_near & is_point))
    return (sides[0][0], sides[1][0], sides[0][1], sides[1][1]), strays


def period_of(layers: list[Layer]) -> tuple[float, float] | None:
    """Without stray dates, which the slider shows when it is at its ends."""
    times = np.concatenate([np.zeros(0), *(t for layer in layers for t in layer.spans or ())])
    if not len(times := times[np.isfinite(times)]):
        return None
    times = times[_near(times, times, max(_STRAY_MILLISECONDS, 3 * np.ptp(_core(times))))]
    return (float(times.min()), float(times.max())) if np.ptp(times) else None


def _core(values: Any) -> Any:
    return np.array(
        [np.quantile(values, 0.02, method="lower"), np.quantile(values, 0.98, method="higher")]
    )


def _near(values: Any, others: Any, reach: float) -> Any:
    low, high = _core(others)
    return (values >= low - reach) & (values <= high + reach)
