"""Patterns leave the kernel as flat arrays, in blocks of bounded size."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

cdef enum:
    MOST_PATTERNS = 1 << 17
    MOST_ITEMS = 1 << 21


cdef class Blocks:
    """Calls `sink(offsets, items, supports, scores)` with each full block, and with the last at `flush`."""

    def __init__(self, sink, Py_ssize_t longest):
        self._sink = sink
        self._offsets = np.empty(MOST_PATTERNS + 1, np.int64)
        self._items = np.empty(MOST_ITEMS + longest + 1, np.int32)
        self._supports = np.empty(MOST_PATTERNS, np.int64)
        self._scores = np.empty(MOST_PATTERNS)
        self._offsets[0] = 0

    cdef int32_t* room(self) noexcept nogil:
        return &self._items[self._offsets[self._count]]

    cdef int close_pattern(self, int32_t length, int64_t support, double score) except -1 nogil:
        self._supports[self._count], self._scores[self._count] = support, score
        self._offsets[self._count + 1] = self._offsets[self._count] + length
        self._count += 1
        if self._count == MOST_PATTERNS or self._offsets[self._count] >= MOST_ITEMS:
            with gil:
                self.flush()
        return 0

    cpdef flush(self):
        cdef int64_t count = self._count
        self._count = 0
        if count:
            self._sink(
                np.array(self._offsets[:count + 1]),
                np.array(self._items[:self._offsets[count]]),
                np.array(self._supports[:count]),
                np.array(self._scores[:count]),
            )
