"""`Fences`, and the sources that it reads."""

from tarry.errors import require

require("geopandas", extra="geo")

from tarry.fences.collection import Fences  # noqa: E402

__all__ = ["Fences"]
