"""Files to frames and back."""

from tarry.files.reading import read
from tarry.files.writing import write

__all__ = ["read", "write"]
