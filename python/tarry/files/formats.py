"""What a file's name says about its format."""

from pathlib import Path
from typing import Literal

from tarry.errors import TarryError

Format = Literal["text", "parquet"]

_FORMATS: dict[str, Format] = {
    ".csv": "text",
    ".tsv": "text",
    ".txt": "text",
    ".parquet": "parquet",
    ".geoparquet": "parquet",
    ".pq": "parquet",
}
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}


def compression_of(path: Path) -> str | None:
    return _COMPRESSIONS.get(path.suffix.lower())


def suffix_of(path: Path) -> str:
    """The suffix that names the format, in lower case."""
    return (path.with_suffix("") if compression_of(path) else path).suffix.lower()


def format_of(path: Path) -> Format:
    found = _FORMATS.get(suffix_of(path))
    if found is None or (found == "parquet" and compression_of(path)):
        raise TarryError(
            f"the name {path.name!r} shows no known format: use {', '.join(_FORMATS)}, "
            f"and for compressed text add {', '.join(_COMPRESSIONS)}"
        )
    return found
