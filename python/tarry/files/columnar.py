"""Parquet and Arrow files."""

import re
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from tarry.files.settings import Settings
from tarry.files.sources import Source
from tarry.frames.geoarrow import with_extension_metadata

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(source: Source, settings: Settings) -> pa.Table:
    import pyarrow.parquet as pq

    file = source.path_or_bytes()
    with pq.ParquetFile(pa.BufferReader(file) if isinstance(file, bytes) else file) as parquet:
        return with_extension_metadata(parquet.read())


def read_arrow(source: Source, settings: Settings) -> pa.Table:
    content = source.read()
    opened = pa.ipc.open_file if content.startswith(b"ARROW1") else pa.ipc.open_stream
    return opened(content).read_all()


def partition_values(path: Path) -> dict[str, str | None]:
    """What folders named `key=value` say of a file. pyarrow would make 7 of 007."""
    pairs = (re.fullmatch(r"([^=]+)=(.*)", name) for name in path.parent.parts)
    return {unquote(p[1]): None if p[2] == _NULL_PARTITION else unquote(p[2]) for p in pairs if p}
