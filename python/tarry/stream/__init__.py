"""Operators on rows as they arrive."""

from tarry.stream.live import Stream

__all__ = ["Stream"]
