"""From lines in any order to transactions with distinct, ascending items.

Lines come in runs: neighbours of one transaction. Run `r` has the lines from `starts[r]` to
`starts[r + 1]`. Each run is given a place in its transaction and copied there, and then each
transaction is sorted and summed.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport qsort

from ..common.rounding cimport nearest_whole

cdef enum:
    NO_ITEM = -1
    SHORT = 48  # up to this length, counting the smaller items beats sorting


def place_runs(const int32_t[::1] starts, int32_t[::1] runs, int32_t[::1] cursors):
    """Turn each run's transaction into its place, which its cursor holds, and move that past the run."""
    cdef Py_ssize_t run
    cdef int32_t transaction
    with nogil:
        for run in range(runs.shape[0]):
            transaction = runs[run]
            runs[run] = cursors[transaction]
            cursors[transaction] += starts[run + 1] - starts[run]


def count_lines(const int32_t[::1] starts, const int32_t[::1] transactions, int32_t[::1] lengths):
    """Add each run's lines to the length of its transaction."""
    cdef Py_ssize_t run
    with nogil:
        for run in range(transactions.shape[0]):
            lengths[transactions[run]] += starts[run + 1] - starts[run]


cdef inline Py_ssize_t stretch_end(
    const int32_t* starts, const int32_t* places, Py_ssize_t run, Py_ssize_t runs
) noexcept nogil:
    """The first later run that doesn't stay beside this one. Sorted input is a single stretch."""
    cdef int32_t shift = places[run] - starts[run]
    run += 1
    while run < runs and places[run] - starts[run] == shift:
        run += 1
    return run


def spread_items(
    const int32_t[::1] starts,
    const int32_t[::1] places,
    const int32_t[::1] items,
    const int32_t[::1] codes,
    int32_t[::1] out,
):
    """Copy the runs' items to their places, as `codes[item]`."""
    cdef Py_ssize_t run = 0, end, line, shift
    with nogil:
        while run < places.shape[0]:
            end = stretch_end(&starts[0], &places[0], run, places.shape[0])
            shift = places[run] - starts[run]
            for line in range(starts[run], starts[end]):
                out[line + shift] = codes[items[line]]
            run = end


def spread_amounts(
    const int32_t[::1] starts,
    const int32_t[::1] places,
    const double[::1] amounts,
    double unit,
    double[::1] out,
):
    """Copy the runs' amounts to their places: as whole numbers of 1 / `unit`, or as they are if it is 0."""
    cdef Py_ssize_t run = 0, end, line, shift
    with nogil:
        while run < places.shape[0]:
            end = stretch_end(&starts[0], &places[0], run, places.shape[0])
            shift = places[run] - starts[run]
            for line in range(starts[run], starts[end]):
                out[line + shift] = nearest_whole(amounts[line] * unit) if unit else amounts[line]
            run = end


