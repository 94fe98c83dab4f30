import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely
import tarry
from reference.hangouts import cell
from tarry import geohash


@pytest.mark.parametrize(
    ("lon", "lat", "bits", "code", "text"),
    [
        (-73.975038, 40.766604, 8, 101, "d"),
        (-73.975038, 40.766604, 10, 407, "dr"),
        (286.024962, 40.766604, 30, 426958681, "dr5rut"),
        (-0.010677, 51.47879, 32, 2062266300, "gcpuzg"),
        (20, 90, 20, 876501, "uryp"),
    ],
)
def test_known_cells(lon, lat, bits, code, text):
    assert geohash.encode(lon=lon, lat=lat, bits=bits) == code
    assert (
        geohash.encode(lon=lon, lat=lat, length=len(text)) == geohash.from_bits(code, bits) == text
    )
    assert geohash.to_bits(text.upper()) == code >> bits % 5


@pytest.mark.parametrize("bits", [1, 5, 24, 37, 60])
def test_agrees_with_halving(bits):
    lon, lat = np.random.default_rng(bits).uniform(-1, 1, (2, 300)) * [[180], [90]]
    codes, boxes = zip(*(cell(x, y, bits) for x, y in zip(lon, lat, strict=True)), strict=True)
    assert geohash.encode(lon=lon, lat=lat, bits=bits).tolist() == list(codes)
    np.testing.assert_array_equal(geohash.bounds(np.array(codes), bits=bits), np.transpose(boxes))


def test_neighbours_wrap_but_stop_at_the_poles():
    assert geohash.neighbors("xcz")["e"] == "81b"
    assert sorted(geohash.neighbors("ury").values()) == ["urt", "urv", "urw", "urx", "urz"]
    assert geohash.neighbors(["ury", "s"])["n"] == [None, "u"]
    assert geohash.neighbors(geohash.to_bits("xcz"), bits=15)["e"] == geohash.to_bits("81b")


@pytest.mark.parametrize(
    "make", [list, np.array, pd.Series, pl.Series, pa.array, lambda v: pa.chunked_array([v])]
)
def test_each_kind_of_array_gives_its_own(make):
    lon, lat = make([10.0, np.nan]), make([50.0, 0.0])
    texts = geohash.encode(lon=lon, lat=lat, length=3)
    assert type(texts) is type(lon) or isinstance(texts, pa.Array)
    assert pa.array(texts, from_pandas=True).to_pylist() == [
        "u0z",
        "" if make is np.array else None,
    ]
    assert pa.array(geohash.decode(texts[:1])[0]).to_pylist() == [10.546875]
    assert len(geohash.encode(lon=lon[:0], lat=lat[:0])) == 0


@pytest.mark.parametrize("inner", [False, True])
def test_cover_agrees_with_trying_every_cell(inner):
    ring = shapely.Point(10, 40).buffer(9).difference(shapely.Point(12, 40).buffer(3))
    shape = ring.union(shapely.box(*geohash.bounds("9q")))
    every = geohash.from_bits(np.arange(2**15), 15)
    boxes = shapely.box(*geohash.bounds(every))
    overlap = shapely.intersects(shape, boxes) & ~shapely.touches(shape, boxes)
    expected = every[shapely.covers(shape, boxes) if inner else overlap]
    assert geohash.cover(shape, length=3, inner=inner) == expected.tolist()


def test_enclosing():
    assert geohash.enclosing(shapely.box(*geohash.bounds("dr5r"))) == "dr5r"
    assert geohash.enclosing(shapely.box(-1, -1, 1, 1).__geo_interface__) == ""


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: geohash.encode(lon=40, lat=-100), "off the map"),
        (lambda: geohash.encode(lon="east", lat=0), "must be numbers"),
        (lambda: geohash.encode(lon=0, lat=0, length=13), "from 1 to 12"),
        (lambda: geohash.encode(lon=0, lat=0, length=1, bits=5), "not both"),
        (lambda: geohash.decode("dr5a"), "not a geohash"),
        (lambda: geohash.decode(""), "not a geohash"),
        (lambda: geohash.decode(407), "with its bits"),
        (lambda: geohash.from_bits(407, 8), "not a geohash of 8 bits"),
        (lambda: geohash.cover(shapely.box(0, 0, 1, 1), length=12), "more than 1,000,000 cells"),
        (lambda: geohash.cover(shapely.box(0, 0, 90, 1e-12), length=12), "more than 1,000,000"),
        (lambda: geohash.cover("POINT (0 0)", length=5), "some area"),
        (lambda: geohash.cover(shapely.box(0, 0, 500, 1), length=1), "off the map"),
        (lambda: geohash.enclosing("a square"), "expected a polygon"),
    ],
)
def test_impossible_input(call, message):
    with pytest.raises(tarry.TarryError, match=message):
        call()


def test_one_value_beside_many_keeps_their_kind():
    cells = geohash.encode(lon=2, lat=pd.Series([1.0, None], ["a", "b"]), length=3)
    assert cells["a"] == "s01"
    assert pd.isna(cells["b"])
    assert geohash.encode(lon=[2, None], lat=1, length=3) == ["s01", None]


def test_arrays_of_two_shapes_are_refused():
    with pytest.raises(tarry.TarryError, match="as many of each"):
        geohash.encode(lon=np.ones((2, 3)), lat=np.ones((3, 2)))


def test_integers_may_be_categories():
    assert geohash.from_bits(pd.Series([407], dtype="category"), 10).tolist() == ["dr"]
