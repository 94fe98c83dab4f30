"""Values of any kind to Arrow, and results back to that kind."""

import sys
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarry.errors import TarryError


def is_single(values: Any) -> bool:
    return values is None or np.isscalar(values)


def to_arrow(values: Any, what: str) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    try:
        if library(values) == "polars":
            return pa.chunked_array(values)
        if isinstance(values, np.ndarray):
            return pa.array(values.ravel())
        if not (is_single(values) or isinstance(values, list | tuple) or np.ndim(values) == 1):
            raise TypeError(f"this is a {type(values).__name__}")
        return pa.array([values] if is_single(values) else values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError, ValueError) as error:
        raise TarryError(f"{what} must be a value or an array of one type: {error}") from error


def like(given: Any, result: pa.ChunkedArray) -> Any:
    if is_single(given):
        return result[0].as_py()
    if isinstance(given, pa.Array | pa.ChunkedArray):
        return result if isinstance(given, pa.ChunkedArray) else result.combine_chunks()
    if library(given) == "polars":
        return sys.modules["polars"].from_arrow(result, rechunk=False)
    if library(given) == "pandas" and hasattr(given, "iloc"):
        nullable = {pa.int64(): sys.modules["pandas"].Int64Dtype()} if result.null_count else {}
        return result.to_pandas(types_mapper=nullable.get).set_axis(given.index)
    if isinstance(given, list | tuple):
        return result.to_pylist()
    return _to_numpy(result).reshape(np.shape(given))


def library(values: Any) -> str:
    return type(values).__module__.partition(".")[0]


def _to_numpy(result: pa.ChunkedArray) -> Any:
    if pa.types.is_integer(result.type):
        return result.fill_null(-1).to_numpy().copy()
    if pa.types.is_floating(result.type):
        return result.to_numpy().copy()
    # numpy's own text is a fixed number of 4-byte characters, so no string object is ever made.
    shortest, longest = pc.min_max(pc.binary_length(result)).as_py().values()
    width = max(longest or 0, 1)
    if result.null_count or shortest != width:
        result = pc.ascii_rpad(result.fill_null(""), width, "\0")
    characters = [
        np.frombuffer(c.buffers()[2], np.uint8, len(c) * width) for c in result.chunks if len(c)
    ]
    return np.concatenate([np.empty(0, np.uint8), *characters], dtype=np.uint32).view(f"U{width}")
