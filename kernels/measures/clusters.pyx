"""Counts that tell whether a pattern's change comes from the mix of baskets, or from a few days or customers.

`analyses/compare/allowances.py` has the formulas. Each pattern has a stretch of segments, from its entry in `firsts`
up to that in `ends`, and a transaction is inside or outside that stretch.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..common.intrinsics cimport flag_t, lowest_bit
from .table cimport HeadWalker, HolderTable, take


cdef class _Lister(HeadWalker):
    """Lists the transactions that hold each of some patterns of ascending labels, and passes them to `count`."""

    cdef const int64_t[::1] offsets, firsts, ends
    cdef const int32_t[::1] labels, segments, codes

    def __init__(self, HolderTable table, offsets, labels, firsts, ends, segments, codes, stop):
        self.table, self.offsets, self.labels, self.stop = table, offsets, labels, stop
        self.firsts, self.ends, self.segments, self.codes = firsts, ends, segments, codes

    cdef int visit(self, const int64_t[::1] patterns, const uint32_t[::1] transactions) except -1:
        cdef HolderTable table = self.table
        cdef flag_t* stopped = <flag_t*> &self.stop[0]
        cdef int64_t at, place, start, size
        cdef const uint64_t* rows
        cdef uint64_t word
        with nogil:
            table.set_columns(&self.offsets[0], &self.labels[0], &patterns[0], patterns.shape[0])
            if table.width == 2:  # the patterns are the item alone, so no table is needed
                for at in range(patterns.shape[0]):
                    self.count(patterns[at], &transactions[0], transactions.shape[0])
        if table.width == 2:
            return 0
        table.fill(transactions, False, stopped)
        held = []
        cdef uint64_t* spare = <uint64_t*> take(held, table.words, 8)
        cdef uint32_t* holders = <uint32_t*> take(held, table.height, 4)
        with nogil:
            for at in range(patterns.shape[0]):
                if stopped[0]:
                    break
                start, size = self.offsets[patterns[at]], 0
                rows = table.holding(&self.labels[start], self.offsets[patterns[at] + 1] - start, spare)
                for place in range(table.words):
                    word = rows[place]
                    while word:
                        holders[size] = transactions[64 * place + lowest_bit(word)]
                        size += 1
                        word &= word - 1
                self.count(patterns[at], holders, size)
        return 0

    cdef void count(self, int64_t pattern, const uint32_t* holders, int64_t size) noexcept nogil:
        pass


cdef class CodeCounter(_Lister):
    """Counts each pattern's holders by side and code, into `out`. Side 0 is outside the stretch, and side 1 inside."""

    cdef uint32_t[:, :, ::1] out

    def __init__(self, out, *arguments):
        super().__init__(*arguments)
        self.out = out

    cdef void count(self, int64_t pattern, const uint32_t* holders, int64_t size) noexcept nogil:
        cdef int64_t at, first = self.firsts[pattern], end = self.ends[pattern]
        for at in range(size):
            self.out[pattern, first <= self.segments[holders[at]] < end, self.codes[holders[at]]] += 1


cdef class RepeatCounter(_Lister):
    """Counts ordered pairs of different transactions of one customer, of which the first holds the pattern.

    The codes number the customers, and are -1 if unknown. `visits` has the ascending segments of each customer's
    transactions, from that customer's entry in `starts`. `out` is by pattern, and then by three flags: whether the
    first is inside the stretch, whether the second is, and whether the second holds the pattern.
    """

    cdef int64_t[:, :, :, ::1] out
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] visits
    cdef uint32_t[:, ::1] held  # by customer and side: the holders. All are 0 between two patterns.

    def __init__(self, out, starts, visits, *arguments):
        super().__init__(*arguments)
        self.out, self.starts, self.visits = out, starts, visits
        self.held = np.zeros((len(starts), 2), np.uint32)

    cdef void count(self, int64_t pattern, const uint32_t* holders, int64_t size) noexcept nogil:
        cdef int64_t at, one, other, customer, first = self.firsts[pattern], end = self.ends[pattern]
        cdef int64_t[2] holding, lacking
        for at in range(size):
            if self.codes[holders[at]] >= 0:
                self.held[self.codes[holders[at]], first <= self.segments[holders[at]] < end] += 1
        for at in range(size):
            customer = self.codes[holders[at]]
            if customer < 0 or not (self.held[customer, 0] or self.held[customer, 1]):
                continue
            holding[0], holding[1] = self.held[customer, 0], self.held[customer, 1]
            self.held[customer, 0] = self.held[customer, 1] = 0
            lacking[1] = self._reaching(customer, end) - self._reaching(customer, first) - holding[1]
            lacking[0] = self.starts[customer + 1] - self.starts[customer] - lacking[1] - holding[1] - holding[0]
            for one in range(2):
                for other in range(2):
                    self.out[pattern, one, other, 0] += holding[one] * lacking[other]
                    self.out[pattern, one, other, 1] += holding[one] * (holding[other] - (one == other))

    cdef inline int64_t _reaching(self, int64_t customer, int64_t segment) noexcept nogil:
        """The place of the customer's first visit in this segment or a later one."""
        cdef int64_t middle, low = self.starts[customer], high = self.starts[customer + 1]
        while low < high:
            middle = (low + high) >> 1
            if self.visits[middle] < segment:
                low = middle + 1
            else:
                high = middle
        return low


