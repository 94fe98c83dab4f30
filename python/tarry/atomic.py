"""Files that are written whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tarry.errors import TarryError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if all goes well."""
    target = path.resolve()
    try:
        with TemporaryDirectory(prefix=".tarry-", dir=target.parent) as folder:
            draft = Path(folder) / target.name
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise TarryError(
            f"cannot write {path}: {error.strerror or error}. Check its folder"
        ) from error
