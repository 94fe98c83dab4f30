"""`write`: a frame as a file, whole or not at all."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tarry.atomic import replacing
from tarry.errors import TarryError
from tarry.files import cells
from tarry.files.formats import FORMATS, as_suffix, compression_of, suffix_of
from tarry.files.geometry import located, shapes_of
from tarry.files.gpx import write_gpx
from tarry.files.json_rows import write_json_lines
from tarry.files.vector import DRIVERS, in_degrees, write_layer
from tarry.frames import from_table, wrap
from tarry.frames.geoarrow import declared_geometries, with_extension_metadata
from tarry.inputs.values import in_plain_type, is_text
from tarry.operators import is_spark
from tarry.options import as_path, flag
from tarry.progress import progress

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_BATCH_ROWS = 100_000
# These are written row by row, so they can be compressed or piped.
_LINES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
_WRITTEN = (
    *_LINES,
    *(s for s, kind in FORMATS.items() if kind in ("parquet", "arrow")),
    *DRIVERS,
    ".gpx",
)


def write(
    frame: Any,
    path: str | os.PathLike[str] | IO[bytes],
    *,
    escape: bool = True,
    format: str | None = None,
    wkid: int | str | None = None,
) -> None:
    """Save a frame. A failure leaves an existing file as it was.

    Args:
        frame: A pandas, GeoPandas, Polars or Arrow frame.
        path: A file open for bytes, or a path whose suffix chooses the format: .csv, .tsv, .txt,
            .jsonl, .parquet, .geoparquet, .arrow, .geojson, .gpkg, .kml or .gpx. The first four
            can be compressed by adding .gz, .bz2, .zst or .lz4.
        escape: Put an apostrophe before text that a spreadsheet would run as a formula. `read`
            takes it away again.
        format: A suffix such as "geojson", in place of the path's. An open file gets "csv".
        wkid: The EPSG code of the x and y columns, for formats that make geometry of them. The
            default is 4326.

    Example:
        >>> import io, pandas as pd
        >>> write(pd.DataFrame({"name": ["=1+1"], "x": [-2.5]}), file := io.BytesIO())
        >>> print(file.getvalue().decode())
        "name","x"
        "'=1+1",-2.5
    """
    if is_spark(frame):
        raise TarryError("a Spark frame may not fit on one machine: save it with its own .write")
    stream: Any = path if hasattr(path, "write") else None
    target = Path("output.csv") if stream else as_path(path)
    suffix, view, escape = written_suffix(target, format), wrap(frame), flag("escape", escape)
    try:
        table = view.to_table()
        if stream is None:
            with replacing(target) as draft:
                _write_file(table, draft, suffix, compression_of(target), escape, wkid)
        elif suffix in _LINES:
            _write_lines(table, stream, suffix, escape)
        else:
            with TemporaryDirectory() as folder:
                _write_file(
                    table, draft := Path(folder, "rows" + suffix), suffix, None, escape, wkid
                )
                with draft.open("rb") as file:
                    shutil.copyfileobj(file, stream)
    except TarryError:
        raise
    except (pa.ArrowException, ValueError, TypeError, OverflowError, RuntimeError) as error:
        raise TarryError(f"cannot write {target}: {error}. Convert or drop that column") from error


def written_suffix(path: Path, format: str | None) -> str:
    suffix = suffix_of(path) if format is None else as_suffix(format)
    if suffix not in _WRITTEN or (compression_of(path) and suffix not in _LINES):
        raise TarryError(
            f"{format or path.name!r} shows no known format to write: use {', '.join(_WRITTEN)}, "
            "and for compressed text add .gz, .bz2, .zst or .lz4"
        )
    return suffix


def _write_file(
    table: pa.Table, path: Path, suffix: str, compression: str | None, escape: bool, wkid: Any
) -> None:
    if suffix in _LINES:
        with pa.output_stream(path, compression) as stream:
            _write_lines(table, stream, suffix, escape)
    elif FORMATS[suffix] == "arrow":
        opened = pa.ipc.new_stream if suffix == ".arrows" else pa.ipc.new_file
        with opened(path, table.schema) as writer:
            writer.write_table(table.unify_dictionaries())
    elif FORMATS[suffix] == "parquet":
        _write_parquet(located(table, wkid) if suffix == ".geoparquet" else table, path)
    else:
        table = located(table, wkid) if suffix == ".gpkg" else in_degrees(located(table, wkid))
        if suffix == ".gpx":
            write_gpx(table, path)
            return
        convert: Callable[[Any], Any] = partial(_plain, times=False, lists=suffix == ".geojson")
        convert = _for_geopackage if suffix == ".gpkg" else convert
        write_layer(_converted(table, convert, keep_first_geometry=True), path, suffix, path.stem)


def _write_parquet(table: pa.Table, path: Path) -> None:
    import pyarrow.parquet as pq

    if declared_geometries(table.schema):
        from_table("geopandas", with_extension_metadata(table)).to_parquet(path)
    else:
        pq.write_table(table, path)


def _write_lines(table: pa.Table, stream: Any, suffix: str, escape: bool) -> None:
    if FORMATS[suffix] == "text":
        write_delimited(table, stream, "\t" if suffix == ".tsv" else ",", escape=escape)
        return
    for rows in _batches(_converted(table, partial(_plain, times=False, lists=True))):
        write_json_lines(rows, stream)


def write_delimited(
    table: pa.Table, stream: Any, separator: str = ",", *, escape: bool = True
) -> None:
    names = _cells(pa.array(table.column_names, pa.string()), escape).to_pylist()
    table = _converted(table, partial(_cells, escape=escape)).rename_columns(names)
    for number, rows in enumerate(_batches(table)):
        options = pyarrow.csv.WriteOptions(include_header=number == 0, delimiter=separator)
        pyarrow.csv.write_csv(rows, stream, options)


def _batches(table: pa.Table) -> Iterator[pa.Table]:
    """At least one, with progress shown between them."""
    with progress("write", len(table)) as report:
        for start in range(0, len(table) or 1, _BATCH_ROWS):
            yield table.slice(start, _BATCH_ROWS)
            if report:
                report(min(start + _BATCH_ROWS, len(table)))


def _converted(
    table: pa.Table, convert: Callable[[Any], Any], *, keep_first_geometry: bool = False
) -> pa.Table:
    """Geometry becomes WKT, and `convert` has the other columns."""
    geometries = list(declared_geometries(table.schema))
    fields, columns = [], []
    for field, column in zip(table.schema, table.columns, strict=True):
        if not (keep_first_geometry and [field.name] == geometries[:1]):
            column = _wkt(table, field.name) if field.name in geometries else convert(column)
            field = pa.field(field.name, column.type)
        fields.append(field)
        columns.append(column)
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _for_geopackage(column: Any) -> Any:
    """GDAL would drop any zone but UTC."""
    column = _plain(column, times=True, lists=False)
    is_zoned = pa.types.is_timestamp(column.type) and column.type.tz
    return column.cast(pa.timestamp(column.type.unit, "UTC")) if is_zoned else column


def _cells(column: Any, escape: bool) -> Any:
    column = _plain(column, times=True, lists=False)
    return cells.escape(column) if escape and is_text(column.type) else column


def _plain(column: Any, *, times: bool, lists: bool) -> Any:
    """In a type that any format has. `times` and `lists` say whether this one has those too."""
    column = in_plain_type(column)
    kind = column.type
    if pa.types.is_nested(kind) and not lists:
        dump = partial(json.dumps, default=str, ensure_ascii=False)
        return pa.array([None if v is None else dump(v) for v in column.to_pylist()], pa.string())
    if pa.types.is_large_binary(kind) or pa.types.is_null(kind):
        return column.cast(pa.large_string())
    if pa.types.is_floating(kind) and lists:
        # JSON has no NaN.
        return pc.if_else(pc.is_finite(column), column, None)
    if pa.types.is_duration(kind):
        ticks = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, _TICKS_PER_SECOND[kind.unit])
    if pa.types.is_timestamp(kind):
        column = _coarsest(column)
        return (
            column
            if times
            else pc.strftime(column, "%Y-%m-%dT%H:%M:%S" + ("%Ez" if kind.tz else ""))
        )
    return column


def _coarsest(times: Any) -> Any:
    """With no more decimals than they have."""
    for unit in _TICKS_PER_SECOND:
        with suppress(pa.ArrowInvalid):
            return times.cast(pa.timestamp(unit, times.type.tz))
    return times


def _wkt(table: pa.Table, name: str) -> pa.Array:
    return pa.array(shapes_of(table, name).to_wkt(rounding_precision=-1), pa.large_string())
