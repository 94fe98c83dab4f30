"""Parquet and Arrow files."""

import json
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from tarry.files.settings import Settings
from tarry.files.sources import Source
from tarry.frames.geoarrow import with_extension_metadata

# Spark keeps its own schema there, and trusts that over the file's.
SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(source: Source, settings: Settings) -> pa.Table:
    import pyarrow.parquet as pq

    file = source.path_or_bytes()
    with pq.ParquetFile(pa.BufferReader(file) if isinstance(file, bytes) else file) as parquet:
        return with_extension_metadata(with_spark_zones(parquet.read()))


def with_spark_zones(table: pa.Table) -> pa.Table:
    """Spark writes moments as INT96, which pyarrow takes for times with no zone."""
    moments = set()
    with suppress(ValueError, LookupError, TypeError):
        fields = json.loads(table.schema.metadata[SPARK_SCHEMA])["fields"]
        moments = {field["name"] for field in fields if field["type"] == "timestamp"}
    for index, field in enumerate(table.schema):
        if field.name in moments and field.type == pa.timestamp("ns"):
            table = table.set_column(
                index, field.name, table[index].cast(pa.timestamp("ns", "UTC"))
            )
    return table


def read_arrow(source: Source, settings: Settings) -> pa.Table:
    content = source.read()
    opened = pa.ipc.open_file if content.startswith(b"ARROW1") else pa.ipc.open_stream
    return opened(content).read_all()


def partition_values(path: Path) -> dict[str, str | None]:
    """What folders named `key=value` say of a file. pyarrow would make 7 of 007."""
    pairs = (re.fullmatch(r"([^=]+)=(.*)", name) for name in path.parent.parts)
    return {unquote(p[1]): None if p[2] == _NULL_PARTITION else unquote(p[2]) for p in pairs if p}
