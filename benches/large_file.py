"""Time and peak memory of `tarry stay` on a very large Parquet file of simulated fixes.

The answer is checked against one call on the whole frame, which takes about 60 bytes a row.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import tarry
from fleet import ID_KINDS, fleet
from harness import agree, describe_machine, header, in_new_process, row, status_megabytes
from tarry.cli import main as command

ORDERS = ("feed", "few-late", "newest-first")
BLOCK_ROWS = 5_000_000
TRACKS = 10_000
LATE_ROWS = 20


def write_feed(path: Path, rows: int, order: str, ids: str) -> None:
    """One block of a feed again and again, each time later. Late rows are of each block."""
    block = pa.table(fleet(min(rows, BLOCK_ROWS), TRACKS, "feed", ids))
    span = pc.subtract(block["timestamp"][-1], block["timestamp"][0])
    if order == "few-late":
        is_late = np.zeros(len(block), bool)
        is_late[np.random.default_rng(0).choice(len(block), LATE_ROWS)] = True
        block = block.take(np.argsort(is_late, kind="stable"))
    numbers = range(rows // len(block))
    with pq.ParquetWriter(path, block.schema) as writer:
        for number in reversed(numbers) if order == "newest-first" else numbers:
            times = pc.add(block["timestamp"], pc.multiply(span, number))
            writer.write_table(block.set_column(1, "timestamp", times))


def by_command(path: Path, output: Path) -> tuple[float, float]:
    start = time.perf_counter()
    agree("the exit status", command(["stay", str(path), "-o", str(output)]), 0)
    return time.perf_counter() - start, status_megabytes("VmHWM")


def by_frame(path: Path, output: Path) -> tuple[float, float]:
    start = time.perf_counter()
    tarry.write(tarry.stay(tarry.read(path, backend="arrow")), output)
    return time.perf_counter() - start, status_megabytes("VmHWM")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000_000)
    parser.add_argument("--orders", choices=ORDERS, nargs="+", default=ORDERS)
    parser.add_argument("--ids", choices=ID_KINDS, default="mmsi")
    args = parser.parse_args()
    describe_machine("pyarrow")
    header("order", "file, GB", "stays", "command, s", "peak, GB", "whole frame, s", "peak, GB")
    with TemporaryDirectory() as folder:
        path, ours, whole = (Path(folder, f"{name}.parquet") for name in ("in", "ours", "whole"))
        for order in args.orders:
            in_new_process(write_feed, path, args.rows, order, args.ids)
            seconds, megabytes = in_new_process(by_command, path, ours)
            whole_seconds, whole_megabytes = in_new_process(by_frame, path, whole)
            stays = pq.read_table(ours)
            agree("the whole frame", stays.equals(pq.read_table(whole)), True)
            cells = [order, f"{path.stat().st_size / 1e9:.1f}", f"{len(stays):,}"]
            cells += [f"{seconds:.0f}", f"{megabytes / 1e3:.1f}" + " (over 4)" * (megabytes > 4e3)]
            row([*cells, f"{whole_seconds:.0f}", f"{whole_megabytes / 1e3:.1f}"])


if __name__ == "__main__":
    main()
