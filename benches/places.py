"""`places` against scikit-learn's DBSCAN, on simulated stays."""

import argparse
from functools import partial

import numpy as np
import pandas as pd
import tarry
from harness import agree, describe_machine, header, peak_megabytes, race, ratio, row
from sklearn.cluster import DBSCAN


def scattered_stays(rows: int, sites: int) -> pd.DataFrame:
    """Four in five lie within some 30 m of a site, and there is a site to a square kilometre."""
    random = np.random.default_rng(0)
    side = 1000 * sites**0.5
    points = random.uniform(0, side, (sites, 2))[random.integers(sites, size=rows)]
    points += random.normal(0, 30, (rows, 2))
    points[::5] = random.uniform(0, side, points[::5].shape)
    return pd.DataFrame(points, columns=["x", "y"])


def with_tarry(stays: pd.DataFrame, least: int) -> pd.DataFrame:
    return tarry.places(stays, min_stays=least, wkid="planar")


def with_scikit_learn(stays: pd.DataFrame, least: int) -> pd.DataFrame:
    """On the plane, where it can use its faster tree."""
    finder = DBSCAN(100, min_samples=least, algorithm="kd_tree", n_jobs=-1)
    return stays.assign(PLACE_ID=finder.fit_predict(stays.to_numpy()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10**6, 10**7])
    args = parser.parse_args()
    describe_machine("scikit-learn")
    header("stays", "min_stays", "tarry, ms", "to scikit-learn", "MB: peak / allowed")
    for rows in args.rows:
        stays = scattered_stays(rows, rows // 20)
        for least in 1, 5:
            ours, theirs = (partial(f, least=least) for f in (with_tarry, with_scikit_learn))
            labels = ours(stays).PLACE_ID.fillna(-1)
            agree("places", bool((labels == theirs(stays).PLACE_ID).all()), True)
            seconds = race({"ours": partial(ours, stays), "theirs": partial(theirs, stays)}, 1)
            memory = f"{peak_megabytes(ours, stays):.0f} / {rows * (2 * 5 + 16) / 1e6:.0f}"
            lead = ratio(seconds["theirs"] / seconds["ours"], 10)
            row([f"{rows:,}", least, f"{seconds['ours'] * 1e3:.0f}", lead, memory])

    # scikit-learn would list every pair.
    header("stays on one depot", "tarry, ms")
    for rows in 10**5, 10**6:
        seconds = race({"ours": partial(with_tarry, scattered_stays(rows, 1), 5)})
        row([f"{rows:,}", f"{seconds['ours'] * 1e3:.0f}"])


if __name__ == "__main__":
    main()
