"""Runs contenders side by side: answers compared, then time, then peak memory."""

import ctypes
import gc
import os
import platform
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

# A quick call repeats for this long in each of its turns.
TURN_SECONDS = 0.1


def race(calls: Mapping[str, Callable[[], Any]], rounds: int = 3) -> dict[str, float]:
    """Each call's median time. They take turns, so that a slow spell falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for call in calls.values():
        call()
    for _, (name, call) in product(range(rounds), calls.items()):
        # Some thread pools spin for a while after their work, and would slow the next call.
        time.sleep(0.02)
        turn_ends = time.perf_counter() + TURN_SECONDS
        while (start := time.perf_counter()) < turn_ends:
            call()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(taken) for name, taken in times.items()}


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """For measuring memory where no allocator has any to spare."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def peak_megabytes(function: Callable[[Any], Any], data: Any) -> float:
    """The resident memory that one call adds. It reads /proc, so it needs Linux."""
    return in_new_process(_peak_megabytes, function, data)


def _peak_megabytes(function: Callable[[Any], Any], data: Any) -> float:
    function(data[:100])
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status_megabytes("VmRSS")
    function(data)
    return status_megabytes("VmHWM") - before


def status_megabytes(name: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name)) * 1024 / 1e6


def agree(what: str, ours: Any, theirs: Any) -> None:
    if ours != theirs:
        raise SystemExit(f"{what}: the answers differ: {ours} against {theirs}")


def ratio(value: float, target: float) -> str:
    return f"{value:.1f}x" + ("" if value >= target else f" (under {target:g}x)")


def describe_machine(*packages: str) -> None:
    cpuinfo = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.split(":")[1] for line in cpuinfo if "model name" in line), platform.machine())
    versions = ", ".join(f"{name} {version(name)}" for name in ("tarry", *packages))
    print(
        f"{cpu.strip()}, {os.cpu_count()} cores, Python {platform.python_version()}, {versions}\n"
    )


def header(*titles: str) -> None:
    print()
    row(titles)
    row(["---"] * len(titles))


def row(cells: Sequence[Any]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
