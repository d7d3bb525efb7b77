"""Writing the patterns of a family: each as its ascending item codes, or only as a count in a grid."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..common.blocks cimport Blocks
from ..common.intrinsics cimport bit, lowest_bit
from ..common.sorting cimport Pair, sort_records
from .family cimport Family


cdef class Writer:
    cdef int write(
        self, const Family* family, const int32_t* taken, int32_t size, int32_t kept, double score
    ) except -1 nogil:
        raise NotImplementedError

    cdef bint write_all(self, const Family* family) except -1 nogil:
        return False


@cython.final
cdef class ItemWriter(Writer):
    """`longest` bounds the members of a family: its prefix and its perfect items."""

    cdef Blocks blocks
    cdef int32_t[::1] members  # ascending
    cdef int32_t[::1] places  # by perfect item: where it is among the members
    cdef uint64_t[::1] present, in_prefix  # bits, by place among the members
    cdef Pair[::1] pairs
    cdef bint has_members

    def __init__(self, Blocks blocks not None, Py_ssize_t longest):
        self.blocks = blocks
        self.places, self.members = np.empty((2, longest + 1), np.int32)
        self.present, self.in_prefix = np.empty((2, longest // 64 + 1), np.uint64)
        self.pairs = np.empty(2 * longest + 1, [("key", np.uint64), ("value", np.int64)])

    def flush(self):
        self.blocks.flush()

    cdef int write(
        self, const Family* family, const int32_t* taken, int32_t size, int32_t kept, double score
    ) except -1 nogil:
        cdef int32_t at, length = family.length + size, members = family.length + family.perfect_count
        cdef int32_t* items = self.blocks.room()
        cdef const Pair* pairs
        self.has_members &= kept >= 0
        if not family.perfect_count or members > 8 * length:  # a few of many are quicker to sort than to pick out
            pairs = self._sorted(family, taken, size)
            for at in range(length):
                items[at] = pairs[at].key
        else:
            if not self.has_members:
                self._place_members(family)
            self._pick(taken, size, members, items)
        return self.blocks.close_pattern(length, family.support, score)

    cdef inline void _pick(self, const int32_t* taken, int32_t size, int32_t count, int32_t* items) noexcept nogil:
        cdef uint64_t* present = &self.present[0]
        cdef const int32_t* places = &self.places[0]
        cdef const int32_t* members = &self.members[0]
        cdef uint64_t word
        cdef int32_t at
        for at in range(size):
            present[places[taken[at]] >> 6] |= bit(places[taken[at]] & 63)
        for at in range((count + 63) >> 6):
            word, present[at] = present[at], self.in_prefix[at]
            while word:
                items[0] = members[64 * at + lowest_bit(word)]
                items += 1
                word &= word - 1

    cdef void _place_members(self, const Family* family) noexcept nogil:
        cdef const Pair* pairs = self._sorted(family, NULL, family.perfect_count)
        cdef int32_t at, count = family.length + family.perfect_count
        for at in range((count + 63) >> 6):
            self.in_prefix[at] = 0
        for at in range(count):
            self.members[at] = pairs[at].key
            if pairs[at].value >= 0:
                self.places[pairs[at].value] = at
            else:
                self.in_prefix[at >> 6] |= bit(at & 63)
        for at in range((count + 63) >> 6):
            self.present[at] = self.in_prefix[at]
        self.has_members = True

    cdef inline const Pair* _sorted(self, const Family* family, const int32_t* taken, int32_t size) noexcept nogil:
        """The prefix and the taken items, or for NULL the first perfect ones: each code with its place, or with -1."""
        cdef Pair* pairs = &self.pairs[0]
        cdef int32_t at, place
        for at in range(family.length):
            pairs[at] = Pair(family.prefix[at], -1)
        for at in range(size):
            place = taken[at] if taken else at
            pairs[family.length + at] = Pair(family.perfect[place].value, place)
        sort_records(pairs, pairs + family.length + size, family.length + size)
        return pairs


@cython.final
cdef class GridWriter(Writer):
    """Adds 1 to `counts` for each pattern, at the highest of the `supports` and of the `scores` that it reaches.

    The supports descend and the scores ascend. Every pattern must reach the lowest of both.
    """

    cdef const int64_t[::1] supports
    cdef const double[::1] scores
    cdef int64_t[:, ::1] counts
    cdef Py_ssize_t row

    def __init__(self, supports, scores, counts):
        self.supports, self.scores, self.counts = supports, scores, counts

    def flush(self):
        """No pattern is held back."""

    cdef int write(
        self, const Family* family, const int32_t* taken, int32_t size, int32_t kept, double score
    ) except -1 nogil:
        cdef Py_ssize_t at, column = 0
        if kept < 0:
            self.row = 0
            for at in range(self.supports.shape[0] - 1):
                self.row += family.support < self.supports[at]
        for at in range(1, self.scores.shape[0]):
            column += score >= self.scores[at]
        self.counts[self.row, column] += 1
        return 0
