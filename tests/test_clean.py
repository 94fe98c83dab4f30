import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tarry
from tracks import track


def reasons(df, **options):
    found = tarry.label_noise(df, **{"wkid": "planar"} | options).NOISE_REASON
    return found.dropna().to_dict()


def drive(count=20, **columns):
    """East at 10 m/s, a fix every 10 s."""
    return track(*((10 * n, 100 * n) for n in range(count)), **columns)


def displaced(df, rows, metres):
    return df.assign(y=df.y.mask(df.index.isin(rows), metres))


@pytest.mark.parametrize(
    ("fixes", "expected"),
    [
        ([(0, 0), (10, 100), (20, 9000), (30, 300), (40, 400)], {2: "spike"}),
        ([(0, 900000), (10, 0), (20, 100), (30, 200)], {0: "spike"}),
        ([(0, 0), (10, 9000), (20, 200), (30, 300)], {1: "spike"}),
        ([(0, 0), (10, 100), (20, 200), (30, 90000)], {3: "spike"}),
        ([(0, 0), (10, 100), (20, 200), (30, 90000), (40, 90100), (50, 90200)], {}),
        ([(0, 0), (10, 800), (20, 1600), (30, 2400)], {}),
        ([(0, 0), (10, 800), (20, 1600), (30, 800), (40, 0)], {}),
        ([(0, 5), (10, 5), (20, 5), (30, 5)], {}),
        ([(0, 0), (10, 100), (10, 100), (10, 120), (20, 200)], {2: "duplicate", 3: "timestamp"}),
        ([(0, 0), (10, 100), (20, 9000), (20, 200), (30, 300)], {2: "spike"}),
        ([(0, 0), (10, 100), (10**8, 5000), (10**8 + 10, 5100)], {}),
        ([(0, 0)], {}),
    ],
)
def test_cases_on_a_frame_and_a_fix_at_a_time(fixes, expected):
    df, live = track(*fixes), tarry.Stream(tarry.clean, wkid="planar")
    assert reasons(df) == expected
    kept = df.drop(index=list(expected))
    pd.testing.assert_frame_equal(tarry.clean(df, wkid="planar"), kept)
    rows = [row for fix in df.to_dict("records") for row in live.push([fix])]
    assert [*rows, *live.flush()] == kept.to_dict("records")


def test_bursts_and_drift():
    assert reasons(displaced(drive(), [8, 9, 10], 5000)) == dict.fromkeys([8, 9, 10], "spike")
    parked = drive().assign(x=[0.0, 4] * 10)
    assert reasons(displaced(parked, [8, 9, 10], 150)) == dict.fromkeys([8, 9, 10], "drift")
    # The same places five minutes apart are an errand.
    assert reasons(displaced(parked, [8, 9, 10], 150).assign(t=parked.t * 30)) == {}


def test_a_good_fix_leaves_a_stream_at_once():
    live = tarry.Stream(tarry.clean, wkid="planar")
    counts = [len(live.push([fix])) for fix in displaced(drive(), [12], 5000).to_dict("records")]
    assert counts[8:] == [1, 1, 1, 1, 0, 0, 0, 3, 1, 1, 1, 1]


def test_invalid_rows_null_island_and_impossible_dates():
    times = ["1970-01-01 00:00:05", *(f"2024-05-01 08:00:{s}0" for s in range(6)), "2099-01-01"]
    df = pd.DataFrame({"time": pd.to_datetime(times, format="ISO8601"), "lon": 10.0, "lat": 50.0})
    df.loc[2, ["lon", "lat"]], df.loc[4, "lat"] = 0, np.nan
    expected = {0: "timestamp", 2: "null_island", 4: "invalid", 7: "timestamp"}
    assert reasons(df, wkid=4326, on_invalid="ignore") == expected
    assert tarry.clean(df, on_invalid="ignore").index.tolist() == [1, 3, 5, 6]
    assert reasons(drive().assign(t=lambda own: pd.to_datetime(own.t, unit="s"))) == {}


