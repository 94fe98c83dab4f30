"""What a receiver makes of true movement: its errors, and the fixes that it loses."""

from typing import Any, NamedTuple

import numpy as np


class Reception(NamedTuple):
    # Standard deviations on each axis, in metres: new at each fix, and drifting.
    scatter: float
    drift: float
    # The seconds in which the drift forgets itself.
    memory: float = 60
    # The degrees of freedom of the scatter's Student t. Fewer give heavier tails.
    tails: float = 1e6
    # The share of fixes that are spikes, and the chances that a trip has a cold start and a gap.
    spikes: float = 0
    cold_starts: float = 0
    gaps: float = 0


RECEPTIONS = {
    "precise": Reception(0.1, 0.4),
    "open": Reception(1, 2.5, tails=8, spikes=0.002, cold_starts=0.2, gaps=0.2),
    "independent": Reception(10, 0),
    "canyon": Reception(2.6, 8, 30, tails=4, spikes=0.01, cold_starts=0.5, gaps=0.4),
}

_SPIKE_METRES = (300, 3000)
_COLD_METRES, _COLD_SECONDS = (100, 1500), (1, 3)
_GAP_SECONDS = (15, 60)


def receive(
    receptions: list[Reception], seconds: int, random: np.random.Generator
) -> tuple[Any, Any, Any]:
    """Errors as east + north·i, which of them are spikes, and which fixes are lost."""
    scatter, drift, memory, tails, spikes, cold_starts, gaps = np.array(receptions).T
    count, shape = len(receptions), (seconds, len(receptions))
    second = np.arange(seconds)[:, None]

    def normal() -> Any:
        return random.standard_normal((seconds, 2 * count)).view(complex)

    def direction(size: Any) -> Any:
        return np.exp(2j * np.pi * random.random(size))

    errors, kept = normal() * drift, np.exp(-1 / memory)
    for now in range(1, seconds):
        errors[now] = kept * errors[now - 1] + np.sqrt(1 - kept**2) * errors[now]
    errors += normal() * scatter / np.sqrt(random.chisquare(tails, shape) / tails)

    is_spike = random.random(shape) < spikes
    errors[is_spike] += random.uniform(*_SPIKE_METRES, is_spike.sum()) * direction(is_spike.sum())
    is_cold = second < random.uniform(*_COLD_SECONDS, count) * (random.random(count) < cold_starts)
    errors += is_cold * random.uniform(*_COLD_METRES, count) * direction(count)

    start = random.uniform(0.2, 0.8, count) * seconds
    end = start + random.uniform(*_GAP_SECONDS, count) * (random.random(count) < gaps)
    return errors.T, (is_spike | is_cold).T, ((start <= second) & (second < end)).T
