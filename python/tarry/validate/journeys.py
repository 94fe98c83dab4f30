"""True movement for the suite: all trips advance together, a second at a time."""

from typing import Any, NamedTuple

import numpy as np


class Gait(NamedTuple):
    # In m/s, m/s² and metres. Each pair is a range.
    cruising_speed: tuple[float, float]
    corner_speed: float
    acceleration: float
    corner_radius: float
    stretch: tuple[float, float]


GAITS = {
    "walk": Gait((1.1, 1.7), 1.2, 0.7, 2, (40, 250)),
    "cycle": Gait((3.5, 7), 3, 0.8, 6, (80, 500)),
    "drive": Gait((8, 25), 5, 1.5, 12, (150, 1200)),
}

# What happens at the end of a stretch: the chances, and the seconds that each takes.
_TURNS, _WAITS, _RESTS = 0.55, 0.25, 0.04
_WAIT, _REST = (8, 60), (120, 400)
_BENDS, _TIGHTEST_BEND = 0.4, 25


def travel(gaits: list[Gait], seconds: int, random: np.random.Generator) -> tuple[Any, Any]:
    """Positions as east + north·i, and metres travelled. Each has a row for each trip."""
    count = len(gaits)
    speeds, corner_speed, acceleration, radius, stretches = map(np.array, zip(*gaits, strict=True))
    usual = random.uniform(*speeds.T)
    heading = random.uniform(0, 2 * np.pi, count)
    speed, left, wait, turn, bend, limit, next_turn, next_wait = np.zeros((8, count))
    steps = np.zeros((seconds, count), complex)

    for second in range(1, seconds):
        new = np.flatnonzero(left <= 0)
        draws = random.random((8, len(new)))
        wait[new], turn[new] = next_wait[new], turn[new] + next_turn[new]
        speed[new] *= wait[new] == 0
        left[new] = random.uniform(*stretches[new].T)
        limit[new] = usual[new] * (0.85 + 0.3 * draws[0])
        bend[new] = (draws[1] < _BENDS) * (2 * draws[2] - 1) / (_TIGHTEST_BEND * radius[new])
        next_turn[new] = (draws[3] < _TURNS) * np.sign(draws[4] - 0.5) * (1.1 + 0.9 * draws[5])
        next_wait[new] = np.select(
            [draws[6] < _RESTS, draws[6] < _RESTS + _WAITS],
            [np.interp(draws[7], (0, 1), _REST), np.interp(draws[7], (0, 1), _WAIT)],
        )

        at_end = np.select([next_wait > 0, next_turn != 0], [0, corner_speed], limit)
        wanted = np.minimum(limit, np.sqrt(at_end**2 + 2 * acceleration * left))
        wanted = np.where(np.abs(turn) > 0.2, np.minimum(wanted, corner_speed), wanted)
        speed += np.clip(wanted - speed, -2 * acceleration, acceleration)
        speed *= (wait := wait - 1) <= 0
        turned = np.clip(turn, -speed / radius, speed / radius)
        heading += turned + bend * speed
        turn, left = turn - turned, left - speed
        steps[second] = speed * np.exp(1j * heading)
    return steps.cumsum(0).T, np.abs(steps).cumsum(0).T
