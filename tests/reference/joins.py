from bisect import bisect_right
from itertools import pairwise
from math import asin, atan2, cos, degrees, dist, hypot, radians, sin

RADIUS = 6_371_008.8


def ticks(times, every, max_gap):
    times = sorted(set(times))
    ends = [at for at, (a, b) in enumerate(pairwise(times), 1) if b - a > max_gap]
    found = set()
    for start, end in pairwise([0, *ends, len(times)]):
        found |= set(range(-(-times[start] // every), -(-times[end - 1] // every) + 1))
    return [tick * every for tick in sorted(found)]


def to_space(x, y, planar):
    x_, y_ = radians(x), radians(y)
    return (x, y) if planar else (cos(y_) * cos(x_), cos(y_) * sin(x_), sin(y_))


def metres(a, b):
    return dist(a, b) if len(a) == 2 else 2 * RADIUS * asin(min(dist(a, b) / 2, 1))


def positions(fixes, ticks, *, position, max_gap, planar):
    """For each tick and track: its place, its velocity, and the rest of its latest fix."""
    found = {tick: {} for tick in ticks}
    for track in sorted({fix[0] for fix in fixes}):
        own = sorted((fix for fix in fixes if fix[0] == track), key=lambda fix: fix[1])
        times = [fix[1] for fix in own]
        for tick in ticks:
            if (count := bisect_right(times, tick)) == 0 or tick - times[count - 1] > max_gap:
                continue
            _, t, x, y, *rest = own[count - 1]
            others = [fix for fix in own[:count] if t - max_gap <= fix[1] < t][-1:]
            if position == "interpolate":
                ahead = [fix for fix in own[count : count + 1] if fix[1] - t <= max_gap]
                if not ahead and t < tick:
                    continue
                others = ahead or others
            place = to_space(x, y, planar)
            velocity = [0] * len(place)
            for _, when, *other in others:
                other = to_space(*other[:2], planar)
                velocity = [(b - a) / (when - t) for a, b in zip(place, other, strict=True)]
            if position != "last" and t < tick:
                place = [a + v * (tick - t) for a, v in zip(place, velocity, strict=True)]
                place = place if planar else [a / hypot(*place) for a in place]
            found[tick][track] = place, velocity, rest
    return found


def distances(objects, queries, *, every, max_gap, position="last", planar=True):
    """(tick, query, the rest of its fix, [(object, metres), ...]) for every query at every tick."""
    moments = ticks([fix[1] for fix in objects + (queries or [])], every, max_gap)
    rule = {"position": position, "max_gap": max_gap, "planar": planar}
    at = positions(objects, moments, **rule)
    asking = at if queries is None else positions(queries, moments, **rule)
    for tick in moments:
        for query, (place, _, rest) in asking[tick].items():
            others = [own for own in at[tick] if queries is not None or own != query]
            yield tick, query, rest, [(own, metres(place, at[tick][own][0])) for own in others]


def encounters(fixes, *, dist_threshold, every, max_gap, min_speed=0, max_bearing_difference=None):
    """(start, a, b, end, least distance) on the plane."""
    moments = ticks([fix[1] for fix in fixes], every, max_gap)
    runs = {}
    for tick, at in positions(
        fixes, moments, position="interpolate", max_gap=max_gap, planar=True
    ).items():
        for a, b in ((a, b) for a in at for b in at if a < b):
            (here, u, _), (there, v, _) = at[a], at[b]
            turn = abs((degrees(atan2(*u) - atan2(*v)) + 180) % 360 - 180)
            slowest = min(hypot(*u), hypot(*v))
            is_along = max_bearing_difference is None or (
                slowest > 0 and turn <= max_bearing_difference
            )
            if dist(here, there) <= dist_threshold and slowest >= min_speed and is_along:
                start, least = runs.pop((a, b, tick - every), (tick, dist(here, there)))
                runs[a, b, tick] = start, min(least, dist(here, there))
    return sorted((start, a, b, end, least) for (a, b, end), (start, least) in runs.items())
