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
