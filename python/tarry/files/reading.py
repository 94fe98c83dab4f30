"""`read`: one file or many as a frame."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from tarry.errors import TarryError
from tarry.files.cells import type_columns
from tarry.files.dates import parse_time_columns
from tarry.files.delimited import read_delimited
from tarry.files.formats import format_of
from tarry.frames import from_table
from tarry.frames.geoarrow import declared_geometries, with_extension_metadata
from tarry.inputs.names import Role, mentioning, plain
from tarry.options import choice

Backend: TypeAlias = Literal["pandas", "polars", "arrow"]
PathLike: TypeAlias = str | os.PathLike[str]


def read(
    path: PathLike | Sequence[PathLike],
    *,
    dayfirst: bool | None = None,
    backend: Backend = "pandas",
    separator: str | None = None,
    encoding: str = "utf-8",
    track_id_field: str | Sequence[str] | None = None,
    time_field: str | None = None,
) -> Any:
    """Read delimited text or Parquet, with its times parsed.

    Args:
        path: A file, a pattern such as "days/*.csv", or a list of either.
        dayfirst: Whether 03/04/2021 is in April. It is needed only where the dates do not show.
        backend: The kind of frame to return.
        separator: What divides the cells of text, if not a comma, semicolon, tab or bar.
        encoding: The encoding of text.
        track_id_field: Columns to keep exactly as written, besides those named like ids.
        time_field: The column to parse as times, if its name does not show it.
    """
    choice("backend", backend, Backend)
    files = _find_files([path] if isinstance(path, str | os.PathLike) else path)
    ids = [track_id_field] if isinstance(track_id_field, str) else list(track_id_field or [])
    tables, untyped = [], set()
    for file in files:
        try:
            if format_of(file) == "parquet":
                tables.append(pq.read_table(file))
            else:
                table, names = read_delimited(file, separator, encoding, ids, time_field)
                tables.append(table)
                untyped |= names
        except (OSError, pa.ArrowException) as error:
            raise TarryError(
                f"cannot read {file}: {str(error).rstrip('.')}. Check that the file is whole, and "
                "is what its name says"
            ) from error
    if len({format_of(file) for file in files}) > 1:
        tables = [
            parse_time_columns(type_columns(t, untyped, ids), time_field, dayfirst) for t in tables
        ]
    table = type_columns(_concatenate(tables, files), untyped, ids)
    return _convert(parse_time_columns(table, time_field, dayfirst), backend)


def _find_files(patterns: Sequence[PathLike]) -> list[Path]:
    files: dict[Path, Path] = {}
    for pattern in (Path(pattern).expanduser() for pattern in patterns):
        # Path.glob takes no absolute patterns.
        matches = [pattern] if pattern.exists() else sorted(glob.glob(str(pattern), recursive=True))  # noqa: PTH207
        if not matches:
            raise TarryError(f"there is no file {pattern}: check the path")
        files |= {Path(match).resolve(): Path(match) for match in matches}
    if not files:
        raise TarryError("no file was named: give a path")
    return list(files.values())


def _concatenate(tables: list[pa.Table], files: list[Path]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    spelling = {plain(name): name for name in reversed(tables[0].column_names)}
    for index, (table, file) in enumerate(zip(tables, files, strict=True)):
        known = set(tables[0].column_names)
        names = [
            name if name in known else spelling.get(plain(name), name)
            for name in table.column_names
        ]
        tables[index] = table = table.rename_columns(names)
        roles: tuple[Role, ...] = ("time", "x", "y", "geometry")
        if not mentioning("track", names) and all(
            any(mentioning(r, [n]) for r in roles) for n in names
        ):
            # Each file alone would be one track.
            tables[index] = table.add_column(0, "track_id", pa.repeat(str(file), len(table)))
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise TarryError(f"the files do not fit together ({error}): read them apart") from error


def _convert(table: pa.Table, backend: Backend) -> Any:
    geometries = declared_geometries(table.schema)
    if backend == "arrow":
        return table
    if geometries:
        table = with_extension_metadata(table, geometries)
    if backend == "polars":
        return from_table("polars", table)
    if geometries:
        return from_table("geopandas", table)
    import pandas as pd

    df = table.to_pandas()
    for index, column in enumerate(table.columns):
        # As floats, long ids would lose digits and merge.
        name = table.field(index).name
        if pa.types.is_int64(column.type) and column.null_count and name in df:
            df[name] = pd.Int64Dtype().__from_arrow__(column)
    return df
