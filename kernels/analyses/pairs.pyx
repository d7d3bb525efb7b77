"""Counting the pairs of items that share a basket, and keeping the best partners of each item.

Pairs are a sparse matrix by rows. `analyses/recommend/pairs.py` describes it, and the ranking that cuts a row down to
its best. One row at a time is summed in a dense array (Gustavson's method), so a pair that doesn't occur costs nothing.
"""

import numpy as np

cimport cython
from libc.stdint cimport UINT64_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from ..common.intrinsics cimport prefetch
from ..common.sorting cimport TwoWords, descending, sort_records
from ..search.conflicts cimport Extent, conflict

cdef enum:
    AHEAD = 4  # baskets between asking for one and reading it
    BINS = 256  # of the histogram of a row's scores

cdef struct Sum:
    int64_t support
    int64_t weight


cdef inline uint64_t _bin(uint64_t below_best) noexcept nogil:
    """The keys are the bits of floats, so a score that is half the best is 16 bins further."""
    return min(below_best >> 48, <uint64_t> BINS - 1)


@cython.final
cdef class _Rows:
    """Builds a matrix: `add` sums up the open row, and `close` stores it, or with a ranking only its best pairs."""

    cdef Sum* sums  # by item. All are 0 between two rows.
    cdef int32_t* touched  # the items of the open row
    cdef TwoWords* records  # twice as many as there are items, for sorting
    cdef tuple buffers
    cdef const double[::1] factors
    cdef double discount
    cdef int64_t most  # 0 if there is no ranking
    cdef int64_t[::1] offsets, supports, weights
    cdef int32_t[::1] items
    cdef int64_t closed

    def __init__(self, int64_t item_count, longest, ranking):
        """`longest` has a bound on the number of pairs of each row."""
        cdef int64_t[::1] sums = np.zeros(2 * item_count + 2, np.int64)
        cdef int32_t[::1] touched = np.empty(item_count + 1, np.int32)
        cdef uint64_t[::1] records = np.empty(4 * item_count + 4, np.uint64)
        self.buffers = sums, touched, records
        self.sums, self.touched, self.records = <Sum*> &sums[0], &touched[0], <TwoWords*> &records[0]
        if ranking is not None:
            self.factors, self.discount, self.most = ranking.factors, ranking.discount, min(ranking.most, item_count)
        room = np.minimum(longest, self.most or item_count).sum()
        self.offsets, self.items = np.zeros(len(longest) + 1, np.int64), np.empty(room, np.int32)
        self.supports, self.weights = np.empty(room, np.int64), np.empty(room, np.int64)

    cdef inline int64_t add(self, int64_t count, int32_t item, int64_t support, int64_t weight) noexcept nogil:
        """Add to an item's sums in the open row, which has `count` items. Returns the new count."""
        self.touched[count] = item
        count += self.sums[item].support == 0
        self.sums[item].support += support
        self.sums[item].weight += weight
        return count

    cdef inline void rule_out(self, int32_t item) noexcept nogil:
        """Keep an item out of the open row. Nothing may be added to the row after this."""
        self.sums[item].weight = 0

    cdef void close(self, int64_t count) noexcept nogil:
        cdef int64_t at, size = self.offsets[self.closed]
        cdef int32_t item
        for at in range(self._rank(count) if self.most else count):
            item = <int32_t> self.records[at].words[1] if self.most else self.touched[at]
            if self.sums[item].weight:
                self.items[size] = item
                self.supports[size], self.weights[size] = self.sums[item].support, self.sums[item].weight
                size += 1
        for at in range(count):
            self.sums[self.touched[at]] = Sum(0, 0)
        self.closed += 1
        self.offsets[self.closed] = size

    cdef int64_t _rank(self, int64_t count) noexcept nogil:
        """Puts the best items of the open row in the records, best first, and returns how many they are.

        A histogram of the scores shows which few have to be sorted. No loop branches on a score, since that would be
        hard to predict.
        """
        cdef TwoWords* records = self.records
        cdef int32_t[BINS] histogram
        cdef uint64_t best = UINT64_MAX, last_bin = 0
        cdef int64_t at, size = 0, enough = 0
        cdef int32_t item
        cdef double score
        for at in range(count):
            item = self.touched[at]
            score = self.sums[item].weight * (1 - self.discount / self.sums[item].support) * self.factors[item]
            records[size].words[0], records[size].words[1] = descending(score), item
            best = min(best, records[size].words[0])
            size += score > 0
        if size > self.most:
            memset(histogram, 0, sizeof(histogram))
            for at in range(size):
                histogram[_bin(records[at].words[0] - best)] += 1
            while enough + histogram[last_bin] < self.most:
                enough, last_bin = enough + histogram[last_bin], last_bin + 1
            count, size = size, 0
            for at in range(count):
                records[size] = records[at]
                size += _bin(records[at].words[0] - best) <= last_bin
        sort_records(records, records + size, size)
        return min(size, self.most)

    def arrays(self):
        size = self.offsets[self.closed]
        items, supports, weights = np.asarray(self.items), np.asarray(self.supports), np.asarray(self.weights)
        return np.asarray(self.offsets), items[:size], supports[:size], weights[:size]


