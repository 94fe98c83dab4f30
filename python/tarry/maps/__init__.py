"""Any input or result on a map: `explore` to pan and play, `plot` for a picture."""

import os
from collections.abc import Sequence
from html import escape
from typing import Any

from tarry.atomic import replacing
from tarry.errors import TarryError, require
from tarry.options import as_path, whole

__all__ = ["Map", "explore", "plot"]


class Map:
    """What `explore` returns. A notebook shows it, and `save` writes it as one file."""

    def __init__(self, html: str, layers: dict[str, int], notes: list[str], height: int) -> None:
        self.html = html
        # How many rows each draws, by name.
        self.layers = layers
        # What is thinned or left out, as the map itself says.
        self.notes = notes
        self.height = height

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the map as one HTML file, which needs the internet only for its base map."""
        target = as_path(path)
        if target.suffix.lower() not in (".html", ".htm"):
            raise TarryError(f"{target.name!r} must end in .html: for a picture, use tarry.plot")
        with replacing(target) as draft:
            draft.write_text(self.html, "utf-8")

    def _repr_html_(self) -> str:
        style = f"width: 100%; height: {self.height}px; border: 0"
        return (
            f'<div><iframe title="Map" style="{style}" srcdoc="{escape(self.html)}"></iframe></div>'
        )

    def __repr__(self) -> str:
        layers = ", ".join(f"{name} ({count:,})" for name, count in self.layers.items())
        return f"<tarry map of {layers}>"


def explore(
    *sources: Any,
    color: str | None = None,
    names: Sequence[str | None] | None = None,
    title: str | None = None,
    tiles: str | None = "offer",
    show_fields: Sequence[str] | None = None,
    height: int = 560,
    max_rows: int = 100_000,
    **fields: Any,
) -> Map:
    """Draw fixes, results and fences on an interactive map.

    Each source is known by its columns, and drawn to suit. The map has a legend that switches
    layers, details under the pointer, and a time slider. It needs the `maps` extra.

    Args:
        sources: Frames of fixes or of any operator's results, `Fences`, `Roads`, shapes or files.
        color: The column to colour by, in the layers that have it.
        names: What to call each source in the legend.
        title: A heading for the legend and the page.
        tiles: The base map, whose server learns the area in view: "openstreetmap", "offer" for a
            button that loads that, none, or a URL with {z}, {x} and {y}.
        show_fields: Further columns to put in the page and show under the pointer, or "*" for all.
        height: In pixels, in a notebook.
        max_rows: The most rows that a layer draws. It thins any more evenly, and says so.
        fields: `track_id_field`, `time_field`, `x_field`, `y_field`, `wkid` and `time_unit`, as
            operators take them, for the sources that they fit.

    Returns:
        A map that a notebook shows. Its `save(path)` writes one HTML file, and its `notes` say what
        was thinned or left out.

    Example:
        >>> import tarry
        >>> fixes = tarry.simulate(3, "1min")
        >>> explore(fixes, tarry.trips(fixes))
        <tarry map of tracks (3), fixes (18), trips (3)>
    """
    require("bokeh", extra="maps")
    require("geopandas", extra="maps")
    from tarry.maps.page import page_of
    from tarry.maps.scene import compose

    shown = [show_fields] if isinstance(show_fields, str) else show_fields
    if not isinstance(shown, list | tuple | None):
        raise TarryError(f"show_fields must be a list of columns, not {show_fields!r}")
    scene = compose(sources, color, names, title, max_rows, fields, shown or ())
    layers = {layer.name: layer.count for layer in scene.layers}
    return Map(page_of(scene, tiles), layers, scene.notes, whole("height", height, 10_000))


def plot(
    *sources: Any,
    color: str | None = None,
    names: Sequence[str | None] | None = None,
    title: str | None = None,
    ax: Any = None,
    legend: bool = True,
    max_rows: int = 1_000_000,
    **fields: Any,
) -> Any:
    """Draw fixes, results and fences with matplotlib.

    It draws what `explore` does, in degrees and with no base map. It needs the `maps` extra.

    Args:
        sources: Frames of fixes or of any operator's results, `Fences`, `Roads`, shapes or files.
        color: The column to colour by, in the layers that have it.
        names: What to call each source in the legend.
        title: A heading for the picture.
        ax: The matplotlib axes to draw on. The default is those of a new figure.
        legend: Whether to add one.
        max_rows: The most rows that a layer draws. It thins any more evenly, and says so.
        fields: As `explore` takes them.

    Returns:
        The axes. `.figure.savefig(path)` saves the picture.
    """
    require("matplotlib", extra="maps")
    require("geopandas", extra="maps")
    from tarry.maps.picture import draw
    from tarry.maps.scene import compose

    scene = compose(sources, color, names, title, max_rows, fields, None)
    return draw(scene, ax, legend=legend)
