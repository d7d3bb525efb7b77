"""From the families that the walk finds to their passing patterns, counted or listed."""

import math

import numpy as np

from libc.math cimport INFINITY, lgamma, log
from libc.stdint cimport int32_t, int64_t, uint64_t

from .bar cimport Bar, Rank
from ..common.blocks cimport Blocks
from ..common.intrinsics cimport bit, flag_t, lowest_bit
from ..common.pairs cimport Pair, sort_pairs
from .subsets cimport Choice, Subsets, can_grow, deciding_size, passes

cdef enum:
    LARGE_FAMILY = 16  # with this many perfect items, a family is counted before it is listed
    TABLED = 50  # subsets of fewer items than this are counted from a table
    FAMILY_WORK = 20
    STEP_WORK = 3

# Each perfect item of a family leads a family of its own, so the work grows with their square. And the rounding
# of so many shares adds up to a whole item's, which makes countless subsets tie.
WIDEST = 10_000
cdef int32_t _WIDEST = WIDEST

cdef double COUNTLESS = 1e300  # past any limit, so that the exact number matters only to a count

# UP_TO[n][k] is the number of subsets of n items that have fewer than k of them.
cdef int64_t UP_TO[TABLED][TABLED + 1]
for _among in range(TABLED):
    for _size in range(_among + 1):
        UP_TO[_among][_size + 1] = UP_TO[_among][_size] + math.comb(_among, _size)


