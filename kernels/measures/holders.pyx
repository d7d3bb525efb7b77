"""What `measures` starts from: the transactions that hold each item, and patterns as labels."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t

from ..common.intrinsics cimport SLACK
from ..common.sorting cimport Pair, rank_keys
from ..common.weights cimport total_of


def list_holders(const int64_t[::1] offsets, const int32_t[::1] items, int64_t[::1] places, uint32_t[::1] lists):
    """Write the transactions of each item into `lists` from its place, unless that is negative."""
    cdef int64_t transaction, entry, place
    with nogil:
        for transaction in range(offsets.shape[0] - 1):
            for entry in range(offsets[transaction], offsets[transaction + 1]):
                place = places[items[entry]]
                if place >= 0:
                    lists[place], places[items[entry]] = transaction, place + 1


def sum_transactions(const int64_t[::1] offsets, const double[::1] values, const double[::1] unlisted):
    """What each transaction's values are shares of. NumPy would add in another order than the search does."""
    result = np.empty(offsets.shape[0] - 1)
    cdef double[::1] totals = result
    cdef int64_t at, start
    with nogil:
        for at in range(totals.shape[0]):
            start = offsets[at]
            totals[at] = total_of(&values[start], offsets[at + 1] - start, unlisted[at] if unlisted.shape[0] else 0)
    return result


def relabel(
    const int64_t[::1] offsets, const int32_t[::1] items, const int32_t[::1] labels, int32_t[::1] out
):
    """Write the ascending labels of each pattern's items, which are distinct, in the items' places."""
    cdef int64_t pattern, at, start, length, longest = np.diff(offsets).max(initial=0)
    cdef int32_t[::1] keys = np.zeros(longest + SLACK, np.int32), ranks = np.empty(longest + SLACK, np.int32)
    cdef Pair[::1] spare = np.empty(2 * longest + 1, [("key", np.uint64), ("value", np.int64)])
    with nogil:
        for pattern in range(offsets.shape[0] - 1):
            start, length = offsets[pattern], offsets[pattern + 1] - offsets[pattern]
            for at in range(length):
                keys[at] = labels[items[start + at]]
            rank_keys(&keys[0], length, &ranks[0], &spare[0])
            for at in range(length):
                out[start + ranks[at]] = keys[at]
