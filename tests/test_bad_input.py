"""Invalid rows and impossible options."""

import inspect
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely
import tarry
from tarry.operators import OPERATORS
from tracks import two_buses

CAUSES = "1 with no id, 1 with no time, 2 with no position, 1 with a position off the map"


@pytest.fixture
def spoilt():
    bad = two_buses()[:5].assign(lon=0.0).astype({"vehicle_id": float})
    bad.loc[0, "vehicle_id"], bad.loc[1, "timestamp"] = np.nan, pd.NaT
    bad.loc[2, "lon"], bad.loc[3, "lat"], bad.loc[4, "lat"] = np.nan, np.inf, 91
    return pd.concat([two_buses()[:2], bad, two_buses()[2:]])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_invalid_rows_warn_once_and_take_no_part(spoilt, convert):
    with pytest.warns(tarry.InvalidRowsWarning, match=f"5 of 11 rows.*{CAUSES}") as warnings:
        stays = tarry.stay(convert(spoilt))
    assert [warning.filename for warning in warnings] == [__file__]
    assert pa.table(stays)["N"].to_pylist() == [2, 2]


def test_invalid_rows_get_nulls(spoilt):
    labels = tarry.label_stays(spoilt, on_invalid="ignore").STAY_INDEX
    assert labels.fillna(-1).tolist() == [0, 0, -1, -1, -1, -1, -1, 0, 0, -1, -1]


def test_a_missing_day_in_a_composite_id_is_no_id():
    df = two_buses(day=pd.to_datetime(["2024-03-01", None] * 3))
    with pytest.warns(tarry.InvalidRowsWarning, match="3 with no id"):
        assert tarry.stay(df, track_id_field=["vehicle_id", "day"]).vehicle_id.tolist() == [7]


def test_raising_names_the_first(spoilt):
    with pytest.raises(tarry.TarryError, match="The first is row 2,"):
        tarry.stay(spoilt, on_invalid="raise")


@pytest.mark.parametrize("column", ["vehicle_id", "timestamp", "lon"])
@pytest.mark.parametrize("kind", ["object", "category", "string"])
def test_a_column_of_nothing(column, kind):
    kind = "object" if column == "lon" else kind
    df = two_buses(**{column: pd.Series([None] * 6, dtype=kind)})
    with pytest.warns(tarry.InvalidRowsWarning, match="6 of 6 rows"):
        assert tarry.stay(df).empty


@pytest.mark.parametrize(
    ("option", "values"),
    [
        ("dist_threshold", [-1, float("nan"), float("inf"), "100m", None, True]),
        ("time_threshold", [-1, "-5min", "5", "5 parsecs", "1M", "", None, timedelta(-1), np.nan]),
        ("max_gap", [-1, pd.NaT, np.timedelta64("NaT")]),
        ("tolerance", ["soon"]),
        ("center_type", ["mean"]),
        ("until", [None]),
        ("details", ["no"]),
        ("on_invalid", ["drop"]),
        ("time_unit", ["h"]),
    ],
)
def test_impossible_options(option, values):
    for value in values:
        with pytest.raises(tarry.TarryError, match=f"{option} must be"):
            tarry.stay(two_buses(), **{option: value})


def test_a_misspelt_option():
    with pytest.raises(ValueError, match="did you mean dist_threshold"):
        tarry.stay(two_buses(), distance_threshold=5)
    with pytest.raises(ValueError, match=r"did you mean dist_threshold\?"):
        tarry.stay(two_buses(), distance=5)
    with pytest.raises(ValueError, match=r"its own are dist_threshold, .*details$"):
        tarry.stay(two_buses(), by="route")


def test_an_option_of_the_fences_given_to_the_operator():
    with pytest.raises(ValueError, match=r"give tarry.Fences\(source, radius=...\)"):
        tarry.geofence(two_buses(), "POINT (10 50)", radius=50)


