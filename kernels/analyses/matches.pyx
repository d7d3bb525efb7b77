"""The patterns that a transaction holds, or nearly holds."""

import numpy as np

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..common.sorting cimport sort_records
from ..common.weights cimport divisor_of, total_of
from .trie cimport TrieWalk, descend, hold, next_node, release, walk_of


@cython.final
cdef class Matcher:
    """Matches one partition against a `PatternIndex`. `codes` has the index's code for each of its own, or -1."""

    cdef tuple arrays
    cdef TrieWalk walk
    cdef const int64_t[::1] offsets, pattern_offsets
    cdef const int32_t[::1] items, codes, pattern_items, rarest_first
    cdef const double[::1] values, unlisted, totals
    cdef int64_t missing

    def __init__(self, index, partition, codes):
        trie = index.trie
        self.arrays = trie, np.zeros(trie.roots + 1, np.uint8), np.empty(len(trie.nodes), np.int32)
        self.walk = walk_of(self.arrays[0], self.arrays[1], self.arrays[2])
        self.offsets, self.items, self.values, self.codes = partition.offsets, partition.items, partition.values, codes
        self.unlisted = np.empty(0) if partition.unlisted is None else partition.unlisted
        self.totals = partition.stated_totals
        self.pattern_offsets, self.pattern_items, self.rarest_first = index.offsets, index.items, index.rarest_first
        self.missing = index.missing

    def find(self, int64_t first, int64_t enough):
        """Find matches from transaction `first` on, until there are enough.

        Returns each match's transaction and pattern, and the transaction to go on from.
        """
        cdef uint64_t[:, ::1] own = np.empty((2, self.pattern_offsets.shape[0]), np.uint64)
        found = np.empty((2, enough + own.shape[1]), np.int32)
        cdef int32_t[:, ::1] out = found
        cdef int64_t at, count, size = 0, row = first
        with nogil:
            while row < self.offsets.shape[0] - 1 and size < enough:
                count = self._patterns_of(row, &own[0, 0])
                sort_records(&own[0, 0], &own[1, 0], count)
                for at in range(count):
                    out[0, size + at], out[1, size + at] = row, own[0, at]
                size, row = size + count, row + 1
        return found[0, :size].copy(), found[1, :size].copy(), row

    def measure(self, const int32_t[::1] rows, const int32_t[::1] patterns):
        """For each match, the occupancy and the value of the items that are there, and a run of the others."""
        cdef Py_ssize_t at, match = 0, count = rows.shape[0]
        lacking = np.empty(np.minimum(np.diff(self.pattern_offsets)[patterns], self.missing).sum(), np.int32)
        measures, lacking_offsets = np.empty((2, count)), np.zeros(count + 1, np.int64)
        cdef double[:, ::1] out = measures
        cdef double[::1] worth = np.empty(len(self.arrays[1]))
        cdef int32_t[::1] absent = lacking
        cdef int64_t[::1] ends = lacking_offsets
        cdef int64_t row, size = 0
        cdef double total, value
        with nogil:
            while match < count:
                row = rows[match]
                total = self._spread(row, &worth[0])
                while match < count and rows[match] == row:
                    value = 0
                    for at in range(self.pattern_offsets[patterns[match]], self.pattern_offsets[patterns[match] + 1]):
                        if self.walk.held[self.pattern_items[at]]:
                            value += worth[self.pattern_items[at]]
                        else:
                            absent[size] = self.pattern_items[at]
                            size += 1
                    out[0, match], out[1, match], ends[match + 1] = value / total, value, size
                    match += 1
                self._release(row)
        return measures[0], measures[1], (lacking_offsets, lacking[:size])

    cdef int64_t _patterns_of(self, int64_t row, uint64_t* out) noexcept nogil:
        cdef int64_t at, count = 0
        cdef int32_t node
        for at in range(self.offsets[row], self.offsets[row + 1]):
            hold(&self.walk, self.codes[self.items[at]])
        while self.walk.count:
            node = next_node(&self.walk)
            for at in range(self.walk.nodes[node].first_value, self.walk.nodes[node + 1].first_value):
                out[count] = self.walk.values[at]
                count += not self.missing or self._nearly_held(self.walk.values[at], node)
            descend(&self.walk, node)
        self._release(row)
        return count

    cdef inline bint _nearly_held(self, int32_t pattern, int32_t through) noexcept nogil:
        """Whether the basket nearly holds the pattern, and `through` is the rarest of its items that it holds.

        The index reaches a pattern through several items, and this counts it only once.
        """
        cdef int64_t at, first = self.pattern_offsets[pattern], lacking = 0
        while not self.walk.held[self.rarest_first[first + lacking]]:
            lacking += 1
        if self.rarest_first[first + lacking] != through:
            return False
        for at in range(first + lacking + 1, self.pattern_offsets[pattern + 1]):
            lacking += not self.walk.held[self.rarest_first[at]]
            if lacking > self.missing:
                return False
        return lacking > 0

    cdef double _spread(self, int64_t row, double* worth) noexcept nogil:
        """Hold the transaction's items, and note their values. Gives its total, or NaN if a value is negative."""
        cdef int64_t at, first = self.offsets[row], end = self.offsets[row + 1]
        cdef double unlisted = self.unlisted[row] if self.unlisted.shape[0] else 0
        cdef bint signed = unlisted < 0
        for at in range(first, end):
            signed |= self.values[at] < 0
            if self.codes[self.items[at]] >= 0:
                self.walk.held[self.codes[self.items[at]]], worth[self.codes[self.items[at]]] = True, self.values[at]
        if self.totals.shape[0] and not signed:
            return divisor_of(self.totals[row])
        return NAN if signed else total_of(&self.values[first], end - first, unlisted)

    cdef inline void _release(self, int64_t row) noexcept nogil:
        cdef int64_t at
        for at in range(self.offsets[row], self.offsets[row + 1]):
            release(&self.walk, self.codes[self.items[at]])
