"""The time and memory to build and load road networks, and to snap one trip."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import osmium
import tarry
from harness import describe_machine, header, in_new_process, race, row, status_megabytes
from osmium.osm.mutable import Node, Way


def write_grid(path: Path, edges: int) -> Path:
    """A generated town of 100 m blocks, whose ways are ten blocks long."""
    side = round((edges / 2) ** 0.5 / 10) * 10 + 1
    numbers = np.arange(1, side**2 + 1).reshape(side, side)
    with osmium.SimpleWriter(path) as writer:
        for (north, east), number in np.ndenumerate(numbers):
            writer.add_node(Node(id=int(number), location=(east * 0.0009, north * 0.0009)))
        for line, street in enumerate([*numbers, *numbers.T]):
            tags = {"highway": "residential" if line % 8 else "primary"}
            for start in range(0, side - 1, 10):
                nodes = street[start : start + 11].tolist()
                writer.add_way(Way(id=1 + line * side + start, nodes=nodes, tags=tags))
    return path


def measure(pbf: Path, saved: Path) -> list[str]:
    build = tarry.Roads
    before, start = status_megabytes("VmRSS"), time.perf_counter()
    roads = build(pbf)
    seconds, megabytes = time.perf_counter() - start, status_megabytes("VmHWM") - before
    roads.save(saved)
    trip = tarry.simulate(1, 500, roads=roads, every=1, noise=15).iloc[:, :4]
    times = race({"load": lambda: build.load(saved), "snap": lambda: tarry.snap(trip, roads)}, 1)
    return [
        *(f"{len(roads):,}", f"{seconds:.2f}", f"{megabytes:.0f}"),
        *(
            f"{saved.stat().st_size / 1e6:.1f}",
            f"{times['load']:.3f}",
            f"{1e3 * times['snap']:.1f}",
        ),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pbf", type=Path, help="a city's .osm.pbf file")
    city = parser.parse_args().pbf
    describe_machine()
    header("network", "edges", "build, s", "peak MB", "saved MB", "load, s", "500 fixes, ms")
    with TemporaryDirectory() as folder:
        row([city.name, *in_new_process(measure, city, Path(folder, "roads"))])
        for edges in 500_000, 5_000_000:
            pbf = write_grid(Path(folder, f"{edges}.osm.pbf"), edges)
            row(["generated", *in_new_process(measure, pbf, Path(folder, "roads"))])
