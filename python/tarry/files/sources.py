"""Paths, patterns, folders, archives and open files, each as the files that it stands for."""

import glob
import io
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from tarry.errors import TarryError
from tarry.files.formats import (
    ARCHIVES,
    FORMATS,
    SHEETS,
    compression_of,
    suffix_of,
    suffix_shown_by,
    unknown_format,
)
from tarry.options import as_path

_NOTES = re.compile(
    r"(?i)((read_?me|licen[cs]e|copying|citation)[\w -]*|notes|labels|metadata|manifest)"
    r"\.(txt|xml|json)(\.\w+)?|.*\.(shp|aux)\.xml"
)


@dataclass
class Source:
    """One file. Its `path` is only a name if it has `content`."""

    path: Path
    content: Callable[[], bytes] | None = None
    size: int = 0
    suffix: str = ""
    compression: str | None = None
    # Whether it is a piece of one table, cut wherever its writer liked.
    is_part: bool = False
    _raw: Any = None

    def __str__(self) -> str:
        return str(self.path)

    @contextmanager
    def open(self) -> Iterator[Any]:
        self._raw = pa.BufferReader(self.content()) if self.content else pa.OSFile(str(self.path))
        try:
            with pa.input_stream(self._raw, self.compression) as stream:
                yield stream
        finally:
            self._raw = None

    def read(self, size: int | None = None) -> bytes:
        with self.open() as stream:
            return bytes(stream.read(size))

    def path_or_bytes(self) -> Path | bytes:
        return self.read() if self.content or self.compression else self.path

    def position(self) -> int:
        """How far it has been read, for a progress bar on another thread."""
        try:
            return int(self._raw.tell())
        except (AttributeError, ValueError, OSError):
            return 0


def find_sources(given: Sequence[Any], suffix: str | None) -> list[Source]:
    """In order, and each once. `suffix` overrides what their names say."""
    found: dict[object, list[Source]] = {}
    for item in given:
        if isinstance(item, Source):
            found[id(item)] = [item]
            continue
        if hasattr(item, "read"):
            name = getattr(item, "name", None)
            found[id(item)] = _from_stream(item, name if isinstance(name, str) else "input", suffix)
            continue
        pattern = as_path(item)
        # Path.glob takes no absolute patterns, and Path.exists fails on a name that is too long.
        matches = (
            [str(pattern)] if os.path.exists(pattern) else glob.glob(str(pattern), recursive=True)  # noqa: PTH110, PTH207
        )
        if not matches:
            raise TarryError(f"there is no file {str(pattern)[:300]}: check the path")
        for path in map(Path, sorted(matches)):
            with naming_faults(path):
                found[path.resolve()] = _from_path(path, suffix)
    # A pattern can match a folder and the files in it too.
    loose = {key for key, own in found.items() if isinstance(key, Path) and not key.is_dir()}
    return [
        source
        for key, own in found.items()
        for source in own
        if key in loose or source.content or source.path.resolve() not in loose
    ]


@contextmanager
def naming_faults(file: object) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, pa.ArrowException, zipfile.BadZipFile, RuntimeError) as error:
        # After a semicolon, GDAL gives advice that is for its own users.
        cause = str(error).partition(".; ")[0].rstrip(".")[:300]
        raise TarryError(
            f"cannot read {file}: {cause}. Check that the file is whole, and is what its name says"
        ) from error


def _from_path(path: Path, suffix: str | None) -> list[Source]:
    if path.is_dir():
        names = [file.relative_to(path) for file in path.rglob("*") if file.is_file()]
        return [
            replace(source, is_part=source.is_part or FORMATS[source.suffix] == "parquet")
            for name in _data_among(names, path, suffix)
            for source in _from_path(path / name, suffix)
        ]
    if not path.is_file():
        # A pipe can be read only once.
        with path.open("rb") as pipe:
            return _from_stream(pipe, str(path), suffix)
    return _identified(Source(path, size=path.stat().st_size), suffix)


def _from_stream(stream: Any, name: str, suffix: str | None) -> list[Source]:
    with naming_faults(name):
        content = stream.read()
        content = content.encode() if isinstance(content, str) else content
        # An open file may have been decompressed already, so its name shows nothing.
        source = Source(Path(name), lambda: content, len(content))
        return _identified(source, suffix, by_name=False)


def _identified(source: Source, suffix: str | None, *, by_name: bool = True) -> list[Source]:
    own = suffix_of(source.path) if by_name else ""
    if own:
        source.compression = compression_of(source.path)
    else:
        source.compression = compression_of(Path("file" + suffix_shown_by(source.read(64))))
        own = suffix_shown_by(source.read(1024))
    if own in ARCHIVES:
        return _from_archive(source, suffix)
    source.suffix, source.is_part = suffix or own, source.path.name.startswith("part-")
    if source.suffix not in FORMATS:
        raise unknown_format(source.path)
    return [source]


def _from_archive(source: Source, suffix: str | None) -> list[Source]:
    # Only the member in hand is kept in memory.
    @lru_cache(maxsize=1)
    def unpack(name: str) -> bytes:
        with source.open() as stream, zipfile.ZipFile(stream) as archive:
            return (
                _shapefile(archive, name) if name.lower().endswith(".shp") else archive.read(name)
            )

    with source.open() as stream, zipfile.ZipFile(stream) as archive:
        members = {Path(m.filename): m for m in archive.infolist() if not m.is_dir()}
    names = _data_among(list(members), source.path, suffix)
    sources = [
        Source(source.path / name, partial(unpack, members[name].filename), members[name].file_size)
        for name in names
    ]
    return [found for member in sources for found in _identified(member, suffix)]


def _shapefile(archive: zipfile.ZipFile, name: str) -> bytes:
    """With its companion files at the top of a zip, which is the only place that GDAL looks."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as flat:
        for member in archive.namelist():
            if member.rpartition(".")[0] == name.rpartition(".")[0]:
                flat.writestr(Path(member).name, archive.read(member))
    return content.getvalue()


def _data_among(names: list[Path], folder: Path, suffix: str | None) -> list[Path]:
    """Without the notes that writers leave beside their data. No other data is passed over."""
    names = sorted(name for name in names if not any(part[0] in "._" for part in name.parts))
    known = [name for name in names if suffix_of(name) in FORMATS]
    sidecars = {name.with_suffix(".xml") for name in known if name.suffix.lower() == ".shp"}
    data = [own for own in known if not (_NOTES.fullmatch(own.name) or own in sidecars)] or known
    if not (data := data or (names if suffix else [])):
        raise TarryError(f"{folder} holds no file of a known format: name the files, or set format")
    # Another kind of file may be a copy, a description or more data.
    others = [name for name in names if suffix_of(name) in (*ARCHIVES, *SHEETS)]
    kinds = {_kind(suffix_of(name)): name for name in [*data, *others]}
    if len(kinds) > 1 and known:
        first, second = list(kinds.values())[:2]
        raise TarryError(
            f"{folder} holds files of different kinds, such as {first} and {second}: name those "
            "to read with a pattern, after unpacking any zip"
        )
    return data


def _kind(suffix: str) -> str:
    return suffix if suffix in (".txt", ".xml") else FORMATS.get(suffix, suffix)
