"""Examples marked `python` run. Those that need a cluster or a file of yours are marked `py`."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES = [
    pytest.param(code, id=f"{page.name}-{number}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_example(code, tmp_path, monkeypatch, harbour_file):
    monkeypatch.chdir(tmp_path)
    Path("ships.csv").symlink_to(harbour_file)
    exec(code, {})
