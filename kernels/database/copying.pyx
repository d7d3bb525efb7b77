"""Copying some transactions out of a partition."""

import numpy as np

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy


def take(const int64_t[::1] offsets, const int32_t[::1] items, const double[::1] values, const int64_t[::1] rows):
    """The offsets, the items and the values of the transactions at these positions, in this order."""
    cdef Py_ssize_t row, size, count = rows.shape[0]
    new_offsets = np.zeros(count + 1, np.int64)
    cdef int64_t[::1] ends = new_offsets
    with nogil:
        for row in range(count):
            ends[row + 1] = ends[row] + offsets[rows[row] + 1] - offsets[rows[row]]
    new_items, new_values = np.empty(ends[count], np.int32), np.empty(ends[count])
    cdef int32_t[::1] items_out = new_items
    cdef double[::1] values_out = new_values
    with nogil:
        for row in range(count):
            size = ends[row + 1] - ends[row]
            memcpy(&items_out[ends[row]], &items[offsets[rows[row]]], size * sizeof(int32_t))
            memcpy(&values_out[ends[row]], &values[offsets[rows[row]]], size * sizeof(double))
    return new_offsets, new_items, new_values
