import pyarrow as pa
import pytest
import tarry
from laws import tally
from tracks import reordered, wanderers


@pytest.fixture(scope="module")
def fixes():
    df = reordered(wanderers(3, 3000, 12), "shuffled")
    return pa.table(df.assign(track_id="bus " + df.track_id.astype(str), firm=df.track_id % 2))


@pytest.mark.parametrize(
    ("operator", "options"),
    [
        (tarry.hangout_groups, {"cell_size": 3000, "precision": 15}),
        (tarry.hangout_top, {"window": None, "track_id_field": ["firm", "track_id"]}),
        (tarry.places, {"min_stays": 5, "dist_threshold": 60}),
        (tarry.places, {"per_track": True}),
    ],
)
def test_the_same_rows_as_a_frame(spark, fixes, operator, options):
    expected = tally([operator(fixes, **options)])
    assert len(expected) >= 5
    assert tally([operator(spark.createDataFrame(fixes), **options).toArrow()]) == expected


def test_arrow_function_refuses_them(spark, fixes):
    with pytest.raises(tarry.TarryError, match="call it on the frame"):
        tarry.spark.arrow_function(tarry.hangout_top, spark.createDataFrame(fixes[:5]))
