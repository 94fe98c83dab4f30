import os
import subprocess
import sys
from pathlib import Path

import tarry


def test_only_tarry_errors_come_out():
    paths = [Path(__file__).parent, Path(tarry.__file__).parents[1]]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths)), "MPLBACKEND": "agg"}
    command = [sys.executable, "-m", "fuzz"]
    run = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert (run.stdout, run.returncode) == ("", 0), run.stderr[-3000:]
