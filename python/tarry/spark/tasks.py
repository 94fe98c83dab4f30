"""What every task keeps to."""

import os

from pyspark import TaskContext

BATCH_ROWS = 10_000


def limit_threads() -> None:
    if task := TaskContext.get():
        os.environ.setdefault("TARRY_THREADS", str(max(int(task.cpus()), 1)))
