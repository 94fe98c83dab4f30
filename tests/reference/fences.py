from math import inf

import shapely


def events(fixes, shapes, *, min_dwell=inf, margin=0, confirm=0, crossings=False, max_gap=inf):
    """(time, fence, event, duration) for one planar track of (t, x, y) in time order."""
    stretches = [[]]
    for fix in fixes:
        if stretches[-1] and fix[0] - stretches[-1][-1][0] > max_gap:
            stretches.append([])
        stretches[-1].append(fix)
    found = []
    for fence, shape in enumerate(shapes):
        for stretch in stretches:
            own = _in_stretch(stretch, shape, min_dwell, margin, confirm, crossings)
            if stretch is stretches[-1]:
                own = [event for event in own if event[1] != "silent"]
            found += [(t, fence, kind.replace("silent", "exit"), span) for t, kind, span in own]
    return found


def _in_stretch(fixes, shape, min_dwell, margin, confirm, crossings):
    times, points = [t for t, *_ in fixes], [shapely.Point(x, y) for _, x, y in fixes]
    inside, states = [shape.intersects(point) for point in points], []
    for point, is_inside in zip(points, inside, strict=True):
        states.append(is_inside or (states[-1:] == [True] and 0 < shape.distance(point) <= margin))

    def holds(index):
        """The index at which the state at `index` has lasted long enough, if it does."""
        for later in range(index, len(fixes)):
            if states[later] != states[index]:
                return None
            if times[later] - times[index] >= confirm:
                return later
        return None

    found, entered, busy_until = [], None, -1
    for index, t in enumerate(times):
        is_free = (
            entered is None
            and index > busy_until
            and not any(states[max(index - 1, 0) : index + 1])
        )
        if (
            crossings
            and index
            and is_free
            and shape.intersects(shapely.LineString(points[index - 1 : index + 1]))
        ):
            found.append((t, "cross", 0))
        if entered is None and inside[index] and holds(index) is not None:
            entered, has_dwelt = t, False
            found.append((t, "enter", 0))
        if entered is not None and inside[index]:
            last_inside = t
            if not has_dwelt and t - entered >= min_dwell:
                has_dwelt = True
                found.append((t, "dwell", t - entered))
        if entered is not None and not states[index] and (until := holds(index)) is not None:
            found.append((t, "exit", t - entered))
            entered, busy_until = None, until
    return found if entered is None else [*found, (last_inside, "silent", last_inside - entered)]
