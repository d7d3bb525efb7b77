"""The support and the summed weight of given patterns, however rare they are, in revised transactions.

It is the search's own recursion with the choice of children made in advance: a prefix's rows are dealt out to the
labels that extend it in some given pattern, and to no others.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, malloc

from .layout cimport BASE, PlainCell, ShareCell, UtilityCell, cell_t, weight_of

cdef struct Row:
    int64_t tail  # the position of the first cell after the prefix
    int64_t weight  # of the prefix


@cython.final
cdef class Recounter:
    """Each pattern has descending labels, as a row has. The patterns are distinct, and sorted as words are."""

    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] labels
    cdef int64_t[::1] places  # by label: where its next row goes, or -1 if it doesn't extend the prefix
    cdef int64_t[:, ::1] sums

    def __init__(self, offsets, labels, Py_ssize_t label_count):
        self.offsets, self.labels = offsets, labels
        self.places, self.sums = np.full(label_count, -1, np.int64), np.zeros((2, len(offsets) - 1), np.int64)

    def totals(self):
        """The supports and the weights in all the rows so far."""
        return np.asarray(self.sums)

    def add(self, by, cells, const int64_t[::1] starts):
        """Count the rows that start at these cells."""
        cdef const unsigned char[::1] source = cells.view(np.uint8)
        cdef int64_t[:, ::1] room = np.column_stack([starts, np.zeros_like(starts)])
        cdef const Row* rows = <const Row*> &room[0, 0]
        cdef int64_t end = self.offsets.shape[0] - 1, count = starts.shape[0]
        cdef bint shares = by == "occupancy", utilities = by == "utility", done
        with nogil:
            if shares:
                done = _extend(self, <const ShareCell*> &source[0], rows, count, 0, end, 0)
            elif utilities:
                done = _extend(self, <const UtilityCell*> &source[0], rows, count, 0, end, 0)
            else:
                done = _extend(self, <const PlainCell*> &source[0], rows, count, 0, end, 0)
        if not done:
            raise MemoryError


cdef bint _extend(
    Recounter given, const cell_t* cells, const Row* rows, int64_t count, int64_t first, int64_t end, int64_t length
) noexcept nogil:
    """Count the patterns from `first` to `end`, which extend a prefix of this length. False if memory ran out."""
    cdef const int64_t* offsets = &given.offsets[0]
    cdef const int32_t* labels = &given.labels[0] + length
    cdef int64_t* places = &given.places[0]
    cdef int64_t at, row, start, stop, size = 0
    cdef int32_t label, lowest = labels[offsets[first]]  # above BASE, so it also ends each row
    cdef const cell_t* cell

    # Count the rows of each child, and give each child a stretch of one array.
    for at in range(first, end):
        places[labels[offsets[at]]] = 0
    for row in range(count):
        cell = cells + rows[row].tail
        while cell.label >= lowest:
            places[cell.label] += places[cell.label] >= 0
            cell += 1
    label = BASE
    for at in range(first, end):
        if labels[offsets[at]] != label:
            label = labels[offsets[at]]
            places[label], size = size, size + places[label]
    cdef Row* dealt = <Row*> malloc(size * sizeof(Row) + (end - first) * sizeof(int64_t))
    if dealt == NULL:
        return False
    for row in range(count):
        cell = cells + rows[row].tail
        while cell.label >= lowest:
            if places[cell.label] >= 0:
                dealt[places[cell.label]] = Row(cell - cells + 1, rows[row].weight + weight_of(cell))
                places[cell.label] += 1
            cell += 1

    # The children need `places` for themselves, so the ends of the stretches are noted by pattern.
    cdef int64_t* ends = <int64_t*> (dealt + size)
    for at in range(first, end):
        ends[at - first] = places[labels[offsets[at]]]
    for at in range(first, end):
        places[labels[offsets[at]]] = -1

    cdef bint done = True
    cdef int64_t child = first, longer
    start = 0
    while child < end and done:
        at, stop = child, ends[child - first]
        while at < end and labels[offsets[at]] == labels[offsets[child]]:
            at += 1
        longer = child
        if offsets[child + 1] - offsets[child] == length + 1:
            longer += 1
            given.sums[0, child] += stop - start
            for row in range(start, stop):
                given.sums[1, child] += dealt[row].weight
        if longer < at and start < stop:
            done = _extend(given, cells, dealt + start, stop - start, longer, at, length + 1)
        child, start = at, stop
    free(dealt)
    return done
