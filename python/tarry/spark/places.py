"""`places` on a batch frame. No place crosses a bucket, so each is found whole in one task.

Buckets hold tracks, or else areas: squares with stays in them, joined if they are near enough for a
place to span both. Only the lists of squares and of places have to fit in one task.
"""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, functions

from tarry.frames.arrow import ArrowFrame
from tarry.inputs.fields import Fields
from tarry.inputs.systems import to_floats
from tarry.options import METRES_PER_DEGREE
from tarry.plan import Plan
from tarry.spark.buckets import (
    BUCKET,
    Bucket,
    by_own_bucket,
    map_buckets,
    rework_buckets,
    with_notices,
)
from tarry.spark.parcels import Sorting, bucket_count, pack
from tarry.spark.partition import pack_tracks
from tarry.spark.schemas import needed_columns, result_schema, with_promised_types
from tarry.spark.spill import track_hashes

_ORDER = "__tarry_order__"
_SQUARE = ["__tarry_x__", "__tarry_y__"]
_LEAST_SQUARE_METRES = 500
# In sides: two points are each within half a diagonal of their square's centre.
_DIAGONAL = 1.42


def places_on_spark(df: DataFrame, plan: Plan) -> DataFrame:
    rows = needed_columns(df, plan).withColumn(_ORDER, functions.monotonically_increasing_id())
    parcels = pack_tracks(rows, plan) if plan.fields.ids else _pack_areas(rows, plan)
    finder = plan.with_options(by_row=True)
    numbered = with_notices(parcels, partial(_first_cores, finder), _number_places)
    return map_buckets(numbered, partial(_labelled, finder), result_schema(plan, df.schema))


def _first_cores(plan: Plan, rows: pa.Table) -> pa.Table:
    rows = _in_input_order(rows)
    firsts = pc.unique(_place_ids(plan, rows)).drop_null()
    return _spots(plan, rows).append_column(_ORDER, rows[_ORDER]).take(firsts)


def _number_places(cores: pa.Table) -> pa.Table:
    numbers = np.arange(len(cores), dtype=np.int32)
    return cores.sort_by(_ORDER).drop_columns(_ORDER).append_column("number", [numbers])


def _labelled(plan: Plan, bucket: Bucket) -> pa.Table:
    """Spark may have numbered the rows anew, so a place is known by where one of its cores is."""
    rows = _in_input_order(bucket.rows).drop_columns(_ORDER)
    result = with_promised_types(plan.apply(ArrowFrame(rows), check_degrees=False), plan)
    if bucket.notices is None:
        return result
    spots, own = _spots(plan, rows), result["PLACE_ID"]
    cores = spots.append_column("own", own).join(
        bucket.notices, spots.column_names, join_type="inner", use_threads=False
    )
    numbers = cores["number"].take(pc.index_in(own, cores["own"]))
    return result.set_column(result.schema.get_field_index("PLACE_ID"), "PLACE_ID", numbers)


def _in_input_order(rows: pa.Table) -> pa.Table:
    return rows.combine_chunks().sort_by(_ORDER)


def _place_ids(plan: Plan, rows: pa.Table) -> pa.Array:
    """With no word about invalid rows."""
    (columns, _), *_ = plan.job().run([plan.fixes(ArrowFrame(rows))], None)
    return pa.record_batch(columns)[0]


def _spots(plan: Plan, rows: pa.Table) -> pa.Table:
    """Each row's id and position, as the core sees them."""
    *ids, _, x, y = plan.fixes(ArrowFrame(rows)).columns
    return pa.table([*ids, to_floats(x), to_floats(y)], [*map(str, range(len(ids))), "x", "y"])


def _pack_areas(rows: DataFrame, plan: Plan) -> DataFrame:
    reach, buckets = plan.call.options["dist_threshold"], bucket_count(rows)
    side = max(_LEAST_SQUARE_METRES, reach)
    joiner = replace(
        plan.with_options(dist_threshold=reach + _DIAGONAL * side, min_stays=1),
        fields=Fields((), None, tuple(_SQUARE)),
        system=replace(plan.system, unprojected=False),
    )
    parcels = pack(rows, Sorting(partial(_by_square, plan, side, buckets)))
    parcels = with_notices(parcels, _squares, partial(_areas, joiner, buckets))
    return rework_buckets(parcels, _with_areas, Sorting(by_own_bucket))


def _by_square(plan: Plan, metres: float, buckets: int, rows: pa.Table) -> tuple[pa.Table, Any]:
    """Adds the centre of each row's square."""
    coordinates = json.loads(plan.system.coordinates)
    unit, limits = (METRES_PER_DEGREE, (360, 90)) if coordinates == "degrees" else (1, (1e100,) * 2)
    if isinstance(coordinates, dict):
        unit = coordinates["plane"]["metres_per_unit"]
    side = metres / unit
    for name, axis, limit in zip(_SQUARE, _spots(plan, rows).columns, limits, strict=True):
        # An invalid row joins no place, whichever square it goes with.
        centres = (np.floor(np.nan_to_num(axis.to_numpy()).clip(-limit, limit) / side) + 0.5) * side
        rows = rows.append_column(name, [centres.clip(-limit, limit)])
    return rows, track_hashes(rows, _SQUARE) % buckets


def _squares(rows: pa.Table) -> pa.Table:
    return rows.group_by(_SQUARE, use_threads=False).aggregate([])


def _areas(joiner: Plan, buckets: int, squares: pa.Table) -> pa.Table:
    """Sorted, so that an area has the same bucket however the squares arrive."""
    squares = squares.sort_by([(name, "ascending") for name in _SQUARE])
    return squares.append_column(
        "area", [_place_ids(joiner, squares).fill_null(0).to_numpy() % buckets]
    )


def _with_areas(bucket: Bucket) -> pa.Table:
    # Complex numbers sort by their first part and then their second.
    known, wanted = (
        own[_SQUARE[0]].to_numpy() + 1j * own[_SQUARE[1]].to_numpy()
        for own in (bucket.notices, bucket.rows)
    )
    areas = bucket.notices["area"].take(np.searchsorted(known, wanted))
    return bucket.rows.drop_columns(_SQUARE).append_column(BUCKET, areas)
