"""`stay` and `label_stays` through each kind of frame, and with the costlier options."""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import pyarrow as pa
import tarry
from fleet import fleet
from harness import agree, describe_machine, header, race, row
from pyproj import Transformer


def milliseconds(seconds: dict[str, float]) -> list[str]:
    return [
        f"{taken * 1e3:.2f}" if taken < 0.01 else f"{taken * 1e3:.0f}" for taken in seconds.values()
    ]


def frames(sizes: list[int]) -> None:
    header("rows", "ids", "operator", "pandas, ms", "Polars", "Arrow", "Arrow in chunks of 10,000")
    for rows in sizes:
        for ids in "serial", "text":
            df = fleet(rows, min(rows // 100, 10_000), "feed", ids)
            table = pa.table(df).combine_chunks()
            kinds = [df, pl.from_pandas(df), table, pa.Table.from_batches(table.to_batches(10_000))]
            for operator in tarry.stay, tarry.label_stays:
                for kind in kinds:
                    last = [pa.table(operator(frame)).columns[-1] for frame in (df, kind)]
                    agree(type(kind).__name__, last[0].equals(last[1]), True)
                seconds = race({str(n): partial(operator, kind) for n, kind in enumerate(kinds)})
                row([f"{rows:,}", ids, operator.__name__, *milliseconds(seconds)])


def variations(rows: int) -> None:
    df = fleet(rows, min(rows // 100, 10_000), "feed")
    x, y = Transformer.from_crs(4326, 3857, always_xy=True).transform(df.lon, df.lat)
    with TemporaryDirectory() as folder:
        calls = {
            "defaults": partial(tarry.stay, df),
            "details": partial(tarry.stay, df, details=True),
            "median": partial(tarry.stay, df, center_type="median"),
            "tolerance of a minute": partial(tarry.stay, df, tolerance="1min"),
            "categorical ids": partial(tarry.stay, df.astype({"vehicle_id": "category"})),
            "text times": partial(tarry.stay, df.astype({"timestamp": "str"})),
            "Web Mercator": partial(tarry.stay, df.assign(lon=x, lat=y), wkid=3857),
        }
        for name in "fixes.csv", "fixes.parquet":
            tarry.write(df, Path(folder, name))
            command = [sys.executable, "-m", "tarry", "stay", name, "-o", f"stays-{name}"]
            calls[f"command line, {name}"] = partial(
                subprocess.run, command, cwd=folder, check=True
            )
        header(f"`stay` on {rows:,} rows", "ms")
        for cells in zip(calls, milliseconds(race(calls)), strict=True):
            row(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10**3, 10**6, 10**7])
    sizes = parser.parse_args().rows
    describe_machine("pandas", "polars", "pyarrow")
    frames(sizes)
    variations(sizes[-1])


if __name__ == "__main__":
    main()
