"""pyarrow imports pandas to ask whether a list is a Series, which doubles a command's start."""

import sys
from typing import Any

import pyarrow as pa


class _Absent:
    def find_spec(self, name: str, *_: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def spare_pandas() -> None:
    """pyarrow asks once, and takes no for an answer until a table has to become a pandas frame.

    So this is for a process that will give it no pandas object before that.
    """
    sys.meta_path.insert(0, finder := _Absent())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(finder)


def recall_pandas() -> None:
    """Without it, pyarrow can make no Python object of a time with nanoseconds."""
    pa.table({}).to_pandas()
