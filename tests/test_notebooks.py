import os
import shutil
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from requirements import skip_without

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs_and_shows_a_map(path, tmp_path, monkeypatch):
    text = path.read_text("utf-8")
    assert "site-packages" not in text, "an output holds a path of the machine that ran it"
    if "pyspark" in text and not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        skip_without("Java 17 or later, for Spark")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    # Spark Connect leaves this behind, and the kernel would inherit it.
    monkeypatch.delenv("SPARK_CONNECT_MODE_ENABLED", raising=False)
    notebook = NotebookClient(nbformat.reads(text, 4), timeout=300).execute(cwd=tmp_path)
    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
    assert any("<iframe" in data.get("text/html", "") for data in shown)