cdef inline bint _holds(const int32_t* items, int64_t count, int32_t item) noexcept nogil:
    """Whether the item is among these ascending ones, of which there is at least one."""
    while count > 1:
        items += (count >> 1) * (items[count >> 1] <= item)
        count -= count >> 1
    return items[0] == item


def count_steps(partition, int64_t item_count, const int32_t[:, ::1] lefts):
    """For each of `lefts`: the entries of the baskets that hold both its items. Their first items must ascend."""
    cdef const int64_t[::1] offsets = partition.offsets
    cdef const int32_t[::1] items = partition.items
    cdef const int64_t[::1] starts = np.bincount(np.asarray(lefts)[:, 0] + 1, minlength=item_count + 1).cumsum()
    cdef int64_t[::1] steps = np.zeros(lefts.shape[0], np.int64), last_basket = np.full(item_count, -1, np.int64)
    cdef int64_t basket, at, row
    with nogil:
        for basket in range(offsets.shape[0] - 1):
            for at in range(offsets[basket], offsets[basket + 1]):
                last_basket[items[at]] = basket
            for at in range(offsets[basket], offsets[basket + 1]):
                for row in range(starts[items[at]], starts[items[at] + 1]):
                    steps[row] += (last_basket[lefts[row, 1]] == basket) * (offsets[basket + 1] - offsets[basket])
    return np.asarray(steps)


def count_pairs(
    partition, const int64_t[::1] weights, int64_t item_count, const int32_t[:, ::1] extents,
    const int32_t[:, ::1] lefts, steps, earlier, ranking, const uint8_t[::1] stop,
):
    """A row for each of `lefts`, from the baskets that hold both its items. Their first items must ascend.

    `weights` is by basket, `steps` is from `count_steps`, and the ranking can be None. `extents` is
    `ItemTable.extents`, or None. With extents, two items that conflict make no pair. `earlier` has the same rows from
    other baskets, which are added before the ranking.
    """
    cdef const Extent* covers = NULL
    if extents is not None:
        covers = <const Extent*> &extents[0, 0]
    cdef const int64_t[::1] offsets = partition.offsets
    cdef const int32_t[::1] items = partition.items
    cdef const int64_t[::1] old_offsets = earlier.offsets, old_supports = earlier.supports
    cdef const int64_t[::1] old_weights = earlier.weights
    cdef const int32_t[::1] old_items = earlier.items
    cdef int32_t first = 0, end = 0, one, other
    if lefts.shape[0]:
        first, end = lefts[0, 0], lefts[lefts.shape[0] - 1, 0] + 1
    cdef int64_t[::1] starts = np.zeros(end - first + 2, np.int64)
    cdef int64_t basket, at, place, row, count, weight
    with nogil:
        for basket in range(offsets.shape[0] - 1):
            for at in range(offsets[basket], offsets[basket + 1]):
                if first <= items[at] < end:
                    starts[items[at] - first + 2] += 1
    starts = np.cumsum(starts)
    cdef int64_t[::1] holders = np.zeros(starts[end - first + 1] + 2 * AHEAD, np.int64)  # the baskets of each item
    cdef _Rows rows = _Rows(item_count, steps + np.diff(earlier.offsets), ranking)
    with nogil:
        for basket in range(offsets.shape[0] - 1):
            for at in range(offsets[basket], offsets[basket + 1]):
                if first <= items[at] < end:
                    holders[starts[items[at] - first + 1]] = basket
                    starts[items[at] - first + 1] += 1
        for row in range(lefts.shape[0]):
            if stop[0]:
                break
            one, other, count = lefts[row, 0], lefts[row, 1], 0
            for at in range(old_offsets[row], old_offsets[row + 1]):
                count = rows.add(count, old_items[at], old_supports[at], old_weights[at])
            for place in range(starts[one - first], starts[one - first + 1]):
                prefetch(&offsets[holders[place + 2 * AHEAD]])
                prefetch(&weights[holders[place + 2 * AHEAD]])
                prefetch(&items[offsets[holders[place + AHEAD]]])
                basket = holders[place]
                if one == other or _holds(&items[offsets[basket]], offsets[basket + 1] - offsets[basket], other):
                    weight = weights[basket]
                    for at in range(offsets[basket], offsets[basket + 1]):
                        count = rows.add(count, items[at], 1, weight)
            rows.rule_out(one)
            rows.rule_out(other)
            for at in range(count if covers else 0):
                if conflict(covers[one], covers[rows.touched[at]]) or conflict(covers[other], covers[rows.touched[at]]):
                    rows.rule_out(rows.touched[at])
            rows.close(count)
    return rows.arrays()


