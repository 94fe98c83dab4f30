"""`write`: a frame as a file, whole or not at all."""

import json
import os
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from tarry.atomic import replacing
from tarry.errors import TarryError
from tarry.files import cells
from tarry.files.formats import compression_of, format_of, suffix_of
from tarry.frames import from_table, wrap
from tarry.frames.geoarrow import declared_geometries, with_extension_metadata
from tarry.inputs.values import in_plain_type, is_text
from tarry.operators import is_spark
from tarry.options import as_path

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def write(frame: Any, path: str | os.PathLike[str], *, escape: bool = True) -> None:
    """Save a frame as delimited text or Parquet. A failure leaves an existing file as it was.

    Args:
        frame: A pandas, GeoPandas, Polars or Arrow frame.
        path: Its suffix chooses the format: .csv, .tsv, .txt or .parquet. Text can be compressed
            by adding .gz, .bz2, .zst or .lz4.
        escape: Put an apostrophe before text that a spreadsheet would run as a formula. `read`
            takes it away again.
    """
    if is_spark(frame):
        raise TarryError("a Spark frame may not fit on one machine: save it with its own .write")
    path = as_path(path)
    kind, view = format_of(path), wrap(frame)
    try:
        table = view.to_table()
        with replacing(path) as draft:
            if kind == "text":
                separator = "\t" if suffix_of(path) == ".tsv" else ","
                with pa.output_stream(draft, compression_of(path)) as stream:
                    write_delimited(table, stream, separator, escape=escape)
            elif declared_geometries(table.schema):
                from_table("geopandas", with_extension_metadata(table)).to_parquet(draft)
            else:
                pq.write_table(table, draft)
    except TarryError:
        raise
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise TarryError(f"cannot write {path}: {error}. Convert or drop that column") from error


def write_delimited(
    table: pa.Table, stream: Any, separator: str = ",", *, escape: bool = True
) -> None:
    geometries = declared_geometries(table.schema)
    columns = [
        _wkt(table, name) if name in geometries else _printable(column, escape)
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    names = _printable(pa.array(table.column_names, pa.string()), escape).to_pylist()
    options = pyarrow.csv.WriteOptions(delimiter=separator)
    pyarrow.csv.write_csv(pa.Table.from_arrays(columns, names=names), stream, options)


def _printable(column: Any, escape: bool) -> Any:
    column = in_plain_type(column)
    kind = column.type
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_struct(kind):
        dump = partial(json.dumps, default=str, ensure_ascii=False)
        return pa.array([None if v is None else dump(v) for v in column.to_pylist()], pa.string())
    if is_text(kind):
        return cells.escape(column) if escape else column
    if pa.types.is_duration(kind):
        ticks = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, _TICKS_PER_SECOND[kind.unit])
    if pa.types.is_timestamp(kind):
        # No more decimals than the times have.
        for unit in _TICKS_PER_SECOND:
            with suppress(pa.ArrowInvalid):
                return column.cast(pa.timestamp(unit, kind.tz))
    return column


def _wkt(table: pa.Table, name: str) -> pa.Array:
    shapes = from_table("geopandas", with_extension_metadata(table).select([name]))[name]
    return pa.array(shapes.to_wkt(rounding_precision=-1), pa.large_string())
