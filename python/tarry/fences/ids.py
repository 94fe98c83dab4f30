"""The ids of fences, which the core knows by number. No number is ever used twice."""

from collections.abc import Hashable
from contextlib import suppress
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tarry.errors import TarryError
from tarry.frames.arrow import gather
from tarry.inputs.values import categories_of, in_categories, in_one_chunk, in_plain_type


class FenceIds:
    def __init__(self, values: pa.Array) -> None:
        self._values, self._categories = in_plain_type(values), categories_of(values)
        self._shown = values[:0]
        self._added: list[Any] = []

    @staticmethod
    def of(given: Any) -> tuple["FenceIds", Any]:
        """The distinct ids, and the number of each that was given."""
        try:
            numbers, distinct = pd.factorize(pd.Index(given, tupleize_cols=False).to_flat_index())
        except (TypeError, ValueError) as error:
            raise TarryError(f"a fence's id must be a number or text ({error})") from error
        for row in np.flatnonzero(numbers < 0)[:1]:
            raise TarryError(f"fence number {row}, counting from 0, has no id: give it one")
        ids = FenceIds(_to_arrow(distinct))
        if isinstance(distinct, pd.CategoricalIndex):
            codes, categories = distinct.codes.astype(np.int32), _to_arrow(distinct.categories)
            ids = FenceIds(
                pa.DictionaryArray.from_arrays(codes, categories, ordered=distinct.ordered)
            )
        if distinct.dtype == object:
            # They may have become text.
            ids.numbers = {value: number for number, value in enumerate(distinct)}
        return ids, numbers.astype(np.uint32)

    @property
    def count(self) -> int:
        return len(self._values) + len(self._added)

    @cached_property
    def numbers(self) -> dict[Any, int]:
        """Of the fences that are there now."""
        return {value: number for number, value in enumerate(self._values.to_pylist())}

    @property
    def values(self) -> pa.Array:
        """By number. If the ids are of several types, all are given as text."""
        if self._added:
            added, self._added = _to_arrow(self._added), []
            if pa.types.is_integer(added.type) and pa.types.is_integer(self._values.type):
                with suppress(pa.ArrowInvalid):
                    added = added.cast(self._values.type)
            if added.type == self._values.type or not len(self._values):
                self._values = pa.concat_arrays([self._values.cast(added.type), added])
            else:
                self._values = _to_arrow(self._values.to_pylist() + added.to_pylist())
        return self._values

    @property
    def shown(self) -> pa.Array:
        """`values` as results have them: as categories, if they were given so."""
        if len(self._shown) != self.count or not self.count:
            self._shown = in_categories(self.values, self._categories)
        return self._shown

    def __copy__(self) -> "FenceIds":
        ids = FenceIds(self.shown)
        if "numbers" in vars(self):
            ids.numbers = dict(self.numbers)
        return ids

    def __contains__(self, fence_id: Any) -> bool:
        return isinstance(fence_id, Hashable) and fence_id in self.numbers

    def get(self, number: int) -> Any:
        return self.values[number].as_py()

    def take(self, numbers: pa.Array) -> pa.Array:
        return gather(self.shown, numbers)

    def check(self, fence_id: Any) -> None:
        if not isinstance(fence_id, str | Integral):
            raise TarryError(f"a fence's id must be a whole number or text, not {fence_id!r}")
        _to_arrow([fence_id])

    def append(self, fence_id: Any) -> None:
        self.numbers[fence_id] = self.count
        self._added.append(fence_id)

    def remove(self, fence_id: Any) -> int:
        if fence_id not in self:
            raise TarryError(f"there is no fence {fence_id!r}: list(fences) gives their ids")
        return self.numbers.pop(fence_id)


def _to_arrow(values: Any) -> pa.Array:
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        array = pa.array(values if isinstance(values, list) else values.to_numpy())
        array = in_plain_type(in_one_chunk(array))
        if not (pa.types.is_null(array.type) or pa.types.is_nested(array.type)):
            return array
    try:
        return pa.array(list(map(str, values)), pa.large_string())
    except UnicodeError as error:
        raise TarryError(f"a fence's id is not Unicode text ({error}): correct it") from error
