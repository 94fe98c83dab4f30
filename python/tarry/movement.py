"""How each fix moved."""

from typing import Unpack

from tarry.operators import FrameT, operator, run
from tarry.options import SharedOptions


@operator
def motion(df: FrameT, **shared: Unpack[SharedOptions]) -> FrameT:
    """Measure each fix's movement since the one before.

    What is undefined is null: all of it at a track's first fix, the speed when no time passed, and
    the bearing when it did not move.

    Args:
        df: Fixes in any order: a pandas, GeoPandas, Polars, Arrow or Spark frame.

    Returns:
        Every row in its place, with MOTION_DISTANCE in metres, MOTION_SPEED in m/s, MOTION_BEARING
        in degrees clockwise from north, and MOTION_ACCELERATION in m/s².

    Example:
        >>> import pandas as pd
        >>> walk = pd.DataFrame({"t": [0, 10, 20], "x": [0, 10, 40], "y": 0})
        >>> motion(walk, wkid="planar").iloc[-1, 3:].tolist()
        [30.0, 3.0, 90.0, 0.2]
    """
    return run("motion", df, {}, shared)
