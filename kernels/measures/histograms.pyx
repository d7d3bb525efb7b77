"""How large the transactions are that hold some sets of items."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..common.intrinsics cimport flag_t, lowest_bit
from ..common.rowsets cimport count_common
from .table cimport HeadWalker, HolderTable, take


cdef class SizeCounter(HeadWalker):
    """Counts some sets of ascending labels, one group with the same first label after another.

    Each transaction that holds a set adds 1 to `out[set, 0]` at the class of its size, and 1 to `out[set, 1]` at
    the class of its size without the set. `sizes` is by transaction, and `classes` by size.
    """

    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] labels, sizes, classes
    cdef uint32_t[:, :, ::1] out

    def __init__(self, HolderTable table, offsets, labels, sizes, classes, out, stop):
        self.table, self.offsets, self.labels = table, offsets, labels
        self.sizes, self.classes, self.out, self.stop = sizes, classes, out, stop

    cdef int visit(self, const int64_t[::1] sets, const uint32_t[::1] transactions) except -1:
        """Count sets whose first item is in exactly these transactions."""
        cdef HolderTable table = self.table
        cdef flag_t* stopped = <flag_t*> &self.stop[0]
        cdef int64_t at, start
        with nogil:
            table.set_columns(&self.offsets[0], &self.labels[0], &sets[0], sets.shape[0])
        if transactions.shape[0] > 64:  # in the order of their sizes, most words have rows of one size
            unsorted = np.asarray(transactions)
            own = np.asarray(self.sizes)[unsorted].astype(np.min_scalar_type(self.classes.shape[0]))
            transactions = unsorted[own.argsort(kind="stable")]  # narrow numbers sort in linear time
        table.fill(transactions, False, stopped)
        held = []
        cdef int32_t* sizes = <int32_t*> take(held, table.height, sizeof(int32_t))
        cdef uint64_t* rows = <uint64_t*> take(held, table.words, 8)
        cdef const uint64_t* common
        with nogil:
            for at in range(table.height):
                sizes[at] = self.sizes[transactions[at]]
            for at in range(sets.shape[0]):
                if not stopped[0]:
                    start = self.offsets[sets[at]]
                    common = table.holding(&self.labels[start], self.offsets[sets[at] + 1] - start, rows)
                    self._count(sets[at], common, sizes)
        return 0

    cdef void _count(self, int64_t number, const uint64_t* rows, const int32_t* sizes) noexcept nogil:
        cdef int64_t end, count, size, at = 0, words = self.table.words, height = self.table.height
        cdef int64_t length = self.offsets[number + 1] - self.offsets[number]
        cdef uint32_t* whole = &self.out[number, 0, 0]
        cdef uint32_t* without = &self.out[number, 1, 0]
        cdef const int32_t* classes = &self.classes[0]
        cdef uint64_t word
        while at < words:
            size, end = sizes[64 * at], at
            while words > 1 and end < words and sizes[min(64 * end + 64, height) - 1] == size:
                end += 1
            if end > at:
                count = count_common(rows + at, rows + at, end - at)
                whole[classes[size]] += count
                without[classes[max(size - length, 0)]] += count
                at = end
                continue
            word = rows[at]
            while word:
                size = sizes[64 * at + lowest_bit(word)]
                whole[classes[size]] += 1
                without[classes[size - length]] += 1
                word &= word - 1
            at += 1
