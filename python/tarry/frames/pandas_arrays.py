"""Arrow results as pandas arrays and frames that can be edited, with few copies."""

from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tarry import _core
from tarry.frames.arrow import take
from tarry.inputs.values import is_text

# Less than this is quicker to copy.
_LEAST_LENT_BYTES = 1 << 16


def new_frame(columns: dict[Any, Any], rows: int) -> pd.DataFrame:
    # The constructor costs as much as ten thousand fixes. pandas 3 offers a way round it.
    is_ready = all(
        isinstance(c, np.ndarray | pd.arrays.ArrowExtensionArray) for c in columns.values()
    )
    if not is_ready or pd.__version__.startswith("2."):
        return pd.DataFrame(columns, copy=False)
    from pandas.api.internals import create_dataframe_from_blocks

    blocks = [
        (column.reshape(1, rows) if isinstance(column, np.ndarray) else column, np.array([place]))
        for place, column in enumerate(columns.values())
    ]
    names = _index_of(tuple(columns)).view()
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(rows), names)


def filtered(df: pd.DataFrame, kept: pa.BooleanArray) -> pd.DataFrame:
    """Some rows but not all. Columns of plain numbers and times are copied on all threads."""
    bits = _plain_columns(df)
    *copies, rows = (writable(pa.array(own)) for own in _core.filter([*bits.values()], kept))
    return _with_rows(df, rows, dict(zip(bits, copies, strict=True)))


def taken(df: pd.DataFrame, rows: Any) -> pd.DataFrame:
    """The same for rows in any order, whose array the result's index may keep."""
    indices, bits = pa.array(rows, pa.int64()), _plain_columns(df).items()
    copies = {p: writable(take(pa.chunked_array([own]), indices)) for p, own in bits}
    return _with_rows(df, writable(indices), copies)


def _plain_columns(df: pd.DataFrame) -> dict[int, pa.Array]:
    columns = enumerate(series for _, series in df.items())
    return {place: own for place, series in columns if (own := _bits(series)) is not None}


def _with_rows(df: pd.DataFrame, rows: Any, copies: dict[int, Any]) -> pd.DataFrame:
    """`copies` are those rows of its plain columns."""
    columns = [series for _, series in df.items()]
    arrays = {p: as_given(s.array.take(rows)) for p, s in enumerate(columns) if p not in copies}
    for place, copy in copies.items():
        kind = columns[place].dtype
        is_numpy = isinstance(kind, np.dtype)
        arrays[place] = copy.view(kind) if is_numpy else pd.array(copy.view("i8"), kind, copy=False)
    result = new_frame(dict(sorted(arrays.items())), len(rows))
    is_counted = isinstance(df.index, pd.RangeIndex) and df.index.equals(pd.RangeIndex(len(df)))
    result.index = pd.Index(rows, name=df.index.name, copy=False) if is_counted else df.index[rows]
    result.columns, result.attrs = df.columns, df.attrs
    return result


def _bits(series: pd.Series) -> pa.Array | None:
    kind = series.dtype
    if isinstance(kind, pd.DatetimeTZDtype):
        return pa.array(series.array.view("i8"))
    if isinstance(kind, np.dtype) and kind.kind in "biufmM" and kind.itemsize <= 8:
        return pa.array(series.values.view(f"u{kind.itemsize}"))
    return None


@lru_cache(maxsize=64)
def _index_of(names: tuple[Any, ...]) -> pd.Index:
    return pd.Index(list(names), tupleize_cols=False)


def as_given(values: Any) -> Any:
    """A frame would inspect bare objects, and might give them another type."""
    return pd.Series(values, dtype=object) if str(values.dtype) == "object" else values


def categorical(values: pd.Series, dtype: pd.CategoricalDtype) -> pd.Categorical:
    if values.dtype == dtype:
        return values.astype(dtype).array
    new = pd.Index(values.dropna().unique()).difference(dtype.categories)
    return pd.Categorical(
        values, dtype.categories.append(new) if len(new) else dtype.categories, dtype.ordered
    )


def from_result(column: pa.Array, field: pa.Field, kind: str, time_dtype: Any) -> Any:
    """A writable array. Times and durations are stored the way that the time column is."""
    time_dtype = time_dtype if kind in ("time", "duration") else None
    if isinstance(time_dtype, pd.ArrowDtype):
        return pd.arrays.ArrowExtensionArray(column)
    if kind == "measure":
        return writable(_values_under_nulls(column))
    if pa.types.is_nested(field.type):
        return column.to_numpy(zero_copy_only=False)
    if is_text(field.type) or pa.types.is_dictionary(field.type):
        return column.to_pandas().array
    if field.nullable and pa.types.is_integer(field.type):
        return pd.arrays.IntegerArray(
            writable(_values_under_nulls(column)), flags(column.is_null())
        )
    if field.nullable and pa.types.is_boolean(field.type):
        return pd.arrays.BooleanArray(flags(column), flags(column.is_null()))
    values = writable(column)
    if pa.types.is_timestamp(field.type) and field.type.tz:
        zone = getattr(time_dtype, "tz", field.type.tz)
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(zone).array
    if getattr(time_dtype, "na_value", None) is pd.NA and time_dtype.kind in "iuf":
        return pd.array(values, dtype=time_dtype)
    return values


def flags(column: pa.BooleanArray) -> Any:
    """Many times quicker than pyarrow's own conversion. The core's arrays have no offset."""
    bits = np.frombuffer(column.buffers()[1] or b"", np.uint8)
    return np.unpackbits(bits, count=len(column), bitorder="little").view(bool)


def _values_under_nulls(column: pa.Array) -> pa.Array:
    return pa.Array.from_buffers(column.type, len(column), [None, column.buffers()[1]])


def writable(column: pa.Array) -> Any:
    """The column's own memory, which pyarrow would only lend. Nothing else refers to a result's."""
    values = column.to_numpy(zero_copy_only=False)
    if values.flags.writeable:
        return values
    if values.nbytes < _LEAST_LENT_BYTES:
        return values.copy()
    interface = values.__array_interface__ | {"data": (values.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=values))
