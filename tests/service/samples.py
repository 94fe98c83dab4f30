"""Small made-up fixes and fences."""

import shapely

START = 1_700_000_000
YARD = shapely.box(10, 50, 10.1, 50.1).__geo_interface__
INSIDE, OUTSIDE = 10.05, 10.5
MARKS = 'pipelines.marks.operator = "in_fence"\n'

WSO2 = (
    '{"type":"Feature","geometry":{"type":"Point","coordinates":[79.852452,6.909472]},'
    '"properties":{"timestamp":"06/17/2014 2:13:17 PM","deviceid":"d1"}}'
)


def fix(seconds, lon=INSIDE, track="a", **more):
    return {"track_id": track, "t": START + seconds, "lon": lon, "lat": 50.05, **more}


def zigzag(count, first=0, track="a"):
    """Each is an event at the yard."""
    return [fix(n, OUTSIDE if n % 2 else INSIDE, track) for n in range(first, first + count)]


def fence(geometry=YARD, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def story(client):
    rows = client.rows("fences")
    return [(row["FENCE_EVENT"], row["FENCE_ID"], row["CHANGE"]) for row in rows]
