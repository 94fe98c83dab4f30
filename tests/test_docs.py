"""Examples marked `python` run, and so do commands on ships.csv.

Those that need a cluster or a file of yours are marked `py`.
"""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tarry

ROOT = Path(__file__).parent.parent


def blocks(language):
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    return [
        pytest.param(code, id=f"{page.relative_to(ROOT)}-{number}")
        for page in pages
        for number, code in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)
        )
    ]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, harbour_file, helsinki_file):
    """The files that examples name. The buses and the phone are simulated."""
    folder = tmp_path_factory.mktemp("inputs")
    shutil.copy(harbour_file, folder / "ships.csv")
    shutil.copy(helsinki_file, folder / "city.osm.pbf")
    fixes = tarry.simulate(20, "1h", roads=helsinki_file, group_size=2).iloc[:, :4]
    fixes.columns = ["vehicle_id", "time", "lon", "lat"]
    tarry.write(fixes.assign(route_id=fixes.vehicle_id // 4), folder / "buses.csv")
    tarry.write(fixes[::97].iloc[:, 2:].reset_index(names="stop_id"), folder / "stops.csv")
    tarry.write(fixes[fixes.vehicle_id == 0].iloc[:, 1:], folder / "phone.csv")
    return folder


@pytest.fixture(autouse=True)
def _beside_the_inputs(tmp_path, monkeypatch, inputs):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))


@pytest.mark.parametrize("code", blocks("python"))
def test_example(code):
    exec(code, {})


@pytest.mark.parametrize(
    "code",
    [own for own in blocks("sh") if "ships.csv" in own.values[0] and "replay" not in own.values[0]],
)
def test_commands(code):
    program = f'tarry() {{ {shlex.quote(sys.executable)} -m tarry "$@"; }}\n'
    subprocess.run(["bash", "-eo", "pipefail", "-c", program + code], check=True)
    for name in re.findall(r"(?:-o|>) (\S+)", code):
        assert Path(name).stat().st_size > 1000


def test_the_reference_is_that_of_the_docstrings():
    maker = runpy.run_path(ROOT / "docs/make_reference.py")
    is_current = maker["reference"]() == maker["PAGE"].read_text("utf-8")
    assert is_current, "run docs/make_reference.py"
