"""How many transactions of each stratum hold some sets of items, and how often two sets would meet by chance."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc

from ..common.intrinsics cimport flag_t, lowest_bit
from .table cimport HeadWalker, HolderTable, take

cdef struct Tally:
    uint32_t stratum, count

cdef struct Span:  # where one set's tallies are
    int64_t start, end


cdef class StratumCounter(HeadWalker):
    """Counts some sets of ascending labels, and keeps a tally for each stratum that holds one.

    `strata` is by transaction, and `weights` by stratum. Stratum 0 is the pool. Its weight must be 0, and its
    counts go to `pooled`, by set. One thread uses a counter.
    """

    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] labels, strata
    cdef const double[::1] weights
    cdef int64_t[::1] pooled
    cdef int64_t[::1] weighed  # by set: the sum of its counts, each times its weight
    cdef uint32_t[::1] counts  # by stratum. They are all 0 between two uses.
    cdef Span[::1] spans  # by set
    cdef Tally* tallies
    cdef int64_t used, room

    def __init__(self, HolderTable table, offsets, labels, strata, weights, pooled):
        self.table, self.offsets, self.labels = table, offsets, labels
        self.strata, self.weights, self.pooled = strata, weights, pooled
        self.weighed, self.counts = np.zeros(len(pooled), np.int64), np.zeros(len(weights), np.uint32)
        self.spans = np.zeros(len(pooled), [("start", np.int64), ("end", np.int64)])

    def __dealloc__(self):
        free(self.tallies)

    def until(self, stop):
        """Make the counter give up once the byte `stop` is set, and return the counter."""
        self.stop = stop
        return self

    cdef int visit(self, const int64_t[::1] sets, const uint32_t[::1] transactions) except -1:
        """Count sets whose first item is in exactly these transactions."""
        cdef HolderTable table = self.table
        cdef flag_t* stopped = <flag_t*> &self.stop[0]
        cdef int64_t at, start
        with nogil:
            table.set_columns(&self.offsets[0], &self.labels[0], &sets[0], sets.shape[0])
        if table.width > 2:
            table.fill(transactions, False, stopped)
        held = []
        cdef int64_t height = transactions.shape[0], words = (height + 63) // 64
        cdef uint32_t* strata = <uint32_t*> take(held, height, sizeof(uint32_t))
        cdef uint64_t* spare = <uint64_t*> take(held, words, 8)
        cdef const uint64_t* rows = spare
        with nogil:
            for at in range(height):
                strata[at] = self.strata[transactions[at]]
            for at in range(words):  # all the rows, for the item alone, which needs no table
                spare[at] = ~(<uint64_t> 0) >> max(64 * at + 64 - height, 0)
            for at in range(sets.shape[0]):
                if stopped[0]:
                    break
                if table.width > 2:
                    start = self.offsets[sets[at]]
                    rows = table.holding(&self.labels[start], self.offsets[sets[at] + 1] - start, spare)
                self._reserve(min(height, self.counts.shape[0]) + 1)
                self._count(sets[at], rows, words, strata)
        return 0

    cdef int _reserve(self, int64_t more) except -1 nogil:
        cdef void* grown
        if self.used + more > self.room:
            grown = realloc(self.tallies, 2 * (self.used + more) * sizeof(Tally))
            if not grown:
                raise MemoryError("The patterns' counts by day or by customer don't fit in memory.")
            self.tallies, self.room = <Tally*> grown, 2 * (self.used + more)
        return 0

    cdef void _count(self, int64_t number, const uint64_t* rows, int64_t words, const uint32_t* strata) noexcept nogil:
        cdef uint32_t* counts = &self.counts[0]
        cdef Tally* tallies = self.tallies
        cdef int64_t at, end = self.used, weighed = 0
        cdef uint32_t stratum
        cdef uint64_t word
        counts[0] = 1  # so that the pool gets no tally
        for at in range(words):
            word = rows[at]
            while word:
                stratum = strata[64 * at + lowest_bit(word)]
                tallies[end].stratum = stratum  # it stays only if it is new, and a branch would cost more
                end += counts[stratum] == 0
                counts[stratum] += 1
                word &= word - 1
        for at in range(self.used, end):
            stratum = tallies[at].stratum
            weighed += <int64_t> (self.weights[stratum] * counts[stratum])
            tallies[at].count, counts[stratum] = counts[stratum], 0
        self.pooled[number], self.weighed[number], self.spans[number] = counts[0] - 1, weighed, Span(self.used, end)
        self.used, counts[0] = end, 0

    def meetings(self, const int32_t[::1] rarer, const int32_t[::1] commoner, const int32_t[::1] wholes):
        """For each split of a whole set into two sides: the sum over the strata of `weight × (nA × nB - nAB)`.

        If `wholes` is empty, nothing is taken away. Each term is cut to a whole number, so that the sum doesn't depend
        on their order. It is fastest if the splits with the same commoner side are neighbours.
        """
        result = np.empty(rarer.shape[0], np.int64)
        cdef int64_t[::1] out = result
        cdef uint32_t* counts = &self.counts[0]
        cdef const double* weights = &self.weights[0]
        cdef int64_t split, at, total
        cdef Span spread = Span(0, 0)
        cdef Tally tally
        with nogil:
            for split in range(out.shape[0]):
                if not split or commoner[split] != commoner[split - 1]:
                    self._spread(spread, 0)
                    spread = self.spans[commoner[split]]
                    self._spread(spread, 1)
                total = -self.weighed[wholes[split]] if wholes.shape[0] else 0
                for at in range(self.spans[rarer[split]].start, self.spans[rarer[split]].end):
                    tally = self.tallies[at]
                    total += <int64_t> (weights[tally.stratum] * (<int64_t> tally.count * counts[tally.stratum]))
                out[split] = total
            self._spread(spread, 0)
        return result

    cdef void _spread(self, Span span, uint32_t times) noexcept nogil:
        """Write a set's tallies into `counts`, or with 0 clear them."""
        cdef int64_t at
        for at in range(span.start, span.end):
            self.counts[self.tallies[at].stratum] = times * self.tallies[at].count
