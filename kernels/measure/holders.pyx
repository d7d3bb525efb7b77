"""What `measures` starts from: the transactions that hold each item, and patterns as labels."""

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from ..common.intrinsics cimport SLACK, count_smaller

cdef enum:
    LONG = 128  # from here on, a sort beats comparing all pairs


def list_holders(const int64_t[::1] offsets, const int32_t[::1] items, int64_t[::1] places, uint32_t[::1] lists):
    """Write the transactions of each item into `lists` from its place, unless that is negative."""
    cdef int64_t transaction, entry, place
    with nogil:
        for transaction in range(offsets.shape[0] - 1):
            for entry in range(offsets[transaction], offsets[transaction + 1]):
                place = places[items[entry]]
                if place >= 0:
                    lists[place], places[items[entry]] = transaction, place + 1


def relabel(
    const int64_t[::1] offsets, const int32_t[::1] items, const int32_t[::1] labels, int32_t[::1] out
):
    """Write the ascending labels of each pattern's items, which are distinct, in the items' places."""
    cdef int32_t keys[LONG + SLACK]
    cdef int32_t smaller[LONG + SLACK]
    cdef int64_t pattern, at, start, length
    memset(keys, 0, sizeof(keys))
    with nogil:
        for pattern in range(offsets.shape[0] - 1):
            start, length = offsets[pattern], offsets[pattern + 1] - offsets[pattern]
            if length < LONG:
                for at in range(length):
                    keys[at] = labels[items[start + at]]
                count_smaller(keys, length, smaller)
                for at in range(length):
                    out[start + smaller[at]] = keys[at]
            else:
                for at in range(start, start + length):
                    out[at] = labels[items[at]]
                qsort(&out[start], length, sizeof(int32_t), _compare)


cdef int _compare(const void* left, const void* right) noexcept nogil:
    return (<const int32_t*> left)[0] - (<const int32_t*> right)[0]
