"""Forms that Arrow's, GeoArrow's and pandas' own rules allow, and that few writers use."""

import numpy as np
import pandas as pd
import pyarrow as pa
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
