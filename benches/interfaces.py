"""Every operator through every interface, and on every shape of input. Cells are milliseconds."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import pyarrow as pa
import tarry
from harness import agree, describe_machine, header, row
from jobs import buses, jobs, shapes, traffic, zones
from pyarrow import parquet
from pyspark.sql import SparkSession

BATCH_ROWS = 20_000
# A call that takes longer is timed once.
ONCE_SECONDS = 5
CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}
NOT_APPLICABLE = "-"


def timed(call: Callable[[], Any], clock: Callable[[], float]) -> tuple[str, Any]:
    """The best of two to five calls, since the first use of memory is slow. With its result."""
    taken: list[float] = []
    while len(taken) < (5 if sum(taken) < 0.3 else 2 if sum(taken) < ONCE_SECONDS else 1):
        result = None
        start, result = clock(), call()
        taken.append(clock() - start)
    return f"{1e3 * min(taken):,.{int(min(taken) < 0.01)}f}", result


def in_stream(operator: Any, options: dict[str, Any], table: pa.Table) -> int:
    live = tarry.Stream(operator, **options)
    return sum(len(live.push(batch)) for batch in table.to_batches(BATCH_ROWS)) + len(live.flush())


def command(name: str, options: dict[str, Any], folder: Path) -> int:
    files = {"fences": "zones.gpkg", "roads": "city.roads"}
    flags = [f"--{o.replace('_', '-')}={files.get(o, value)}" for o, value in options.items()]
    arguments = [sys.executable, "-m", "tarry", name, "fixes.parquet", "-o", "out.parquet", *flags]
    subprocess.run(arguments, cwd=folder, check=True)
    return parquet.read_metadata(folder / "out.parquet").num_rows


def by_interface(roads: tarry.Roads, rows: int, arguments: Any, spark: Any, folder: Path) -> None:
    df = traffic(roads, rows)
    table, areas = pa.table(df), zones(df)
    frames = {"pandas": df, "Polars": pl.DataFrame(df), "Arrow": table}
    parquet.write_table(table, folder / "fixes.parquet", row_group_size=250_000)
    areas.to_file(folder / "zones.gpkg")
    roads.save(folder / "city.roads")
    header(f"{len(df):,} rows", *arguments.interfaces)
    for name, (operator, options) in jobs(tarry.Fences(areas), roads).items():
        run = partial(operator, **options)
        calls = {kind: lambda f=frame, run=run: len(run(f)) for kind, frame in frames.items()} | {
            "stream": None if name == "places" else partial(in_stream, operator, options, table),
            "Spark": lambda run=run: run(spark.read.parquet(str(folder / "fixes.parquet"))).count(),
            "command": partial(command, name, options, folder),
        }
        if name in arguments.operators:
            wanted = [calls[kind] for kind in arguments.interfaces]
            cells = [timed(c, arguments.clock) if c else (NOT_APPLICABLE, None) for c in wanted]
            agree(name, len({count for _, count in cells} - {None}), 1)
            row([name, *(cell for cell, _ in cells)])


def by_shape(roads: tarry.Roads, rows: int, arguments: Any) -> None:
    df, real = traffic(roads, rows), buses(arguments.data, rows)
    columns: dict[str, list[str]] = {}
    for shape, frame, needed in [*shapes(df), ("real buses", real, {})]:
        own = jobs(tarry.Fences(zones(real if frame is real else df)), roads)
        columns[shape] = [
            NOT_APPLICABLE
            if frame is real and "roads" in options
            else timed(partial(operator, frame, **options, **needed), arguments.clock)[0]
            for operator, options in map(own.get, arguments.operators)
        ]
    header(f"{rows:,} rows", *columns)
    for cells in zip(arguments.operators, *columns.values(), strict=True):
        row(cells)


def main() -> None:
    interfaces = ["pandas", "Polars", "Arrow", "stream", "Spark", "command"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has roads/baltimore.osm.pbf and tracks/")
    parser.add_argument("--rows", type=int, nargs="*", default=[10**3, 10**6, 10**7])
    parser.add_argument("--shape-rows", type=int, nargs="*", default=[10**6])
    parser.add_argument("--interfaces", nargs="+", choices=interfaces, default=interfaces)
    parser.add_argument("--operators", nargs="+", default=list(jobs(None, None)))
    parser.add_argument("--clock", type=CLOCKS.get, default="wall", help="wall or cpu")
    arguments, spark = parser.parse_args(), None
    roads = tarry.Roads(arguments.data / "roads/baltimore.osm.pbf")
    if arguments.rows and "Spark" in arguments.interfaces:
        os.environ["PYSPARK_PYTHON"] = sys.executable
        settings = {"spark.driver.memory": "6g", "spark.ui.showConsoleProgress": "false"}
        spark = SparkSession.Builder().master("local[*]").config(map=settings).getOrCreate()
    describe_machine("pandas", "polars", "pyarrow", "pyspark")
    with TemporaryDirectory() as folder:
        for rows in arguments.rows:
            by_interface(roads, rows, arguments, spark, Path(folder))
    for rows in arguments.shape_rows:
        by_shape(roads, rows, arguments)


if __name__ == "__main__":
    main()
