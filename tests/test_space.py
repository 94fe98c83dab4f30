"""Metres are metres on the ground in every coordinate system."""

import numpy as np
import pandas as pd
import pytest
import tarry
from pyproj import Geod, Transformer
from reference.stays import haversine
from tracks import spans, track


@pytest.mark.parametrize("center_type", ["standard", "time-weighted", "median"])
@pytest.mark.parametrize(
    ("first", "second", "centre"),
    [
        ((179.9999, 10), (-179.9999, 10), (180, 10)),
        ((179.9999, 10), (-179.9997, 10), (-179.9999, 10)),
        ((179.9999, 10), (180.0003, 10), (180.0001, 10)),
        ((0.0001, 10), (359.9997, 10), (359.9999, 10)),
        ((0, 89.9996), (180, 89.9998), (0, 89.9999)),
        ((90, -89.9996), (-90, -89.9998), (90, -89.9999)),
    ],
)
def test_centres_at_the_seams(first, second, centre, center_type):
    df = track((0, *first), (400, *second), (800, 50, 0))
    (stay,) = tarry.stay(df, center_type=center_type).itertuples()
    x = abs(stay.STAY_CENTER_X) if centre[0] == 180 else stay.STAY_CENTER_X
    assert (x, stay.STAY_CENTER_Y) == pytest.approx(centre, abs=1e-7)


@pytest.mark.parametrize(
    ("wkid", "lon", "lat"),
    [
        (32618, -74, 40.7),
        (2263, -74, 40.7),  # in feet
        (3857, 10, 60),
        (102100, 10, 60),
        ("EPSG:3857", 10, 60),
        (3395, 10, 60),  # Mercator on the ellipsoid
        (6933, 10, 70),  # equal areas, unequal lengths
        (54009, 100, 50),  # a code of Esri's
        (32618, -100, 30),  # far outside its zone
        (4807, 2, 48),  # in grads
        (4269, -74, 40.7),
    ],
)
def test_the_same_fixes_give_the_same_stays_in_any_system(wkid, lon, lat):
    crs = f"ESRI:{wkid}" if wkid in (102100, 54009) else wkid
    project = Transformer.from_crs(4326, crs, always_xy=True).transform
    fixes = []
    for bearing in range(0, 360, 45):
        for metres in 98, 102:
            end = Geod(ellps="WGS84").fwd(lon, lat, bearing, metres)[:2]
            name = f"{metres} m at {bearing}"
            fixes += [(name, 0, *project(lon, lat)), (name, 400, *project(*end))]
    df = pd.DataFrame(fixes, columns=["uid", "t", "x", "y"])
    stays = tarry.stay(df, wkid=wkid, details=True).set_index("uid")
    assert [name[:2] for name in stays.index] == ["98"] * 8
    assert stays.STAY_RADIUS.tolist() == pytest.approx([98] * 8, rel=0.006)
    means = df.groupby("uid")[["x", "y"]].mean().loc[stays.index]
    np.testing.assert_allclose(
        stays[["STAY_CENTER_X", "STAY_CENTER_Y"]], means, rtol=1e-8, atol=1e-8
    )
    assert tarry.stay(df[:0], wkid=wkid).empty


@pytest.mark.parametrize("degrees", [1e-6, 1e-3, 1, 100])
@pytest.mark.parametrize("lat", [0, 60, 88.9, -89.5])
def test_the_threshold_is_exact_at_any_size(degrees, lat):
    start, end = (20, lat), (20 + degrees, lat + 1e-7)
    # Enough fixes for the vector instructions to take part.
    df = track(*[(t, *start) for t in range(40)], *[(400 + t, *end) for t in range(40)])
    metres = haversine(start, end)
    assert spans(tarry.stay(df, dist_threshold=metres * 1.000001)) == [(0, 439)]
    assert spans(tarry.stay(df, dist_threshold=metres * 0.999999)) == []


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (583_000, 4_507_000, {}, "cannot be degrees: set wkid"),
        (30.3, -97.7, {"on_invalid": "ignore"}, "swap x_field and y_field"),
        (0, 0, {"wkid": 99}, "'99' is not a known coordinate system"),
        (0, 0, {"wkid": 4978}, "not a known coordinate system"),
        (0, 0, {"wkid": [1]}, "not a known coordinate system"),
    ],
)
def test_coordinates_that_are_refused(x, y, options, message):
    with pytest.raises(tarry.TarryError, match=message):
        tarry.stay(track((0, x, y), (400, x, y)), **options)


@pytest.mark.parametrize("wkid", [4301, 4820, 4807], ids=["datum", "meridian", "grads"])
def test_degrees_of_another_system_are_the_same_places(wkid):
    usual = pd.DataFrame({"uid": [1], "t": [0], "x": [139.7], "y": [35.7]})
    x, y = Transformer.from_crs(4326, wkid, always_xy=True).transform(139.7, 35.7)
    other = usual.assign(x=x, y=y)
    for queries in usual, usual[["x", "y"]]:
        pairs = tarry.knn_join(other, queries, wkid=wkid, query_fields={"wkid": 4326})
        assert pairs.JOIN_DISTANCE[0] < 0.1
    assert tarry.hangout(other, min_dwell=0, wkid=wkid).HANGOUT_GEOHASH[0] == "xn774fy"


@pytest.mark.parametrize("wkid", [4269, 4258, 4283, 4979, "OGC:CRS84"])
def test_modern_datums_are_taken_as_they_are(wkid):
    df = pd.DataFrame({"t": [0, 600], "x": 263.25, "y": 30.5})
    assert tarry.stay(df, wkid=wkid).STAY_CENTER_X[0] == 263.25


@pytest.mark.parametrize("threads", ["1", "3"])
def test_many_points_are_projected_alike_on_any_threads(threads, monkeypatch):
    monkeypatch.setenv("TARRY_THREADS", threads)
    x = np.linspace(3e5, 7e5, 150_001)
    df = pd.DataFrame({"uid": range(len(x)), "t": 0, "x": x, "y": 4e6})
    lon, lat = Transformer.from_crs(32618, 4326, always_xy=True).transform(df.x, df.y)
    cells = tarry.hangout(df, min_dwell=0, wkid=32618).HANGOUT_CELL
    assert cells.equals(tarry.hangout(df.assign(x=lon, y=lat), min_dwell=0).HANGOUT_CELL)
    assert df.x[0] == 3e5
