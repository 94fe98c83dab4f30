"""Examples marked `python` run, and so do commands on ships.csv.

Those that need a cluster or a file of yours are marked `py`.
"""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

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


@pytest.fixture(autouse=True)
def ships(tmp_path, monkeypatch, harbour_file):
    monkeypatch.chdir(tmp_path)
    Path("ships.csv").write_bytes(harbour_file.read_bytes())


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
