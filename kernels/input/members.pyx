"""Cells that hold several items, cut into their members without a copy."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t

from ..common.intrinsics cimport lowest_bit
from .masks cimport block_at, equal_bytes


def cut_after(const int64_t[::1] offsets, const uint8_t[::1] text, uint8_t separator):
    """The position of each cell's first member, and the offsets of the members in the text.

    Every member but the last of its cell includes the separator that follows it.
    """
    cdef Py_ssize_t cell, at, end, count = 0, cells = offsets.shape[0] - 1
    cdef uint8_t[64] spare
    cdef uint64_t marks
    arrays = np.zeros(cells + 1, np.int64), np.empty(offsets[cells] - offsets[0] + cells + 1, np.int64)
    cdef int64_t[::1] firsts = arrays[0], ends = arrays[1]
    ends[0] = offsets[0]
    with nogil:
        for cell in range(cells):
            at, end = offsets[cell], offsets[cell + 1]
            while at < end:
                marks = equal_bytes(block_at(&text[0], at, text.shape[0], spare), separator)
                marks &= <uint64_t>-1 >> max(at + 64 - end, 0)
                while marks:
                    count += 1
                    ends[count], marks = at + lowest_bit(marks) + 1, marks & (marks - 1)
                at += 64
            count += 1
            ends[count], firsts[cell + 1] = end, count
    return arrays[0], arrays[1][: count + 1]
