"""A source of each kind that maps draw, with the layers that it should give."""

import pandas as pd
import shapely
import tarry

MARKUP = "</script><img src=x onerror=\"document.title='run'\">$\\frac$"
PIERS = pd.DataFrame(
    {"name": ["Battery", "St George"], "lon": [-74.013, -74.072], "lat": [40.7, 40.644]}
)


def every_kind(ships):
    """By the name of the layer that is its point: the sources, and that layer's count."""
    fences, ticks = tarry.Fences(PIERS, id_field="name", radius=1500), {"every": "10min"}
    stays = tarry.stay(ships)
    places = tarry.places(stays, dist_threshold=300, min_stays=3)
    lane = tarry.Roads(shapely.LineString(PIERS[["lon", "lat"]].to_numpy()), wkid=4326)
    ferry = PIERS[["lon", "lat"]]
    results = {
        "stays": [stays],
        "trips": [tarry.trips(ships, geometry=True)],
        "hangouts": [tarry.hangout_summary(ships, cell_size=300)],
        "hangout cells": [tarry.hangout_top(ships, cell_size=300, window="10min")],
        "events": [fences, tarry.geofence(ships, fences, min_dwell="10min")],
        "visits": [fences, tarry.fence_visits(ships, fences)],
        "encounters": [tarry.encounters(ships, dist_threshold=100, min_speed=1)],
        "clusters": [tarry.moving_clusters(ships, **ticks)],
        "pairs": [ships, PIERS, tarry.knn_join(ships, PIERS, k=3, **ticks)],
        "counts": [ships, fences, tarry.range_count(ships, fences, **ticks)],
        "mileage": [ships, tarry.mileage(ships)],
        "routes": [tarry.routes(ferry, lane)],
        "roads": [lane],
        "fixes": [ships],
        "raw positions": [tarry.smooth(ships)],
        "points": [PIERS],
        "fences": [fences],
    }
    reasons = pd.Series(["spike"] * 5).reindex(ships.index)
    return {name: (sources, len(sources[-1])) for name, sources in results.items()} | {
        "tracks": ([ships], 295),
        "places": ([places], places.PLACE_ID.nunique()),
        "noise": ([ships.assign(NOISE_REASON=reasons)], 5),
    }


KINDS = [
    *("fixes", "tracks", "raw positions", "noise", "points", "stays", "places", "trips"),
    *("hangouts", "hangout cells", "fences", "events", "visits", "encounters", "clusters"),
    *("pairs", "counts", "routes", "roads", "mileage"),
]