def count_visit_pairs(const int32_t[::1] customers, const int64_t[::1] starts, const int64_t[:, ::1] runs):
    """For each run of transactions: the ordered pairs of one customer that have both in it, and that have the first.

    A run is its first transaction and its end. The runs ascend, so one with the same first goes on from the last.
    """
    found = np.zeros((runs.shape[0], 2), np.int64)
    cdef int64_t[:, ::1] out = found
    cdef uint32_t[::1] inside = np.zeros(starts.shape[0], np.uint32)
    cdef int64_t run, at, first = 0, end = 0, both = 0, one = 0
    with nogil:
        for run in range(runs.shape[0]):
            if runs[run, 0] != first:
                for at in range(first, end):
                    inside[max(customers[at], 0)] = 0
                first, end, both, one = runs[run, 0], runs[run, 0], 0, 0
            for at in range(end, runs[run, 1]):
                if customers[at] >= 0:
                    both += 2 * <int64_t> inside[customers[at]]
                    one += starts[customers[at] + 1] - starts[customers[at]] - 1
                    inside[customers[at]] += 1
            end, out[run, 0], out[run, 1] = runs[run, 1], both, one
    return found


def expected_supports(const double[:, ::1] rates, mix):
    """By pattern and segment: the support if the pattern has these rates, by code, in every segment."""
    cdef const int64_t[::1] offsets = mix.offsets, codes = mix.codes, counts = mix.counts
    found = np.zeros((rates.shape[0], offsets.shape[0] - 1))
    cdef double[:, ::1] out = found
    cdef int64_t row, segment, at
    cdef double total
    with nogil:
        for row in range(out.shape[0]):
            for segment in range(out.shape[1]):
                total = 0
                for at in range(offsets[segment], offsets[segment + 1]):
                    total += rates[row, codes[at]] * counts[at]
                out[row, segment] = total
    return found


def day_scatter(const uint32_t[:, :, ::1] holders, const int64_t[::1] firsts, const int64_t[::1] ends, mix):
    """How the days scatter around the rate of their side. `holders` is by pattern, side and day.

    Each sum is by side and pattern: the holders, the transactions, the days, the transactions on days that the
    other side lacks, and the squares of the residuals. A last one has the products of the two sides' residuals.
    A side's rate comes from its own days, so a residual is scaled up by the part of the side that its day is.
    Transactions with no time, which have the first code, are left out.
    """
    cdef const int64_t[::1] offsets = mix.offsets, codes = mix.codes, counts = mix.counts, totals = mix.totals
    cdef int64_t row, at, day, side, days = holders.shape[2], known = mix.values[0] < 0
    cdef int64_t[:, ::1] sizes = np.zeros((2, days), np.int64)
    found = np.zeros((holders.shape[0], 6, 2))
    cdef double[:, :, ::1] out = found
    cdef double[2] rate, residual
    cdef double part
    with nogil:
        for row in range(holders.shape[0]):
            sizes[1, :] = 0
            for at in range(offsets[firsts[row]], offsets[ends[row]]):
                sizes[1, codes[at]] += counts[at]
            for day in range(known, days):
                sizes[0, day] = totals[day] - sizes[1, day]
                for side in range(2):
                    out[row, 0, side] += holders[row, side, day]
                    out[row, 1, side] += sizes[side, day]
                    out[row, 2, side] += sizes[side, day] > 0
                    out[row, 3, side] += sizes[side, day] * (sizes[1 - side, day] == 0)
            for side in range(2):
                rate[side] = out[row, 0, side] / max(out[row, 1, side], 1)
            for day in range(known, days):
                for side in range(2):
                    residual[side] = holders[row, side, day] - rate[side] * sizes[side, day]
                    if 0 < sizes[side, day] < out[row, 1, side]:
                        part = sizes[side, day] / out[row, 1, side]
                        out[row, 4, side] += residual[side] * residual[side] / (1 - part)
                out[row, 5, 0] += residual[0] * residual[1]
    return found.transpose(1, 2, 0)
