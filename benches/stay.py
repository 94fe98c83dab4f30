"""`stay` against fastmob and a hand-tuned numba kernel, pandas in to pandas out."""

import argparse
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import stay_numba
import tarry
from fastmob.preprocessing import stay_locations
from fleet import ID_KINDS, ORDERS, fleet
from harness import agree, describe_machine, header, peak_megabytes, race, ratio, row


def with_tarry(df: pd.DataFrame, **options: str) -> pd.DataFrame:
    return tarry.stay(df, dist_threshold=100, time_threshold="5min", **options)


def with_fastmob(df: pd.DataFrame) -> pd.DataFrame:
    columns = {"uid_col": "vehicle_id", "datetime_col": "timestamp"}
    return stay_locations(df, 5, 0.1, lng_col="lon", lat_col="lat", **columns)


def with_numba(df: pd.DataFrame) -> pd.DataFrame:
    return stay_numba.stays(df, 100, 300)


def check_answers(df: pd.DataFrame) -> None:
    def digest(ids: pd.Series, *times: pd.Series) -> tuple[int, int]:
        stays = pd.DataFrame(dict(enumerate([ids, *(t.dt.as_unit("ms") for t in times)])))
        return len(stays), int(pd.util.hash_pandas_object(stays, index=False).sum())

    ours, theirs = with_tarry(df), with_numba(df)
    agree(
        "numba",
        digest(ours.vehicle_id, ours.STAY_START_TIME, ours.STAY_END_TIME),
        digest(theirs.vehicle_id, theirs.start, theirs.end),
    )
    # fastmob's stays last until the fix that left.
    ours, theirs = with_tarry(df, until="next"), with_fastmob(df)
    # By a rounding error, it counts the odd run of exactly five minutes.
    theirs = (
        theirs[theirs.leaving_datetime - theirs.timestamp > pd.Timedelta("5min")]
        if len(theirs)
        else theirs
    )
    agree("fastmob", len(ours), len(theirs))
    if len(ours):
        agree(
            "fastmob",
            digest(ours.vehicle_id, ours.STAY_START_TIME, ours.STAY_END_TIME),
            digest(theirs.vehicle_id, theirs.timestamp, theirs.leaving_datetime),
        )


def compare(df: pd.DataFrame, order: str, ids: str, memory: bool) -> list[str]:
    check_answers(df)
    contenders = {"tarry": with_tarry, "fastmob": with_fastmob, "numba": with_numba}
    seconds = race({name: partial(function, df) for name, function in contenders.items()})
    target = 3 if order == "shuffled" else 6 if ids == "text" else 8
    cells = [
        f"{seconds['tarry'] * 1e3:.1f}",
        ratio(seconds["fastmob"] / seconds["tarry"], target),
        ratio(seconds["numba"] / seconds["tarry"], 2),
    ]
    if memory:
        cells.append(" / ".join(f"{peak_megabytes(f, df):.0f}" for f in contenders.values()))
    return cells


def buses(folder: Path, rows: int) -> pd.DataFrame:
    """Real days of buses in their own row order, repeated with new ids up to `rows`."""
    days = tarry.read(folder / "tracks/austin_buses/2016-11-2*.csv")
    copies = rows // len(days) + 1
    ids = days.vehicle_id.to_numpy() + 10_000 * np.arange(copies)[:, None]
    columns = {"timestamp": days.timestamp.dt.tz_localize(None), "lon": days.longitude}
    columns["lat"] = days.latitude
    repeated = {name: np.tile(column.to_numpy(), copies) for name, column in columns.items()}
    return pd.DataFrame({"vehicle_id": ids.ravel(), **repeated})[:rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10**6, 10**7])
    parser.add_argument("--tracks", type=int, nargs="+", default=[10, 10**4, 10**6])
    parser.add_argument("--orders", choices=ORDERS, nargs="*", default=ORDERS)
    parser.add_argument("--ids", choices=ID_KINDS, nargs="+", default=["serial", "text"])
    parser.add_argument("--memory", action="store_true", help="also measure peak memory")
    parser.add_argument("--data", type=Path, help="a folder that holds tracks/austin_buses")
    args = parser.parse_args()

    describe_machine("fastmob", "numba", "pandas")
    memory = ["MB: tarry / fastmob / numba"] if args.memory else []
    header("rows", "tracks", "order", "ids", "tarry, ms", "to fastmob", "to numba", *memory)
    for rows, tracks, order, ids in product(args.rows, args.tracks, args.orders, args.ids):
        cells = compare(fleet(rows, tracks, order, ids), order, ids, args.memory)
        row([f"{rows:,}", f"{tracks:,}", order, ids, *cells])
    for rows in args.rows if args.data else []:
        df = buses(args.data, rows)
        cells = compare(df, "shuffled", "serial", args.memory)
        row([f"{rows:,}", f"{df.vehicle_id.nunique():,}", "real buses", "serial", *cells])


if __name__ == "__main__":
    main()
