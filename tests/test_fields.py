"""Which columns are taken for the id, the time and the position."""

from datetime import UTC, datetime

import geopandas
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely
import tarry
from tracks import two_buses


def named(*names):
    return two_buses().set_axis(names, axis=1)


def centres(df, **options):
    return pytest.approx(
        list(pa.table({"x": tarry.stay(df, **options)["STAY_CENTER_X"]})["x"].to_numpy())
    )


@pytest.mark.parametrize(
    "names",
    [
        ("MMSI", "BaseDateTime", "LON", "LAT"),
        ("Track ID", "# Timestamp", "Longitude", "Latitude"),
        ("individual-local-identifier", "t", "location-long", "location-lat"),
        ("icao24", "gps_timestamp", "Longitude_degrees", "Latitude_degrees"),
        ("sourceDeviceId", "recordedAt", "gpsLng", "gpsLat"),
        ("id", "tracked_at", "x", "y"),
    ],
)
def test_names_from_real_files(names):
    assert tarry.stay(named(*names))[names[0]].tolist() == [3, 7]


def test_whole_names_and_fitting_types_beat_decoys():
    decoys = {"id": range(6), "trip_id": 1, "true_lon": 0.0, "time": "08:00", "start_time": 0}
    assert centres(two_buses(**decoys)) == [11, 10.0001]
    assert centres(named("uid", "gps_time", "x", "y").assign(time_zone="UTC")) == [11, 10.0001]


def test_a_column_that_numbers_the_rows_is_no_track():
    df = named("id", "t", "x", "y").assign(event_uid=range(6))
    assert tarry.stay(df).id.tolist() == [3, 7]


def test_options_name_columns_in_any_case():
    fields = {"track_id_field": "BUS", "time_field": "when", "x_field": "e", "y_field": "n"}
    assert centres(named("bus", "When", "e", "n"), **fields) == [11, 10.0001]


def test_the_index_can_hold_the_time_and_the_id():
    df = two_buses()
    assert centres(df.set_index("timestamp").rename_axis(None)) == [11, 10.0001]
    assert tarry.stay(df.set_index(["vehicle_id", "timestamp"])).vehicle_id.tolist() == [3, 7]


def test_one_track_is_asked_for_or_beyond_doubt():
    bus = two_buses()[::2]
    assert tarry.stay(bus, track_id_field=[]).columns[0] == "STAY_CENTER_X"
    assert len(tarry.stay(tarry.label_stays(bus.drop(columns="vehicle_id")))) == 1


def test_measurements_tell_no_tracks_apart():
    phone = two_buses()[::2].drop(columns="vehicle_id")
    assert len(tarry.stay(phone.assign(altitude_m=3, satellites=7, battery_level=80))) == 1
    for name in "battery_id", "battery_serial", "num":
        with pytest.raises(tarry.TarryError, match="set track_id_field"):
            tarry.stay(phone.assign(**{name: [1, 2, 1]}))


def test_a_result_is_placed_by_its_own_point():
    hangouts = tarry.hangout_summary(two_buses(), cell_size=2000)
    centre = shapely.Point(hangouts.HANGOUT_X[0], hangouts.HANGOUT_Y[0])
    assert tarry.in_fence(hangouts, tarry.Fences(centre, radius=1)).FENCE_WITHIN.tolist() == [1, 0]


def test_points_in_every_encoding():
    df = two_buses()
    points = shapely.points(df.pop("lon"), df.pop("lat"))
    projected = geopandas.GeoDataFrame(df, geometry=points, crs=4326).to_crs(32632)
    for plain in df.assign(geometry=points), df.assign(geom=shapely.to_wkb(points)):
        assert centres(plain) == [11, 10.0001]
    assert centres(df.assign(where=points), x_field="where") == [11, 10.0001]
    expected = tarry.stay(projected).STAY_CENTER_X.tolist()
    assert centres(pd.DataFrame(projected)) == expected
    assert centres(projected.to_crs(4326).assign(utm=projected.geometry), x_field="utm") == expected
    for encoding, interleaved in ("WKB", True), ("geoarrow", True), ("geoarrow", False):
        table = pa.table(projected.to_arrow(geometry_encoding=encoding, interleaved=interleaved))
        assert centres(table) == expected
    assert centres(pl.DataFrame(pa.table(projected.to_arrow()))) == expected


def test_named_columns_take_the_geometrys_system_only_if_they_are_its_numbers():
    df = two_buses()
    fixes = geopandas.GeoDataFrame(df, geometry=shapely.points(df.lon, df.lat), crs=4326).to_crs(
        32632
    )
    fixes["e"], fixes["n"] = fixes.geometry.x, fixes.geometry.y
    assert tarry.stay(fixes, x_field="e", y_field="n").crs == 32632
    degrees = tarry.stay(fixes, x_field="lon", y_field="lat")
    assert (degrees.crs, degrees.N.tolist()) == (4326, [2, 2])


