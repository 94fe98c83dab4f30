"""Small road networks for tests."""

import geopandas
import numpy as np
import shapely
import tarry

R = [(0, 0), (1000, 0)]


def lines(crs=None, **named):
    return geopandas.GeoDataFrame(
        index=list(named), geometry=[shapely.LineString(v) for v in named.values()], crs=crs
    )


def planar(**named):
    return tarry.Roads(lines(**named), wkid="planar")


def grid(west, south, step, count):
    """Streets that cross at shared vertices."""
    x, y = np.meshgrid(west + step * np.arange(count), south + step * np.arange(count))
    points = np.stack([x, y], axis=-1)
    return shapely.linestrings(np.concatenate([points, points.transpose(1, 0, 2)]))


def town(seed=0):
    """Crooked blocks of some 130 m, with one-way streets and faster avenues."""
    random, count = np.random.default_rng(seed), 25
    streets = shapely.transform(
        grid(0, 0, 1, count), lambda p: [9, 47] + 0.0014 * (p + 0.25 * np.sin(p @ [[3, 7], [5, 2]]))
    )
    fields = {
        "oneway": random.choice(["no", "no", "yes", "-1"], len(streets)),
        "highway": np.where(np.arange(len(streets)) % 6 == 0, "primary", "residential"),
    }
    return tarry.Roads(geopandas.GeoDataFrame(fields, geometry=streets, crs=4326))
