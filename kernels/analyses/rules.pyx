"""The rules of frequent itemsets.

A rule leaves as a pattern whose score is the measure that sorts the rules. Its items are the antecedent's
codes plus one, then a 0, then the consequent's codes plus one. So rules sort, and are cut to a top, as patterns are.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..common.blocks cimport Blocks
from ..common.intrinsics cimport bit, bit_count, flag_t, lowest_bit, prefetch
from .improvement cimport Contender, improves
from .lattice cimport Index, Itemsets, find
from ..common.ratios cimport Ratio, reaches

cdef enum:
    LONGEST = 32  # a longer itemset has more subsets than a lattice has rows

cdef enum:  # the parts of a rank
    SCORE, SUPPORT, LENGTH

cdef enum By:
    BY_CONFIDENCE, BY_LIFT, BY_LEVERAGE, BY_SUPPORT

SORTERS = ("confidence", "lift", "leverage", "support")  # in the order of `By`

cdef struct Side:  # the antecedent of a rule of the current itemset
    uint64_t positions  # in the itemset
    uint64_t key
    int64_t support


@cython.final
cdef class Deriver:
    """Derives rules by moving items from the antecedent to the consequent, which only lowers confidence.

    It gives them to `blocks`, or with None only counts them. It gives up once it has more than `limit`.
    It leaves out those below the rank in `last`, which starts as zeros and can rise with each block.
    """

    cdef readonly int64_t found

    cdef Itemsets itemsets
    cdef Index index
    cdef const int64_t[::1] offsets, supports, superset_offsets
    cdef const int32_t[::1] items, supersets
    cdef const uint64_t[::1] keys
    cdef const uint8_t[::1] on_left, on_right, stop  # the first two by item: it can be only on that side
    cdef Ratio min_confidence, min_lift, min_improvement
    cdef By by
    cdef int64_t transactions, max_consequent, limit
    cdef bint representative, must_improve, restricts_right
    cdef Blocks blocks
    cdef const double[::1] last

    # The current itemset.
    cdef int64_t row, support, length
    cdef uint64_t item_keys[LONGEST]
    cdef uint64_t movable  # the positions that need not be in the antecedent

    def __init__(
        self, Itemsets itemsets not None, const uint8_t[::1] on_left, const uint8_t[::1] on_right, str by,
        Ratio min_confidence, Ratio min_lift, dict min_improvement, int64_t max_consequent, tuple supersets,
        Blocks blocks, const double[::1] last, int64_t limit, const uint8_t[::1] stop,
    ):
        """`min_improvement` is a `Ratio` or None. With `supersets`, it keeps only the representative rules."""
        self.itemsets, self.index, self.keys = itemsets, itemsets.index, itemsets.keys
        self.offsets, self.items, self.supports = itemsets.offsets, itemsets.items, itemsets.supports
        self.transactions, self.on_left, self.on_right = itemsets.supports[0], on_left, on_right
        self.restricts_right = np.any(on_left)
        self.by, self.must_improve = SORTERS.index(by), min_improvement is not None
        if self.must_improve:
            self.min_improvement = min_improvement
        self.min_confidence, self.min_lift, self.max_consequent = min_confidence, min_lift, max_consequent
        self.representative = supersets is not None
        if self.representative:
            self.superset_offsets, self.supersets = supersets
        self.blocks, self.last, self.limit, self.stop = blocks, last, limit, stop

    def run(self, const int64_t[::1] rows):
        """Derive the rules of these itemsets."""
        cdef Py_ssize_t at
        with nogil:
            for at in range(rows.shape[0]):
                if self._halted():
                    break
                self.row, self.support = rows[at], self.supports[rows[at]]
                self.length = self.offsets[self.row + 1] - self.offsets[self.row]
                if self._can_rank(self.support) and not (self.representative and self._all_covered()):
                    self._derive()

    cdef int _derive(self) except -1 nogil:
        cdef const int32_t* items = &self.items[self.offsets[self.row]]
        cdef uint64_t on_right = 0
        cdef int at
        self.movable = 0
        for at in range(self.length):
            self.item_keys[at] = self.index.item_keys[items[at]]
            prefetch(self.index.slots + ((self.keys[self.row] ^ self.item_keys[at]) & self.index.mask))
            self.movable |= 0 if self.on_left[items[at]] else bit(at)
            on_right |= bit(at) if self.on_right[items[at]] else 0
        cdef Side side = Side(bit(self.length) - 1, self.keys[self.row], self.support)
        if on_right:
            side = self._without(side, on_right)
            if self._room(side, self.length) < 0 or not self._confident(side):
                return 0
            self._offer(side)
        return self._shrink(side, self.movable & ~on_right)

    cdef int _shrink(self, Side side, uint64_t candidates) except -1 nogil:
        """Offer each rule that moves some of the candidates out of this antecedent."""
        cdef Side smaller[LONGEST]
        cdef Side smallest
        cdef uint64_t passed = 0
        cdef int at, count = 0
        if self._room(side, self.length) < 1 or self._halted():
            return 0
        while candidates:
            smaller[count] = self._without(side, candidates & -candidates)
            if self._confident(smaller[count]):
                passed |= candidates & -candidates
                count += 1
            candidates &= candidates - 1
        if self.representative and 1 < count <= self._room(side, self.length):
            smallest = self._without(side, passed)
            if self._confident(smallest) and self._passes(smallest, self.row):  # it covers the others
                return self._offer(smallest)
        for at in range(count):
            self._offer(smaller[at])
            passed &= passed - 1
            if passed:
                self._shrink(smaller[at], passed)
        return 0

    cdef int _offer(self, Side side) except -1 nogil:
        cdef double score = 0 if self.blocks is None else self._score(side.support, self._other(side))
        if not (self._ranks(score) and self._passes(side, self.row)):
            return 0
        if self.representative and self._covered(side, self.row, 0):
            return 0
        self.found += 1
        if self.blocks is None:
            return 0
        cdef int32_t* out = self._write(self.blocks.room(), side.positions)
        out[0] = 0
        self._write(out + 1, (bit(self.length) - 1) ^ side.positions)
        return self.blocks.close_pattern(self.length + 1, self.support, score)

    cdef inline int32_t* _write(self, int32_t* out, uint64_t positions) noexcept nogil:
        cdef const int32_t* items = &self.items[self.offsets[self.row]]
        while positions:
            out[0] = items[lowest_bit(positions)] + 1
            out += 1
            positions &= positions - 1
        return out

    cdef bint _all_covered(self) noexcept nogil:
        """Whether a superset with the same support covers all the itemset's rules.

        An item that always comes with the itemset can join any consequent, at no loss in any measure.
        """
        cdef int64_t first = self.superset_offsets[self.row]
        if self.length > self.max_consequent or first == self.superset_offsets[self.row + 1]:
            return False
        return self.supports[self.supersets[first]] == self.support and self._can_grow(self.row, self.supersets[first])

    cdef bint _covered(self, Side side, int64_t row, uint64_t last_added) noexcept nogil:
        """Whether a rule of the result has this antecedent or less, and the itemset in `row` or more.

        Each step away lowers the confidence, but may raise the lift and the improvement. Items are added
        by ascending key.
        """
        cdef int64_t at, larger, length = self.offsets[row + 1] - self.offsets[row]
        cdef uint64_t added
        if length - bit_count(side.positions) >= self.max_consequent or self._halted():
            return False
        if self._covered_within(side, side.positions & self.movable, row, length):
            return True
        for at in range(self.superset_offsets[row], self.superset_offsets[row + 1]):
            larger = self.supersets[at]
            if not reaches(self.min_confidence, self.supports[larger], side.support):
                break
            added = self.keys[larger] ^ self.keys[row]
            if added < last_added or not self._can_grow(row, larger):
                continue
            if self._passes(side, larger) or self._covered(side, larger, added):
                return True
        return False

    cdef inline bint _can_grow(self, int64_t row, int64_t larger) noexcept nogil:
        """Whether the item that the larger itemset adds can be in a consequent."""
        return not self.restricts_right or self._kept_left(row) == self._kept_left(larger)

    cdef inline int _kept_left(self, int64_t row) noexcept nogil:
        cdef int64_t at
        cdef int count = 0
        for at in range(self.offsets[row], self.offsets[row + 1]):
            count += self.on_left[self.items[at]]
        return count

    cdef bint _covered_within(self, Side side, uint64_t candidates, int64_t row, int length) noexcept nogil:
        cdef Side smaller
        while candidates and self._room(side, length) > 0:
            smaller = self._without(side, candidates & -candidates)
            candidates &= candidates - 1
            if not reaches(self.min_confidence, self.supports[row], smaller.support):
                continue
            if self._passes(smaller, row) or self._covered_within(smaller, candidates, row, length):
                return True
        return False

    cdef inline Side _without(self, Side side, uint64_t positions) noexcept nogil:
        side.positions ^= positions
        while positions:
            side.key ^= self.item_keys[lowest_bit(positions)]
            positions &= positions - 1
        side.support = find(&self.index, side.key).support
        return side

    cdef inline int64_t _room(self, Side side, int64_t length) noexcept nogil:
        """How many more items can leave the antecedent, in an itemset of this length."""
        return bit_count(side.positions) - max(1, length - self.max_consequent)

    cdef inline bint _confident(self, Side side) noexcept nogil:
        return reaches(self.min_confidence, self.support, side.support) and self._can_rank(side.support)

    cdef inline bint _passes(self, Side side, int64_t row) noexcept nogil:
        """Whether the rule of this antecedent and the rest of that itemset has the lift and the improvement."""
        cdef uint64_t consequent = self.keys[row] ^ side.key
        cdef int64_t right, both = self.supports[row]
        if self.min_lift.numerator:
            right = find(&self.index, consequent).support
            if not reaches(self.min_lift, both * self.transactions, side.support * right):
                return False
        if not self.must_improve or (both == side.support and reaches(self.min_improvement, 0, 1)):
            return True
        cdef flag_t* stopped = <flag_t*> &self.stop[0]
        cdef Contender rule = Contender(
            both, side.support, consequent, self.min_improvement, &self.index, &self.item_keys[0], stopped
        )
        return improves(&rule, side.key, side.positions)

    cdef inline int64_t _other(self, Side side) noexcept nogil:
        """The support of the consequent, if the score depends on it."""
        return find(&self.index, self.keys[self.row] ^ side.key).support if self.by in (BY_LIFT, BY_LEVERAGE) else 0

    cdef inline double _score(self, int64_t left, int64_t right) noexcept nogil:
        """The rule's score, bit for bit as `of_supports` in `measures/evaluator.py` computes it."""
        cdef int64_t total = self.transactions
        if self.by == BY_CONFIDENCE:
            return <double> self.support / left
        if self.by == BY_LIFT:
            return <double> (self.support * total) / (left * right)
        if self.by == BY_LEVERAGE:
            return <double> (self.support * total - left * right) / (total * total)
        return self.support

    cdef inline bint _can_rank(self, int64_t left) noexcept nogil:
        """Whether a rule with this antecedent's support, or with a subset of the antecedent, can be in the top.

        No consequent is rarer than the itemset, and no score rises with the consequent's support.
        """
        return not self.last[SUPPORT] or self._ranks(self._score(left, self.support))

    cdef inline bint _ranks(self, double score) noexcept nogil:
        if not self.last[SUPPORT]:
            return True
        if score != self.last[SCORE]:
            return score > self.last[SCORE]
        if self.support != self.last[SUPPORT]:
            return self.support > self.last[SUPPORT]
        return self.length + 1 <= self.last[LENGTH]

    cdef inline bint _halted(self) noexcept nogil:
        return self.found > self.limit or (<flag_t*> &self.stop[0])[0]


def sides(const int64_t[::1] offsets, const int32_t[::1] items):
    """The offsets and the item codes of the rules' antecedents, and those of their consequents."""
    cdef Py_ssize_t row, at, count = offsets.shape[0] - 1
    ends_by_side, codes_by_side = np.zeros((2, count + 1), np.int64), np.empty((2, items.shape[0]), np.int32)
    cdef int64_t[:, ::1] ends = ends_by_side
    cdef int32_t[:, ::1] codes = codes_by_side
    cdef int64_t left = 0, right = 0
    with nogil:
        for row in range(count):
            at = offsets[row]
            while items[at]:
                codes[0, left] = items[at] - 1
                left, at = left + 1, at + 1
            for at in range(at + 1, offsets[row + 1]):
                codes[1, right] = items[at] - 1
                right += 1
            ends[0, row + 1], ends[1, row + 1] = left, right
    return (ends_by_side[0], codes_by_side[0, :left]), (ends_by_side[1], codes_by_side[1, :right])
