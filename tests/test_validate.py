"""The tools of validation, and the slice of the suite that a change must not make worse."""

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shapely
import tarry
from streets import town
from tarry import validate
from tarry.validate.comparing import _comparison
from tracks import track


@pytest.fixture(scope="module")
def suite():
    return validate.suite(600, seed=7)


def by_class(errors, suite):
    classes = suite.groupby("track_id").first().reset_index()
    return errors.groupby([classes.reception, classes.every, classes.gait]).mean()


def test_smoothing_gets_no_worse(suite):
    plain = suite[~suite.is_spike]
    raw, ours = (validate.score(own, plain).POSITION_ERROR for own in (plain, tarry.smooth(plain)))
    shares = by_class(ours, suite) / by_class(raw, suite)
    assert shares.max() <= 1.005
    assert shares["independent", 1].max() <= 0.3
    assert shares.mean() <= 0.85


def test_mileage_gets_no_worse(suite):
    errors = by_class(validate.score(tarry.mileage(suite), suite).MILEAGE_ERROR.abs(), suite)
    assert errors["open", :, "drive"][[1, 2, 5]].max() <= 0.01
    assert errors["canyon", :, "drive"][[1, 2, 5]].max() <= 0.03
    assert errors["canyon", :, "cycle"][[1, 2, 5]].max() <= 0.05


def test_cleaning_gets_no_worse(suite):
    is_flagged = tarry.label_noise(suite).NOISE_REASON.notna()
    assert is_flagged[suite.is_spike].mean() >= 0.94
    assert is_flagged[~suite.is_spike].groupby(suite.every).mean().max() <= 0.002


def test_the_suite_is_seeded(suite):
    assert validate.suite(9).equals(validate.suite(9))
    assert not validate.suite(9).equals(validate.suite(9, seed=1))
    assert len(suite.groupby(["gait", "reception", "every"])) == 60


def test_scores_by_hand():
    truth = pd.concat([track((0, 0), (10, 40), (20, 40, 30), uid=name) for name in "ba"])
    # One trip is 3 m off throughout. The other has lost its corner, so it cuts across.
    result = pd.concat([truth[:3].assign(y=lambda own: own.y + 3), truth.iloc[[3, 5]]])
    for frames in (result, truth), (pl.DataFrame(result), pl.DataFrame(truth)):
        scores = validate.score(*frames, wkid="planar")
        assert scores.uid.tolist() == ["a", "b"]
        np.testing.assert_allclose(scores.POSITION_ERROR, [25 / 3**0.5, 3])
        np.testing.assert_allclose(scores.MILEAGE_ERROR, [50 / 70 - 1, 0])
    miles = pd.DataFrame({"uid": ["b"], "MILEAGE_DISTANCE": [77.0]})
    np.testing.assert_allclose(validate.score(miles, truth, wkid="planar").MILEAGE_ERROR, [-1, 0.1])


def test_compare(suite):
    def smoothed(df):
        assert "true_lon" not in df
        return tarry.smooth(tarry.clean(df))

    few = suite[suite.track_id < 120]
    better = validate.compare(tarry.clean, smoothed, few)
    assert better
    assert better.interval[0] < better.b - better.a < better.interval[1] < 0
    assert validate.compare(smoothed, tarry.clean, few).verdict == "worse"
    assert validate.compare(smoothed, smoothed, few).verdict == "undecided"
    with pytest.raises(tarry.TarryError, match="no truth"):
        validate.compare(smoothed, smoothed, few[["track_id", "timestamp", "lon", "lat"]])
    with pytest.raises(tarry.TarryError, match="left no fix of 1 trips"):
        validate.compare(smoothed, lambda df: df[df.track_id > 0], few)


def test_tune_reports_on_other_trips(suite):
    seen = {}

    def pipeline(df, noise=0.01):
        seen.setdefault(noise, []).append(set(df.track_id))
        return tarry.smooth(df, noise=noise)

    found = validate.tune(
        pipeline, {"noise": [1, 10, 300]}, suite[suite.reception == "independent"]
    )
    assert found.options == {"noise": 10}
    assert found.held_out
    assert seen[10][0] == seen[1][0]
    assert seen[10][0].isdisjoint(seen[10][1])
    assert len(found.trials) == 3


def test_route_mismatch_counts_road_added_missed_and_driven_twice():
    def line(*points):
        return shapely.LineString(points).wkb

    truth = pd.DataFrame({"t": [0, 60], "x": [0.0, 1000], "y": 0.0})
    truth["true_route"] = [line((0, 0), (0, 0)), line((0, 0), (1000, 0))]
    for points, expected in [
        ([(0, 0), (1000, 0)], 0),
        ([(0, 0), (800, 0)], 0.2),
        ([(0, 0), (600, 0), (500, 0), (1000, 0)], 0.2),
        ([(0, 0), (500, 0), (500, 100), (1000, 100)], 1.1),
    ]:
        found = pd.DataFrame({"ROUTE_DISTANCE": [1.0], "geometry": [line(*points)]})
        scores = tarry.validate.score(found, truth, wkid="planar", track_id_field=[])
        assert scores.ROUTE_MISMATCH[0] == pytest.approx(expected, abs=0.01)


def test_the_suite_on_roads_holds_the_matcher_to_its_accuracy():
    trips = tarry.validate.suite(60, duration="10min", roads=(roads := town()))
    lines = geopandas.GeoSeries.from_wkb(trips.true_route, crs=4326).to_crs(32632)
    lengths = lines.length.groupby(trips.track_id).sum()
    assert lengths.values == pytest.approx(trips.groupby("track_id").true_distance.max(), rel=0.01)
    scores = tarry.validate.score(tarry.routes(trips, roads), trips)
    assert scores.ROUTE_MISMATCH.median() < 0.01
    assert scores.ROUTE_MISMATCH.mean() < 0.06


@pytest.mark.parametrize("trips", [2, 6, 12])
def test_a_few_trips_seldom_give_a_verdict_by_chance(trips):
    errors = np.random.default_rng(trips).normal(size=(400, 2, trips))
    verdicts = [_comparison("", *map(pd.Series, pair), 0.95).verdict for pair in errors]
    assert verdicts.count("undecided") >= 0.93 * 400
