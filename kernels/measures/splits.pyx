"""Patterns split into two sides, and how often chance would bring the sides together.

A pattern is its ascending labels, and a side is a mask of their positions.
"""

import numpy as np

from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcmp

from ..common.hashes cimport mixed
from ..common.intrinsics cimport bit, lowest_bit
from .logarithms cimport exp_of, log_of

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
        """The offsets and the labels of the distinct sets so far."""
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


cdef class BySize:
    """How many baskets chance gives to both sides of a split, if it keeps the size of each.

    Within a class of sizes, independent sides would share `nA × nB / N` baskets. But one side takes up places that
    the other then lacks: `room` is the part of its chances that are left. That counts in full for rare items, and
    less for common ones, so it is raised to a power from 0 to 1, after Hájek's approximation for samples of a fixed
    size. The sides are rows of `histograms`, with so many `lengths`. The other tables are those of `SizeClasses`.
    """

    cdef const uint32_t[:, ::1] histograms
    cdef const int64_t[::1] lengths
    cdef const double[:, ::1] baskets, shares, sizes, variety
    cdef double[:, ::1] rates  # by side and class: the typical rate of one of its items, or 0 until it is needed
    cdef double[:, :, ::1] ways  # by member, length and class: the logarithm of the ways to place so many items

    def __init__(self, histograms, lengths, baskets, const double[:, ::1] sizes, variety):
        self.histograms, self.lengths, self.sizes, self.variety = histograms, lengths, sizes, variety
        self.baskets, self.shares = baskets.astype(np.float64), 1 / np.maximum(baskets, 1)
        self.rates = np.zeros(histograms.shape)
        self.ways = np.zeros((sizes.shape[0], min(2 * lengths.max(initial=0), LONGEST) + 1, sizes.shape[1]))
        cdef int64_t member, length, kind
        cdef double left
        with nogil:
            for member in range(sizes.shape[0]):
                for length in range(1, self.ways.shape[1]):
                    for kind in range(sizes.shape[1]):
                        left = sizes[member, kind] - (length - 1)
                        self.ways[member, length, kind] = (
                            self.ways[member, length - 1, kind] + log_of(left) if left > 0 else -INFINITY
                        )

    def highest(
        self,
        const int64_t[::1] starts,
        const int32_t[::1] lefts,
        const int32_t[::1] rights,
        const int64_t[::1] members,
        const double[::1] factors,
        const double[::1] addends,
    ):
        """For each pattern's splits: the highest `factor × expectation + addend`, or NaN if none is above 0.

        Powers are slow. So the split with the highest bound comes first, and most others then need none.
        """
        result = np.empty(starts.shape[0] - 1)
        cdef double[::1] out = result, bounds = np.empty(np.diff(starts).max(initial=0))
        cdef int64_t row, at, first, split
        cdef double highest, expected
        with nogil:
            for row in range(out.shape[0]):
                first, highest = 0, 0
                for at in range(starts[row + 1] - starts[row]):
                    split = starts[row] + at
                    bounds[at] = factors[split] * self._independent(lefts[split], rights[split], members[split])
                    bounds[at] += addends[split]
                    first = at if bounds[at] > bounds[first] else first
                for at in range(starts[row + 1] - starts[row]):
                    split = first if at == 0 else 0 if at == first else at
                    if bounds[split] > highest:
                        split += starts[row]
                        expected = self._expected(lefts[split], rights[split], members[split])
                        highest = max(highest, factors[split] * expected + addends[split])
                out[row] = highest if highest else NAN
        return result

    def at_least(self, const int32_t[::1] lefts, const int32_t[::1] rights, const int64_t[::1] members):
        """A lower bound on the expectation of each split whose right side is one item. It takes `room` in full."""
        result = np.zeros(lefts.shape[0])
        cdef double[::1] out = result
        cdef int64_t at, kind, left, right, member
        cdef double shared, size
        with nogil:
            for at in range(out.shape[0]):
                left, right, member = lefts[at], rights[at], members[at]
                for kind in range(self.shares.shape[1]):
                    size = self.sizes[member, kind]
                    if size > self.lengths[left]:
                        shared = <double> self.histograms[left, kind] * self.histograms[right, kind]
                        out[at] += shared * self.shares[member, kind] * (1 - self.lengths[left] / size)
        return result

    cdef double _independent(self, int64_t left, int64_t right, int64_t member) noexcept nogil:
        """The expectation if neither side took places from the other.

        Each term is rounded as in `_expected`, so that `_expected` is never higher.
        """
        cdef double total = 0
        cdef int64_t kind
        for kind in range(self.shares.shape[1]):
            total += <double> self.histograms[left, kind] * self.histograms[right, kind] * self.shares[member, kind]
        return total

    cdef double _expected(self, int64_t left, int64_t right, int64_t member) noexcept nogil:
        cdef const double* first = &self.ways[member, self.lengths[left], 0]
        cdef const double* second = &self.ways[member, self.lengths[right], 0]
        cdef const double* both = &self.ways[member, self.lengths[left] + self.lengths[right], 0]
        cdef double shared, rarity, power, total = 0
        cdef int64_t kind
        for kind in range(self.shares.shape[1]):
            shared = <double> self.histograms[left, kind] * self.histograms[right, kind] * self.shares[member, kind]
            if shared and both[kind] > -INFINITY:
                rarity = (1 - self._rate(left, kind, member)) * (1 - self._rate(right, kind, member))
                power = rarity / max(self.variety[member, kind], rarity) if rarity > 0 else 0
                total += shared * exp_of(power * min(both[kind] - (first[kind] + second[kind]), 0))
        return total

    cdef inline double _rate(self, int64_t side, int64_t kind, int64_t member) noexcept nogil:
        cdef double rate = self.histograms[side, kind] / self.baskets[member, kind]
        if self.lengths[side] <= 2:
            return rate if self.lengths[side] == 1 else sqrt(rate)
        if not self.rates[side, kind]:
            self.rates[side, kind] = exp_of(log_of(rate) / self.lengths[side])
        return self.rates[side, kind]
