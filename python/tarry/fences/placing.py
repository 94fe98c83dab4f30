"""Brings fences and fixes into one coordinate system, and keeps an index there up to date."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS

from tarry import _core
from tarry.errors import TarryError
from tarry.fences.shapes import to_wkb
from tarry.inputs.projections import to_degrees
from tarry.inputs.systems import System, system_of

if TYPE_CHECKING:
    from tarry.fences.collection import Fences

# An edge that is straight in a projection is a curve in degrees. Pieces this long stay within some
# 0.02 mm of it, but a large shape gets no more than so many.
_PIECE_METRES = 20
_MOST_PIECES = 20_000


def check_system(wkid: Any) -> tuple[CRS | None, bool]:
    """The CRS if there is one, and whether it is said to be planar."""
    if wkid is None or isinstance(wkid, CRS):
        return wkid, False
    crs = system_of(wkid, lambda: (pa.array([], pa.float64()),) * 2).crs
    return crs and CRS(crs), crs is None


def _own_system(fences: "Fences", system: System) -> Any:
    """The fences' CRS beside fixes in `system`, or None if both are planar."""
    if system.crs is None and fences.crs is None:
        return None
    if system.crs is None or fences.is_planar:
        raise TarryError(
            "only one of the fixes and the fences is planar: give both an EPSG code as wkid, or "
            "both 'planar'"
        )
    return fences.crs or CRS(4326 if fences.can_be_degrees else system.crs)


def _is_degrees(crs: CRS) -> bool:
    return crs.is_geographic and crs.axis_info[0].unit_name.lower().startswith("degree")


def fit_system(fences: "Fences", system: System, *, needs_metres: bool) -> System:
    """How the core should see fixes, so that it can see the fences alike."""
    if (own := _own_system(fences, system)) is None or system.takes_degrees:
        return system
    if not own.equals(system.crs, ignore_axis_order=True):
        return system.in_degrees()
    if needs_metres or fences.parts()["radius"].to_numpy().any():
        return system
    # With nothing to measure, even a projection that distorts can be taken as it is.
    return System.plane(system.crs, 1.0)


@dataclass(frozen=True)
class Placed:
    """The fences as the core has them, as of some moment."""

    fences: "Fences"
    core: _core.FenceSet
    # The fences' system, if their shapes need more vertices to keep their course in degrees.
    curved: CRS | None
    # Whether that is Web Mercator, which the core turns to degrees by itself.
    is_mercator: bool
    takes_degrees: bool
    # How many of the fences' batches and removals it has.
    version: tuple[int, int] = (0, 0)

    @staticmethod
    def empty(fences: "Fences", system: System, saved: bytes | None = None) -> "Placed":
        own = _own_system(fences, system)
        if "plane" in system.coordinates:
            return Placed(fences, _core.FenceSet(system.coordinates, saved), None, False, False)
        is_mercator = "mercator" in system.coordinates and own.equals(system.crs)
        core = _core.FenceSet((system if is_mercator else System.degrees(own)).coordinates, saved)
        return Placed(
            fences, core, None if _is_degrees(own) else own, is_mercator, _is_degrees(own)
        )

    @staticmethod
    def restored(fences: "Fences", system: System, saved: bytes) -> "Placed":
        version = len(fences.batches), len(fences.removed)
        return replace(Placed.empty(fences, system, saved), version=version)

    @property
    def removals(self) -> int:
        return self.version[1]

    @property
    def is_current(self) -> bool:
        return self.version == (len(self.fences.batches), len(self.fences.removed))

    def updated(self, times: tuple[int, int] | None = None) -> "Placed":
        """In a stream, `times` are when changes apply, and when no fix can be from any more."""
        fences = self.fences
        with fences.lock, fences.naming_faults():
            if self.is_current:
                return self
            parts = self._converted(fences.parts(*self.version))
            removed = fences.removed[self.version[1] :]
            crosses = fences.antimeridian or self.curved is not None
            core = self.core.changed(parts, crosses, removed, times)
            return replace(self, core=core, version=(len(fences.batches), len(fences.removed)))

    def equipment(self, options: Any) -> _core.FenceSet:
        if (field := options.get("allowance_field")) is None:
            return self.core
        with self.fences.lock:
            return self.core.with_allowances(pa.array(self.fences.allowances(field)))

    def _converted(self, parts: pa.RecordBatch) -> pa.RecordBatch:
        if (crs := self.curved) is None:
            return parts
        shapes = shapely.from_wkb(parts["wkb"].to_numpy(zero_copy_only=False))
        piece = _PIECE_METRES / crs.axis_info[0].unit_conversion_factor
        shapes = _with_more_vertices(
            shapes, np.maximum(piece, shapely.length(shapes) / _MOST_PIECES)
        )
        if not self.is_mercator:
            shapes = shapely.transform(
                shapes, lambda xy: np.column_stack(to_degrees(crs, *map(pa.array, xy.T)))
            )
        return parts.set_column(1, "wkb", to_wkb(shapes))


def _with_more_vertices(shapes: Any, longest: Any) -> Any:
    """GEOS mends a polygon that is not valid, and so loses half of a ring that crosses itself."""
    dense, is_odd = shapely.segmentize(shapes, longest), ~shapely.is_valid(shapes)
    for row in np.flatnonzero(is_odd):
        dense[row] = _ring_by_ring(shapes[row], longest[row])
    return dense


def _ring_by_ring(shape: Any, longest: float) -> Any:
    if hasattr(shape, "geoms"):
        return shapely.GeometryCollection([_ring_by_ring(part, longest) for part in shape.geoms])
    if not isinstance(shape, shapely.Polygon) or shape.is_empty:
        return shape.segmentize(longest)
    shell, *holes = (
        shapely.LineString(ring).segmentize(longest) for ring in shapely.get_rings(shape)
    )
    return shapely.Polygon(shell.coords, [hole.coords for hole in holes])
