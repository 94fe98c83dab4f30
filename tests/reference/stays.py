from dataclasses import dataclass
from itertools import pairwise
from math import asin, cos, dist, inf, radians, sin, sqrt
from statistics import fmean, median


def haversine(a, b):
    (lon_a, lat_a), (lon_b, lat_b) = map(radians, a), map(radians, b)
    h = sin((lat_b - lat_a) / 2) ** 2 + cos(lat_a) * cos(lat_b) * sin((lon_b - lon_a) / 2) ** 2
    return 2 * 6_371_008.8 * asin(sqrt(h))


@dataclass
class Stay:
    track: object
    x: float
    y: float
    rows: list
    start: float
    end: float
    radius: float
    longest_gap: float
    ended: bool


def stays(fixes, **options):
    """`fixes` are (track, t, x, y) in any order."""
    tracks = {}
    for row, (track, t, x, y) in sorted(enumerate(fixes), key=lambda pair: pair[1][:2]):
        tracks.setdefault(track, []).append((t, (x, y), row))
    return [stay for track, own in tracks.items() for stay in _of_track(track, own, **options)]


def _of_track(
    track,
    fixes,
    *,
    dist_threshold=100,
    time_threshold=300,
    center_type="standard",
    until="last",
    max_gap=None,
    tolerance=0,
    wkid=4326,
):
    times, points, rows = zip(*fixes, strict=True)
    metres = dist if wkid == "planar" else haversine
    max_gap = inf if max_gap is None else max_gap

    def follows(i):
        return i < len(times) and times[i] - times[i - 1] <= max_gap

    def next_inside(anchor, last):
        i = last + 1
        while follows(i) and (i == last + 1 or (tolerance and times[i] - times[last] <= tolerance)):
            if metres(points[anchor], points[i]) <= dist_threshold:
                return i
            i += 1
        return None

    anchor = 0
    while anchor < len(times):
        run = [anchor]
        while (i := next_inside(anchor, run[-1])) is not None:
            run.append(i)
        after = run[-1] + 1
        end = times[after] if until == "next" and follows(after) else times[run[-1]]
        if end - times[anchor] > time_threshold:
            weights = [times[i + 1] - times[i] if follows(i + 1) else 0 for i in run]
            centre = {
                "standard": fmean,
                "median": median,
                "time-weighted": lambda values, w=weights: fmean(values, w if any(w) else None),
            }[center_type]
            yield Stay(
                track,
                *(centre([points[i][axis] for i in run]) for axis in (0, 1)),
                rows=[rows[i] for i in run],
                start=times[anchor],
                end=end,
                radius=max(metres(points[anchor], points[i]) for i in run),
                longest_gap=max(b - a for a, b in pairwise([*(times[i] for i in run), end])),
                ended=follows(after),
            )
        anchor = after
