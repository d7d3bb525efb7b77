"""From lines in any order to transactions with distinct, ascending items.

Lines come in runs: neighbours of one transaction. Run `r` has the lines from `starts[r]` to
`starts[r + 1]`. Each run is given a place in its transaction and copied there, and then each
transaction is sorted and summed.
"""

import numpy as np

cimport cython
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t

from ..common.intrinsics cimport SLACK, count_smaller
from ..common.rounding cimport nearest_whole
from ..common.sorting cimport descending, number_of, sort_records

cdef enum:
    NO_ITEM = -1
    LINE_BITS = 7
    SHORT = 1 << LINE_BITS  # up to this length, an item and its line can share 32 bits

ctypedef fused Position:
    uint16_t
    int32_t

ctypedef fused Amount:
    int8_t
    int16_t
    int32_t
    double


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


def agree(const int32_t[::1] transactions, const int32_t[::1] codes, int32_t[::1] chosen):
    """Give each transaction the first code of its runs that isn't -1. Returns a run that has another, or -1."""
    cdef Py_ssize_t run, other = -1
    with nogil:
        for run in range(transactions.shape[0]):
            if chosen[transactions[run]] < 0:
                chosen[transactions[run]] = codes[run]
            elif other < 0 and 0 <= codes[run] != chosen[transactions[run]]:
                other = run
    return other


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
    const Position[::1] items,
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
    const Amount[::1] amounts,
    double unit,
    double[::1] out,
):
    """Copy the runs' amounts to their places: times `unit` and rounded, or as they are if it is 0."""
    cdef Py_ssize_t run = 0, end, line, count
    cdef const Amount* source
    cdef double* target
    with nogil:
        while run < places.shape[0]:
            end = stretch_end(&starts[0], &places[0], run, places.shape[0])
            source, target, count = &amounts[starts[run]], &out[places[run]], starts[end] - starts[run]
            for line in range(count):
                if Amount is double:
                    target[line] = nearest_whole(source[line] * unit) if unit else source[line]
                else:
                    target[line] = source[line] * unit
            run = end


cdef inline bint ascends(const int32_t* items, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t at
    cdef int32_t before = NO_ITEM
    for at in range(length):
        if items[at] <= before:
            return False
        before = items[at]
    return True


def all_ascend(const int64_t[::1] offsets, const int32_t[::1] items):
    """Whether every line has an item that is above the one before it in its transaction, so that none needs summing.

    The loops count and don't branch, since a processor can't foresee where a transaction ends.
    """
    cdef const int32_t* codes = &items[0]
    cdef Py_ssize_t at, start, count = items.shape[0]
    cdef int32_t falls = 0, signs = codes[0] if count else 0
    with nogil:
        for at in range(1, count):
            falls += codes[at] <= codes[at - 1]
            signs |= codes[at]
        for at in range(1, offsets.shape[0] - 1):
            start = offsets[at]
            if 0 < start < offsets[at + 1]:
                falls -= codes[start] <= codes[start - 1]
    return not falls and signs >= 0


cdef inline uint64_t key_of(int32_t item, Py_ssize_t line) noexcept nogil:
    return <uint64_t>(item - NO_ITEM) << 32 | <uint64_t>line


cdef inline int32_t item_of(uint64_t key) noexcept nogil:
    return <int32_t>(key >> 32) + NO_ITEM


cdef inline void sort_lines(const int32_t* items, Py_ssize_t length, uint64_t* keys, uint64_t* spare) noexcept nogil:
    cdef int32_t short_keys[SHORT + SLACK]
    cdef int32_t ranks[SHORT + SLACK]
    cdef uint32_t bits = 0
    cdef Py_ssize_t at
    if length <= SHORT:
        for at in range(length):
            short_keys[at] = <uint32_t>(items[at] - NO_ITEM) << LINE_BITS | at
            bits |= items[at] - NO_ITEM
    if length <= SHORT and not bits >> (31 - LINE_BITS):
        count_smaller(short_keys, length, ranks)
        for at in range(length):
            keys[ranks[at]] = key_of(items[at], at)
    else:
        for at in range(length):
            keys[at] = key_of(items[at], at)
        sort_records(keys, spare, length)


cdef inline double total(double* amounts, Py_ssize_t count, bint exact, uint64_t* spare) noexcept nogil:
    """A sum that doesn't depend on the order: floats that round are sorted first. It spoils `spare`."""
    cdef uint64_t* keys = <uint64_t*>amounts
    cdef Py_ssize_t at
    if count > 2 and not exact:
        for at in range(count):
            keys[at] = ~descending(amounts[at])
        sort_records(keys, spare, count)
        for at in range(count):
            amounts[at] = number_of(~keys[at])
    cdef double result = amounts[0]
    for at in range(1, count):
        result += amounts[at]
    return result


@cython.final
cdef class Summer:
    """Sorts and sums neighbouring transactions in place, and moves what is left of them to their start.

    `quantities` is empty if no line is a return, and `unlisted` if every line has an item. It gains
    the lines with no item, unless their quantities sum to 0 or less.
    """

    cdef int32_t[::1] items
    cdef double[::1] values, quantities, unlisted, sorted_values, sorted_quantities
    cdef uint64_t[::1] keys, spare
    cdef bint exact
    cdef readonly Py_ssize_t end  # of the entries that are written

    def __init__(self, items, values, quantities, unlisted, bint exact, Py_ssize_t longest):
        self.items, self.values, self.quantities, self.unlisted = items, values, quantities, unlisted
        self.exact = exact
        self.keys, self.spare = np.empty((2, longest), np.uint64)
        self.sorted_values, self.sorted_quantities = np.empty((2, longest))

    def run(self, const int64_t[::1] offsets, int32_t[::1] lengths):
        """Do these transactions, and write their new lengths."""
        cdef Py_ssize_t transaction, start, length, before
        with nogil:
            for transaction in range(lengths.shape[0]):
                start, before = offsets[transaction], self.end
                length = offsets[transaction + 1] - start
                if ascends(&self.items[start], length):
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
            for at in range(length if self.quantities.shape[0] else 0):
                self.quantities[self.end + at] = self.quantities[start + at]
        self.end += length

    cdef inline const uint64_t* sort(self, Py_ssize_t start, Py_ssize_t length) noexcept nogil:
        cdef uint64_t* keys = &self.keys[0]
        cdef Py_ssize_t at
        sort_lines(&self.items[start], length, keys, &self.spare[0])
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
        cdef double value, quantity = 1
        while at < length:
            item, count = item_of(keys[at]), 1
            while at + count < length and item_of(keys[at + count]) == item:
                count += 1
            value = total(&self.sorted_values[at], count, self.exact, &self.spare[0])
            if self.quantities.shape[0]:
                quantity = total(&self.sorted_quantities[at], count, self.exact, &self.spare[0])
            if item != NO_ITEM:
                self.items[self.end], self.values[self.end] = item, value
                if self.quantities.shape[0]:
                    self.quantities[self.end] = quantity
                self.end += 1
            elif quantity > 0:
                self.unlisted[transaction] += value
            at += count
