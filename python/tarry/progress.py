"""A progress bar for long calls, where a person is watching."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

QUIET_SECONDS = 1.0


def is_watched() -> bool:
    # A program can import ipykernel, and still be no notebook.
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return hasattr(shell, "kernel") or bool(sys.stderr and sys.stderr.isatty())


@contextmanager
def progress(label: str, rows: int) -> Iterator[Callable[[int], None] | None]:
    """Give a function to call with the number of rows done, or None if nobody would see."""
    if not is_watched():
        yield None
        return
    began = time.monotonic()
    bar: Any = None

    def report(done: int) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(max(done - bar.n, 0))
        elif time.monotonic() - began >= QUIET_SECONDS:
            from tqdm import tqdm

            bar = tqdm(
                desc=label, total=rows, initial=done, unit=" rows", unit_scale=True, leave=False
            )

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()
