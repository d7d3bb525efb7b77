"""How large the transactions are that hold each item, or some sets of items."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from ..common.intrinsics cimport flag_t
from ..common.rowsets cimport count_by_group
from .table cimport HeadWalker, HolderTable, take


def count_by_class(
    const int64_t[::1] offsets, const int32_t[::1] items, const uint8_t[::1] classes, uint32_t[:, ::1] out
):
    """Add 1 to `out[class, item]` for each entry. `classes` is by transaction."""
    cdef int64_t transaction, entry
    with nogil:
        for transaction in range(classes.shape[0]):
            for entry in range(offsets[transaction], offsets[transaction + 1]):
                out[classes[transaction], items[entry]] += 1


def count_pairs(
    const int64_t[::1] pairs,
    const int32_t[::1] rarer,
    const int32_t[::1] commoner,
    const int64_t[::1] starts,
    const uint32_t[::1] holders,
    const uint8_t[::1] classes,
    uint32_t[:, ::1] out,
):
    """Add 1 to `out[pair, class]` for each transaction that holds both labels of a pair, by their lists of holders.

    The first three arrays are in step, and sorted by the commoner label. `classes` is by transaction.
    """
    cdef uint8_t[::1] marked = np.zeros(classes.shape[0], np.uint8)  # the holders of the commoner label
    cdef int64_t at, place, first = 0, end
    with nogil:
        while first < pairs.shape[0]:
            end = first + 1
            while end < pairs.shape[0] and commoner[end] == commoner[first]:
                end += 1
            for place in range(starts[commoner[first]], starts[commoner[first] + 1]):
                marked[holders[place]] = 1
            for at in range(first, end):
                for place in range(starts[rarer[at]], starts[rarer[at] + 1]):
                    if marked[holders[place]]:
                        out[pairs[at], classes[holders[place]]] += 1
            for place in range(starts[commoner[first]], starts[commoner[first] + 1]):
                marked[holders[place]] = 0
            first = end


cdef class SizeCounter(HeadWalker):
    """Counts some sets of ascending labels, one group with the same first label after another.

    Each transaction that holds a set adds 1 to `out[set]` at the class of its size. `classes` is by transaction.
    """

    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] labels
    cdef const uint8_t[::1] classes
    cdef uint32_t[:, ::1] out

    def __init__(self, HolderTable table, offsets, labels, classes, out, stop):
        self.table, self.offsets, self.labels = table, offsets, labels
        self.classes, self.out, self.stop = classes, out, stop

    cdef int visit(self, const int64_t[::1] sets, const uint32_t[::1] transactions) except -1:
        """Count sets whose first item is in exactly these transactions."""
        cdef HolderTable table = self.table
        cdef flag_t* stopped = <flag_t*> &self.stop[0]
        cdef int64_t at, row, start
        with nogil:
            table.set_columns(&self.offsets[0], &self.labels[0], &sets[0], sets.shape[0])
            if table.width == 2:  # the sets are the item alone, so no table is needed
                for at in range(sets.shape[0]):
                    for row in range(transactions.shape[0]):
                        self.out[sets[at], self.classes[transactions[row]]] += 1
                return 0
        if transactions.shape[0] > 64:  # in the order of their classes, most words have rows of one class
            unsorted = np.asarray(transactions)
            transactions = unsorted[np.asarray(self.classes)[unsorted].argsort(kind="stable")]
        table.fill(transactions, False, stopped)
        held = []
        cdef uint8_t* classes = <uint8_t*> take(held, table.height, 1)
        cdef uint64_t* rows = <uint64_t*> take(held, table.words, 8)
        cdef const uint64_t* common
        with nogil:
            for at in range(table.height):
                classes[at] = self.classes[transactions[at]]
            for at in range(sets.shape[0]):
                if not stopped[0]:
                    start = self.offsets[sets[at]]
                    common = table.holding(&self.labels[start], self.offsets[sets[at] + 1] - start, rows)
                    count_by_group(common, table.height, classes, &self.out[sets[at], 0])
        return 0