cdef inline bint ascends(const int32_t* items, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t at
    cdef int32_t before = NO_ITEM
    for at in range(length):
        if items[at] <= before:
            return False
        before = items[at]
    return True


cdef inline uint64_t key_of(int32_t item, Py_ssize_t line) noexcept nogil:
    return <uint64_t>(item - NO_ITEM) << 32 | <uint64_t>line


cdef inline int32_t item_of(uint64_t key) noexcept nogil:
    return <int32_t>(key >> 32) + NO_ITEM


cdef inline void sort_short(const int32_t* items, int32_t length, uint64_t* keys) noexcept nogil:
    cdef int32_t at, other, rank
    for at in range(length):
        keys[at] = <uint64_t>-1
    for at in range(length):
        rank = 0
        for other in range(length):
            rank += items[other] < items[at]
        while keys[rank] != <uint64_t>-1:  # taken by a repeat of the item
            rank += 1
        keys[rank] = key_of(items[at], at)


cdef uint64_t* sort_long(
    const int32_t* items, Py_ssize_t length, uint64_t* keys, uint64_t* spare
) noexcept nogil:
    """A radix sort by item. The result is in one of the two buffers."""
    cdef uint32_t[257] places
    cdef uint64_t bits = 0
    cdef Py_ssize_t at
    cdef int shift = 32, digit
    for at in range(length):
        keys[at] = key_of(items[at], at)
        bits |= keys[at]
    while shift < 64 and bits >> shift:
        for digit in range(257):
            places[digit] = 0
        for at in range(length):
            places[(keys[at] >> shift & 255) + 1] += 1
        for digit in range(256):
            places[digit + 1] += places[digit]
        for at in range(length):
            digit = keys[at] >> shift & 255
            spare[places[digit]] = keys[at]
            places[digit] += 1
        keys, spare = spare, keys
        shift += 8
    return keys


cdef int compare(const void* left, const void* right) noexcept nogil:
    cdef double first = (<const double*>left)[0], second = (<const double*>right)[0]
    return (first > second) - (first < second)


cdef inline double total(double* amounts, Py_ssize_t count, bint exact) noexcept nogil:
    """A sum that doesn't depend on the order: floats that round are sorted first."""
    cdef double result = amounts[0]
    cdef Py_ssize_t at
    if count > 2 and not exact:
        qsort(amounts, count, sizeof(double), compare)
        result = amounts[0]
    for at in range(1, count):
        result += amounts[at]
    return result


cdef struct Tally:
    int64_t count
    double value


@cython.final
cdef class Summer:
    """Sorts and sums neighbouring transactions in place, and moves what is left of them to their start.

    `quantities` is empty if no line is a return, and `unlisted` if every line has an item.
    """

    cdef int32_t[::1] items
    cdef double[::1] values, quantities, unlisted, sorted_values, sorted_quantities
    cdef uint64_t[::1] keys, spare
    cdef bint exact
    cdef readonly Py_ssize_t end  # of the entries that are written
    cdef readonly Tally returns

    def __init__(self, items, values, quantities, unlisted, bint exact, Py_ssize_t longest):
        self.items, self.values, self.quantities, self.unlisted = items, values, quantities, unlisted
        self.exact = exact
        self.keys, self.spare = np.empty((2, longest), np.uint64)
        self.sorted_values, self.sorted_quantities = np.empty((2, longest))

    def run(self, const int64_t[::1] offsets, int32_t[::1] lengths, Py_ssize_t first, Py_ssize_t last):
        """Do the transactions from `first` up to `last`, and set their new lengths."""
        cdef Py_ssize_t transaction, start, length, before
        self.end = offsets[first]
        with nogil:
            for transaction in range(first, last):
                start, before = offsets[transaction], self.end
                length = offsets[transaction + 1] - start
                if not self.quantities.shape[0] and ascends(&self.items[start], length):
                    self.keep(start, length)
                else:
                    self.add_up(transaction, self.sort(start, length), length)
                    lengths[transaction] = self.end - before

    cdef inline void keep(self, Py_ssize_t start, Py_ssize_t length) noexcept nogil:
        cdef Py_ssize_t at
        if start != self.end:
            for at in range(length):
                self.items[self.end + at] = self.items[start + at]
                self.values[self.end + at] = self.values[start + at]
        self.end += length

    cdef inline const uint64_t* sort(self, Py_ssize_t start, Py_ssize_t length) noexcept nogil:
        cdef uint64_t* keys = &self.keys[0]
        cdef Py_ssize_t at
        if length <= SHORT:
            sort_short(&self.items[start], length, keys)
        else:
            keys = sort_long(&self.items[start], length, keys, &self.spare[0])
        for at in range(length):
            self.sorted_values[at] = self.values[start + <uint32_t>keys[at]]
        if self.quantities.shape[0]:
            for at in range(length):
                self.sorted_quantities[at] = self.quantities[start + <uint32_t>keys[at]]
        return keys

    cdef inline void add_up(
        self, Py_ssize_t transaction, const uint64_t* keys, Py_ssize_t length
    ) noexcept nogil:
        cdef Py_ssize_t at = 0, count
        cdef int32_t item
        cdef double value
        while at < length:
            item, count = item_of(keys[at]), 1
            while at + count < length and item_of(keys[at + count]) == item:
                count += 1
            value = total(&self.sorted_values[at], count, self.exact)
            if self.quantities.shape[0] and total(&self.sorted_quantities[at], count, self.exact) <= 0:
                self.returns.count += item != NO_ITEM
                self.returns.value += value if item != NO_ITEM else 0
            elif item == NO_ITEM:
                self.unlisted[transaction] = value
            else:
                self.items[self.end], self.values[self.end] = item, value
                self.end += 1
            at += count
