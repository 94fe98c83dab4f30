import os
import subprocess
import sys
from pathlib import Path

import pytest
import tarry


def fuzz(*targets):
    paths = [Path(__file__).parent, Path(tarry.__file__).parents[1]]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths)), "MPLBACKEND": "agg"}
    command = [sys.executable, "-m", "fuzz", *targets]
    run = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert (run.stdout, run.returncode) == ("", 0), run.stderr[-3000:]


def test_only_tarry_errors_come_out():
    fuzz(*"times spans geohashes fences snapshots operators streams forms".split())  # noqa: SIM905


@pytest.mark.xfail(strict=True, reason="Roads lets other errors out")
def test_those_that_use_roads():
    fuzz("roads", "others")
