"""What maps draw and where, as matplotlib has it. The page has tests of its own."""

import base64
import gzip
import re
import sys

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely
import tarry
from drawings import KINDS, MARKUP, PIERS, every_kind
from matplotlib import pyplot
from matplotlib.colors import to_hex
from tracks import track, two_buses


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def kinds(harbour):
    return every_kind(harbour)


def drawn(ax, layer):
    return [own for own in ax.collections if own.get_gid() == layer]


def dots(ax, layer):
    return np.asarray(drawn(ax, layer)[-1].get_offsets())


def paths(ax, layer):
    return [path.vertices for path in drawn(ax, layer)[0].get_paths()]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_is_drawn_in_the_harbour(kinds, name):
    sources, count = kinds[name]
    ax = tarry.plot(*sources)
    assert count > 0
    assert f"{name} ({count:,})" in [text.partition("\n")[0] for text in legend(ax)]
    assert drawn(ax, name)
    assert -74.5 < min(ax.get_xlim()) < -74.02 < max(ax.get_xlim()) < -73.4
    assert 40.2 < min(ax.get_ylim()) < 40.68 < max(ax.get_ylim()) < 41


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_is_drawn_when_empty_or_read_back_from_text(kinds, name, tmp_path):
    (*others, last), count = kinds[name]
    if name not in ("fences", "roads"):
        assert tarry.explore(*others, last[:0]).layers[name] == 0
        tarry.write(last, tmp_path / "a.csv")
        assert tarry.explore(*others, tmp_path / "a.csv").layers[name] == count


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, lambda df: df.to_dict("records")])
def test_every_kind_of_frame(convert):
    fixes = convert(two_buses())
    ax = tarry.plot(fixes, tarry.stay(fixes), tarry.trips(fixes, geometry=True))
    assert dots(ax, "stays") == pytest.approx(np.array([[11, 51.0001], [10.0001, 50]]))
    assert len(paths(ax, "trips")) == len(paths(ax, "tracks")) == 2


def test_tracks_go_by_time_and_break_at_silences_and_noise_is_apart():
    times = [20, 0, 10, 30, 40, 50, 9000, 9010]
    df = track(*((t, t) for t in times), NOISE_REASON=[None, None, "spike", *[None] * 5])
    ax = tarry.plot(df, wkid="planar", track_id_field=[])
    lines = [path[:, 0].tolist() for path in paths(ax, "tracks")]
    assert lines == [[0, 20, 30, 40, 50], [9000, 9010]]
    assert dots(ax, "noise").tolist() == [[10, 0]]


def test_fixes_with_no_sure_id_are_not_joined():
    drawing = tarry.explore(two_buses().rename(columns={"vehicle_id": "bus"}))
    assert drawing.layers == {"fixes": 6}
    assert drawing.notes == ["fixes: not joined into tracks: set track_id_field"]


def test_a_track_has_one_colour_in_every_layer():
    ax = tarry.plot(two_buses(vehicle_id=["b", "a", "b", "a", None, "a"]))
    lines = list(map(to_hex, drawn(ax, "tracks")[0].get_colors()))
    fixes = dict(zip(dots(ax, "fixes")[:, 0], drawn(ax, "fixes")[0].get_facecolors(), strict=True))
    key = dict(zip(legend(ax), ax.get_legend().legend_handles, strict=True))
    assert lines == [to_hex(fixes[10]), to_hex(fixes[11])] == [key[n].get_color() for n in "ba"]
    assert len({*lines, to_hex(fixes[10.1])}) == 3


def test_colour_by_a_column():
    ax = tarry.plot(two_buses(Speed=[0.5, 1, 2, 3, 4, 20]), color="speed")
    assert legend(ax)[:3] == ["fixes (6)\ncolour: Speed", "0.5", "20"]


@pytest.mark.parametrize("crs", [32632, 3857, 2263])
def test_projected_fixes_and_their_results_are_drawn_in_degrees(crs):
    df = two_buses() if crs != 2263 else two_buses().eval("lon = lon - 84").eval("lat = lat - 10")
    expected = dots(tarry.plot(tarry.stay(df)), "stays")
    points = geopandas.points_from_xy(df.pop("lon"), df.pop("lat"), crs=4326).to_crs(crs)
    plain = tarry.stay(df.assign(x=points.x, y=points.y), wkid=crs)
    fixes = geopandas.GeoDataFrame(df, geometry=points)
    for ax in (
        tarry.plot(plain, wkid=crs),
        tarry.plot(fixes, plain),
        tarry.plot(tarry.stay(fixes)),
        tarry.plot(tarry.stay(fixes).to_crs(4326)),
    ):
        assert dots(ax, "stays") == pytest.approx(expected)


@pytest.mark.parametrize("bits", [3, 25, 33, 37, 39])
def test_a_hangout_is_drawn_as_its_cell(bits):
    df = two_buses()[::2]
    df = df.assign(lon=-170.0, lat=-89.9999 if bits == 39 else 50.0)
    for result in tarry.hangout_summary(df, bits=bits), tarry.hangout(df, bits=bits):
        ax = tarry.plot(result)
        ring = (drawn(ax, "hangouts") or drawn(ax, "hangout cells"))[0].get_paths()[0].vertices
        cell = tarry.geohash.bounds(int(result.HANGOUT_CELL.max()), bits=bits)
        assert (*ring.min(0), *ring.max(0)) == pytest.approx(cell)


def test_a_circle_is_round_on_the_ground_and_a_hole_is_empty():
    (ring,) = paths(tarry.plot(tarry.Fences("POINT (10 60)", radius=200)), "fences")
    assert np.ptp(ring, axis=0) == pytest.approx([0.007195, 0.003597], rel=1e-3)
    hole = shapely.box(4, 4, 6, 6).exterior
    ax = tarry.plot(shapely.Polygon(shapely.box(0, 0, 10, 10).exterior, [hole]), legend=False)
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    inside, outside = (pixels[int(y), int(x)] for x, y in ax.transData.transform([(2, 2), (5, 5)]))
    assert outside.min() == 255 > inside.min()


