"""`Stream`: throughput against the whole-frame call, latency, and memory."""

import argparse
import statistics
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import tarry
from fleet import fleet
from harness import agree, describe_machine, header, in_new_process, race, row, status_megabytes

BATCH_ROWS = 20_000


def push_all(operator: Any, batches: list[Any], **options: Any) -> int:
    live = tarry.Stream(operator, **options)
    return sum(len(live.push(batch)) for batch in batches) + len(live.flush())


def throughput(df: Any, label: str, cases: list[tuple[str, Any, dict[str, Any]]]) -> None:
    frames = {"Arrow": pa.table(df).combine_chunks(), "pandas": df, "Polars": pl.from_pandas(df)}
    for kind, operator, options in cases:
        frame = frames[kind]
        batches = [frame[start : start + BATCH_ROWS] for start in range(0, len(df), BATCH_ROWS)]
        stream = partial(push_all, operator, batches, **options)
        agree(label, stream(), len(operator(frame)))
        live, whole = race({"stream": stream, "whole": partial(operator, frame)}).values()
        settings = ", ".join(f"{name}={value}" for name, value in options.items())
        cells = [label, kind, operator.__name__, settings, f"{len(df) / live / 1e6:.1f}"]
        row([*cells, f"{whole / live:.2f}"])


def parked(ids: Any, times: Any, x: Any = 0.0) -> pa.Table:
    columns = np.broadcast_arrays(ids, times, x, 0.0)
    return pa.table([np.ascontiguousarray(column) for column in columns], ["uid", "t", "x", "y"])


def one_fix_microseconds(idle: int, name: Any, moment: Any) -> float:
    """The mean, so that stays that come out and any tidying up count too."""
    live = tarry.Stream(tarry.stay, forget_after="30d")
    live.push([{"uid": name(n), "t": moment(0), "x": 0.0, "y": 0.0} for n in range(idle + 1)])
    pushes = [
        [{"uid": name(0), "t": moment(30 * n), "x": n // 50 % 9 / 9, "y": 0.0}]
        for n in range(50_000)
    ]
    start = time.perf_counter()
    stays = sum(len(live.push(fixes)) for fixes in pushes)
    taken = time.perf_counter() - start
    agree("one fix a push", stays, len(pushes) // 50 - 1)
    return taken / len(pushes) * 1e6


def bytes_per_track(tracks: int, text: bool) -> float:
    def batches() -> Iterator[pa.Table]:
        for start in range(0, tracks, BATCH_ROWS):
            ids = np.arange(start, start + BATCH_ROWS) + 200_000_000
            yield parked(np.char.add("veh-", ids.astype(str)) if text else ids, 0)

    tarry.Stream(tarry.stay).push(next(batches()))
    before, live = status_megabytes("VmRSS"), tarry.Stream(tarry.stay)
    for batch in batches():
        live.push(batch)
    agree("live tracks", live.tracks, tracks)
    return (status_megabytes("VmRSS") - before) * 1e6 / tracks


def churn_megabytes(fixes: int) -> list[float]:
    """Resident memory after each tenth, with 20,000 tracks at a time that each live 100 fixes."""
    live, steps, sizes = tarry.Stream(tarry.stay, forget_after="10min"), fixes // BATCH_ROWS, []
    for step in range(steps):
        live.push(
            parked(np.arange(BATCH_ROWS) + step * BATCH_ROWS // 100, step * 30, step // 20 % 2)
        )
        if (step + 1) % (steps // 10) == 0:
            sizes.append(status_megabytes("VmRSS"))
    return sizes


def backlog_milliseconds(seconds_apart: int) -> float:
    """Among 10,000 tracks with three hours of history, one uploads the hour that it missed."""
    live, ids, uploaders = tarry.Stream(tarry.stay, history="6h"), np.arange(10_000), 20

    def own(track: int, start: int) -> pa.Table:
        times = np.arange(start, start + 3600, seconds_apart)
        return parked(track, times, times // 1000 % 2)

    for t in range(0, 3 * 3600, 30):
        live.push(parked(ids[uploaders:], t, t // 1000 % 2))
    taken = []
    for track in range(uploaders):
        live.push(pa.concat_tables([own(track, 0), own(track, 7200)]))
        backlog, start = own(track, 3600), time.perf_counter()
        changes = live.push(backlog)["CHANGE"].to_pylist()
        taken.append(time.perf_counter() - start)
        agree("backlog", set(changes), {-1, 1})
    return statistics.median(taken) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10**7)
    parser.add_argument("--data", type=Path, help="a folder that holds tracks/austin_buses")
    args = parser.parse_args()
    describe_machine("pandas", "polars", "pyarrow")

    header("feed", "frames", "operator", "options", "M fixes/s", "of the whole-frame rate")
    kinds = [(kind, tarry.stay, {}) for kind in ("Arrow", "Polars", "pandas")]
    more = [("Arrow", tarry.stay, {option: "2min"}) for option in ("lateness", "history")]
    more += [(kind, tarry.label_stays, {}) for kind in ("Arrow", "pandas")]
    throughput(fleet(args.rows, 10_000, ids="mmsi"), "10,000 tracks", kinds + more)
    throughput(fleet(args.rows, 10_000, ids="text"), "10,000 text ids", kinds)
    throughput(fleet(args.rows, 100, ids="mmsi"), "100 tracks", kinds[:1])
    throughput(fleet(args.rows, 10**6, ids="mmsi"), "1,000,000 tracks", kinds[:1])
    if args.data:
        from stay import buses

        throughput(
            buses(args.data, args.rows).sort_values("timestamp", kind="stable", ignore_index=True),
            "real buses",
            kinds,
        )

    header("measure", "result")
    for idle in 0, 10**6:
        row(
            [
                f"one fix from a dict, {idle:,} idle tracks",
                f"{one_fix_microseconds(idle, int, int):.0f} µs",
            ]
        )
    as_datetime = partial(datetime.fromtimestamp, tz=UTC)
    row(
        [
            "the same with text ids and datetimes",
            f"{one_fix_microseconds(10**6, str, as_datetime):.0f} µs",
        ]
    )
    for ids in "integer", "text":
        size = in_new_process(bytes_per_track, 10**6, ids == "text")
        row([f"memory for each of 1,000,000 live tracks, {ids} ids", f"{size:.0f} bytes"])
    sizes = ", ".join(f"{size:.0f}" for size in in_new_process(churn_megabytes, 10 * args.rows))
    row([f"resident memory after each tenth of {10 * args.rows:,} fixes", f"{sizes} MB"])
    for seconds in 30, 1:
        row(
            [
                f"an hour's backlog, a fix every {seconds} s",
                f"{backlog_milliseconds(seconds):.2f} ms",
            ]
        )


if __name__ == "__main__":
    main()