def test_limits():
    assert reasons(displaced(drive(), [5], 120), max_speed=12) == {5: "speed"}
    assert reasons(drive(), max_speed=10) == {}
    assert reasons(drive(4), max_speed=9) == dict.fromkeys([1, 2, 3], "speed")
    assert reasons(displaced(drive(), [0], 200), max_speed=12) == {0: "speed"}
    assert reasons(displaced(drive(), [5], 80), max_acceleration=0.5) == {5: "acceleration"}
    jumped = displaced(drive(), range(8, 20), 10**6)
    assert reasons(jumped, max_speed=12, max_acceleration=0.5) == {}


def test_accuracy_and_source():
    df = drive(horizontalAccuracy=8.0, provider="GPS")
    df.loc[[0, 4, 5, 6], "horizontalAccuracy"] = 1500, 201, 200, np.nan
    df.loc[[9, 10], "provider"] = "network", None
    assert reasons(df) == {0: "accuracy", 4: "accuracy"}
    assert reasons(df, max_accuracy=None, sources="gps") == {9: "source"}
    assert reasons(df, accuracy_field="", track_id_field=[]) == {}
    with pytest.raises(tarry.TarryError, match="set source_field"):
        reasons(drive(), sources=["gps"])
    with pytest.raises(tarry.TarryError, match="not numbers"):
        reasons(df, accuracy_field="provider")


@pytest.mark.parametrize(
    "fields",
    [
        {"accuracy": 9999},
        {"accuracy": np.arange(4000, 4020)},
        {"accuracy": -1},
        {"bearing": 270},
        {"heading": 511},
        {"bearing": np.pi / 2},
        {"speed": 0},
        {"speed": 0.01},
        {"speed": "fast"},
    ],
    ids=str,
)
def test_a_field_that_keeps_disagreeing_condemns_nothing(fields):
    assert reasons(drive(**fields)) == {}


def test_a_field_that_has_been_right_is_believed():
    df = drive(COG=90.0)
    df.loc[[10, 12], "COG"] = 270, 360
    assert reasons(df) == {10: "bearing"}
    # A car that slows to a walk, where its old speed would excuse the stray fix.
    slowing = track(*((n, 30 * n) for n in range(20)), *((20 + n, 574 + 4 * n) for n in range(20)))
    strayed = displaced(slowing, [30], 47)
    assert reasons(strayed) == {}
    assert reasons(strayed.assign(speed_kmh=[108] * 20 + [14] * 20)).keys() == {30}


def test_an_operator_across_tracks_gets_the_cleaned_fixes():
    trips, options = tarry.validate.suite(12, duration="3min"), {"radius": 300, "every": 20}
    live = tarry.Stream(tarry.clean).then(tarry.smooth).then(tarry.range_join, **options)
    found = pd.concat([live.push(trips), live.flush()], ignore_index=True)
    pd.testing.assert_frame_equal(
        found, tarry.range_join(tarry.smooth(tarry.clean(trips)), **options)
    )


def test_spikes_in_real_ships_are_found(harbour):
    random, df = np.random.default_rng(0), harbour.drop_duplicates(["MMSI", "BaseDateTime"])
    is_spike = random.random(len(df)) < 0.02
    spiked = df.assign(LAT=df.LAT + is_spike * random.uniform(0.05, 0.5, len(df)))
    is_flagged = tarry.label_noise(spiked).NOISE_REASON.notna()
    assert is_flagged[is_spike].mean() >= 0.95
    assert is_flagged[~is_spike].mean() <= 0.005


def test_every_kind_of_frame():
    df = displaced(drive(uid="a"), [5], 9000).sample(frac=1, random_state=0)
    expected = df.drop(index=5)
    for frame in pl.from_pandas(df), pa.table(pl.from_pandas(df)), pl.from_pandas(df).lazy():
        result = tarry.clean(frame, wkid="planar")
        assert type(result) is type(frame)
        assert (result.collect() if isinstance(result, pl.LazyFrame) else pl.DataFrame(result))[
            "t"
        ].to_list() == expected.t.tolist()
    assert tarry.clean(df[:0], wkid="planar").columns.tolist() == df.columns.tolist()
    df = drive()
    assert tarry.clean(df, wkid="planar") is not df


