from itertools import pairwise

import geopandas
import numpy as np
import pyarrow as pa
import pytest
import tarry
from pyproj import Geod, Transformer
from reference import stays as reference
from tracks import reordered, track, wanderers


def plain_trips(df, **rule):
    """Each track, cut at the first and the last fix of each stay."""
    stays = reference.stays(df.itertuples(index=False), **rule)
    for name, own in df.sort_values("t", kind="stable").groupby("track_id"):
        place = {row: index for index, row in enumerate(own.index)}
        cuts = [place[stay.rows[end]] for stay in stays if stay.track == name for end in (0, -1)]
        cuts = [0, *cuts, len(own) - 1]
        for first, last in zip(cuts[::2], cuts[1::2], strict=True):
            if last > first:
                line = own[["x", "y"]].to_numpy()[first : last + 1]
                start, end = own.t.iloc[[first, last]]
                metres = sum(reference.haversine(a, b) for a, b in pairwise(line))
                yield [name, start, end, end - start, metres, len(line), *line[0], *line[-1]], line


@pytest.mark.parametrize("order", ["grouped", "feed", "shuffled"])
@pytest.mark.parametrize("seed", range(8))
def test_trips_agree_with_the_reference(seed, order):
    rule = {"until": ["last", "next"][seed % 2], "tolerance": [0, 100][seed // 2 % 2]}
    rule["max_gap"] = [None, 100][seed // 4]
    df = reordered(wanderers(seed, 1500, 12), order)
    rows, lines = zip(*plain_trips(df, **rule), strict=True)
    found = tarry.trips(df, geometry=True, **rule)
    np.testing.assert_allclose(found.iloc[:, :-1].to_numpy(float), rows, rtol=1e-9)
    np.testing.assert_array_equal(found.get_coordinates(), np.concatenate(lines))


@pytest.mark.parametrize("wkid", [32632, 3857, 6933])
def test_lines_are_in_the_inputs_system(wkid):
    project = Transformer.from_crs(4326, wkid, always_xy=True).transform
    df = track(*[(t, *project(10 + t / 1000, 50)) for t in (0, 10, 20)])
    table = tarry.trips(pa.table(df), wkid=wkid, geometry=True)
    for found in (
        tarry.trips(df, wkid=wkid, geometry=True),
        geopandas.GeoDataFrame.from_arrow(table),
    ):
        assert found.crs == wkid
        np.testing.assert_allclose(found.get_coordinates(), df[["x", "y"]], atol=0.01)


@pytest.mark.parametrize("scale", [1, 1000])
def test_motion_agrees_with_geodesics_on_a_sphere(scale):
    df = wanderers(1, 2000, 5)
    df = reordered(df.assign(x=(df.x - 20) * scale % 360 - 180), "shuffled")
    found = tarry.motion(df).sort_values("t", kind="stable")
    before = found.groupby("track_id").shift()
    bearing, _, metres = Geod(a=6_371_008.8, f=0).inv(before.x, before.y, found.x, found.y)
    seconds = (found.t - before.t).replace(0, np.nan)
    np.testing.assert_allclose(found.MOTION_DISTANCE, metres, atol=1e-6)
    np.testing.assert_allclose(found.MOTION_SPEED, metres / seconds, atol=1e-6)
    change = (found.MOTION_SPEED - before.MOTION_SPEED) / seconds
    np.testing.assert_allclose(found.MOTION_ACCELERATION, change)
    turn = (found.MOTION_BEARING - np.asarray(bearing) + 180) % 360 - 180
    np.testing.assert_allclose(turn, np.where(np.asarray(metres) > 0, 0, np.nan), atol=1e-6)
    assert found.MOTION_BEARING.dropna().between(0, 360, inclusive="left").all()


def test_undefined_motion_is_null():
    found = tarry.motion(pa.table(track((0, 0), (0, -5), (10, -5))), wkid="planar")
    assert [column.to_pylist() for column in found.columns[3:]] == [
        [None, 5, 0],
        [None, None, 0],
        [None, 270, None],
        [None, None, None],
    ]
