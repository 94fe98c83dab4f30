"""`read`: one file or many as a frame."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pyarrow as pa

from tarry.errors import TarryError
from tarry.files.cells import type_columns
from tarry.files.dates import parse_time_columns
from tarry.files.delimited import read_delimited
from tarry.files.formats import format_of
from tarry.files.parquet import parts_of, read_parquet
from tarry.frames import from_table
from tarry.frames.geoarrow import declared_geometries
from tarry.inputs.names import Role, named, plain
from tarry.options import as_path, choice, flag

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
        path: A file, a folder of Parquet, a pattern such as "days/*.csv", or a list of those.
        dayfirst: Whether 03/04/2021 is in April. It is needed only where the dates do not show.
        backend: The kind of frame to return.
        separator: What divides the cells of text, if not a comma, semicolon, tab or bar.
        encoding: The encoding of text.
        track_id_field: Columns to keep exactly as written, besides those named like ids.
        time_field: The column to parse as times, if its name does not show it.
    """
    choice("backend", backend, Backend)
    dayfirst = None if dayfirst is None else flag("dayfirst", dayfirst)
    sources = _find(path if isinstance(path, list | tuple) else [path])
    ids = [track_id_field] if isinstance(track_id_field, str) else list(track_id_field or [])
    files = [file for s in sources for file in (parts_of(s) if s.is_dir() else [s])]
    if not files:
        raise TarryError(
            f"{path} holds no Parquet file: name files, or a pattern such as days/*.csv"
        )

    tables, untyped = [], set()
    for file in files:
        try:
            if format_of(file) == "parquet":
                table, texts = read_parquet(file)
            else:
                table = read_delimited(file, separator, encoding, ids, time_field)
                texts = set(table.column_names)
        except (OSError, pa.ArrowException) as error:
            raise TarryError(
                f"cannot read {file}: {str(error).rstrip('.')}. Check that the file is whole, and "
                "is what its name says"
            ) from error
        tables.append(table)
        untyped |= texts
    if files == sources and len(files) > 1 and all(map(_is_one_track, tables)):
        pairs = zip(tables, files, strict=True)
        tables = [t.add_column(0, "track_id", pa.repeat(str(file), len(t))) for t, file in pairs]

    # Types are settled last, so that every file's values have a say.
    table = type_columns(_concatenate(tables, files), untyped, ids)
    return _convert(parse_time_columns(table, time_field, dayfirst), backend)


def _find(patterns: Sequence[Any]) -> list[Path]:
    found: dict[Path, Path] = {}
    for pattern in map(as_path, patterns):
        # Path.glob takes no absolute patterns.
        matches = [str(pattern)] if pattern.exists() else glob.glob(str(pattern), recursive=True)  # noqa: PTH207
        if not matches:
            raise TarryError(f"there is no file {pattern}: check the path")
        found |= {Path(match).resolve(): Path(match) for match in sorted(matches)}
    return list(found.values())


def _is_one_track(table: pa.Table) -> bool:
    """Whether it has nothing but a time and a position."""
    roles: tuple[Role, ...] = ("time", "x", "y", "geometry")
    return all(any(named(role, [name]) for role in roles) for name in table.column_names)


def _concatenate(tables: list[pa.Table], files: list[Path]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    spelling = {plain(name): name for name in reversed(tables[0].column_names)}
    spelling |= {name: name for name in tables[0].column_names}
    for index, table in enumerate(tables):
        if declared_geometries(table.schema) != declared_geometries(tables[0].schema):
            raise TarryError(
                f"{files[index]} is in another coordinate system than {files[0]}: read them apart"
            )
        names = [spelling.get(n) or spelling.get(plain(n), n) for n in table.column_names]
        tables[index] = table if names == table.column_names else table.rename_columns(names)
    # A column that is text in one file is text in all, until its type is settled.
    texts = {field.name for table in tables for field in table.schema if field.type == pa.string()}
    try:
        schemas = [
            [f.with_type(pa.string()) if f.name in texts else f for f in t.schema] for t in tables
        ]
        pairs = zip(tables, schemas, strict=True)
        tables = [table.cast(pa.schema(fields, table.schema.metadata)) for table, fields in pairs]
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise TarryError(f"the files do not fit together ({error}): read them apart") from error


def _convert(table: pa.Table, backend: Backend) -> Any:
    if backend != "pandas":
        return from_table("table" if backend == "arrow" else backend, table)
    df = from_table("geopandas" if declared_geometries(table.schema) else "pandas", table)
    for name, column in zip(table.column_names, table.columns, strict=True):
        # As floats, long ids would lose digits and merge.
        if column.type in (pa.int64(), pa.uint64()) and column.null_count and name in df:
            import pandas as pd

            kind = pd.Int64Dtype() if column.type == pa.int64() else pd.UInt64Dtype()
            df[name] = kind.__from_arrow__(column)
    return df
