"""From the families that the walk finds to their passing patterns, counted or listed."""

import math

import numpy as np

cimport cython
from libc.math cimport INFINITY, lgamma, log
from libc.stdint cimport int32_t, int64_t

from ..common.intrinsics cimport bit, flag_t
from ..common.sorting cimport sort_records
from .customer_filter cimport CustomerFilter
from .family cimport Family, heaviest_first
from .overlap_filter cimport OverlapFilter
from .subsets cimport Choice, Subsets, can_grow, deciding_size, passes
from .threshold cimport Rank, RisingThreshold
from .writers cimport Writer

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


cdef inline bint _all_pass(const Subsets* subsets, int64_t weight) noexcept nogil:
    cdef int64_t losses = subsets.sums[subsets.count] - subsets.sums[subsets.gainful]
    return subsets.fewest <= 0 and subsets.most >= subsets.count and weight + losses >= subsets.need


cdef _choices(int32_t among, int32_t fewest, int32_t most):
    many, ways = 0, math.comb(among, fewest)
    for size in range(fewest, most + 1):
        many += ways
        ways = ways * (among - size) // (size + 1)
    return many


@cython.final
cdef class Enumerator:
    """Gives the patterns to `writer`, or only counts them if that is None.

    `longest` bounds a family's items. A family of more than `limit` patterns overflows. In a search for the
    top, only its ties for the last place count towards that. `overlap` needs a top. A pattern that
    it turns down still counts as found, and towards the limit.
    """

    def __init__(
        self, RisingThreshold threshold not None, Writer writer, Py_ssize_t longest, double limit,
        const unsigned char[::1] stop, OverlapFilter overlap=None, CustomerFilter customers=None,
    ):
        self._overlap, self._customers = overlap, customers
        self.prunes = overlap is not None or customers is not None
        self.threshold, self._writer, self._counting, self._limit = threshold, writer, writer is None, limit
        self._stop, self.stop = stop, <flag_t*> &stop[0]
        self._found_beyond = 0
        self._sums, self._taken = np.empty(longest + 1, np.int64), np.empty(longest + 1, np.int32)
        self._spare = np.empty(longest + 1, [("key", np.uint64), ("value", np.int64)])

    @property
    def found(self):
        """The number of patterns, which can be past 64 bits."""
        return self._found + self._found_beyond

    cdef bint allows(self, const Family* family) except -1 nogil:
        self.work += FAMILY_WORK
        if self._overlap is not None and not self._overlap.start(family.prefix, family.length):
            self._found += 1
            return False
        return self._customers is None or not family.length or self._customers.suffice(family.prefix, family.length)

    cdef int add(self, Family* family) except -1 nogil:
        if family.perfect_count > _WIDEST:
            self.too_wide, self.overflowed = family.length + family.perfect_count, True
            return 0
        if not family.perfect_count and not self.threshold.top:  # as most families of sparse data are
            return self._add_prefix(family)
        cdef Subsets subsets = self._subsets(family)
        cdef bint large = family.perfect_count >= LARGE_FAMILY and self._overlap is None  # counts ignore overlap
        self.work += FAMILY_WORK + family.perfect_count
        if large and self.threshold.top:
            self._raise_threshold(family, &subsets)
        elif large and not self._counting and self._limit < INFINITY:
            self.overflowed = self._count(family, subsets, self.threshold.last, self._limit) > self._limit
        if self.overflowed:
            return 0
        self._ask(&subsets, family, self.threshold.last)
        if self._counting:
            self.overflowed = self._visit(family, &subsets, True, self._limit) > self._limit
        elif self._overlap is None:
            self._visit(family, &subsets, False, INFINITY)
        else:
            self.overflowed = self._visit(family, &subsets, False, self._limit) > self._limit
        return 0

    cdef int _add_prefix(self, const Family* family) except -1 nogil:
        cdef double score = self.threshold.score(family.weight, family.support)
        self.work += FAMILY_WORK + STEP_WORK
        if score < self.threshold.last.score or not (
            self.threshold.min_length <= family.length <= self.threshold.max_length
        ):
            return 0
        self._found += 1
        if self._counting:
            return 0
        self.work += family.length
        return self._writer.write(family, NULL, 0, -1, score)

    cdef int _raise_threshold(self, const Family* family, const Subsets* subsets) except -1 nogil:
        """If the family alone fills the top, find its last rank by bisection, which spares listing the rest."""
        cdef double enough = self.threshold.top + self._count(family, subsets[0], self.threshold.ceiling, INFINITY)
        if self._count(family, subsets[0], self.threshold.last, 2 * enough) <= 2 * enough:
            return 0
        cdef Rank rank = Rank(0, family.support, family.length + subsets.count)
        cdef int64_t middle, high = family.weight + subsets.sums[subsets.gainful]
        cdef int64_t low = family.weight + subsets.sums[subsets.count] - subsets.sums[subsets.gainful]
        while low < high:
            middle = high - (high - low) // 2
            rank.score = self.threshold.score(middle, family.support)
            low, high = (middle, high) if self._count(family, subsets[0], rank, enough) >= enough else (low, middle - 1)
        rank.score = self.threshold.score(low, family.support)
        low, high = 0, rank.length
        while low < high:
            rank.length = middle = (low + high) // 2
            low, high = (low, middle) if self._count(family, subsets[0], rank, enough) >= enough else (middle + 1, high)
        rank.length = low
        self.threshold.raise_to(rank)
        enough += self._limit
        self.overflowed = self._count(family, subsets[0], self.threshold.last, enough) > enough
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
        sort_records(family.perfect, &self._spare[0], subsets.count)
        sums[0] = 0
        for at in range(subsets.count):
            sums[at + 1] = sums[at] + heaviest_first(family.perfect[at].key)
            subsets.gainful += sums[at + 1] >= sums[at]
        return subsets

    cdef void _ask(self, Subsets* subsets, const Family* family, Rank last) noexcept nogil:
        self.threshold.ask(subsets, family.length, family.support, last)
        if self.threshold.condensed:  # with room for one more gainful item, a pattern has a passing superset
            subsets.fewest = max(subsets.fewest, min(subsets.gainful, subsets.most))

    cdef double _visit(self, const Family* family, Subsets* subsets, bint counting, double most) except -1 nogil:
        """Count or write the passing subsets, and return about how many they are.

        A subset comes after its supersets, so the heaviest is first, and the top's threshold rises at once.
        """
        cdef Choice choice = Choice(0, 0, family.weight)
        cdef const int64_t* sums = subsets.sums
        cdef int32_t* taken = &self._taken[0]
        cdef int32_t more, kept = -1
        cdef double score, found = 0
        cdef bint all_pass = not counting and not self.threshold.top and _all_pass(subsets, family.weight)
        if all_pass and self._writer.write_all(family):
            self._found += bit(subsets.count)
            self.work += STEP_WORK * bit(subsets.count)
            return bit(subsets.count)
        while not self.stop[0] and found <= most:
            self.work += STEP_WORK
            if choice.next < subsets.count and (all_pass or can_grow(subsets, choice)):
                more = deciding_size(subsets, choice) if counting else 0
                if not more:
                    if self._overlap is not None and not self._overlap.extend(
                        family.length + choice.size, family.perfect[choice.next].value
                    ):
                        choice.next, found, self._found = choice.next + 1, found + 1, self._found + 1
                        continue
                    taken[choice.size] = choice.next
                    choice.weight += sums[choice.next + 1] - sums[choice.next]
                    choice.size, choice.next = choice.size + 1, choice.next + 1
                    continue
                found += self._count_choices(subsets.count - choice.next, more, subsets.most - choice.size)
            if all_pass or passes(subsets, choice):
                found += 1
                self._found += 1
                score = 0 if counting else self.threshold.score(choice.weight, family.support)
                if not counting and self._admit(family, subsets, choice.size, score):
                    self._writer.write(family, taken, choice.size, kept, score)
                    self.work += family.length + choice.size
                    kept = choice.size
            if not choice.size:
                break
            choice.size -= 1
            kept = min(kept, choice.size)
            choice.next = taken[choice.size] + 1
            choice.weight -= sums[choice.next] - sums[choice.next - 1]
        return found

    cdef bint _admit(self, const Family* family, Subsets* subsets, int32_t size, double score) noexcept nogil:
        """Whether a passing pattern is written. In a search for the top, it can raise what the others must reach."""
        if self.threshold.top:
            if self._overlap is not None and not self._overlap.passes(family.length + size):
                return False
            if not self.threshold.admit(Rank(score, family.support, family.length + size)):
                return False
            self._ask(subsets, family, self.threshold.last)
        return True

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
