"""Merging the equal rows of a database that doesn't fit in memory, part after part.

The rows come out as those of a merged level (levels.pxd), from which the walk can start.
"""

cimport cython

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..common.hashes cimport mixed
from ..common.intrinsics cimport bit
from .layout cimport BASE, PlainCell, ShareCell, UtilityCell, cell_t, weight_of


@cython.final
cdef class Merger:
    """Holds up to `most` distinct rows, whose labels from `first` up are the bits of their masks.

    `weights` has a column for each label, from BASE on, or none in a search by support.
    """

    cdef uint32_t[::1] table  # one more than the row that has a mask, by its hash
    cdef uint64_t[::1] masks
    cdef int32_t[::1] counts
    cdef int64_t[:, ::1] weights
    cdef int32_t first
    cdef Py_ssize_t count

    def __init__(self, Py_ssize_t most, int32_t first, Py_ssize_t columns):
        self.table = np.zeros(2 << int(most).bit_length(), np.uint32)
        self.masks, self.counts = np.zeros(most, np.uint64), np.zeros(most, np.int32)
        self.weights, self.first = np.zeros((most, columns), np.int64), first

    def rows(self):
        """The masks, the counts and the weights."""
        return self.masks.base[:self.count], self.counts.base[:self.count], self.weights.base[:self.count]

    def add_cells(self, by, cells, size_t count):
        """Add the first `count` cells, which are whole rows. False if there is no room for them."""
        cdef const unsigned char[::1] source = cells.view(np.uint8)
        cdef bint fits, shares = by == "occupancy", utilities = by == "utility"
        with nogil:
            if shares:
                fits = _add_cells(self, <const ShareCell*> &source[0], count)
            elif utilities:
                fits = _add_cells(self, <const UtilityCell*> &source[0], count)
            else:
                fits = _add_cells(self, <const PlainCell*> &source[0], count)
        return fits

    def add_rows(self, const uint64_t[::1] masks, const int32_t[::1] counts, const int64_t[:, ::1] weights):
        """Add the rows of another merger. False if there is no room for them."""
        cdef Py_ssize_t at, column, row = 0
        with nogil:
            for at in range(masks.shape[0]):
                row = self.row_of(masks[at])
                if row < 0:
                    break
                self.counts[row] += counts[at]
                for column in range(weights.shape[1]):
                    self.weights[row, column] += weights[at, column]
        return row >= 0

    cdef inline Py_ssize_t row_of(self, uint64_t mask) noexcept nogil:
        """The row that has this mask, which is added if it is new. -1 if there is no room for it."""
        cdef uint64_t last = self.table.shape[0] - 1, slot = mixed(mask) & last
        while self.table[slot] and self.masks[self.table[slot] - 1] != mask:
            slot = (slot + 1) & last
        if not self.table[slot] and self.count < self.masks.shape[0]:
            self.masks[self.count] = mask
            self.count += 1
            self.table[slot] = self.count
        return <Py_ssize_t> self.table[slot] - 1


cdef bint _add_cells(Merger merger, const cell_t* cells, size_t count) noexcept nogil:
    cdef size_t at, place, start = 0
    cdef uint64_t mask = 0
    cdef Py_ssize_t row
    for at in range(count):
        if cells[at].label != BASE:
            mask |= bit(cells[at].label - merger.first) if cells[at].label >= merger.first else 0
            continue
        row = merger.row_of(mask)
        if row < 0:
            return False
        merger.counts[row] += 1
        if cell_t is not PlainCell:
            for place in range(start, at + 1):
                merger.weights[row, cells[place].label] += weight_of(cells + place)
        mask, start = 0, at + 1
    return True
