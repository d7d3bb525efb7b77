"""Patterns split into two sides, and how often chance would bring the sides together.

A pattern is its ascending labels, and a side is a mask of their positions.
"""

import numpy as np

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcmp

from ..common.hashes cimport mixed
from ..common.intrinsics cimport bit, lowest_bit

cdef enum:
    LONGEST = 64  # the bits of a mask


cdef class Sides:
    """Numbers distinct sets of labels as they come. It has room for `count` sets, of `entries` labels in all."""

    cdef int64_t[::1] _offsets
    cdef int32_t[::1] _labels, _slots  # a slot has a set's number plus one
    cdef int64_t _count

    def __init__(self, int64_t count, int64_t entries):
        self._offsets, self._labels = np.zeros(count + 2, np.int64), np.empty(entries + LONGEST, np.int32)
        self._slots = np.zeros(2 << int(count).bit_length(), np.int32)

    def sets(self):
        """Their offsets and their labels."""
        return np.asarray(self._offsets)[: self._count + 1], np.asarray(self._labels)[: self._offsets[self._count]]

    def add(self, const int64_t[::1] starts, const int32_t[::1] labels, const uint64_t[:, :] masks):
        """The numbers of the sets that each row of masks picks from the pattern at that start."""
        result = np.empty((masks.shape[0], masks.shape[1]), np.int32)
        cdef int32_t[:, ::1] out = result
        cdef int64_t row, at
        with nogil:
            for row in range(masks.shape[0]):
                for at in range(masks.shape[1]):
                    out[row, at] = self._number(&labels[starts[row]], masks[row, at])
        return result

    cdef int32_t _number(self, const int32_t* pattern, uint64_t mask) noexcept nogil:
        cdef int64_t start = self._offsets[self._count], length = 0, known
        cdef int32_t* side = &self._labels[start]  # where it stays if it is new
        cdef uint64_t key = 0, last = self._slots.shape[0] - 1
        while mask:
            side[length] = pattern[lowest_bit(mask)]
            key = key * 0x9E3779B97F4A7C15ULL + side[length] + 1
            length, mask = length + 1, mask & (mask - 1)
        key = mixed(key) & last
        while self._slots[key]:
            known = self._slots[key] - 1
            if self._offsets[known + 1] - self._offsets[known] == length:
                if not memcmp(&self._labels[self._offsets[known]], side, length * sizeof(int32_t)):
                    return known
            key = (key + 1) & last
        self._count += 1
        self._slots[key], self._offsets[self._count] = self._count, start + length
        return self._count - 1


def branches(const double[:, ::1] ties, int64_t length):
    """For each pattern, the sides that hang on each link of the strongest tree over its items, by Prim's method.

    A row of `ties` has the strength of each pair of positions, in the order (1, 0), (2, 0), (2, 1), (3, 0)…
    """
    result = np.empty((ties.shape[0], length - 1), np.uint64)
    cdef uint64_t[:, ::1] out = result
    cdef int64_t row
    with nogil:
        for row in range(ties.shape[0]):
            _branches(&ties[row, 0], length, &out[row, 0])
    return result


cdef void _branches(const double* ties, int64_t length, uint64_t* out) noexcept nogil:
    cdef double strongest[LONGEST]  # by position: its tie to the tree so far
    cdef int64_t parents[LONGEST]
    cdef int64_t joined[LONGEST]
    cdef int64_t at, step, high, newest = 0, best
    cdef uint64_t within = 1
    cdef double tie
    for at in range(1, length):
        strongest[at], out[at - 1] = -1, bit(at)
    for step in range(1, length):
        best = 0
        for at in range(1, length):
            if not within & bit(at):
                high = max(at, newest)
                tie = ties[high * (high - 1) // 2 + min(at, newest)]
                if tie > strongest[at]:
                    strongest[at], parents[at] = tie, newest
                if not best or strongest[at] > strongest[best]:
                    best = at
        newest, joined[step], within = best, best, within | bit(best)
    for step in range(length - 1, 0, -1):
        if parents[joined[step]]:
            out[parents[joined[step]] - 1] |= out[joined[step] - 1]


def highest_expectations(
    const int32_t[:, ::1] lefts,
    const int32_t[:, ::1] rights,
    const uint32_t[:, :, ::1] histograms,
    baskets,
    const int64_t[:] members,
):
    """For each row of splits, the most transactions that chance gives to the two sides of one, or NaN for none.

    The sides are rows of `histograms`, as `histograms.pyx` counts them. `members` has each row's segment, and
    `baskets` the size of each class in each segment.
    """
    result = np.empty(lefts.shape[0])
    cdef double[::1] out = result
    cdef const double[:, ::1] all_shares = 1 / np.maximum(baskets, 1)
    cdef const double[::1] halves = 0.5 / np.maximum(baskets.sum(axis=1), 1)
    cdef const double* shares
    cdef const double[::1] supports = np.asarray(histograms)[:, 0].sum(axis=1, dtype=np.float64)
    cdef double highest, forth, back, half
    cdef int64_t row, at, kind, left, right
    with nogil:
        for row in range(lefts.shape[0]):
            highest, shares, half = 0, &all_shares[members[row], 0], halves[members[row]]
            for at in range(lefts.shape[1]):
                left, right, forth, back = lefts[row, at], rights[row, at], 0, 0
                for kind in range(all_shares.shape[1]):
                    forth += histograms[left, 1, kind] * (histograms[right, 0, kind] * shares[kind])
                    back += histograms[right, 1, kind] * (histograms[left, 0, kind] * shares[kind])
                # Rare sides can miss each other's classes, which doesn't show that they could never meet.
                highest = max(highest, forth, back, supports[left] * supports[right] * half)
            out[row] = highest if highest else NAN
    return result
