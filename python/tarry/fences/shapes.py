"""Shapes as any source gives them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tarry.errors import TarryError


@dataclass
class Shapes:
    # Of shapely geometries.
    geometries: Any
    # The ids to use without an `id_field`.
    ids: Any = None
    # A row for each.
    fields: pd.DataFrame = field(default_factory=pd.DataFrame)
    # As pyproj takes it, if the source says.
    crs: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.geometries, np.ndarray):
            self.geometries = np.fromiter(self.geometries, object, len(self.geometries))
        if self.ids is None:
            self.ids = np.arange(len(self.geometries))


def bad_fence(fence_id: Any, fault: str) -> TarryError:
    return TarryError(f"fence {fence_id!r} {fault}")
