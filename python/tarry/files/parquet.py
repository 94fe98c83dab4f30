"""Parquet files, alone or as the parts of a folder."""

import re
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from tarry.frames.geoarrow import with_extension_metadata

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def parts_of(folder: Path) -> list[Path]:
    """Spark and others keep their own notes under names that begin with a dot or an underscore."""
    parts = sorted(folder.rglob("*.parquet"))
    return [p for p in parts if not any(name[0] in "._" for name in p.relative_to(folder).parts)]


def partition_values(path: Path) -> dict[str, str | None]:
    """What folders named `key=value` say of a file. pyarrow would make 7 of 007."""
    pairs = (re.fullmatch(r"([^=]+)=(.*)", name) for name in path.parent.parts)
    return {unquote(p[1]): None if p[2] == _NULL_PARTITION else unquote(p[2]) for p in pairs if p}


def read_parquet(path: Path) -> tuple[pa.Table, set[str]]:
    """The table, and which of its columns are text from the path."""
    with pq.ParquetFile(path) as file:
        table = with_extension_metadata(file.read())
    values = {k: v for k, v in partition_values(path).items() if k not in table.column_names}
    for name, value in values.items():
        table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(table)))
    return table, set(values)
