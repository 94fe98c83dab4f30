"""A scene as one HTML page. Bokeh draws, and page.js feeds it the rows of the time shown."""

import base64
import gzip
import json
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
from bokeh import models
from bokeh.embed import json_item
from bokeh.resources import Resources

from tarry.errors import TarryError
from tarry.maps.marks import Layer, Marks
from tarry.maps.scene import Scene

_OPENSTREETMAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
_MERCATOR_RADIUS = 6_378_137.0
_MERCATOR_EDGE = 85.0511
_MOST_SMOOTH_POINTS = 60_000


def page_of(scene: Scene, tiles: str | None) -> str:
    url = _tile_url(None if scene.is_planar else tiles)
    is_offered = url is not None and str(tiles).lower() == "offer"
    bounds = np.array(scene.bounds)
    x, y = _projected(bounds[::2], bounds[1::2], scene)
    document = {
        "figure": json_item(_figure(scene, url, x, y, is_offered=is_offered)),
        "title": scene.title,
        "isPlanar": scene.is_planar,
        "offersTiles": is_offered,
        "hasCredit": url == _OPENSTREETMAP,
        "period": scene.period,
        "zone": scene.zone,
        "notes": scene.view_notes,
        "layers": [_layer(layer, scene) for layer in scene.layers],
    }
    # Packed, the users' text is nothing that a browser could take for markup.
    packed = gzip.compress(json.dumps(document).encode(), compresslevel=4, mtime=0)
    folder = files("tarry.maps")
    return Template((folder / "page.html").read_text("utf-8")).substitute(
        title=escape(scene.title or "Map"),
        style=(folder / "page.css").read_text("utf-8"),
        bokeh=Resources(mode="inline", components=["bokeh"], log_level="warn").render_js(),
        document=base64.b64encode(packed).decode(),
        script=(folder / "page.js").read_text("utf-8"),
    )


def _tile_url(tiles: Any) -> str | None:
    if not tiles:
        return None
    if isinstance(tiles, str) and tiles.lower() in ("openstreetmap", "offer"):
        return _OPENSTREETMAP
    if not (isinstance(tiles, str) and all(f"{{{part}}}" in tiles.lower() for part in "zxy")):
        raise TarryError(
            f"tiles is {tiles!r}: give 'openstreetmap', 'offer', None, or a URL with {{z}}, {{x}} "
            "and {y}"
        )
    return tiles


def _figure(scene: Scene, url: str | None, x: Any, y: Any, *, is_offered: bool) -> Any:
    zoom = models.WheelZoomTool(zoom_on_axis=False, speed=1 / 350)
    points = sum(len(marks.x) for layer in scene.layers for marks in layer.marks)
    figure = models.Plot(
        name="map",
        x_range=models.Range1d(start=x[0], end=x[1]),
        y_range=models.Range1d(start=y[0], end=y[1]),
        sizing_mode="stretch_both",
        toolbar_location=None,
        min_border=0,
        outline_line_color=None,
        background_fill_color="#f7f8f9",
        # A heavy map draws a tenth of its rows while it is being dragged.
        lod_threshold=100 if points > _MOST_SMOOTH_POINTS else None,
        lod_interval=2000,
        lod_timeout=500,
    )
    if url:
        source = models.WMTSTileSource(url=url, max_zoom=19)
        figure.add_tile(source, alpha=0.55, name="tiles", visible=not is_offered)
    if scene.is_planar:
        sides: Any = {0: "above", 1: "left"}
        for dimension, side in sides.items():
            figure.add_layout(axis := models.LinearAxis(), side)
            figure.add_layout(models.Grid(dimension=dimension, axis=axis))
    drawn = []
    for place, layer in enumerate(scene.layers):
        for number, marks in enumerate(layer.marks):
            drawn.append(_add(figure, _glyph(marks), f"{place}.{number}"))
            if marks.times is not None:
                # Where each track has got to, while the slider hides the rest.
                head = Marks("point", None, None, None, outlined=True, opacity=1)
                drawn.append(_add(figure, _glyph(head), f"{place}.{number}.heads"))
    report = models.CustomJS(code="document.dispatchEvent(new Event('inspected'))")
    figure.add_tools(
        models.PanTool(), zoom, models.HoverTool(tooltips=None, renderers=drawn, callback=report)
    )
    figure.toolbar.active_scroll = zoom
    return figure


