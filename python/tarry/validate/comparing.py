"""Whether one pipeline is better than another, and which options make it best."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from statistics import NormalDist
from typing import Any, Literal, TypeAlias, Unpack

import numpy as np
import pandas as pd

from tarry.errors import TarryError
from tarry.frames import wrap
from tarry.options import InputOptions, choice, number_between
from tarry.simulation import check_seed
from tarry.validate.scoring import scores_of
from tarry.validate.tracks import Tracks, is_truth, local

Measure: TypeAlias = Literal["position_error", "mileage_error", "route_mismatch"]
Pipeline: TypeAlias = Callable[..., Any]

_MOST_TRIALS = 1000
_RESAMPLES = 4000
# With more trips than this, a mean is as good as normal.
_MOST_RESAMPLED = 1000


@dataclass(frozen=True)
class Comparison:
    """Two pipelines' mean errors, and the interval for `b - a`. True if b is surely better."""

    measure: str
    trips: int
    a: float
    b: float
    interval: tuple[float, float]

    @property
    def verdict(self) -> Literal["better", "worse", "undecided"]:
        """Of b, against a."""
        low, high = self.interval
        return "better" if high < 0 else "worse" if low > 0 else "undecided"

    def __bool__(self) -> bool:
        return self.verdict == "better"

    def __str__(self) -> str:
        return (
            f"{self.verdict}: {self.measure} goes from {self.a:.4g} to {self.b:.4g} on "
            f"{self.trips:,} trips (a change of {self.interval[0]:+.3g} to {self.interval[1]:+.3g})"
        )


@dataclass(frozen=True)
class Tuning:
    """The best options, each trial's error, and the best against the defaults on other trips."""

    options: dict[str, Any]
    trials: pd.DataFrame
    held_out: Comparison


def compare(
    a: Pipeline,
    b: Pipeline,
    suite: Any,
    *,
    measure: Measure = "position_error",
    confidence: float = 0.95,
    **options: Unpack[InputOptions],
) -> Comparison:
    """Say whether pipeline `b` is better than `a`.

    Args:
        a: A function from fixes to anything that `score` takes. It is not shown the truth.
        b: Another.
        suite: Fixes with their truth in columns that begin with `true`, such as `suite` gives.
        measure: Which of `score`'s measures to judge by, without its sign.
        confidence: How sure the interval is. It comes from each trip's difference.
        options: How to read the frames, as for any operator.

    Example:
        >>> import tarry
        >>> trips = tarry.validate.suite(120)
        >>> compare(tarry.clean, lambda df: tarry.smooth(tarry.clean(df)), trips).verdict
        'better'
    """
    trial = _Trial(suite, measure, dict(options))
    return _comparison(measure, trial.errors(a), trial.errors(b), confidence)


def tune(
    pipeline: Pipeline,
    space: Mapping[str, Sequence[Any]],
    suite: Any,
    *,
    measure: Measure = "position_error",
    seed: int = 0,
    **options: Unpack[InputOptions],
) -> Tuning:
    """Try every combination of options on half of the trips, and report on the other half.

    Args:
        pipeline: A function from fixes and options to anything that `score` takes.
        space: For each option, the values to try. At most 1,000 combinations.
        suite: As for `compare`.
        measure: Which of `score`'s measures to make least, without its sign.
        seed: Chooses the halves.
        options: How to read the frames, as for any operator.

    Example:
        >>> import tarry
        >>> trips = tarry.validate.suite(120).query("reception == 'independent'")
        >>> tune(tarry.smooth, {"noise": [0.1, 10]}, trips).options
        {'noise': 10}
    """
    if not callable(pipeline):
        raise TarryError(f"a pipeline is a function of a frame, not a {type(pipeline).__name__}")
    if not isinstance(space, Mapping) or not all(isinstance(name, str) for name in space):
        raise TarryError("space must be a dict of each option's name to the values to try")
    for name in (n for n, v in space.items() if isinstance(v, str) or not hasattr(v, "__len__")):
        raise TarryError(f"space[{name!r}] must be a list of the values to try")
    if not 0 < math.prod(map(len, space.values())) <= _MOST_TRIALS:
        raise TarryError(f"space must have from 1 to {_MOST_TRIALS:,} combinations of options")
    whole = _Trial(suite, measure, dict(options))
    is_held_out = np.random.default_rng(check_seed(seed)).permutation(len(whole.truth.ids)) % 2 == 1
    tuning, held_out = whole.part(~is_held_out), whole.part(is_held_out)
    combinations = [dict(zip(space, values, strict=True)) for values in product(*space.values())]
    errors = [tuning.errors(partial(pipeline, **own)).mean() for own in combinations]
    best = combinations[int(np.argmin(errors))]
    results = held_out.errors(pipeline), held_out.errors(partial(pipeline, **best))
    trials = pd.DataFrame(combinations).assign(**{measure: errors})
    return Tuning(best, trials, _comparison(measure, *results, 0.95))


class _Trial:
    def __init__(self, suite: Any, measure: Measure, options: dict[str, Any]) -> None:
        self.frame, self.measure, self.options = local(suite), measure, options
        choice("measure", measure, Measure)
        self.truth = Tracks.of_truth(self.frame, options)
        if not any(map(is_truth, self.truth.plan.fields.position)):
            raise TarryError("the suite holds no truth: add columns such as true_lon and true_lat")
        if len(self.truth.ids) < 2:
            raise TarryError("too few trips to judge by: give a suite of many more")
        shown = [name for name in self.frame.names if not is_truth(name)]
        self.fixes = wrap(self.frame.subset(np.arange(self.frame.rows), shown))

    def part(self, is_wanted: Any) -> "_Trial":
        rows = np.sort(self.truth.rows[is_wanted[self.truth.trips]])
        return _Trial(self.frame.subset(rows), self.measure, self.options)

    def errors(self, pipeline: Pipeline) -> pd.Series:
        # A copy each, in case a pipeline changes its input.
        result = pipeline(self.fixes.subset(np.arange(self.fixes.rows)))
        errors = scores_of(result, self.frame, self.truth, self.options)[self.measure.upper()].abs()
        if errors.isna().all():
            raise TarryError(f"this result and suite show no {self.measure}: set another measure")
        if self.measure == "position_error" and (lost := errors.isna().sum()):
            raise TarryError(f"a pipeline left no fix of {lost:,} trips: keep some of each")
        return errors


def _comparison(measure: str, a: pd.Series, b: pd.Series, confidence: float) -> Comparison:
    changes = (b - a).dropna()
    tail = (1 - number_between("confidence", confidence, 0.5, 0.9999)) / 2
    if len(changes) > _MOST_RESAMPLED:
        margin = -NormalDist().inv_cdf(tail) * changes.sem()
        low, high = changes.mean() - margin, changes.mean() + margin
    else:
        low, high = _interval(changes.to_numpy(), tail)
    return Comparison(
        measure, len(changes), float(a.mean()), float(b.mean()), (float(low), float(high))
    )


def _interval(changes: Any, tail: float) -> tuple[float, float]:
    """From the means of random subsets. A bootstrap would be far too sure of a few trips."""
    # So few could all go one way by chance.
    if 0.5 ** len(changes) > tail:
        return -math.inf, math.inf
    chosen = np.random.default_rng(0).random((_RESAMPLES, len(changes))) < 0.5
    chosen = chosen[chosen.any(axis=1)]
    # The empty subset counts against either end.
    tail -= 0.5 ** len(changes)
    low, high = np.quantile(chosen @ changes / chosen.sum(axis=1), [tail, 1 - tail]).tolist()
    return low, high
