"""Other map matchers, each with the settings worth trying, a call for a trip, and its lines."""

import json
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
import tarry
from pyproj import Transformer


def _run(*arguments: Any) -> None:
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True, capture_output=True)


def _seconds(trip: pd.DataFrame) -> list[int]:
    return trip.timestamp.dt.as_unit("s").astype("int64").tolist()


def _decoded(polyline: str) -> Any:
    """Google's encoded polyline, with six decimals."""
    codes = np.frombuffer(polyline.encode(), np.uint8).astype(np.int64) - 63
    starts = np.flatnonzero(np.r_[True, codes[:-1] < 32])
    shifts = 5 * (np.arange(len(codes)) - np.repeat(starts, np.diff(np.r_[starts, len(codes)])))
    numbers = np.add.reduceat((codes & 31) << shifts, starts)
    return (
        np.where(numbers & 1, ~numbers >> 1, numbers >> 1).reshape(-1, 2).cumsum(0)[:, ::-1] / 1e6
    )


class Osrm:
    name = "OSRM"

    def __init__(self, pbf: Path, folder: Path) -> None:
        import osrm

        self.osrm, profile = osrm, Path(osrm.__file__).parent / "share/profiles/car.lua"
        _run("osrm", "extract", "-p", profile, shutil.copy(pbf, folder / "map.osm.pbf"))
        _run("osrm", "contract", folder / "map.osrm")
        self.engine = osrm.OSRM(storage_config=str(folder / "map.osrm"), use_shared_memory=False)

    def settings(self, noise: float) -> list[dict[str, Any]]:
        grid = product([1, 1.5, 2.5], [False, True])
        return [{"radius": noise * factor, "tidy": tidy} for factor, tidy in grid]

    def request(self, trip: pd.DataFrame, radius: float, tidy: bool) -> Any:
        return self.osrm.MatchParameters(
            coordinates=list(zip(trip.lon, trip.lat, strict=True)),
            timestamps=_seconds(trip),
            radiuses=[float(radius)] * len(trip),
            gaps="ignore",
            tidy=tidy,
            geometries="polyline6",
            overview="full",
        )

    def match(self, request: Any) -> Any:
        return self.engine.Match(request)

    def lines(self, answer: Any) -> list[Any]:
        return [_decoded(part["geometry"]) for part in answer["matchings"]]


class Valhalla:
    name = "Valhalla"

    def __init__(self, pbf: Path, folder: Path) -> None:
        import valhalla

        (tiles := folder / "tiles").mkdir()
        config = valhalla.get_config(tile_extract="", tile_dir=tiles)
        config["meili"]["customizable"] += ["interpolation_distance", "breakage_distance"]
        config["meili"]["default"]["max_search_radius"] = 200
        config["service_limits"]["trace"] |= {"max_shape": 10**6, "max_distance": 1e7}
        (path := folder / "valhalla.json").write_text(json.dumps(config))
        _run("valhalla", "valhalla_build_tiles", "-c", path, pbf)
        self.actor = valhalla.Actor(str(path))

    def settings(self, noise: float) -> list[dict[str, Any]]:
        known = {"gps_accuracy": noise, "search_radius": 4 * noise, "breakage_distance": 5000}
        return [
            known | {"turn_penalty_factor": turn, "interpolation_distance": thin, "beta": beta}
            for turn, thin, beta in product([0, 100, 400], [2 * noise, 5 * noise], [3, 20])
        ]

    def request(self, trip: pd.DataFrame, **options: Any) -> Any:
        shape = trip[["lon", "lat"]].assign(time=_seconds(trip)).to_dict("records")
        wanted = {"attributes": ["shape"], "action": "include"}
        fixed = {"costing": "auto", "shape_match": "map_snap", "filters": wanted}
        return json.dumps(fixed | {"shape": shape, "trace_options": options})

    def match(self, request: Any) -> Any:
        return self.actor.trace_attributes(request)

    def lines(self, answer: Any) -> list[Any]:
        return [_decoded(json.loads(answer)["shape"])]


class Fastmm:
    """It reads no OpenStreetMap, so it gets tarry's lines and their directions."""

    name = "fastmm"

    def __init__(self, pbf: Path, folder: Path) -> None:
        import fastmm

        self.fastmm, ways = fastmm, tarry.Roads(pbf).to_frame()
        self.projection = Transformer.from_crs(4326, ways.estimate_utm_crs(), always_xy=True)
        ways = ways.to_crs(ways.estimate_utm_crs())
        points, owners = shapely.get_coordinates(ways.geometry, return_index=True)
        _, nodes, uses = np.unique(points, axis=0, return_inverse=True, return_counts=True)
        network, oneways, start, edge = fastmm.Network(), ways.oneway.tolist(), 0, 0
        for end in range(1, len(points)):
            if owners[end] != owners[start]:
                start = end
            elif uses[nodes[end]] > 1 or end + 1 == len(points) or owners[end + 1] != owners[end]:
                line, ends = list(map(tuple, points[start : end + 1])), nodes[[start, end]].tolist()
                for step in [oneways[owners[end]]] if oneways[owners[end]] else [1, -1]:
                    network.add_edge(edge := edge + 1, *ends[::step], line[::step])
                start = end
        network.finalize()
        self.network, mode = network, fastmm.TransitionMode.SHORTEST
        self.matcher = fastmm.FastMapMatch(network, mode, 2000.0, cache_dir=folder / "table")

    def settings(self, noise: float) -> list[dict[str, Any]]:
        known = {"gps_error": noise, "candidate_search_radius": 4 * noise}
        grid = product([8, 16], [noise, 6 * noise])
        return [known | {"max_candidates": most, "reverse_tolerance": back} for most, back in grid]

    def request(self, trip: pd.DataFrame, **options: Any) -> Any:
        points = zip(*self.projection.transform(trip.lon, trip.lat), strict=True)
        return self.fastmm.Trajectory.from_xy_tuples(list(points)), options

    def match(self, request: Any) -> Any:
        return self.matcher.match(request[0], **request[1])

    def lines(self, answer: Any) -> list[Any]:
        parts = [
            [(p.x, p.y) for segment in part.segments for edge in segment.edges for p in edge.points]
            for part in answer.subtrajectories
        ]
        back = self.projection.transform
        return [np.column_stack(back(*np.array(p).T, direction="INVERSE")) for p in parts if p]