def _add(figure: Any, glyph: Any, name: str) -> Any:
    data: Any = {column: [] for column in ("x", "y", "color", "size")}
    return figure.add_glyph(models.ColumnDataSource(data), glyph, name=name)


def _glyph(marks: Marks) -> Any:
    if marks.shape == "line":
        return models.MultiLine(
            xs="x",
            ys="y",
            line_color="color",
            line_width=marks.size,
            line_alpha=marks.opacity,
            line_dash="dashed" if marks.dashed else "solid",
            line_join="round",
            line_cap="butt" if marks.dashed else "round",
        )
    if marks.shape == "area":
        return models.MultiPolygons(
            xs="x",
            ys="y",
            fill_color="color",
            fill_alpha=marks.opacity,
            line_color="color",
            line_width=marks.size,
            line_alpha=0.85,
        )
    is_stroke = marks.marker in ("ring", "x")
    return models.Scatter(
        x="x",
        y="y",
        size="size",
        marker="circle" if marks.marker == "ring" else marks.marker,
        fill_color="color",
        fill_alpha=0.15 if is_stroke else marks.opacity,
        line_color="color" if is_stroke or marks.rimmed else "white" if marks.outlined else None,
        line_width=2 if is_stroke else 0.8,
        hit_dilation=1 if marks.outlined or marks.rimmed or is_stroke else 2.5,
    )


def _layer(layer: Layer, scene: Scene) -> dict[str, Any]:
    details = {name: texts.dictionary_encode() for name, texts in layer.details.items()}
    return {
        "name": layer.name,
        "count": layer.count,
        "notes": layer.notes,
        "sizedBy": layer.sized_by,
        "palette": layer.colors.palette,
        "codes": _packed(layer.colors.of(np.arange(layer.count)), np.uint8),
        "title": layer.colors.title,
        "key": [(*entry, layer.markers.get(entry[0])) for entry in layer.colors.key.items()],
        "ends": layer.colors.ends,
        "spans": layer.spans and [_packed(times, np.float64) for times in layer.spans],
        "spots": _packed(layer.spots, np.int32),
        "details": [
            [name, own.dictionary.to_pylist(), _packed(own.indices.fill_null(-1), np.int32)]
            for name, own in details.items()
        ],
        "marks": [_marks(marks, scene) for marks in layer.marks],
    }


def _marks(marks: Marks, scene: Scene) -> dict[str, Any]:
    x, y = _projected(marks.x, marks.y, scene)
    return {
        "shape": marks.shape,
        "marker": marks.marker,
        "x": _packed(x, np.float64),
        "y": _packed(y, np.float64),
        "rows": _packed(marks.rows, np.int32),
        "offsets": _packed(marks.offsets, np.int32),
        "holes": _packed(marks.holes, np.uint8),
        "times": _packed(marks.times, np.float64),
        "size": float(marks.size) if np.ndim(marks.size) == 0 else _packed(marks.size, np.float64),
    }


def _projected(x: Any, y: Any, scene: Scene) -> tuple[Any, Any]:
    """To Web Mercator, which pyproj would fold back at 180°. Fewer digits pack smaller."""
    if scene.is_planar:
        return x, y
    north = np.arcsinh(np.tan(np.radians(np.clip(y, -_MERCATOR_EDGE, _MERCATOR_EDGE))))
    east, north = (np.round(axis * _MERCATOR_RADIUS * 64) / 64 for axis in (np.radians(x), north))
    return east, north


def _packed(values: Any, kind: Any) -> dict[str, str] | None:
    if values is None:
        return None
    array = np.asarray(values).astype(np.dtype(kind).newbyteorder("<"))
    return {"packed": np.dtype(kind).name, "bytes": base64.b64encode(array.tobytes()).decode()}