@pytest.mark.parametrize(
    ("df", "options", "message"),
    [
        (named("bus", "t", "x", "y"), {}, "set track_id_field.*'bus', 't', 'x', 'y'"),
        (named("trip_id", "t", "x", "y"), {}, "set track_id_field"),
        (named("bus", "t", "x", "y").set_index("bus"), {}, "set track_id_field"),
        (named("id", "t", "x", "y").assign(id=range(6)), {}, "'id' seems to number rows"),
        (two_buses(device_id=1), {}, "track_id_field could be 'vehicle_id' or 'device_id'"),
        (two_buses(time=0), {}, "time_field could be 'timestamp' or 'time'"),
        (two_buses(x=0.0), {}, "x_field could be 'lon' or 'x'"),
        (named("uid", "when", "x", "y"), {}, "recognised for time_field"),
        (named("uid", "t", "x", "x"), {"y_field": "t"}, "several columns are named 'x'"),
        (two_buses(), {"y_field": "north"}, "y_field is 'north', but the columns are"),
        (two_buses(), {"y_field": "lon"}, "both be column 'lon'"),
        (two_buses(lon="east", true_lon=1.0), {}, "'lon' holds text such as 'east', not numbers"),
        (two_buses(timestamp=True), {}, "'timestamp' holds bool"),
        (two_buses(vehicle_id=[1, "a"] * 3), {}, "'vehicle_id' has mixed"),
        (two_buses(vehicle_id=[[1]] * 6), {}, "'vehicle_id' holds list"),
        (two_buses(N=1), {"track_id_field": "N"}, "rename the track id"),
        (pd.concat(dict.fromkeys("ab", two_buses().iloc[:, 1:])), {}, "set track_id_field"),
        (named("uid", "t", "speed_x", "speed_y"), {}, "recognised for x_field"),
        (named("uid", "date", "x", "y").assign(travel_time=5), {}, "recognised for time_field"),
        (named("uid", "date", "x", "y").assign(time=105930), {}, "time of day beside a date"),
        (
            two_buses(day=pd.Timestamp(0)).set_index(["timestamp", "day"]).rename_axis(["a", "b"]),
            {},
            "time_field could be",
        ),
        (two_buses(timestamp=[datetime.now(UTC), datetime.now()] * 3), {}, "some have none"),
        (two_buses(), {"track_id_field": two_buses().vehicle_id}, "must be the name of a column"),
        (two_buses().iloc[:, :2].assign(geometry=shapely.box(0, 0, 1, 1)), {}, "other than points"),
        (pd.DataFrame(), {}, "there are no columns"),
    ],
)
def test_errors_say_what_to_change(df, options, message):
    with pytest.raises(tarry.TarryError, match=message):
        tarry.stay(df, **options)


def test_a_frame_with_untyped_columns_and_no_rows():
    stays = tarry.stay(pd.DataFrame(columns=["uid", "time", "lon", "lat"]))
    assert stays.shape == (0, 7)


@pytest.mark.parametrize("name", ["source_file", "course_id", "speed_sensor"])
def test_a_column_that_only_mentions_a_measure_may_tell_tracks_apart(name):
    with pytest.raises(tarry.TarryError, match="set track_id_field"):
        tarry.stay(named(name, "t", "x", "y"))


def test_owntracks_messages():
    phone = {"_type": "location", "tid": "ne", "t": "u", "lat": 1, "lon": 2}
    df = pd.DataFrame(phone | {"tst": [1_700_000_000, 1_700_000_600], "acc": [5, 900]})
    assert tarry.stay(df).tid.tolist() == ["ne"]
    assert tarry.label_noise(df).NOISE_REASON[1] == "accuracy"
    two = pd.concat([df.assign(topic=f"owntracks/{user}/phone") for user in "ab"])
    assert tarry.stay(two).N.tolist() == [2, 2]
    with pytest.raises(tarry.TarryError, match="set track_id_field"):
        tarry.stay(two.rename(columns={"topic": "username"}))


def test_owntracks_names_mean_other_things_elsewhere():
    df = two_buses(tid=1, acc=900)
    assert tarry.stay(df).vehicle_id.tolist() == [3, 7]
    assert "accuracy" not in tarry.label_noise(df).NOISE_REASON.tolist()


@pytest.mark.parametrize("source", [["gps"], b"\xff"])
def test_a_source_that_is_no_text_is_refused(source):
    with pytest.raises(tarry.TarryError, match="not text: convert it, or set source_field"):
        tarry.clean(two_buses(source=[source] * 6), sources=["gps"])
