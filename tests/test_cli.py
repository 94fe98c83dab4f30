import inspect
import io
import subprocess
import sys

import pandas as pd
import pytest
import tarry
from tarry.cli import main
from tarry.operators import OPERATORS
from tracks import two_buses


@pytest.fixture
def buses(tmp_path):
    tarry.write(two_buses(), tmp_path / "buses.csv")
    return str(tmp_path / "buses.csv")


def test_prints_the_stays_of_real_ships(harbour_file):
    run = subprocess.run(
        [sys.executable, "-m", "tarry", "stay", harbour_file], capture_output=True, check=True
    )
    stays = pd.read_csv(io.BytesIO(run.stdout))
    assert (len(stays), stays.N.sum(), run.stderr) == (272, 6409, b"")


def test_flags_are_the_options(buses, tmp_path):
    flags = (
        "--dist-threshold 5 --time-threshold 300 --max-gap 1h --until next --details --wkid 4326"
    )
    assert main(["stay", buses, "-o", str(tmp_path / "stays.parquet"), *flags.split()]) == 0
    options = {"dist_threshold": 5, "max_gap": "1h", "until": "next", "details": True}
    expected = tarry.stay(two_buses(), **options)
    pd.testing.assert_frame_equal(tarry.read(tmp_path / "stays.parquet"), expected)


@pytest.mark.parametrize("name", OPERATORS)
def test_every_operator_is_a_command(name, buses, capfd):
    needed = {"fences": "POLYGON ((0 0, 10.05 0, 10.05 60, 0 60, 0 0))"}
    needed |= {"radius": 2e5} if name.startswith("range") else {}
    needed |= {"dist_threshold": 2e5} if name == "encounters" else {}
    needed = {o: v for o, v in needed.items() if o in inspect.signature(OPERATORS[name]).parameters}
    flags = [f"--{option.replace('_', '-')}={value}" for option, value in needed.items()]
    assert main([name.replace("_", "-"), buses, "--track-id-field", "", *flags]) == 0
    expected = OPERATORS[name](two_buses(), track_id_field=[], **needed)
    assert pd.read_csv(io.StringIO(capfd.readouterr().out)).shape == expected.shape
    with pytest.raises(SystemExit):
        main([name, "--help"])
    assert "The EPSG code" in capfd.readouterr().out


@pytest.mark.filterwarnings("default::tarry.InvalidRowsWarning")
def test_invalid_rows_are_one_line(tmp_path, capfd):
    tarry.write(two_buses(lat=[None, 1, 1, 1, 1, 1]), tmp_path / "a.csv")
    assert main(["stay", str(tmp_path / "a.csv")]) == 0
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("tarry: warning: 1 of 6 rows are invalid")


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("bus,t,x,y\n1,0,0,0\n", [], "set --track-id-field"),
        ("t,time,x,y\n1,0,0,0\n", [], "--time-field could be 't' or 'time'"),
        ("t,x,y\n0,east,0\n", [], "'x' holds text"),
        ("t,x,y\n0,583000,4507000\n", [], "set --wkid"),
        ("t,x,y\n0,0,0\n", ["--dist-threshold", "-1"], "--dist-threshold must be"),
        ("t,x,y\n0,0,0\n", ["--radius", "1"], "unrecognized arguments"),
        ("t,x,y\n0,0,0\n1,0", [], "fetch the whole file"),
        (None, [], "there is no file"),
    ],
)
def test_bad_input_is_one_line_and_spares_the_output(text, flags, message, tmp_path, capfd):
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    if text is not None:
        source.write_text(text)
    output.write_text("earlier")
    assert main(["stay", str(source), "-o", str(output), *flags]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line
    assert output.read_text() == "earlier"
