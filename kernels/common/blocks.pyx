"""Patterns leave the kernel as flat arrays, in blocks of bounded size."""

import numpy as np

from huodist._kernels.common import pool

from libc.stdint cimport int32_t, int64_t

cdef enum:
    MOST_PATTERNS = 1 << 17
    MOST_ITEMS = 1 << 20


cdef class Blocks:
    """Calls `sink(offsets, items, supports, scores)` with each full block, and with the last at `flush`."""

    def __init__(self, sink, Py_ssize_t longest):
        self._sink, self._longest = sink, longest
        self._renew()

    cdef int32_t* room(self) noexcept nogil:
        return &self._items[self._offsets[self._count]]

    cdef int close_pattern(self, int32_t length, int64_t support, double score) except -1 nogil:
        self._supports[self._count], self._scores[self._count] = support, score
        self._offsets[self._count + 1] = self._offsets[self._count] + length
        self._count += 1
        if self._count == MOST_PATTERNS or self._offsets[self._count] >= MOST_ITEMS:
            with gil:
                self.flush()
                self._renew()
        return 0

    cpdef flush(self):
        cdef int64_t count = self._count
        self._count = 0
        if count:
            self._sink(*map(pool.first, self._arrays, (count + 1, self._offsets[count], count, count)))

    cdef _renew(self):
        self._arrays = (
            pool.empty(MOST_PATTERNS + 1, np.int64),
            pool.empty(MOST_ITEMS + self._longest + 1, np.int32),
            pool.empty(MOST_PATTERNS, np.int64),
            pool.empty(MOST_PATTERNS, np.float64),
        )
        cdef int64_t[::1] offsets = self._arrays[0], supports = self._arrays[2]
        cdef int32_t[::1] items = self._arrays[1]
        cdef double[::1] scores = self._arrays[3]
        self._offsets, self._items, self._supports, self._scores = &offsets[0], &items[0], &supports[0], &scores[0]
        self._offsets[0] = 0
