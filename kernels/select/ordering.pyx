"""The order of a result: by score, support, length and items."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ..common.intrinsics cimport bit, bit_length, prefetch

cdef enum:
    SCORE = 0
    SUPPORT = 1  # with the length; the parts after it are the items, as many at a time as fit in a key
    FEW = 24
    DIGIT_BITS = 11
    AHEAD = 16

cdef packed struct Keyed:
    uint64_t key
    uint32_t row

cdef struct Table:
    const int64_t* offsets
    const int32_t* items
    const int64_t* support
    const double* score
    int item_bits
    const Keyed* last  # of all. Ties are often short, so rows are fetched ahead into the next ones.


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
    cdef unsigned char[::1] room = np.empty((2 * count + 1) * sizeof(Keyed), np.uint8)
    cdef Keyed* keyed = <Keyed*> &room[0]
    cdef Table table = Table(&offsets[0], &items[0], &support[0], &score[0], max(item_bits, 1), keyed + count - 1)
    result = np.empty(count, np.int64)
    cdef int64_t[::1] ordered = result
    with nogil:
        for at in range(count):
            keyed[at].row = rows[at]
        _sort_from(&table, keyed, keyed + count, count, SCORE)
        for at in range(count):
            ordered[at] = keyed[at].row
    return result


cdef void _sort_from(const Table* table, Keyed* keyed, Keyed* spare, size_t count, int64_t part) noexcept nogil:
    """Sort rows that are equal in all parts before this one."""
    cdef size_t start, stop, largest_start, largest
    while count > 1 and _load_keys(table, keyed, count, part):
        _sort_keys(keyed, spare, count)
        part += 1
        # The loop takes the largest tie itself, which keeps the recursion shallow.
        start = largest_start = largest = 0
        while start < count:
            stop = start + 1
            while stop < count and keyed[stop].key == keyed[start].key:
                stop += 1
            if stop - start > largest:
                _sort_from(table, keyed + largest_start, spare, largest, part)
                largest_start, largest = start, stop - start
            elif stop - start > 1:
                _sort_from(table, keyed + start, spare, stop - start, part)
            start = stop
        keyed, count = keyed + largest_start, largest


cdef bint _load_keys(const Table* table, Keyed* keyed, size_t count, int64_t part) noexcept nogil:
    """False if the rows have no such part."""
    cdef size_t at
    cdef uint64_t key
    cdef int64_t item, start, row = keyed[0].row, per_key = 64 // table.item_bits
    cdef int64_t skipped = (part - SUPPORT - 1) * per_key
    cdef int64_t taken = min(per_key, table.offsets[row + 1] - table.offsets[row] - skipped)
    if part > SUPPORT and taken <= 0:
        return False
    for at in range(count):
        row = keyed[at].row
        if part == SCORE:
            key = _descending(table.score[row] + 0.0)
        elif part == SUPPORT:
            prefetch(table.support + _row_ahead(table, keyed + at + 2 * AHEAD))
            prefetch(table.offsets + _row_ahead(table, keyed + at + 2 * AHEAD))
            key = ~<uint64_t> table.support[row] << 32 | table.offsets[row + 1] - table.offsets[row]
        else:
            prefetch(table.offsets + _row_ahead(table, keyed + at + 2 * AHEAD))
            start = table.offsets[_row_ahead(table, keyed + at + AHEAD)] + skipped
            prefetch(table.items + start)
            prefetch(table.items + start + taken - 1)
            key, start = 0, table.offsets[row] + skipped
            for item in range(start, start + taken):
                key = key << table.item_bits | table.items[item]
        keyed[at].key = key
    return True


cdef inline uint32_t _row_ahead(const Table* table, const Keyed* keyed) noexcept nogil:
    return (keyed if keyed < table.last else table.last).row


cdef inline uint64_t _descending(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits if bits >> 63 else ~bits ^ bit(63)


cdef void _sort_keys(Keyed* keyed, Keyed* spare, size_t count) noexcept nogil:
    """A radix sort from the top, on the digits that the keys' range has."""
    cdef uint32_t ends[(1 << DIGIT_BITS) + 1]
    cdef uint64_t lowest = keyed[0].key, highest = keyed[0].key
    cdef size_t at, digit, start = 0
    if count > FEW:
        for at in range(count):
            lowest, highest = min(lowest, keyed[at].key), max(highest, keyed[at].key)
    if lowest == highest:
        _insertion_sort(keyed, count)
        return
    cdef int shift = max(0, bit_length(highest - lowest) - min(bit_length(count), <int> DIGIT_BITS))
    cdef size_t digits = ((highest - lowest) >> shift) + 1
    memset(ends, 0, (digits + 1) * sizeof(uint32_t))
    for at in range(count):
        ends[((keyed[at].key - lowest) >> shift) + 1] += 1
    for digit in range(digits):
        ends[digit + 1] += ends[digit]
    for at in range(count):
        digit = (keyed[at].key - lowest) >> shift
        spare[ends[digit]] = keyed[at]
        ends[digit] += 1
    memcpy(keyed, spare, count * sizeof(Keyed))
    for digit in range(digits):
        if ends[digit] - start > FEW:
            _sort_keys(keyed + start, spare, ends[digit] - start)
        start = ends[digit]
    _insertion_sort(keyed, count)  # all that is out of place now is within a few rows of it


cdef inline void _insertion_sort(Keyed* keyed, size_t count) noexcept nogil:
    cdef size_t done, at
    cdef Keyed moving
    for done in range(1, count):
        moving, at = keyed[done], done
        while at and keyed[at - 1].key > moving.key:
            keyed[at] = keyed[at - 1]
            at -= 1
        keyed[at] = moving