def add_pairs(left, right, int64_t item_count, ranking):
    """The sum of two matrices that have the rows of the same items. The ranking can be None."""
    cdef const int64_t[::1] left_offsets = left.offsets, left_supports = left.supports, left_weights = left.weights
    cdef const int64_t[::1] right_offsets = right.offsets, right_supports = right.supports
    cdef const int64_t[::1] right_weights = right.weights
    cdef const int32_t[::1] left_items = left.items, right_items = right.items
    cdef _Rows rows = _Rows(item_count, np.diff(left.offsets + right.offsets), ranking)
    cdef int64_t row, at, count
    with nogil:
        for row in range(left_offsets.shape[0] - 1):
            count = 0
            for at in range(left_offsets[row], left_offsets[row + 1]):
                count = rows.add(count, left_items[at], left_supports[at], left_weights[at])
            for at in range(right_offsets[row], right_offsets[row + 1]):
                count = rows.add(count, right_items[at], right_supports[at], right_weights[at])
            rows.close(count)
    return rows.arrays()


def sum_over_baskets(partition, pairs, ranking):
    """A row for each basket: the best items that it lacks, by the sum of the rows of the items that it holds."""
    cdef const int64_t[::1] offsets = partition.offsets, starts = pairs.offsets, weights = pairs.weights
    cdef const int32_t[::1] items = partition.items, partners = pairs.items
    longest = partition.lengths * np.diff(pairs.offsets).max(initial=0)
    cdef _Rows rows = _Rows(starts.shape[0] - 1, longest, ranking)
    cdef int64_t basket, at, place, count
    with nogil:
        for basket in range(offsets.shape[0] - 1):
            count = 0
            for at in range(offsets[basket], offsets[basket + 1]):
                for place in range(starts[items[at]], starts[items[at] + 1]):
                    count = rows.add(count, partners[place], 1, weights[place])
            for at in range(offsets[basket], offsets[basket + 1]):
                rows.rule_out(items[at])
            rows.close(count)
    return rows.arrays()


def share_out(pairs, const int64_t[::1] order, int64_t page, int64_t most_pages, int64_t most):
    """By pair: whether it is kept, if the rows take their best `most` partners one after another, in this order.

    The first `page` partners that a row takes are its page. An item that is on `most_pages` can't join another page.
    """
    cdef const int64_t[::1] offsets = pairs.offsets
    cdef const int32_t[::1] items = pairs.items
    cdef int64_t[::1] pages = np.zeros(offsets.shape[0], np.int64)  # by item
    result = np.zeros(items.shape[0], np.uint8)
    cdef uint8_t[::1] kept = result
    cdef int64_t turn, at, taken
    with nogil:
        for turn in range(order.shape[0]):
            taken = 0
            for at in range(offsets[order[turn]], offsets[order[turn] + 1]):
                kept[at] = pages[items[at]] < most_pages if taken < page else taken < most
                pages[items[at]] += kept[at] and taken < page
                taken += kept[at]
    return result.view(np.bool_)
