"""Runs of item codes that lie end to end in one array, with their offsets in another."""

import numpy as np

from huodist._kernels.common import pool

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from .intrinsics cimport SLACK, copy_lines, prefetch

cdef enum:
    AHEAD = 16  # rows between asking for a run and copying it
    SPARE = SLACK // 4  # items


def take(const int64_t[::1] offsets, const int32_t[::1] items, const int64_t[::1] rows):
    """The offsets and the items of the runs at these positions, in this order."""
    cdef Py_ssize_t row, size, count = rows.shape[0]
    cdef int64_t[::1] starts = pool.empty(count, np.int64)
    taken_offsets = pool.empty(count + 1, np.int64)
    cdef int64_t[::1] ends = taken_offsets
    ends[0] = 0
    with nogil:
        for row in range(count):
            prefetch(&offsets[rows[min(row + 2 * AHEAD, count - 1)]])
            starts[row] = offsets[rows[row]]
            ends[row + 1] = ends[row] + offsets[rows[row] + 1] - starts[row]
    taken = pool.empty(ends[count] + SPARE, np.int32)
    cdef int32_t[::1] out = taken
    with nogil:
        for row in range(count):
            prefetch(&items[starts[min(row + AHEAD, count - 1)]])
            prefetch(&items[starts[min(row + AHEAD, count - 1)] + 15])
            size = ends[row + 1] - ends[row]
            if starts[row] + size + SPARE <= items.shape[0]:
                copy_lines(&out[ends[row]], &items[starts[row]], size * sizeof(int32_t))
            else:
                memcpy(&out[ends[row]], &items[starts[row]], size * sizeof(int32_t))
    return taken_offsets, taken[:ends[count]]


def pick(values, const int64_t[::1] rows):
    """`values[rows]` for numbers of 8 bytes, without waiting for each to come from memory."""
    cdef Py_ssize_t row, count = rows.shape[0]
    picked = pool.empty(count, values.dtype)
    cdef const int64_t[::1] source = values.view(np.int64)
    cdef int64_t[::1] out = picked.view(np.int64)
    with nogil:
        for row in range(count):
            prefetch(&source[rows[min(row + 4 * AHEAD, count - 1)]])
            out[row] = source[rows[row]]
    return picked
