from math import cos, degrees, inf, radians


def cell(lon, lat, bits):
    """The code, and the box as west, south, east, north."""
    code, box = 0, [-180.0, -90.0, 180.0, 90.0]
    for bit in range(bits):
        axis, value = (0, lon) if bit % 2 == 0 else (1, lat)
        middle = (box[axis] + box[axis + 2]) / 2
        code = code * 2 + (value >= middle)
        box[axis if value >= middle else axis + 2] = middle
    return code, box


def holds(fixes, *, bits, precision=0, max_gap=None):
    """For each (track, t, lon, lat): the cell that its track holds, and since when."""
    held, result = {}, [None] * len(fixes)
    for row, (track, t, lon, lat) in sorted(enumerate(fixes), key=lambda pair: pair[1][1]):
        own = cell(lon, lat, bits)
        (code, (west, south, east, north)), since, last = held.get(track, (own, t, t))
        dy = degrees(precision / 6_371_008.8)
        dx = dy / cos(radians((south + north) / 2))
        is_near = (
            precision > 0 and west - dx <= lon <= east + dx and south - dy <= lat <= north + dy
        )
        if t - last <= (inf if max_gap is None else max_gap) and (own[0] == code or is_near):
            held[track] = (code, (west, south, east, north)), since, t
        else:
            held[track] = own, t, t
        result[row] = held[track][0][0], held[track][1]
    return result


def groups(fixes, *, window, max_age, min_dwell, **rule):
    """For each window's start and cell: each track that counts there, with its first report."""
    idle = [
        (track, t, code if t - since >= min_dwell else None)
        for (track, t, *_), (code, since) in zip(fixes, holds(fixes, **rule), strict=True)
    ]
    idle.sort(key=lambda fix: fix[1])
    found = {}
    for start in sorted({t // window * window for _, t, _ in idle}):
        within = [fix for fix in idle if start <= fix[1] < start + window]
        latest = {fix[0]: fix for fix in idle if start - max_age <= fix[1] < start}
        silent = [latest[track] for track in latest.keys() - {fix[0] for fix in within}]
        for track, t, code in within + silent:
            if code is not None:
                found.setdefault((start, code), {}).setdefault(track, t)
    return dict(sorted(found.items()))
