"""`read` against bare pyarrow, file to stays against pandas and fastmob, imports, and a map."""

import argparse
import os
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import tarry
from fleet import fleet
from harness import agree, describe_machine, header, race, ratio, row

PARTS = ("read", "stays", "import", "map")


def write_feed(path: Path, megabytes: int, ids: str, *, quoted: bool = False) -> None:
    """A simulated feed, as pyarrow writes it, and with its text in quotes if `quoted`."""
    rows, written = min(2_000_000, megabytes * 10_000), 0
    table = pa.table(fleet(rows, 10_000, "feed", ids))
    span = pc.subtract(table["timestamp"][-1], table["timestamp"][0])
    style = pyarrow.csv.WriteOptions(quoting_style="needed" if quoted else "none")
    with (
        path.open("wb") as file,
        pyarrow.csv.CSVWriter(file, table.schema, write_options=style) as csv,
    ):
        while file.tell() < megabytes * 1e6:
            csv.write(table.slice(written, 200_000))
            if (written := written + 200_000) >= len(table):
                times, written = pc.add(table["timestamp"], span), 0
                table = table.set_column(1, "timestamp", times)


def reading(path: Path, megabytes: int, ids: str, quoted: bool) -> None:
    write_feed(path, megabytes, ids, quoted=quoted)
    ours, theirs = tarry.read(path, backend="arrow"), pyarrow.csv.read_csv(path)
    agree("pyarrow", ours.equals(theirs.cast(ours.schema)), True)
    cells = [f"{path.stat().st_size / 1e6:,.0f}", f"{len(ours):,}", ids + ", in quotes" * quoted]
    del ours, theirs
    seconds = race(
        {
            "arrow": partial(tarry.read, path, backend="arrow"),
            "bare arrow": partial(pyarrow.csv.read_csv, path),
            "pandas": partial(tarry.read, path),
            "bare pandas": lambda: pyarrow.csv.read_csv(path).to_pandas(),
        }
    )
    for kind in "arrow", "pandas":
        share = seconds[kind] / seconds[f"bare {kind}"]
        cells += [f"{seconds[kind]:.2f}", f"{share:.2f}x" + " (over 1.3x)" * (share > 1.3)]
    row(cells)


def stays(path: Path, megabytes: int, ids: str) -> None:
    from stay import with_fastmob, with_tarry

    write_feed(path, megabytes, ids)
    calls = {
        "tarry": lambda: with_tarry(tarry.read(path), until="next"),
        "default": lambda: with_fastmob(pd.read_csv(path, parse_dates=["timestamp"])),
        "pyarrow": lambda: with_fastmob(pd.read_csv(path, engine="pyarrow")),
    }
    theirs = calls["pyarrow"]()
    # By a rounding error, fastmob counts the odd run of exactly five minutes.
    lengths = theirs.leaving_datetime - theirs.timestamp
    agree("fastmob", len(calls["tarry"]()), (lengths > pd.Timedelta("5min")).sum())
    ours, default, quick = race(calls).values()
    row([megabytes, ids, f"{ours:.2f}", ratio(default / ours, 3), f"{quick / ours:.1f}x"])


def importing() -> None:
    """In a new process each time, with bytecode cached as it is after an install."""
    code = "import time; t = time.perf_counter(); import tarry; print(time.perf_counter() - t)"
    with TemporaryDirectory() as cache:
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        run = partial(subprocess.check_output, [sys.executable, "-c", code], env=environment)
        taken = statistics.median([float(run()) * 1e3 for _ in range(21)][1:])
    print(f"\n`import tarry`: {taken:.0f} ms" + " (over 50)" * (taken > 50))


def mapping() -> None:
    header("fixes", "`explore`, s", "the page, MB")
    for rows in 10**5, 10**6, 10**7:
        df = fleet(rows, 1000)
        seconds = race({"explore": partial(tarry.explore, df)}, rounds=1)["explore"]
        row([f"{rows:,}", f"{seconds:.1f}", f"{len(tarry.explore(df).html) / 1e6:.1f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--megabytes", type=int, default=1000, help="of the file to read")
    parser.add_argument("--stay-megabytes", type=int, default=250)
    kinds = ["mmsi", "text", "quoted"]
    parser.add_argument("--ids", choices=kinds, nargs="+", default=kinds)
    args = parser.parse_args()
    describe_machine("pandas", "pyarrow", "fastmob")
    with TemporaryDirectory() as folder:
        path = Path(folder, "fixes.csv")
        if "read" in args.parts:
            header(
                "MB", "rows", "ids", "to Arrow, s", "of pyarrow's", "to pandas, s", "of pyarrow's"
            )
            for ids in args.ids:
                reading(path, args.megabytes, ids.replace("quoted", "text"), ids == "quoted")
        if "stays" in args.parts:
            header("MB", "ids", "tarry, s", "to pandas and fastmob", 'with `engine="pyarrow"`')
            for ids in (ids for ids in args.ids if ids != "quoted"):
                stays(path, args.stay_megabytes, ids)
    if "import" in args.parts:
        importing()
    if "map" in args.parts:
        mapping()


if __name__ == "__main__":
    main()