cdef inline double _log_ways(int32_t among, int32_t fewest, int32_t most) noexcept nogil:
    """The logarithm of the most ways to choose items, at any one of these sizes."""
    cdef int32_t size = min(max(among // 2, fewest), most)
    return lgamma(among + 1) - lgamma(size + 1) - lgamma(among - size + 1)


cdef _choices(int32_t among, int32_t fewest, int32_t most):
    many, ways = 0, math.comb(among, fewest)
    for size in range(fewest, most + 1):
        many += ways
        ways = ways * (among - size) // (size + 1)
    return many


cdef class Harvest:
    """Lists the patterns into `blocks`, or only counts them if that is None.

    `longest` bounds a family's items. A family of more than `limit` patterns ends the harvest. In a search for the
    top, only its ties for the last place count towards that.
    """

    def __init__(self, Bar bar, Blocks blocks, Py_ssize_t longest, limit, stop):
        self.bar, self._blocks, self._counting = bar, blocks, blocks is None
        self._limit = INFINITY if limit is None else limit
        self._stop = stop
        self.stop = <flag_t*> &self._stop[0]
        self._found_beyond = 0
        self._sums = np.empty(longest + 1, np.int64)
        self._taken, self._places, self._members = np.empty((3, longest + 1), np.int32)
        self._present = np.empty(longest // 64 + 1, np.uint64)
        self._in_prefix = np.empty(longest // 64 + 1, np.uint64)
        self._pairs = np.empty(longest + 1, [("key", np.int64), ("value", np.int64)])

    @property
    def found(self):
        """The number of patterns, which can be past 64 bits."""
        return self._found + self._found_beyond

    cdef int add(self, Family* family) except -1 nogil:
        if family.perfect_count > _WIDEST:
            self.too_wide, self.overflowed = family.length + family.perfect_count, True
            return 0
        if not family.perfect_count and self.bar.score(family.weight, family.support) < self.bar.last.score:
            self.work += FAMILY_WORK + STEP_WORK  # most families of sparse data end here
            return 0
        cdef Subsets subsets = self._subsets(family)
        cdef bint large = family.perfect_count >= LARGE_FAMILY
        self.work += FAMILY_WORK + family.perfect_count
        if large and self.bar.top:
            self._raise_bar(family, &subsets)
        elif large and not self._counting and self._limit < INFINITY:
            self.overflowed = self._count(family, subsets, self.bar.last, self._limit) > self._limit
        if self.overflowed:
            return 0
        self._ask(&subsets, family, self.bar.last)
        self._members_sorted = False
        if self._counting:
            self.overflowed = self._visit(family, &subsets, True, self._limit) > self._limit
        else:
            self._visit(family, &subsets, False, INFINITY)
        return 0

    cdef int _raise_bar(self, const Family* family, const Subsets* subsets) except -1 nogil:
        """If the family alone fills the top, find its last rank by bisection, which spares listing the rest."""
        cdef double enough = self.bar.top + self._count(family, subsets[0], self.bar.ceiling, INFINITY)
        if self._count(family, subsets[0], self.bar.last, 2 * enough) <= 2 * enough:
            return 0
        cdef Rank rank = Rank(0, family.support, family.length + subsets.count)
        cdef int64_t middle, high = family.weight + subsets.sums[subsets.gainful]
        cdef int64_t low = family.weight + subsets.sums[subsets.count] - subsets.sums[subsets.gainful]
        while low < high:
            middle = high - (high - low) // 2
            rank.score = self.bar.score(middle, family.support)
            low, high = (middle, high) if self._count(family, subsets[0], rank, enough) >= enough else (low, middle - 1)
        rank.score = self.bar.score(low, family.support)
        low, high = 0, rank.length
        while low < high:
            rank.length = middle = (low + high) // 2
            low, high = (low, middle) if self._count(family, subsets[0], rank, enough) >= enough else (middle + 1, high)
        rank.length = low
        self.bar.raise_to(rank)
        enough += self._limit
        self.overflowed = self._count(family, subsets[0], self.bar.last, enough) > enough
        return 0

    cdef double _count(self, const Family* family, Subsets subsets, Rank last, double most) except -1 nogil:
        """About how many of the family rank no lower than `last`. Counting stops past `most`."""
        cdef int64_t found = self._found
        self._ask(&subsets, family, last)
        cdef Subsets tied = subsets
        tied.most, tied.need, tied.most_tied = subsets.most_tied, subsets.need_tied, -1
        subsets.fewest, subsets.most_tied = max(subsets.fewest, subsets.most_tied + 1), -1
        cdef double count = self._visit(family, &tied, True, most) + self._visit(family, &subsets, True, most)
        self._found = found
        return count

    cdef Subsets _subsets(self, Family* family) noexcept nogil:
        cdef Subsets subsets
        cdef int32_t at
        cdef int64_t* sums = &self._sums[0]
        subsets.sums, subsets.count, subsets.gainful = sums, family.perfect_count, 0
        for at in range(subsets.count):
            family.perfect[at].key = -family.perfect[at].key
        sort_pairs(family.perfect, subsets.count)
        sums[0] = 0
        for at in range(subsets.count):
            sums[at + 1] = sums[at] - family.perfect[at].key
            subsets.gainful += sums[at + 1] >= sums[at]
        return subsets

    cdef void _ask(self, Subsets* subsets, const Family* family, Rank last) noexcept nogil:
        self.bar.ask(subsets, family.length, family.support, last)
        if self.bar.condensed:  # with room for one more gainful item, a pattern has a passing superset
            subsets.fewest = max(subsets.fewest, min(subsets.gainful, subsets.most))

    cdef double _visit(self, const Family* family, Subsets* subsets, bint counting, double most) except -1 nogil:
        """Count or write the passing subsets, and return about how many they are.

        A subset comes after its supersets, so the heaviest is first, and the top's bar rises at once.
        """
        cdef Choice choice = Choice(0, 0, family.weight)
        cdef const int64_t* sums = subsets.sums
        cdef int32_t* taken = &self._taken[0]
        cdef int32_t more
        cdef double found = 0
        while not self.stop[0] and found <= most:
            self.work += STEP_WORK
            if can_grow(subsets, choice):
                more = deciding_size(subsets, choice) if counting else 0
                if not more:
                    taken[choice.size] = choice.next
                    choice.weight += sums[choice.next + 1] - sums[choice.next]
                    choice.size, choice.next = choice.size + 1, choice.next + 1
                    continue
                found += self._count_choices(subsets.count - choice.next, more, subsets.most - choice.size)
            if passes(subsets, choice):
                found += 1
                self._found += 1
                if not counting:
                    self._write(family, subsets, choice)
            if not choice.size:
                break
            choice.size -= 1
            choice.next = taken[choice.size] + 1
            choice.weight -= sums[choice.next] - sums[choice.next - 1]
        return found

    cdef double _count_choices(self, int32_t among, int32_t fewest, int32_t most) except -1 nogil:
        """Count the ways to choose between `fewest` and `most` items."""
        cdef int64_t ways
        most = min(most, among)
        if among < TABLED and self._found < (<int64_t> 1) << 62:
            ways = UP_TO[among][most + 1] - UP_TO[among][fewest]
            self._found += ways
            return ways
        if (not self._counting or self._limit < COUNTLESS) and _log_ways(among, fewest, most) > log(COUNTLESS):
            return COUNTLESS
        return self._count_many_choices(among, fewest, most)

    # A function of its own: one that holds Python objects takes the GIL on every call.
    cdef double _count_many_choices(self, int32_t among, int32_t fewest, int32_t most) except -1 with gil:
        if most == among and 2 * fewest < among:
            many = (<object> 1 << among) - _choices(among, 0, fewest - 1)
        else:
            many = _choices(among, fewest, most)
        self._found_beyond += many if self._counting else 0
        return min(many, COUNTLESS)

    cdef int _write(self, const Family* family, Subsets* subsets, Choice choice) except -1 nogil:
        cdef int32_t at, written = 0, length = family.length + choice.size
        cdef int32_t members = family.length + family.perfect_count
        cdef double score = self.bar.score(choice.weight, family.support)
        if self.bar.top:
            if not self.bar.admit(Rank(score, family.support, length)):
                return 0
            self._ask(subsets, family, self.bar.last)

        cdef int32_t* items = self._blocks.room()
        cdef uint64_t word
        cdef uint64_t* present = &self._present[0]
        cdef const int32_t* taken = &self._taken[0]
        cdef const int32_t* places = &self._places[0]
        cdef const int32_t* sorted_members = &self._members[0]
        if members > 8 * length:  # a few of many: sorting them is quicker than picking them out
            self._sort_members(family, choice.size)
            for at in range(length):
                items[at] = sorted_members[at]
            self._members_sorted = False
        else:
            if not self._members_sorted:
                self._sort_members(family, -1)
                self._members_sorted = True
            for at in range(choice.size):
                present[places[taken[at]] >> 6] |= bit(places[taken[at]] & 63)
            for at in range((members + 63) >> 6):
                word, present[at] = present[at], self._in_prefix[at]
                while word:
                    items[written] = sorted_members[64 * at + lowest_bit(word)]
                    written += 1
                    word &= word - 1
        self.work += length
        return self._blocks.close_pattern(length, family.support, score)

    cdef void _sort_members(self, const Family* family, int32_t size) noexcept nogil:
        """Sort by code the prefix and the first `size` taken items, or all perfect items for -1.

        `_present` then has the prefix's items, and `_places` says where each perfect item went.
        """
        cdef Pair* pairs = &self._pairs[0]
        cdef int32_t at, perfect, count = family.length + (family.perfect_count if size < 0 else size)
        for at in range(family.length):
            pairs[at] = Pair(family.prefix[at], -1)
        for at in range(count - family.length):
            perfect = at if size < 0 else self._taken[at]
            pairs[family.length + at] = Pair(family.perfect[perfect].value, perfect)
        sort_pairs(pairs, count)
        for at in range((count + 63) >> 6):
            self._in_prefix[at] = 0
        for at in range(count):
            self._members[at] = pairs[at].key
            if pairs[at].value >= 0:
                self._places[pairs[at].value] = at
            else:
                self._in_prefix[at >> 6] |= bit(at & 63)
        for at in range((count + 63) >> 6):
            self._present[at] = self._in_prefix[at]
