"""The supports or the sums of given patterns in every segment at once, and the time of their last transaction."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..common.intrinsics cimport flag_t, lowest_bit
from ..common.rowsets cimport count_by_group, ones
from .table cimport HeadWalker, HolderTable, Sums, Weights, take


cdef class SegmentCounter(HeadWalker):
    """Counts some patterns of ascending labels, one group with the same first label after another.

    `segments` ascends by transaction, from `first`. `out` is by pattern and segment: sums if the table
    weighs its rows, and else supports.
    """

    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] labels, segments
    cdef int32_t first
    cdef uint32_t[:, ::1] supports
    cdef Sums[:, ::1] sums
    cdef int32_t* owners  # by row of the table: its segment, counted from `first`

    def __init__(self, HolderTable table, offsets, labels, segments, int32_t first, out, stop):
        self.table, self.offsets, self.labels = table, offsets, labels
        self.segments, self.first, self.stop = segments, first, stop
        if out.dtype == np.uint32:
            self.supports = out
        else:
            self.sums = out

    cdef int visit(self, const int64_t[::1] patterns, const uint32_t[::1] transactions) except -1:
        """Count patterns whose first item is in exactly these transactions."""
        cdef HolderTable table = self.table
        cdef flag_t* stopped = <flag_t*> &self.stop[0]
        cdef int64_t at, row, start, length
        cdef const uint64_t* rows
        with nogil:
            table.set_columns(&self.offsets[0], &self.labels[0], &patterns[0], patterns.shape[0])
        if table.width == 2 and not table.weighs:  # the patterns are the item alone, so no table is needed
            with nogil:
                for at in range(patterns.shape[0]):
                    for row in range(transactions.shape[0]):
                        self.supports[patterns[at], self.segments[transactions[row]] - self.first] += 1
            return 0
        table.fill(transactions, False, stopped)
        held = []
        cdef uint64_t* spare = <uint64_t*> take(held, table.words, 8)
        self.owners = <int32_t*> take(held, table.height, sizeof(int32_t))
        with nogil:
            for at in range(table.height):
                self.owners[at] = self.segments[transactions[at]] - self.first
            for at in range(patterns.shape[0]):
                if stopped[0]:
                    break
                start = self.offsets[patterns[at]]
                length = self.offsets[patterns[at] + 1] - start
                rows = table.holding(&self.labels[start], length, spare)
                if table.weighs:
                    self._weigh(rows, &self.labels[start], length, &self.sums[patterns[at], 0])
                else:
                    count_by_group(rows, table.height, self.owners, &self.supports[patterns[at], 0])
        return 0

    cdef void _weigh(self, const uint64_t* rows, const int32_t* labels, int64_t length, Sums* sums) noexcept nogil:
        cdef int64_t at, entry, row, words = self.table.words
        cdef const int32_t* owners = self.owners
        cdef const Weights* cells
        cdef Weights total
        cdef uint64_t word, own
        for at in range(words):
            word = rows[at]
            while word:  # the rows of one segment at a time
                row = 64 * at + lowest_bit(word)
                own = _of_segment(word, owners + 64 * at, min(64, self.table.height - 64 * at))
                word ^= own
                sums[owners[row]].support += ones(own)
                self.table.add_signs(at, own, &sums[owners[row]])
                for entry in range(length):
                    cells = self.table.cells + self.table.column(labels[entry]) * self.table.height + 64 * at
                    total = _sum(own, cells)
                    sums[owners[row]].share += total.share
                    sums[owners[row]].utility += total.utility


cdef inline uint64_t _of_segment(uint64_t word, const int32_t* owners, int64_t count) noexcept nogil:
    """The bits of a word whose rows are in the same segment as its first row."""
    cdef int32_t segment = owners[lowest_bit(word)]
    cdef uint64_t rest = word
    if owners[count - 1] == segment:
        return word
    while rest and owners[lowest_bit(rest)] == segment:
        rest &= rest - 1
    return word ^ rest


cdef inline Weights _sum(uint64_t word, const Weights* cells) noexcept nogil:
    cdef Weights total = Weights(0, 0)
    while word:
        total.share += cells[lowest_bit(word)].share
        total.utility += cells[lowest_bit(word)].utility
        word &= word - 1
    return total


cdef class LastFinder(HeadWalker):
    """Finds the latest of the `times` of the transactions that hold each pattern of ascending labels.

    `out` is by pattern, and stays as it is for a pattern that no transaction holds.
    """

    cdef const int64_t[::1] offsets, times
    cdef const int32_t[::1] labels
    cdef int64_t[::1] out

    def __init__(self, HolderTable table, offsets, labels, times, out, stop):
        self.table, self.offsets, self.labels = table, offsets, labels
        self.times, self.out, self.stop = times, out, stop

    cdef int visit(self, const int64_t[::1] patterns, const uint32_t[::1] transactions) except -1:
        """The table gets the latest transaction first, so the first row that holds a pattern has its time."""
        cdef HolderTable table = self.table
        holders = np.asarray(transactions)
        cdef const uint32_t[::1] latest = holders[np.argsort(~np.asarray(self.times)[holders])]
        cdef int64_t at, pattern, entry, place
        cdef uint64_t word
        table.set_columns(&self.offsets[0], &self.labels[0], &patterns[0], patterns.shape[0])
        table.fill(latest, False, <flag_t*> &self.stop[0])
        with nogil:
            for at in range(patterns.shape[0]):
                pattern = patterns[at]
                for place in range(table.words):
                    word = ~(<uint64_t> 0)
                    for entry in range(self.offsets[pattern], self.offsets[pattern + 1]):
                        word &= table.holders[table.column(self.labels[entry]) * table.words + place]
                    if word:
                        self.out[pattern] = self.times[latest[64 * place + lowest_bit(word)]]
                        break
        return 0
