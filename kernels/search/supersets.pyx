"""Which patterns have no superset among the others."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..common.intrinsics cimport bit, flag_t, prefetch

cdef enum:
    BATCH = 16  # signatures that are tested between two branches
    AHEAD = 8  # rows


@cython.final
cdef class _Index:
    """For each item, the kept patterns that hold it, each with a signature of its items."""

    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] items
    cdef int64_t[::1] starts, counts
    cdef int64_t[::1] rows
    cdef uint64_t[::1] signatures
    cdef unsigned char[::1] bits

    def __init__(self, offsets, items):
        self.offsets, self.items = offsets, items
        uses = np.bincount(items)
        self.starts, self.counts = np.cumsum(uses) - uses, np.zeros_like(uses)
        self.rows, self.signatures = np.empty(len(items), np.int64), np.empty(len(items) + BATCH, np.uint64)
        self.bits = (np.argsort(np.argsort(uses)) % 64).astype(np.uint8)  # the most used items share no bit

    cdef void fetch(self, int64_t soon, int64_t later) noexcept nogil:
        prefetch(&self.offsets[later])
        prefetch(&self.items[self.offsets[soon]])
        prefetch(&self.items[self.offsets[soon + 1] - 1])

    cdef uint64_t signature(self, int64_t row) noexcept nogil:
        cdef uint64_t signature = 0
        cdef int64_t at
        for at in range(self.offsets[row], self.offsets[row + 1]):
            signature |= bit(self.bits[self.items[at]])
        return signature

    cdef void add(self, int64_t row, uint64_t signature) noexcept nogil:
        cdef int64_t at, place
        for at in range(self.offsets[row], self.offsets[row + 1]):
            place = self.starts[self.items[at]] + self.counts[self.items[at]]
            self.rows[place], self.signatures[place] = row, signature
            self.counts[self.items[at]] += 1

    cdef void forget(self, int64_t row) noexcept nogil:
        cdef int64_t at
        for at in range(self.offsets[row], self.offsets[row + 1]):
            self.counts[self.items[at]] = 0

    cdef bint has_superset(self, int64_t row, uint64_t signature) noexcept nogil:
        cdef int32_t rarest = self.items[self.offsets[row]]
        cdef int64_t at, place
        for at in range(self.offsets[row], self.offsets[row + 1]):
            rarest = self.items[at] if self.counts[self.items[at]] < self.counts[rarest] else rarest
        cdef const uint64_t* signatures = &self.signatures[self.starts[rarest]]
        cdef const int64_t* rows = &self.rows[self.starts[rarest]]
        cdef int64_t count = self.counts[rarest]
        for at in range((count + BATCH - 1) // BATCH):
            if not _any_covers(signatures + at * BATCH, signature):
                continue
            for place in range(at * BATCH, min(at * BATCH + BATCH, count)):
                if not signature & ~signatures[place] and self._holds(rows[place], row):
                    return True
        return False

    cdef bint _holds(self, int64_t longer, int64_t shorter) noexcept nogil:
        cdef int64_t at, wanted = self.offsets[shorter], stop = self.offsets[shorter + 1]
        for at in range(self.offsets[longer], self.offsets[longer + 1]):
            wanted += self.items[at] == self.items[wanted]
            if wanted == stop:
                return True
        return False


cdef inline bint _any_covers(const uint64_t* signatures, uint64_t signature) noexcept nogil:
    cdef uint64_t missing, zero = 0
    cdef int at
    for at in range(BATCH):
        missing = signature & ~signatures[at]
        zero |= (missing - 1) & ~missing  # the top bit is set only if nothing is missing
    return zero >> 63


def uncovered(offsets, items, const int64_t[::1] rows, const int64_t[::1] groups, const unsigned char[::1] stop):
    """Flags in step with `rows`: whether a pattern has no superset in its group.

    The rows come group by group, and within a group the longest first.
    """
    result = np.zeros(rows.shape[0], np.bool_)
    cdef unsigned char[::1] kept = result.view(np.uint8)
    cdef _Index index = _Index(offsets, items)
    cdef flag_t* stopped = <flag_t*> &stop[0]
    cdef Py_ssize_t at, group_start = 0, last = rows.shape[0] - 1
    cdef uint64_t signature
    with nogil:
        for at in range(rows.shape[0]):
            if stopped[0]:
                break
            while groups[group_start] != groups[at]:
                index.forget(rows[group_start])
                group_start += 1
            index.fetch(rows[min(at + AHEAD, last)], rows[min(at + 2 * AHEAD, last)])
            signature = index.signature(rows[at])
            kept[at] = not index.has_superset(rows[at], signature)
            if kept[at]:
                index.add(rows[at], signature)
    return result
