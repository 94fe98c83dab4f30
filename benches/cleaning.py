"""`clean` and `smooth` against fastmob's filter and smoother: time, memory and accuracy."""

import argparse
from functools import partial
from itertools import product

import fastmob
import pandas as pd
import tarry
from fastmob.trajectory import smooth as kalman
from harness import describe_machine, header, peak_megabytes, race, ratio, row
from tarry import validate

COLUMNS = {"uid_col": "track_id", "datetime_col": "timestamp", "lng_col": "lon", "lat_col": "lat"}
FIXES_IN_A_TRIP = 425


def their_filter(df: pd.DataFrame, **options: float) -> pd.DataFrame:
    return fastmob.filter(df, **COLUMNS, **options)


def their_smoother(df: pd.DataFrame, **options: float) -> pd.DataFrame:
    return kalman(df, **COLUMNS, **options)


def speed(sizes: list[int]) -> None:
    header("job", "rows", "order", "tarry", "fastmob", "ratio", "memory", "allowed")
    for rows, order in product(sizes, ["grouped", "feed"]):
        df = validate.suite(rows // FIXES_IN_A_TRIP)[["track_id", "timestamp", "lon", "lat"]]
        df = (
            df.sort_values("timestamp", kind="stable", ignore_index=True) if order == "feed" else df
        )
        sorted_filter = partial(their_filter, is_sorted=order == "grouped")
        for ours, theirs in (tarry.clean, sorted_filter), (tarry.smooth, their_smoother):
            times = race({"ours": partial(ours, df), "theirs": partial(theirs, df)})
            result = ours(df)
            new = (
                result
                if ours is tarry.clean
                else result.iloc[:, 2:].drop(columns=["RAW_X", "RAW_Y"])
            )
            allowed = (2 * new.memory_usage().sum() + 16 * len(df)) / 1e6
            row(
                [
                    *(ours.__name__, f"{len(df):,}", order),
                    *(f"{1e3 * seconds:.0f} ms" for seconds in times.values()),
                    ratio(times["theirs"] / times["ours"], 2),
                    *(f"{megabytes:.0f} MB" for megabytes in (peak_megabytes(ours, df), allowed)),
                ]
            )


def accuracy(trips: int) -> None:
    """fastmob gets the one setting that is best on other trips. tarry gets none."""
    suite, others = validate.suite(trips), validate.suite(600, seed=1)
    limit = validate.tune(their_filter, {"max_speed_kmh": [100, 150, 250, 500]}, others).options
    space = {
        "process_noise_std_km": [3e-4, 1e-3, 3e-3, 1e-2, 5e-2],
        "measurement_noise_std_km": [3e-3, 1e-2, 3e-2, 0.1],
    }
    noises = validate.tune(
        lambda df, **o: their_smoother(tarry.clean(df), **o), space, others
    ).options
    print(f"\nfastmob's tuned options: {limit | noises}\n")
    print("clean:", validate.compare(partial(their_filter, **limit), tarry.clean, suite))
    cleaned = tarry.clean(suite)
    print("smooth:", validate.compare(partial(their_smoother, **noises), tarry.smooth, cleaned))

    # Spikes would flatter any smoother, so the raw fixes are scored without them.
    plain, classes = suite[~suite.is_spike], suite.groupby("track_id").first().reset_index()
    raw, smoothed = validate.score(plain, plain), validate.score(tarry.smooth(plain), plain)
    mileage = validate.score(tarry.mileage(suite), suite).MILEAGE_ERROR
    whole = validate.score(tarry.smooth(cleaned), suite).POSITION_ERROR

    def by_class(errors: pd.Series) -> pd.DataFrame:
        return errors.groupby([classes.reception, classes.gait, classes.every]).mean().unstack()

    worst = by_class(whole) / by_class(validate.score(suite, suite).POSITION_ERROR)
    print(
        f"clean then smooth, over raw with its spikes, in the worst class: {worst.max().max():.2f}"
    )
    shares = by_class(smoothed.POSITION_ERROR) / by_class(raw.POSITION_ERROR)
    ours, theirs = by_class(mileage), by_class(raw.MILEAGE_ERROR)
    header("reception", "gait", *(f"{every} s" for every in shares))
    for key, own in shares.iterrows():
        cells = zip(own, ours.loc[key], theirs.loc[key], strict=True)
        row([*key, *(f"{share:.2f}, {error:+.1%} ({bare:+.0%})" for share, error, bare in cells)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[1_000_000, 10_000_000])
    parser.add_argument("--trips", type=int, default=10_000, help="for accuracy; 0 for none")
    arguments = parser.parse_args()
    describe_machine("fastmob")
    speed(arguments.rows)
    if arguments.trips:
        accuracy(arguments.trips)
