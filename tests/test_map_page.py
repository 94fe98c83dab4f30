"""Maps in Chromium. No request leaves it: tiles are made here, and the rest is refused."""

import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import shapely
import tarry
from drawings import MARKUP, every_kind
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from requirements import skip_without
from tracks import two_buses

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
HIDE_CARDS = ".card, #scale, #credit { visibility: hidden }"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        skip_without("chromium")
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=program, args=FLAGS))
        browser.close()


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 900, "height": 600}), []
    page.asked = []
    page.route(re.compile("^https?:"), lambda r: (page.asked.append(r.request.url), r.abort()))
    page.on("pageerror", lambda fault: faults.append(fault))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def show(page, tmp_path):
    def show(*sources, **options):
        tarry.explore(*sources, **{"tiles": None, **options}).save(tmp_path / "map.html")
        page.goto((tmp_path / "map.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        page.evaluate(PAINTED)

    return show


def pixels(page):
    page.evaluate(PAINTED)
    picture = page.screenshot(clip=page.locator("main").bounding_box(), style=HIDE_CARDS)
    return np.asarray(Image.open(io.BytesIO(picture)).convert("RGB")).astype(int)


def inked(page):
    """The row and column of each pixel that is not background."""
    return np.argwhere(pixels(page).min(axis=2) < 215)


def switch(page, name):
    return page.locator(".layer", has=page.get_by_text(name, exact=True)).locator("input")


def point_at(page, row, column):
    page.mouse.move(int(column) + 1, int(row))
    page.mouse.move(int(column), int(row))


@pytest.mark.parametrize(
    "names",
    [
        ["stays", "trips", "hangouts", "hangout cells", "events", "encounters", "clusters"],
        ["places", "routes", "noise", "tracks", "fixes"],
        ["raw positions", "mileage", "visits", "counts", "fences"],
        ["pairs", "points", "roads"],
    ],
)
def test_each_kind_of_layer_is_painted_and_switches_off(page, show, harbour, names):
    kinds = every_kind(harbour)
    sources = {id(source): source for name in names for source in kinds[name][0]}
    show(*sources.values())
    page.locator(".layer input").evaluate_all("boxes => boxes.forEach(box => box.click())")
    assert len(inked(page)) == 0
    for name in names:
        switch(page, name).check()
        assert len(inked(page)) > 30, name
        switch(page, name).uncheck()
    assert page.asked == []


def test_the_slider_and_the_play_button_choose_the_time(page, show):
    show(two_buses()[::2].assign(lon=[10, 10.1, 10.2], lat=50))
    switch(page, "tracks").uncheck()
    left, right = (side(inked(page)[:, 1]) for side in (min, max))
    expect(page.locator("#to-text")).to_have_text("2024-03-01 08:20:00")
    page.locator("#to").fill("600")
    expect(page.locator("#to-text")).to_have_text("2024-03-01 08:12:00")
    assert inked(page)[:, 1].max() == pytest.approx((left + right) / 2, abs=6)
    page.locator("#from").fill("400")
    expect(page.locator("#from-text")).to_have_text("2024-03-01 08:08:00")
    assert np.ptp(inked(page)[:, 1]) < 10
    page.get_by_label("Play").click()
    expect(page.locator("#from-text")).not_to_have_text("2024-03-01 08:08:00")
    page.get_by_label("Pause").click()


def test_times_are_in_their_own_zone(page, show):
    df = two_buses()
    show(df.assign(timestamp=df.timestamp.dt.tz_localize("Asia/Tokyo")))
    expect(page.locator("#to-text")).to_have_text("2024-03-01 08:25:00 Asia/Tokyo")


def test_a_metre_is_as_long_either_way_and_as_the_scale_says(page, show):
    show(tarry.Fences("POINT (10 60)", radius=1000))
    for size in {"width": 900, "height": 600}, {"width": 700, "height": 900}:
        page.set_viewport_size(size)
        page.get_by_title("Zoom out").click()
        height, width = np.ptp(inked(page), axis=0)
        number, unit = page.locator("#scale").inner_text().split()
        metres = float(number) * {"m": 1, "km": 1000}[unit]
        assert height == pytest.approx(width, abs=2)
        assert width * metres / page.locator("#scale").bounding_box()["width"] == pytest.approx(
            2000, rel=0.03
        )


@pytest.mark.parametrize("name", [MARKUP, "=1+1", "@{x} $y"])
def test_ids_names_and_titles_stay_text(page, show, name):
    fixes = pd.DataFrame({"uid": name, "t": [0], "lon": 10.0, "lat": 50.0, name: "value"})
    show(fixes, {name: shapely.box(9.9, 49.9, 10.1, 50.1)}, title=name, show_fields=[name])
    expect(page.locator("#legend .entry")).to_have_text(name)
    expect(page.locator("summary")).to_have_text(name)
    switch(page, "fences").uncheck()
    row, column = inked(page).mean(axis=0)
    switch(page, "fences").check()
    point_at(page, row, column)
    expect(page.locator("#tip td").first).to_have_text(name)
    expect(page.locator("#tip th").last).to_have_text(name)
    point_at(page, row + 60, column)
    expect(page.locator("#tip")).to_have_text(f"fencesFENCE_ID{name}")
    assert (page.title(), page.locator("img").count()) == (name, 0)


def test_only_the_base_map_is_fetched_and_the_rest_draws_without_it(page, show):
    show(tarry.stay(two_buses()), tiles="openstreetmap")
    assert len(inked(page)) > 30
    assert page.asked
    assert all(
        re.fullmatch(r"https://tile.openstreetmap.org/\d+/\d+/\d+.png", u) for u in page.asked
    )
    expect(page.locator("#credit")).to_be_visible()


def test_by_default_nothing_is_fetched_until_the_viewer_asks(page, tmp_path):
    tarry.explore(tarry.stay(two_buses())).save(tmp_path / "map.html")
    page.goto((tmp_path / "map.html").as_uri())
    page.wait_for_selector("body[data-ready]")
    page.get_by_title("Zoom out").click()
    before = inked(page)
    page.wait_for_load_state("networkidle")
    assert (page.asked, page.locator("#credit").is_visible()) == ([], False)
    with page.expect_request(re.compile("^https://tile.openstreetmap.org/")):
        page.get_by_text("Show OpenStreetMap").click()
    expect(page.locator("#credit")).to_be_visible()
    assert np.ptp(inked(page), axis=0) == pytest.approx(np.ptp(before, axis=0), abs=2)


def test_fixes_lie_on_the_tile_of_their_place(page, show):
    def answer(route):
        zoom, x, y = map(int, re.findall(r"\d+", route.request.url))
        is_right = (x, y) == (int(0.52777778 * 2**zoom), int(0.33914503 * 2**zoom))
        Image.new("RGB", (256, 256), "lime" if is_right else "white").save(
            tile := io.BytesIO(), "png"
        )
        route.fulfill(body=tile.getvalue(), headers={"Access-Control-Allow-Origin": "*"})

    page.route(re.compile("^https://tiles.invalid/"), answer)
    show(two_buses()[:1], tiles="https://tiles.invalid/{z}/{x}/{y}.png")
    page.wait_for_load_state("networkidle")
    picture = pixels(page)
    row, column = np.argwhere(picture[..., 2] - picture[..., 0] > 80).mean(axis=0).astype(int)
    around = picture[row - 6 : row + 7, column - 6 : column + 7]
    assert (around[..., 1] - around[..., 2] > 80).any()


def test_two_maps_in_one_notebook(page, tmp_path):
    outputs = [tarry.explore(two_buses()[:rows], tiles=None)._repr_html_() for rows in (4, 6)]
    (tmp_path / "notebook.html").write_text('<meta charset="utf-8">' + "".join(outputs), "utf-8")
    page.goto((tmp_path / "notebook.html").as_uri())
    for frame, count in zip(page.frames[1:], "46", strict=True):
        expect(frame.locator("body[data-ready] .count").first).to_have_text(count)


def test_a_million_fixes_are_thinned_and_the_map_says_so(page, show, tmp_path):
    show(tarry.simulate(1000, "10000s"))
    expect(page.locator(".note").first).to_have_text(re.compile(r"thinned to [\d,]+ of 1,000,000"))
    assert (tmp_path / "map.html").stat().st_size < 8e6
    point_at(page, *np.argwhere(pixels(page).min(axis=2) < 100)[5000])
    expect(page.locator("#tip")).to_contain_text("track_id")
