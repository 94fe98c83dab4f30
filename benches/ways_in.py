"""The operators with fences or across tracks, through each interface, on simulated traffic."""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas
import numpy as np
import polars as pl
import pyarrow as pa
import shapely
import tarry
from harness import agree, describe_machine, header, race, row

BATCH_ROWS = 20_000


def in_stream(operator, options: dict, table: pa.Table) -> int:
    live = tarry.Stream(operator, **options)
    return sum(len(live.push(batch)) for batch in table.to_batches(BATCH_ROWS)) + len(live.flush())


def command(operator, options: dict, folder: str) -> None:
    named = {**options, "fences": "fences.gpkg"} if "fences" in options else options
    flags = [f"--{option.replace('_', '-')}={value}" for option, value in named.items()]
    arguments = [operator.__name__, "fixes.parquet", "-o", "result.parquet", *flags]
    subprocess.run([sys.executable, "-m", "tarry", *arguments], cwd=folder, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracks", type=int, default=10_000)
    table = tarry.simulate(parser.parse_args().tracks, "1000s", backend="arrow").select(range(4))
    corners = np.column_stack([table["lon"][:500], table["lat"][:500]])
    zones = geopandas.GeoSeries(shapely.buffer(shapely.points(corners), 0.002), crs=4326)
    fences, frames = tarry.Fences(zones), [table.to_pandas(), pl.DataFrame(table), table]
    describe_machine("pandas", "polars", "pyarrow")
    header(f"ms for {len(table):,} fixes", "pandas", "Polars", "Arrow", "stream", "command line")
    with TemporaryDirectory() as folder:
        tarry.write(table, Path(folder, "fixes.parquet"))
        zones.to_file(Path(folder, "fences.gpkg"))
        for operator, options in [
            (tarry.hangout_groups, {}),
            (tarry.fence_join, {"fences": fences}),
            (tarry.geofence, {"fences": fences}),
            (tarry.range_count, {"radius": 100}),
            (tarry.knn_join, {}),
            (tarry.encounters, {"dist_threshold": 30}),
            (tarry.moving_clusters, {"min_count": 5}),
        ]:
            calls = [partial(operator, frame, **options) for frame in frames]
            calls += [partial(in_stream, operator, options, table)]
            agree(operator.__name__, len(calls[0]()), calls[-1]())
            seconds = race(
                dict(enumerate([*calls, partial(command, operator, options, folder)])), 1
            )
            row([operator.__name__, *(f"{taken * 1e3:.0f}" for taken in seconds.values())])


if __name__ == "__main__":
    main()