def test_a_backlog_refilters_its_neighbours():
    df = displaced(drive(12), [6], 1000).assign(t=lambda own: own.t * 6)
    live = tarry.Stream(tarry.clean, wkid="planar", history="1h")
    assert 360 in pd.concat([live.push(df[:7]), live.advance(10**4)]).t.values
    changes = live.push(df[7:])
    assert changes[changes.CHANGE < 0].t.tolist() == [360]


def test_dicts_may_leave_out_what_they_do_not_know():
    live, rows = tarry.Stream(tarry.clean, wkid="planar"), drive(8, accuracy=5).to_dict("records")
    kept = [*live.push(rows), *live.push([{"t": 80, "x": 800, "y": 0}]), *live.flush()]
    assert len(kept) == 9


def test_a_moored_ship_that_says_it_stands_neither_starts_nor_ends_far_off():
    df = track(*[(90 * n, n % 2) for n in range(9)], (810, 300))
    for fixes in df, df.assign(x=df.x.values[::-1]):
        assert tarry.clean(fixes.assign(sog=0.0), wkid="planar").x.max() == 1
    assert len(tarry.clean(df.assign(sog=[0.0] * 9 + [7.0]), wkid="planar")) == 10


def test_every_type_of_column_and_index_is_kept():
    df = track(*[(10 * n, 9000 if n == 4 else 100 * n) for n in range(9)])
    times = pd.to_datetime(df.t, unit="s")
    df = df.assign(
        zoned=times.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        span=(times - times[0]).where(df.t > 0),
        small=df.t.astype("int8"),
        flag=df.t > 20,
        masked=df.t.astype("Int32").where(df.t > 0),
        objects=df.t.astype(str).astype(object),
        kind=pd.Categorical(df.t % 20),
    )
    df.attrs["source"] = "a test"
    for index in df.index, df.index[::-1], pd.Index(list("aabbccdde"), name="key"):
        given = df.set_axis(index)
        result = tarry.clean(given, wkid="planar", track_id_field=[])
        pd.testing.assert_frame_equal(result, given[given.x != 9000])
        assert result.attrs == df.attrs


@pytest.mark.parametrize(
    ("every", "held", "speed"), [(1, 2, 30), (1, 5, 30), (1, 10, 12), (10, 3, 15), (10, 6, 25)]
)
def test_a_feed_that_repeats_positions_loses_no_fixes_or_miles(every, held, speed):
    df = track(*[(n * every, n // held * held * every * speed) for n in range(120)])
    assert len(tarry.clean(df, wkid="planar")) == len(df)
    assert tarry.mileage(df, wkid="planar").MILEAGE_DISTANCE[0] == pytest.approx(df.x.max(), 0.05)


def test_short_trips_and_errands_are_no_noise():
    shuttle = track(*zip(range(0, 1100, 10), ([0] * 6 + [80, 160, 200, 160, 80]) * 10, strict=True))
    errand = track(*[(900 * n, 8000 * (n == 6)) for n in range(12)])
    for df in shuttle, errand:
        assert len(tarry.clean(df, wkid="planar")) == len(df)


def test_a_cell_towers_fixes_are_inaccurate_however_many():
    df = track(*[(10 * n, 1200 if n < 10 or 50 <= n < 250 else n) for n in range(300)])
    df["accuracy"] = np.where(df.x == 1200, 900 + df.t % 7 * 100, 8)
    assert tarry.clean(df, wkid="planar").equals(df[df.x != 1200])


def test_a_chain_keeps_nulls_when_it_drops_rows():
    df = track(*[(10 * n, 9000 * (n == 3)) for n in range(8)])
    live = tarry.Stream(tarry.clean, wkid="planar").then(tarry.smooth)
    assert pd.concat([live.push(df), live.flush()]).SMOOTH_BEARING.isna().tolist() == [True] * 7
