"""What a file's name, or failing that its first bytes, say about its format."""

import os
import re
from pathlib import Path
from typing import Literal, TypeAlias

from tarry.errors import TarryError

Format: TypeAlias = Literal[
    "text", "parquet", "arrow", "json", "xml", "plt", "gtfs_realtime", "vector"
]

_SUFFIXES: dict[Format, str] = {
    "text": ".csv .tsv .txt",
    "parquet": ".parquet .geoparquet .pq",
    "arrow": ".arrow .arrows .feather",
    "json": ".geojson .json .jsonl .ndjson .geojsonl",
    "xml": ".gpx .kml .xml",
    "plt": ".plt",
    "gtfs_realtime": ".pb",
    "vector": ".gpkg .shp .fgb",
}
FORMATS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
ARCHIVES = (".zip", ".kmz")
SHEETS = (".xlsx", ".xls", ".ods")
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}

_ADVICE = {
    ".pbf": "if it is OpenStreetMap's, give it as the roads; if GTFS Realtime, set format to 'pb'",
    **dict.fromkeys(SHEETS, "save the sheet as CSV"),
}
_SIGNATURES = {
    rb"\x1f\x8b": ".gz",
    rb"BZh\d1AY": ".bz2",
    rb"\x28\xb5\x2f\xfd": ".zst",
    rb"\x04\x22\x4d\x18": ".lz4",
    rb"PK\x03\x04": ".zip",
    rb"PAR1": ".parquet",
    rb"ARROW1|\xff{4}": ".arrow",
    rb"SQLite format": ".gpkg",
    rb"Geolife trajectory": ".plt",
    # A header, and in it the version.
    rb"(?s)\x0a.\x0a[\x01-\x05]\d": ".pb",
    rb"(\xef\xbb\xbf)?\s*[{[\x1e]": ".json",
    rb"(\xef\xbb\xbf)?\s*<": ".xml",
}


def compression_of(path: Path) -> str | None:
    return _COMPRESSIONS.get(path.suffix.lower())


def suffix_of(path: Path) -> str:
    """The suffix that names the format, in lower case."""
    return (path.with_suffix("") if compression_of(path) else path).suffix.lower()


def is_road_file(file: object) -> bool:
    return isinstance(file, str | os.PathLike) and str(file).lower().endswith(".osm.pbf")


def as_suffix(format: object) -> str:
    """The option `format` is the suffix that the file might have had."""
    suffix = "." + str(format).lower().lstrip(".")
    if suffix not in FORMATS:
        known = ", ".join(suffix[1:] for suffix in FORMATS)
        raise TarryError(f"format must be one of {known}, not {format!r}")
    return suffix


def suffix_shown_by(head: bytes) -> str:
    return next((suffix for mark, suffix in _SIGNATURES.items() if re.match(mark, head)), ".csv")


def unknown_format(path: Path) -> TarryError:
    advice = _ADVICE.get(suffix_of(path), f"set format, or use one of {', '.join(FORMATS)}")
    return TarryError(f"the name {path.name!r} shows no known format: {advice}")
