"""Answers that are given tick by tick."""

from typing import Any

import numpy as np


def tick_spans(times: Any) -> tuple[Any, Any]:
    """Each holds until just before the next tick."""
    gaps = np.diff(np.unique(times[np.isfinite(times)]))
    return times, times + (gaps.min() * 0.999 if len(gaps) else 0)