@pytest.mark.parametrize("name", OPERATORS)
def test_an_empty_list_gives_an_empty_list(name):
    needs = {"fences": "POLYGON ((0 0, 1 0, 1 1, 0 0))", "roads": "LINESTRING (0 0, 1 0)"}
    needs |= {"radius": 5, "dist_threshold": 5}
    known = inspect.signature(OPERATORS[name]).parameters
    assert OPERATORS[name]([], **{o: value for o, value in needs.items() if o in known}) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"details": np.arange(3)}, "details must be True or False"),
        ({"wkid": np.timedelta64(2, "m")}, "not a known coordinate system"),
        ({"wkid": "\ud800"}, "not a known coordinate system"),
        ({"time_field": pd.Series([1, 2])}, "time_field must be the name of a column"),
        ({"track_id_field": [["vehicle_id"]]}, "track_id_field must be the name of a column"),
        ({"max_gap": -(10**400)}, "max_gap must be a span"),
    ],
)
def test_options_of_odd_types(options, message):
    with pytest.raises(tarry.TarryError, match=message):
        tarry.stay(two_buses(), **options)


def test_a_span_past_every_float_is_forever():
    assert len(tarry.stay(two_buses(), max_gap=10**400)) == 2


def test_a_box_with_one_side_in_a_field():
    queries = [{"x": 0, "y": 0, "wide": 100}]
    fixes = [{"uid": 1, "t": 0, "x": 40, "y": 4}, {"uid": 2, "t": 0, "x": 4, "y": 40}]
    pairs = tarry.range_join(fixes, queries, width="wide", height=10, wkid="planar")
    assert [pair["OBJECT_ID"] for pair in pairs] == [1]


def test_tables_in_short_and_empty_chunks():
    table = pa.table(two_buses(vehicle_id=pd.Categorical([*"ab"] * 3)))
    chunks = pa.concat_tables([table[:2], table[6:], table[2:]])
    assert tarry.stay(chunks).equals(tarry.stay(table))
    assert tarry.stay(chunks, wkid=4807).equals(tarry.stay(table, wkid=4807))


def test_a_simulation_goes_no_further_than_its_duration():
    assert len(tarry.simulate(3, "1min", every=1e99)) == 3


@pytest.mark.parametrize("other", [date(2024, 1, 1), 1_704_090_000])
@pytest.mark.parametrize("step", [1, -1])
def test_times_among_other_objects_are_refused(other, step):
    rows = [{"t": time, "x": 0, "y": 0} for time in [other, datetime(2024, 1, 1, 5)][::step]]
    for df in rows, pd.DataFrame(rows, dtype=object):
        with pytest.raises(tarry.TarryError, match="column 't' has mixed"):
            tarry.stay(df)


@pytest.mark.parametrize("notes", ["x", "[]", '{"columns": {"lon": 1}}'])
def test_notes_on_geometry_that_cannot_be_read(notes):
    with pytest.raises(tarry.TarryError, match="metadata"):
        tarry.stay(pa.table(two_buses()).replace_schema_metadata({"geo": notes}))


@pytest.mark.parametrize("reader", [tarry.Fences, tarry.geohash.enclosing])
def test_a_corner_past_every_float(reader):
    with pytest.raises(tarry.TarryError, match="too large"):
        reader({"type": "Polygon", "coordinates": [[[0, 0], [10**400, 0], [1, 1], [0, 0]]]})


def test_shapes_that_nest_too_deep_for_geos():
    shapes = shapely.from_wkt(["POINT Z (0 0 1)", "LINESTRING (0 0, 1 1)"])
    members = shapely.GeometryCollection([*shapes, shapely.box(0, 0, 1, 1)] * 40)
    assert len(tarry.Fences(members.wkb, radius=1)) == 1
    wkb = b"\1\7\0\0\0\2\0\0\0" + members.wkb + b"\1\7\0\0\0\1\0\0\0" * 10**5 + members.wkb
    for source in wkb, wkb.hex().encode():
        with pytest.raises(tarry.TarryError, match="nested over 32"):
            tarry.Fences(source)
    with pytest.raises(tarry.TarryError, match="nested over 32"):
        tarry.geohash.enclosing("GEOMETRYCOLLECTION (" * 10**5 + "POINT (0 0)" + ")" * 10**5)
