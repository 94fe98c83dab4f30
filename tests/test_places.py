import numpy as np
import pandas as pd
import pytest
import tarry
from sklearn.cluster import DBSCAN


def labels(stays, **options):
    return tarry.places(stays, **options).PLACE_ID.fillna(-1).tolist()


def towns(seed, rows=1500):
    """Crowds of many sizes. Whole tens of metres put many pairs exactly on the rim."""
    random = np.random.default_rng(seed)
    town = random.integers(12, size=rows)
    spread = random.choice([3, 60, 300, 1500], 12)[town, None]
    points = random.uniform(0, 4000, (12, 2))[town] + random.normal(0, spread, (rows, 2))
    return pd.DataFrame(points.round(-1), columns=["x", "y"])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("reach", "least"), [(100, 1), (100, 4), (50, 20), (0.1, 2), (700, 300)])
def test_the_plane_equals_scikit_learn(seed, reach, least):
    stays = towns(seed)
    expected = DBSCAN(reach, min_samples=least).fit_predict(stays).tolist()
    assert labels(stays, dist_threshold=reach, min_stays=least, wkid="planar") == expected


@pytest.mark.parametrize(("lon", "lat"), [(10, 50), (179.98, -20), (0, 89.9)])
def test_the_sphere_equals_scikit_learn_on_many_threads(lon, lat):
    stays = towns(7, 3000) / 111_000 + [lon, lat]
    stays = stays[stays.y <= 90].assign(x=(stays.x + 180) % 360 - 180)
    finder = DBSCAN(95 / 6_371_008.8, min_samples=5, metric="haversine")
    expected = finder.fit_predict(np.radians(stays[["y", "x"]])).tolist()
    lone = pd.DataFrame({"x": np.linspace(-170, 170, 40_000), "y": 0})
    found = labels(pd.concat([stays, lone]), dist_threshold=95, min_stays=5)
    assert found == expected + [-1] * len(lone)


@pytest.mark.parametrize("least", [1, 4, 7])
@pytest.mark.parametrize("tracks", [1, 3, 100])
def test_places_that_wind_across_a_large_map_equal_scikit_learn(least, tracks):
    random, rows = np.random.default_rng(least), 70_000
    # So dense that places are about to join up into one.
    points = random.uniform(0, 21_000 / tracks**0.5, (rows, 2)).round(-1)
    stays = pd.DataFrame(points, columns=["x", "y"]).assign(uid=random.integers(tracks, size=rows))
    apart = stays.assign(uid=stays.uid * 1000.0)
    expected = DBSCAN(100, min_samples=least).fit_predict(apart).tolist()
    assert labels(stays, min_stays=least, per_track=tracks > 1, wkid="planar") == expected


def test_real_stays_by_track_never_share_a_place(harbour):
    stays = tarry.stay(harbour)
    shared, own = (tarry.places(stays, dist_threshold=300, per_track=p) for p in (False, True))
    assert shared.groupby("PLACE_ID").MMSI.nunique().max() > 5
    assert own.groupby("PLACE_ID").MMSI.nunique().max() == 1
    alone = [tarry.places(its, dist_threshold=300) for _, its in stays.groupby("MMSI")]
    assert own.PLACE_ID.nunique() == sum(its.PLACE_ID.nunique() for its in alone)


def test_two_depots_just_out_of_reach():
    random = np.random.default_rng(0)
    stays = pd.DataFrame(random.uniform(0, 80, (200_000, 2)), columns=["x", "y"])
    stays.loc[1::2, "x"] += 180.5
    assert labels(stays, wkid="planar", min_stays=5) == [0, 1] * 100_000


def test_invalid_rows_and_no_rows():
    stays = pd.DataFrame({"x": [np.nan, 0.0], "y": 0.0})
    with pytest.warns(tarry.InvalidRowsWarning):
        assert labels(stays) == [-1, 0]
    assert labels(stays[:0]) == []


def test_a_stream_is_refused():
    with pytest.raises(tarry.TarryError, match="needs all stays at once"):
        tarry.Stream(tarry.places)
