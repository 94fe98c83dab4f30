"""A progress bar for files that take long to read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread

from tarry import progress
from tarry.files.sources import Source

# With fewer, a second has gone on imports, and a bar would only leave a blank in a notebook.
_LEAST_BYTES = 10_000_000


@contextmanager
def watching(sources: Sequence[Source], finished: Sequence[object]) -> Iterator[None]:
    """`finished` grows by one for each source. The readers never call back, so this looks."""
    total = sum(source.size for source in sources)
    if total < _LEAST_BYTES or not progress.is_watched():
        yield
        return
    over = Event()

    def watch() -> None:
        if over.wait(progress.QUIET_SECONDS):
            return
        from tqdm import tqdm

        with tqdm(desc="read", total=total, unit="B", unit_scale=True, leave=False) as bar:
            while not over.wait(0.1):
                count = len(finished)
                done = sum(source.size for source in sources[:count])
                done += sum(source.position() for source in sources[count : count + 1])
                bar.update(max(done - bar.n, 0))

    thread = Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
