"""Importing this makes every operator a method of pandas, Polars and PySpark frames."""

from importlib import import_module
from importlib.util import find_spec
from types import MethodType
from typing import Any

from tarry.operators import OPERATORS, Operator

# Nothing, so that `import *` cannot replace a variable that has an operator's name.
__all__: list[str] = []


class _Method:
    def __init__(self, function: Operator, columns_are_attributes: bool) -> None:
        self.function = function
        self.columns_are_attributes = columns_are_attributes

    def __get__(self, frame: Any, owner: type | None = None) -> Operator:
        if frame is None:
            return self.function
        if self.columns_are_attributes and self.function.__name__ in frame.columns:
            # The frame's own __getattr__ then gives the column.
            raise AttributeError(self.function.__name__)
        return MethodType(self.function, frame)


def _add_methods(module: str, kind: str, *, columns_are_attributes: bool) -> None:
    if find_spec(module.partition(".")[0]) is None:
        return
    frame_class = getattr(import_module(module), kind)
    for name, function in OPERATORS.items():
        if not hasattr(frame_class, name):
            setattr(frame_class, name, _Method(function, columns_are_attributes))


_add_methods("pandas", "DataFrame", columns_are_attributes=True)
_add_methods("polars", "DataFrame", columns_are_attributes=False)
_add_methods("polars", "LazyFrame", columns_are_attributes=False)
_add_methods("pyspark.sql", "DataFrame", columns_are_attributes=True)
