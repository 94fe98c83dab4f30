"""A hand-tuned grid join in numba: a counting sort, then two passes on all threads."""

import numba
import numpy as np


@numba.njit(cache=True)
def make_grid(x, y, side):
    west, south = x.min(), y.min()
    columns, rows = int((x.max() - west) / side) + 1, int((y.max() - south) / side) + 1
    cells, starts = np.empty(len(x), np.int32), np.zeros(columns * rows + 2, np.int32)
    for i in range(len(x)):
        cells[i] = int((y[i] - south) / side) * columns + int((x[i] - west) / side)
        starts[cells[i] + 2] += 1
    starts, order = np.cumsum(starts).astype(np.int32), np.empty(len(x), np.int32)
    for i in range(len(x)):
        order[starts[cells[i] + 1]] = i
        starts[cells[i] + 1] += 1
    return (west, south, side, columns, rows, starts, x[order], y[order]), order


@numba.njit(inline="always")
def cells_around(grid, x, y, radius):
    west, south, side, columns, rows = grid[:5]
    first, last = (
        max(int((x - radius - west) / side), 0),
        min(int((x + radius - west) / side), columns - 1),
    )
    low, high = (
        max(int((y - radius - south) / side), 0),
        min(int((y + radius - south) / side), rows - 1),
    )
    return first, last, low, high


@numba.njit(parallel=True, cache=True)
def count(grid, qx, qy, radius):
    columns, (starts, xs, ys), counts = grid[3], grid[5:], np.empty(len(qx), np.int64)
    for q in numba.prange(len(qx)):
        (first, last, low, high), found = cells_around(grid, qx[q], qy[q], radius), 0
        for row in range(low, high + 1):
            start, end = starts[row * columns + first], starts[row * columns + max(last + 1, first)]
            own_x, own_y = xs[start:end], ys[start:end]
            for i in range(len(own_x)):
                found += (own_x[i] - qx[q]) ** 2 + (own_y[i] - qy[q]) ** 2 <= radius * radius
        counts[q] = found
    return counts


@numba.njit(parallel=True, cache=True)
def pairs(grid, order, qx, qy, radius, counts):
    columns, (starts, xs, ys), ends = grid[3], grid[5:], np.cumsum(counts)
    objects, metres = np.empty(ends[-1], np.int32), np.empty(ends[-1])
    for q in numba.prange(len(qx)):
        (first, last, low, high), at = cells_around(grid, qx[q], qy[q], radius), ends[q] - counts[q]
        for row in range(low, high + 1):
            for i in range(starts[row * columns + first], starts[row * columns + last + 1]):
                square = (xs[i] - qx[q]) ** 2 + (ys[i] - qy[q]) ** 2
                if square <= radius * radius:
                    objects[at], metres[at] = order[i], np.sqrt(square)
                    at += 1
    return objects, metres


@numba.njit(parallel=True, cache=True)
def nearest(grid, order, qx, qy):
    side, columns, (starts, xs, ys) = grid[2], grid[3], grid[5:]
    objects, metres = np.empty(len(qx), np.int32), np.empty(len(qx))
    for q in numba.prange(len(qx)):
        radius, best, which = side / 2, np.inf, 0
        while best > radius * radius:
            radius *= 2
            first, last, low, high = cells_around(grid, qx[q], qy[q], radius)
            for row in range(low, high + 1):
                for i in range(starts[row * columns + first], starts[row * columns + last + 1]):
                    square = (xs[i] - qx[q]) ** 2 + (ys[i] - qy[q]) ** 2
                    if square < best:
                        best, which = square, i
        objects[q], metres[q] = order[which], np.sqrt(best)
    return objects, metres
