"""Measure a pipeline on trips whose truth is known, before trusting it or changing it."""

from tarry.validate.comparing import Comparison, Tuning, compare, tune
from tarry.validate.scoring import score
from tarry.validate.suites import suite

__all__ = ["Comparison", "Tuning", "compare", "score", "suite", "tune"]
