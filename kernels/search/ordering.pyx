"""The order of a result: by score, support, length and items."""

import numpy as np

from huodist._kernels.common import pool

from libc.stdint cimport int32_t, int64_t, uint64_t

from ..common.intrinsics cimport prefetch
from ..common.sorting cimport Pair, descending, sort_records

cdef enum:
    SCORE = 0
    SUPPORT = 1  # with the length; the parts after it are the items, as many at a time as fit in a key
    AHEAD = 16

cdef struct Sorting:
    const int64_t* offsets
    const int32_t* items
    const int64_t* support
    const double* score
    int item_bits
    const Pair* last  # the last of all the rows. Ties are often short, so prefetching reads on into the next ones.


def order(
    const int64_t[::1] offsets,
    const int32_t[::1] items,
    const int64_t[::1] support,
    const double[::1] score,
    const int64_t[::1] rows,
    int item_bits,
):
    """These rows by descending score and support, then by ascending length and items."""
    cdef Py_ssize_t at, count = rows.shape[0]
    cdef unsigned char[::1] room = pool.empty((2 * count + 1) * sizeof(Pair), np.uint8)
    cdef Pair* keyed = <Pair*> &room[0]
    cdef Sorting sorting = Sorting(&offsets[0], &items[0], &support[0], &score[0], item_bits or 1, keyed + count - 1)
    result = pool.empty(count, np.int64)
    cdef int64_t[::1] ordered = result
    with nogil:
        for at in range(count):
            keyed[at].value = rows[at]
        _sort_from(&sorting, keyed, keyed + count, count, SCORE)
        for at in range(count):
            ordered[at] = keyed[at].value
    return result


cdef void _sort_from(const Sorting* sorting, Pair* keyed, Pair* spare, size_t count, int64_t part) noexcept nogil:
    """Sort rows that are equal in all parts before this one."""
    cdef size_t start, stop, largest_start, largest
    while count > 1 and _load_keys(sorting, keyed, count, part):
        sort_records(keyed, spare, count)
        part += 1
        # The loop takes the largest tie itself, which keeps the recursion shallow.
        start = largest_start = largest = 0
        while start < count:
            stop = start + 1
            while stop < count and keyed[stop].key == keyed[start].key:
                stop += 1
            if stop - start > largest:
                _sort_from(sorting, keyed + largest_start, spare, largest, part)
                largest_start, largest = start, stop - start
            elif stop - start > 1:
                _sort_from(sorting, keyed + start, spare, stop - start, part)
            start = stop
        keyed, count = keyed + largest_start, largest


cdef bint _load_keys(const Sorting* sorting, Pair* keyed, size_t count, int64_t part) noexcept nogil:
    """Set each row's key to this part of its sort key. Returns False if the rows have no such part."""
    cdef size_t at
    cdef uint64_t key
    cdef int64_t item, start, row = keyed[0].value, per_key = 64 // sorting.item_bits
    cdef int64_t skipped = (part - SUPPORT - 1) * per_key
    cdef int64_t taken = min(per_key, sorting.offsets[row + 1] - sorting.offsets[row] - skipped)
    if part > SUPPORT and taken <= 0:
        return False
    for at in range(count):
        row = keyed[at].value
        if part == SCORE:
            key = descending(sorting.score[row])
        elif part == SUPPORT:
            prefetch(sorting.support + _row_ahead(sorting, keyed + at + 2 * AHEAD))
            prefetch(sorting.offsets + _row_ahead(sorting, keyed + at + 2 * AHEAD))
            key = ~<uint64_t> sorting.support[row] << 32 | sorting.offsets[row + 1] - sorting.offsets[row]
        else:
            prefetch(sorting.offsets + _row_ahead(sorting, keyed + at + 2 * AHEAD))
            start = sorting.offsets[_row_ahead(sorting, keyed + at + AHEAD)] + skipped
            prefetch(sorting.items + start)
            prefetch(sorting.items + start + taken - 1)
            key, start = 0, sorting.offsets[row] + skipped
            for item in range(start, start + taken):
                key = key << sorting.item_bits | sorting.items[item]
        keyed[at].key = key
    return True


cdef inline int64_t _row_ahead(const Sorting* sorting, const Pair* keyed) noexcept nogil:
    return (keyed if keyed < sorting.last else sorting.last).value
