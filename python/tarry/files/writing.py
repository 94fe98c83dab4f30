"""`write`: a frame as a file, whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from tarry.atomic import replacing
from tarry.errors import TarryError, require
from tarry.files import cells
from tarry.files.formats import compression_of, format_of, suffix_of
from tarry.frames import wrap
from tarry.frames.geoarrow import declared_geometries
from tarry.inputs.values import in_plain_type, is_text
from tarry.operators import is_spark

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
    path = Path(path).expanduser()
    kind = format_of(path)
    try:
        with replacing(path) as draft:
            if kind == "text":
                separator = "\t" if suffix_of(path) == ".tsv" else ","
                with pa.output_stream(draft, compression_of(path)) as stream:
                    write_delimited(wrap(frame).to_table(), stream, separator, escape=escape)
            elif hasattr(type(frame), "to_wkb"):
                frame.to_parquet(draft)
            else:
                pq.write_table(wrap(frame).to_table(), draft)
    except pa.ArrowException as error:
        raise TarryError(f"cannot write {path}: {error}. Convert or drop that column") from error


def write_delimited(
    table: pa.Table, stream: Any, separator: str = ",", *, escape: bool = True
) -> None:
    geometries = declared_geometries(table.schema)
    columns = [
        _wkt(column) if name in geometries else _printable(column, escape)
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    names = _printable(pa.array(table.column_names, pa.string()), escape).to_pylist()
    options = pyarrow.csv.WriteOptions(delimiter=separator)
    pyarrow.csv.write_csv(pa.Table.from_arrays(columns, names=names), stream, options)


def _printable(column: Any, escape: bool) -> Any:
    column = in_plain_type(column)
    kind = column.type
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


def _wkt(column: pa.ChunkedArray) -> pa.Array:
    shapely = require("shapely", extra="geo")
    shapes = shapely.from_wkb(column.to_numpy(zero_copy_only=False))
    return pa.array(shapely.to_wkt(shapes, rounding_precision=-1), pa.large_string())