def test_nothing_leaps_across_the_antimeridian():
    fence = "POLYGON ((179 0, -179 0, -179 2, 179 2, 179 0))"
    ax = tarry.plot(track((0, 179.5, 1), (60, -179.5, 1)), fence)
    assert (
        paths(ax, "tracks")[0][:, 0].tolist() == dots(ax, "fixes")[:, 0].tolist() == [179.5, 180.5]
    )
    assert set(paths(ax, "fences")[0][:, 0]) == {179, 181}


def test_joins_are_drawn_between_the_positions_of_their_tick():
    df = pd.concat([track((0, 0), (10, 5), uid="a"), track((0, 900), (10, 20), uid="b")])
    ax = tarry.plot(df, tarry.range_join(df, radius=50, wkid="planar"), wkid="planar")
    assert [path[:, 0].tolist() for path in paths(ax, "pairs")] == [[5, 20], [20, 5]]


def test_strays_and_invalid_rows_do_not_spoil_the_view(harbour):
    df = harbour.copy()
    df.loc[0, ["LON", "LAT"]], df.loc[1, "LAT"], df.loc[2, "BaseDateTime"] = 0, 91, pd.NaT
    ax = tarry.plot(df)
    assert ax.get_xlim()[1] < -73
    assert ax.get_xlabel().splitlines() == [
        "fixes: 1 with no position left out",
        "points far outside the first view: 1",
    ]


def test_thinning_keeps_each_track_and_invents_no_line():
    df = tarry.simulate(50, "100min", every="1min", planar=True)
    ax = tarry.plot(df, wkid="planar", max_rows=2000)
    assert "tracks: thinned to 20 of 50" in ax.get_xlabel()
    assert {len(path) for path in paths(ax, "tracks")} == {100}
    shown = set(dots(ax, "fixes")[:, 0])
    assert len(shown) <= 2000
    assert shown >= {*df.x[:50], *df.x[-50:]}


def test_text_is_not_mathematics():
    ax = tarry.plot(two_buses(vehicle_id=[MARKUP, "_hidden"] * 3), title=MARKUP)
    ax.figure.canvas.draw()
    assert {MARKUP, "_hidden"} <= set(legend(ax))


def test_layers_of_one_kind_are_told_apart():
    stays = tarry.stay(two_buses())
    assert list(tarry.explore(stays, stays).layers) == ["stays", "stays 2"]
    ax = tarry.plot(stays, stays, names=["near", "far"])
    assert len({to_hex(drawn(ax, name)[0].get_facecolors()[0]) for name in ("near", "far")}) == 2


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ([], {}, "nothing to draw"),
        ([7], {}, "expected a pandas"),
        (["missing.csv"], {}, "there is no file"),
        ([PIERS], {"colour": "name"}, "no option 'colour'"),
        ([PIERS], {"color": "speed"}, "color is 'speed', but the columns"),
        ([two_buses()], {"track_id_field": "bus"}, "track_id_field is 'bus'"),
        ([PIERS], {"tiles": "dark"}, "a URL with"),
        ([PIERS], {"show_fields": ["owner"]}, "show_fields has 'owner'"),
        ([PIERS], {"max_rows": 0}, "max_rows must be"),
        ([PIERS], {"names": ["a", "b"]}, "one for each"),
        ([track((0, 583_000, 4_507_000))], {}, "set wkid"),
        ([tarry.knn_join(two_buses(), max_gap="1h")], {}, "give the fixes too"),
        ([tarry.fence_visits(two_buses(), shapely.box(0, 0, 20, 60))], {}, "their fences too"),
    ],
)
def test_what_is_refused(sources, options, message):
    with pytest.raises(tarry.TarryError, match=message):
        tarry.explore(*sources, **options)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "bokeh", None)
    with pytest.raises(tarry.TarryError, match=r"tarry\[maps\]"):
        tarry.explore(PIERS)


def test_of_too_many_roads_those_around_the_rest_are_drawn():
    streets = {n: shapely.LineString([(10, 50 + n / 100), (10.1, 50 + n / 100)]) for n in range(99)}
    ride = pd.DataFrame({"t": [0, 60], "lon": [10.05, 10.06], "lat": 50.5})
    ax = tarry.plot(tarry.Roads(streets), ride, max_rows=3)
    (drawn,) = (own for own in ax.collections if own.get_gid() == "roads")
    assert [line[0, 1] for line in drawn.get_segments()] == pytest.approx([50.49, 50.5, 50.51])
    assert "roads: thinned to 3 of 99, the nearest" in ax.get_xlabel()


def test_points_that_were_snapped_keep_their_raw_positions():
    ride = pd.DataFrame({"lon": [10.05, 10.051], "lat": 50.0001})
    snapped = tarry.snap(ride, "LINESTRING (10 50, 10.1 50)")
    assert tarry.explore(snapped).layers == {"raw positions": 2, "points": 2}


@pytest.mark.parametrize(
    ("asked", "shown"), [(None, ""), (["Phone"], "phone"), ("*", "phone name")]
)
def test_a_page_holds_other_columns_only_when_asked(asked, shown):
    df = two_buses(phone="its phone", name="its name", provider="its provider")
    page = tarry.explore(df, show_fields=asked).html
    packed = re.search(r'id="document"[^>]*>([^<]*)', page)[1]
    found = re.findall(r'"its (\w+)"', gzip.decompress(base64.b64decode(packed)).decode())
    assert set(found) == {"provider", *shown.split()}
