"""Forms that Arrow's, GeoArrow's and pandas' own rules allow, and that few writers use."""

import gc
import json

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
import tarry
from tarry.operators import OPERATORS
from tracks import two_buses

TABLE = pa.table(two_buses())


def centres(stays):
    return sorted(pa.table(stays)["STAY_CENTER_X"].to_pylist())


def test_a_dictionary_may_repeat_values_and_hold_nulls():
    ids = pa.DictionaryArray.from_arrays([0, 1, 2, 1, 3, 3], ["a", "b", "a", None])
    table = TABLE.set_column(0, "vehicle_id", ids)
    with pytest.warns(tarry.InvalidRowsWarning, match="2 with no id"):
        assert tarry.stay(table)["vehicle_id"].to_pylist() == ["a", "b"]


def test_a_zone_may_be_an_offset():
    times = TABLE["timestamp"].cast(pa.timestamp("s", "+05:30"))
    table = TABLE.set_column(1, "timestamp", times)
    for df in table, table.to_pandas():
        assert pa.table(tarry.stay(df))["STAY_START_TIME"][1].as_py() == times[0].as_py()


@pytest.mark.parametrize(
    "form", [{"byte_order": 0}, {"flavor": "iso"}, {"flavor": "extended", "include_srid": True}]
)
def test_wkb_of_either_byte_order_and_with_heights(form):
    points = shapely.set_srid(shapely.points(TABLE["lon"], TABLE["lat"], np.ones(6)), 4326)
    table = TABLE.select([0, 1]).append_column("geometry", [shapely.to_wkb(points, **form)])
    assert centres(tarry.stay(table)) == centres(tarry.stay(TABLE))


@pytest.mark.parametrize("size", [None, 3])
def test_a_null_point_may_have_values_beneath_it(size):
    axes, mask = [np.r_[0, TABLE[n]] for n in ("lon", "lat", "lat")], pa.array(np.arange(7) == 3)
    points = (
        pa.FixedSizeListArray.from_arrays(np.column_stack(axes).ravel(), size, mask=mask)
        if size
        else pa.StructArray.from_arrays(axes, [*"xyz"], mask=mask)
    )
    table = TABLE.select([0, 1]).append_column("geometry", points[1:])
    with pytest.warns(tarry.InvalidRowsWarning, match="1 with no position"):
        assert centres(tarry.stay(table)) == centres(tarry.stay(TABLE))[1:]


@pytest.mark.parametrize("name", ["clean", "smooth", "motion", "label_stays", "hangout"])
def test_editing_a_result_leaves_the_input_alone(name):
    df = two_buses()
    result = OPERATORS[name](df)
    for column in result.select_dtypes(float):
        result.loc[0, column] = -1.0
    pd.testing.assert_frame_equal(df, two_buses())


def wobbling():
    return pd.DataFrame({"t": range(0, 90, 10), "x": [0, 1e-5, 3e-5] * 3, "y": 50.0})


@pytest.mark.parametrize("kind", [pa.binary(), pa.binary_view()])
def test_moved_wkb_keeps_its_heights_order_and_system(kind):
    df = wobbling()
    points = shapely.set_srid(shapely.points(df.x, df.y, df.t), 4326)
    forms = [{"flavor": "iso"}, {"include_srid": True}, {"include_srid": True, "byte_order": 0}]
    wkb = [shapely.to_wkb(point, **forms[row // 3]) for row, point in enumerate(points)]
    table = pa.table({"t": [0, *df.t, 99], "geometry": pa.array([b"", *wkb, None], kind)})[1:]
    *moved, last = tarry.smooth(table, on_invalid="ignore")["geometry"].to_pylist()
    expected = tarry.smooth(df)[["x", "y", "t"]].to_numpy()
    assert (shapely.get_coordinates(shapely.from_wkb(moved), include_z=True) == expected).all()
    assert ([own[:5] for own in moved], last) == ([own[:5] for own in wkb], None)
    assert table["geometry"].to_pylist()[:-1] == wkb != moved


def test_moved_shapes_keep_their_further_axes():
    df = wobbling()
    shapes = [shapely.from_wkt(f"POINT ZM ({x} 50 7 8)") for x in df.x]
    moved = tarry.smooth(df[["t"]].assign(geometry=shapes)).geometry
    assert [point.coords[0] for point in moved] == [(x, 50, 7, 8) for x in tarry.smooth(df).x]
    assert gc.isenabled()


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
def test_moved_points_keep_their_system_in_polars(encoding):
    df = wobbling()
    points = geopandas.GeoDataFrame(df[["t"]], geometry=shapely.points(df.x, df.y), crs=4326)
    given = pl.DataFrame(pa.table(points.to_crs(32631).to_arrow(geometry_encoding=encoding)))
    assert tarry.smooth(given).schema["geometry"] == given.schema["geometry"]


def test_geoparquet_names_its_primary_column_and_its_bounds_go_when_points_move(tmp_path):
    df = two_buses()
    points = geopandas.GeoDataFrame(df.iloc[:, :2], geometry=shapely.points(df.lon, df.lat))
    points.assign(depot=points.translate(5, 5)).to_parquet(tmp_path / "two.parquet")
    table = pq.read_table(tmp_path / "two.parquet")
    assert centres(tarry.stay(table)) == centres(tarry.stay(df))
    notes = json.loads(tarry.smooth(table).schema.metadata[b"geo"])["columns"]
    assert [name for name in notes if "bbox" in notes[name]] == ["depot"]


def test_a_replaced_column_loses_its_pandas_type():
    table = pa.table(two_buses(STAY_INDEX=pd.array(["old"] * 6, "string")))
    assert tarry.label_stays(table).to_pandas().STAY_INDEX[0] == 0


@pytest.mark.parametrize(
    "points", [pa.array([[1.0]] * 6, pa.list_(pa.float64(), 1)), [{"x": "a", "y": "b"}] * 6]
)
def test_what_only_looks_like_points_is_refused(points):
    with pytest.raises(tarry.TarryError, match="other than points"):
        tarry.stay(TABLE.select([0, 1]).append_column("point", [points]))
