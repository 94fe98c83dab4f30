"""Every operator on a Spark cluster whose executors are processes, with one vast track.

Install the wheel in an environment of its own, and run this with that environment's Python:

    uv build --wheel && uv venv /tmp/cluster
    uv pip install --python /tmp/cluster "$(ls dist/*.whl)[geo,polars,spark]"
    /tmp/cluster/bin/python benches/spark_cluster.py [OPERATOR...] [--vast 8000000]

The cluster listens on loopback. Each result must have exactly the rows that one process gives.
"""

import argparse
import os
import sys
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import shapely
import tarry
from harness import describe_machine, header, row
from pyspark.sql import DataFrame, SparkSession
from tarry.operators import OPERATORS
from tarry.simulation import in_degrees

EXECUTORS = 2
TOWN_METRES, BLOCK_METRES = 3000, 200
FILES = 8


def traffic(vast: int, tracks: int) -> pa.Table:
    """Simulated: convoys for two hours, and one vehicle that reports five times a second."""
    town = {"size": TOWN_METRES, "spikes": 0.001, "backend": "arrow"}
    fleet = tarry.simulate(tracks, "2h", group_size=4, **town).select([0, 1, 2, 3])
    one = tarry.simulate(1, vast / 5, every=0.2, noise=3, seed=1, **town).select([0, 1, 2, 3])
    rows = pa.concat_tables([fleet, one.set_column(0, "track_id", [np.full(len(one), tracks)])])
    return rows.take(np.random.default_rng(0).permutation(len(rows)))


def options_for(rows: pa.Table) -> dict[str, dict[str, Any]]:
    """What operators need beyond their defaults."""
    lon, lat = (np.linspace(*np.percentile(rows[n][:10_000], [5, 95]), 6) for n in ("lon", "lat"))
    fences = tarry.Fences(shapely.points(*np.meshgrid(lon, lat)).ravel(), radius=150)
    halts = pa.table({"name": list("abcdef"), "lon": lon, "lat": lat})
    junctions = np.meshgrid(*[np.arange(0, TOWN_METRES + 1, BLOCK_METRES)] * 2)
    grid = np.stack(list(in_degrees("", *junctions).values()), axis=-1)
    roads = tarry.Roads(shapely.linestrings([*grid, *grid.transpose(1, 0, 2)]), wkid=4326)
    fenced = ("in_fence", "fence_join", "geofence", "fence_visits")
    return {name: {"fences": fences} for name in fenced} | {
        "snap": {"roads": roads},
        "routes": {"roads": roads},
        "range_join": {"radius": 100, "changes": True},
        "range_count": {"queries": fences, "every": "1min"},
        "knn_join": {"queries": halts, "k": 2},
        "encounters": {"dist_threshold": 50},
    }


def digest(rows: pa.Table | pa.RecordBatch) -> tuple[int, int]:
    """How many rows there are, and a sum of their hashes, which no order changes."""
    frame = pl.DataFrame(rows)
    return len(frame), int(frame.hash_rows().to_numpy().view(np.int64).sum())


def digests(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """With who made each."""
    for batch in batches:
        count, total = digest(batch)
        status = Path("/proc/self/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
        own = {"count": count, "total": total, "peak": peak, "daemon": os.getppid()}
        yield pa.RecordBatch.from_pylist([own | {"package": tarry.__file__}])


def digested(result: DataFrame) -> pa.Table:
    schema = "count long, total long, peak long, daemon long, package string"
    return result.mapInArrow(digests, schema).toArrow()


def cluster(folder: str) -> SparkSession:
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    os.environ |= {"SPARK_LOCAL_HOSTNAME": "127.0.0.1", "SPARK_SCALA_VERSION": "2.13"}
    os.environ |= {"SPARK_HOME": pyspark.__path__[0], "SPARK_LOCAL_DIRS": folder}
    settings = {
        "spark.executor.memory": "1g",
        "spark.sql.shuffle.partitions": "8",
        "spark.sql.warehouse.dir": folder,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    builder = SparkSession.Builder().master(f"local-cluster[{EXECUTORS},1,1024]")
    return builder.config(map=settings).getOrCreate()


def compare(names: list[str], rows: pa.Table, df: DataFrame) -> list[str]:
    """Returns the operators whose answers differ."""
    options, differing, daemons = options_for(rows), [], set()
    peaks = [0]
    header("operator", "result rows", "one process, s", "cluster, s", "same")
    for name in names:
        # Places are numbered in the order of their stays, so both sides need the same order.
        table = tarry.stay(rows) if name == "places" else rows
        frame = df.sparkSession.createDataFrame(table) if name == "places" else df
        run, began = partial(OPERATORS[name], **options.get(name, {})), time.perf_counter()
        whole, alone = run(table), time.perf_counter() - began
        parts, together = digested(run(frame)), time.perf_counter() - began - alone
        found = tuple(int(parts[column].to_numpy().sum()) for column in ("count", "total"))
        is_same = found == digest(whole) and len(whole) > 0
        differing += [] if is_same else [name]
        daemons |= set(parts["daemon"].to_pylist())
        if set(parts["package"].to_pylist()) - {tarry.__file__}:
            raise SystemExit("the executors have another tarry than the driver")
        peaks += parts["peak"].to_pylist()
        figures = [f"{len(whole):,}", f"{alone:.1f}", f"{together:.1f}"]
        row([f"`{name}`", *figures, "yes" if is_same else f"no: {found[0]:,} rows"])
    print(f"\n{len(daemons)} executors took part. A worker's peak was {max(peaks) / 1e6:,.0f} MB.")
    return differing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", default=list(OPERATORS))
    parser.add_argument("--vast", type=int, default=8_000_000, help="The large track's fixes.")
    parser.add_argument("--tracks", type=int, default=200, help="The others, of 720 fixes each.")
    args = parser.parse_args()
    if Path(tarry.__file__).is_relative_to(Path(__file__).resolve().parents[1]):
        raise SystemExit("tarry comes from the checkout: install its wheel elsewhere")

    describe_machine("pyspark")
    rows = traffic(args.vast, args.tracks)
    with TemporaryDirectory(prefix="tarry-cluster-") as folder, cluster(folder) as spark:
        (files := Path(folder, "fixes")).mkdir()
        for number, part in enumerate(rows.to_batches(len(rows) // FILES + 1)):
            pq.write_table(pa.table(part), files / f"{number}.parquet")
        differing = compare(args.operators, rows, spark.read.parquet(str(files)))
    if differing:
        raise SystemExit(f"the answers differ: {', '.join(differing)}")


if __name__ == "__main__":
    main()
