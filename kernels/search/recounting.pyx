"""The support and the summed weight of given patterns, however rare they are, in revised transactions.

It is the search's own recursion with the choice of children made in advance: a prefix's rows are dealt out to the
labels that extend it in some given pattern, and to no others.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free, malloc

from ..common.intrinsics cimport prefetch
from .layout cimport BASE, PlainCell, ShareCell, UtilityCell, cell_t, weight_of

cdef struct Row:
    int64_t tail  # the position of the first cell after the prefix
    int64_t weight  # of the prefix

cdef struct Total:
    int64_t support
    uint64_t weight  # unsigned, since that of a label which is no child can wrap around

cdef struct Child:
    int32_t label
    int64_t first, end  # the patterns that extend it
    int64_t start, rows  # its stretch of the rows that are dealt out

cdef enum:
    AHEAD = 8  # rows between asking for a tail and reading it


@cython.final
cdef class Recounter:
    """Counts given patterns in revised transactions.

    Each pattern has descending labels, as a row has. The patterns are distinct, and in lexicographic order.
    """

    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] labels
    cdef int64_t[::1] places  # by label: where its next row goes, or -1 if it gets none
    cdef int64_t[:, ::1] sums, by_label

    def __init__(self, offsets, labels, Py_ssize_t label_count):
        self.offsets, self.labels, self.by_label = offsets, labels, np.zeros((label_count, 2), np.int64)
        self.places, self.sums = np.full(label_count, -1, np.int64), np.zeros((2, len(offsets) - 1), np.int64)

    def totals(self):
        """The supports and the weights in all the rows so far."""
        return np.asarray(self.sums)

    def add(self, by, cells, int64_t count):
        """Count this many rows, which lie end to end at the start of the cells."""
        cdef const unsigned char[::1] source = cells.view(np.uint8)
        cdef const int32_t[:] labels = cells["label"]
        cdef int64_t[:, ::1] room = np.zeros((count + 1, 2), np.int64)
        cdef Row* rows = <Row*> &room[0, 0]
        cdef int64_t at = 0, row = 1, end = self.offsets.shape[0] - 1
        cdef bint shares = by == "occupancy", utilities = by == "utility", done
        with nogil:
            while row < count:  # each row ends with its base
                rows[row].tail = at + 1
                row += labels[at] == BASE
                at += 1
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
    cdef Total* totals = <Total*> &given.by_label[0, 0]
    cdef int64_t* places = &given.places[0]
    cdef int64_t at, row, weight, size = 0
    cdef int32_t label, lowest = labels[offsets[first]]  # above BASE, so it also ends each row
    cdef const cell_t* cell

    # Sum the rows by label. The sums of labels that are no child are never cleared or read, which saves a branch.
    for at in range(first, end):
        totals[labels[offsets[at]]] = Total(0, 0)
    for row in range(count):
        prefetch(cells + rows[min(row + AHEAD, count - 1)].tail)
        cell, weight = cells + rows[row].tail, rows[row].weight
        while cell.label >= lowest:
            totals[cell.label].support += 1
            totals[cell.label].weight += weight + weight_of(cell)
            cell += 1

    # Each child that longer patterns extend gets a stretch of one array for its rows.
    cdef Child* children = <Child*> malloc((end - first) * sizeof(Child))
    cdef int64_t child, child_count = 0
    if children == NULL:
        return False
    for at in range(first, end):
        label = labels[offsets[at]]
        if offsets[at + 1] - offsets[at] == length + 1:
            given.sums[0, at] += totals[label].support
            given.sums[1, at] += totals[label].weight
        elif places[label] >= 0:
            children[child_count - 1].end = at + 1
        elif totals[label].support:
            children[child_count] = Child(label, at, at + 1, size, totals[label].support)
            places[label], size, child_count = size, size + totals[label].support, child_count + 1
    cdef Row* dealt = <Row*> malloc(size * sizeof(Row) + 1)
    cdef bint done = dealt != NULL
    for row in range(count if done and child_count else 0):
        cell = cells + rows[row].tail
        while cell.label >= children[0].label:
            if places[cell.label] >= 0:
                dealt[places[cell.label]] = Row(cell - cells + 1, rows[row].weight + weight_of(cell))
                places[cell.label] += 1
            cell += 1
    for child in range(child_count):
        places[children[child].label] = -1
    for child in range(child_count):
        done = done and _extend(
            given, cells, dealt + children[child].start, children[child].rows,
            children[child].first, children[child].end, length + 1,
        )
    free(dealt)
    free(children)
    return done
