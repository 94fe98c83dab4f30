"""Stays as an expert would write them in numba: the strongest peer, since it does only this.

A counting sort by track, skipped when rows are grouped; a sort by time only for tracks that need
one; a flat bound before the haversine; all cores. It checks no input and has no options.
"""

import numba
import numpy as np
import pandas as pd

EARTH_RADIUS = 6_371_008.8


def stays(df: pd.DataFrame, metres: float, seconds: float) -> pd.DataFrame:
    ids = df["vehicle_id"]
    codes, names = _codes(ids)
    times = df["timestamp"].to_numpy()
    ticks = np.timedelta64(int(seconds), "s") // np.timedelta64(1, np.datetime_data(times.dtype)[0])
    starts, order = _group(codes, names)
    rows, x, y, n, start, end = _scan(
        starts, order, times.view("i8"), df["lon"].to_numpy(), df["lat"].to_numpy(), metres, ticks
    )
    start, end = start.view(times.dtype), end.view(times.dtype)
    columns = {"vehicle_id": ids.array.take(rows), "x": x, "y": y, "n": n}
    return pd.DataFrame(columns | {"start": start, "end": end, "duration": end - start}, copy=False)


def _codes(ids: pd.Series) -> tuple[np.ndarray, int]:
    """Small integers serve as their own codes."""
    if ids.dtype.kind == "i":
        values = ids.to_numpy()
        if values.min() >= 0 and (top := values.max()) < 2 * len(values):
            return values, top + 1
    codes, names = pd.factorize(ids)
    return codes, len(names)


@numba.njit(cache=True)
def _group(codes, tracks):
    starts = np.zeros(tracks + 1, np.int64)
    grouped, begun = True, 0
    for row in range(1, len(codes)):
        if codes[row] != codes[row - 1]:
            if codes[row] < codes[row - 1]:
                grouped = False
                break
            starts[codes[row - 1] + 1] = row - begun
            begun = row
    if grouped:
        starts[codes[-1] + 1] = len(codes) - begun
        return np.cumsum(starts), np.empty(0, np.uint32)
    starts[:] = 0
    for code in codes:
        starts[code + 1] += 1
    starts = np.cumsum(starts)
    cursor, order = starts.copy(), np.empty(len(codes), np.uint32)
    for row, code in enumerate(codes):
        order[cursor[code]] = row
        cursor[code] += 1
    return starts, order


@numba.njit(cache=True, parallel=True)
def _scan(starts, order, times, lons, lats, metres, ticks):
    tracks = len(starts) - 1
    parts = min(tracks, 16)
    # A stay has two fixes or more. Pages that are never written take no memory.
    room = len(times) // 2 + 1
    whole, real = np.empty((room, 4), np.int64), np.empty((room, 2))
    firsts, ends = np.empty(parts, np.int64), np.empty(parts, np.int64)
    for part in numba.prange(parts):
        low, high = tracks * part // parts, tracks * (part + 1) // parts
        found = firsts[part] = starts[low] // 2
        longest = np.max(starts[low + 1 : high + 1] - starts[low:high])
        t, x, y = np.empty(longest, np.int64), np.empty(longest), np.empty(longest)
        for track in range(low, high):
            a, b = starts[track], starts[track + 1]
            if b - a < 2:
                continue
            if len(order) == 0 and _ascending(times, a, b):
                found = _track(a, times, lons, lats, a, b, metres, ticks, whole, real, found)
                continue
            rows = order[a:b] if len(order) else np.arange(a, b).astype(np.uint32)
            for i, row in enumerate(rows):
                t[i] = times[row]
            if not _ascending(t, 0, b - a):
                rows = rows[np.argsort(t[: b - a], kind="mergesort")]
            for i, row in enumerate(rows):
                t[i], x[i], y[i] = times[row], lons[row], lats[row]
            found = _track(np.int64(rows[0]), t, x, y, 0, b - a, metres, ticks, whole, real, found)
        ends[part] = found
    kept = np.empty(np.sum(ends - firsts), np.int64)
    filled = 0
    for part in range(parts):
        for index in range(firsts[part], ends[part]):
            kept[filled] = index
            filled += 1
    return (
        whole[kept, 0],
        real[kept, 0],
        real[kept, 1],
        whole[kept, 1],
        whole[kept, 2],
        whole[kept, 3],
    )


@numba.njit(cache=True, inline="always")
def _ascending(values, start, end):
    for i in range(start + 1, end):  # noqa: SIM110 - numba compiles no generators
        if values[i] < values[i - 1]:
            return False
    return True


@numba.njit(cache=True, inline="always")
def _track(row, t, x, y, anchor, end, metres, ticks, whole, real, found):
    rim = np.degrees(metres / EARTH_RADIUS) ** 2
    while anchor < end:
        ax, ay = x[anchor], y[anchor]
        scale = np.cos(np.radians(ay))
        sum_x, sum_y, i = ax, ay, anchor + 1
        while i < end:
            flat = ((x[i] - ax) * scale) ** 2 + (y[i] - ay) ** 2
            if flat > rim * 0.998 and (flat > rim * 1.002 or _metres(ax, ay, x[i], y[i]) > metres):
                break
            sum_x, sum_y, i = sum_x + x[i], sum_y + y[i], i + 1
        if t[i - 1] - t[anchor] > ticks:
            n = i - anchor
            whole[found, 0], whole[found, 1] = row, n
            whole[found, 2], whole[found, 3] = t[anchor], t[i - 1]
            real[found, 0], real[found, 1] = sum_x / n, sum_y / n
            found += 1
        anchor = i
    return found


@numba.njit(cache=True)
def _metres(lon_a, lat_a, lon_b, lat_b):
    north = np.sin(np.radians(lat_b - lat_a) / 2) ** 2
    east = np.sin(np.radians(lon_b - lon_a) / 2) ** 2
    parallels = np.cos(np.radians(lat_a)) * np.cos(np.radians(lat_b))
    return 2 * EARTH_RADIUS * np.arcsin(np.sqrt(north + parallels * east))
