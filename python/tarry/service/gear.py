"""The files of fences, queries and roads that a step names, as the commands read them."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from tarry.cli.flags import FENCE_OPTIONS, FILE_PARAMETERS
from tarry.cli.running import with_gear
from tarry.errors import TarryError


def with_files_read(operator: str, step: Mapping[str, Any]) -> dict[str, Any]:
    paths = _paths(step)
    how = {option: step[option] for option in (*FENCE_OPTIONS, "profile") if option in step}
    for option in how.keys() & FENCE_OPTIONS.keys() if paths.keys() <= {"roads"} else ():
        raise TarryError(f"{option} is for a file of fences: set fences, or leave it out")
    rest = {
        option: value for option, value in step.items() if option not in (*FILE_PARAMETERS, *how)
    }
    # These decide whether queries are places or areas.
    ranges = {option: step[option] for option in ("radius", "width", "height") if option in step}
    return rest | _read(operator, orjson.dumps(paths | how | ranges), *digests(step))


@lru_cache(maxsize=8)
def _read(operator: str, options: bytes, *_digests: str) -> dict[str, Any]:
    """Roads take long to read, and a pipeline is put together more than once."""
    return with_gear(operator, orjson.loads(options), {})


def digests(step: Mapping[str, Any]) -> list[str]:
    found = []
    for path in map(Path, _paths(step).values()):
        try:
            with path.open("rb") as file:
                found.append(hashlib.file_digest(file, "sha256").hexdigest())
        except OSError as error:
            raise TarryError(f"cannot read {path}: {error.strerror}. Check the path") from error
    return found


def _paths(step: Mapping[str, Any]) -> dict[str, str]:
    paths = {o: step[o] for o in FILE_PARAMETERS if step.get(o, "fences") != "fences"}
    for option in (own for own, path in paths.items() if not isinstance(path, str)):
        raise TarryError(f"{option} must be the path of a file")
    return paths
