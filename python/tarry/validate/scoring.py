"""How far a result is from the truth, trip by trip."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from tarry.frames.base import Frame
from tarry.inputs.systems import to_floats
from tarry.options import InputOptions
from tarry.validate.mismatch import lines_of, route_mismatch
from tarry.validate.tracks import Tracks, ids_of, local

MEASURES = ("POSITION_ERROR", "MILEAGE_ERROR", "ROUTE_MISMATCH")


def score(result: Any, truth: Any, **options: Unpack[InputOptions]) -> pd.DataFrame:
    """Measure a result against the truth.

    Args:
        result: Fixes that were cleaned, smoothed or snapped; or what `mileage` or `routes` gave; or
            a list of several of these, of which the later win.
        truth: Fixes with the true position, in columns such as `true_lon` and `true_lat` or else
            as their own. It may have `true_distance`, the metres so far, and `true_route`, the
            line driven since the fix before.
        options: How to read the frames, as for any operator.

    Returns:
        A row for each trip: its id; POSITION_ERROR, the root mean square distance in metres at the
        truth's times, so that dropping a fix hides nothing; MILEAGE_ERROR, as a share that is
        positive for too long; and ROUTE_MISMATCH, the road wrongly added and missed as a share of
        the true route. What the result cannot tell is NaN.

    Example:
        >>> import tarry
        >>> trips = tarry.validate.suite(3)
        >>> bool(score(tarry.smooth(trips), trips).POSITION_ERROR.max() < 1)
        True
    """
    frame = local(truth)
    return scores_of(result, frame, Tracks.of_truth(frame, dict(options)), dict(options))


def scores_of(result: Any, frame: Frame, truth: Tracks, options: dict[str, Any]) -> pd.DataFrame:
    names = truth.plan.fields.ids
    scores, distances = pd.DataFrame(np.nan, truth.ids, MEASURES), _true_distances(frame, truth)
    for part in map(local, result if isinstance(result, list | tuple) else [result]):
        summed = [name for name in ("MILEAGE_DISTANCE", "ROUTE_DISTANCE") if name in part.names]
        if summed:
            metres = pd.Series(to_floats(part.column(summed[0])))
            trips = truth.ids.get_indexer(ids_of(part, names))
            lengths = metres.groupby(trips).sum().reindex(range(len(scores)), fill_value=0).values
            if "geometry" in part.names and "true_route" in frame.names:
                true_lines, lines = lines_of(frame, "true_route"), lines_of(part, "geometry")
                scores["ROUTE_MISMATCH"] = route_mismatch(
                    truth, true_lines[truth.rows], lines, trips
                )
        else:
            own = Tracks.of(part, options | {"track_id_field": names}, truth.ids)
            squares = np.square(own.places_at(truth) - truth.places).sum(1)
            scores["POSITION_ERROR"] = np.sqrt(truth.total(squares) / truth.total(None).clip(1))
            lengths = own.lengths()
        scores["MILEAGE_ERROR"] = lengths / np.where(distances > 0, distances, np.nan) - 1
    return scores.reset_index(drop=not names)


def _true_distances(frame: Frame, truth: Tracks) -> Any:
    if "true_distance" not in frame.names:
        return truth.lengths()
    so_far = pd.Series(to_floats(frame.column("true_distance"))[truth.rows]).groupby(truth.trips)
    return (so_far.max() - so_far.min()).reindex(range(len(truth.ids))).to_numpy()
