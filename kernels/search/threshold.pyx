"""What a pattern must reach to be in the result. In a search for the top K, it rises as they are found."""

import numpy as np

from libc.math cimport INFINITY, ceil, nextafter
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t

from ..common.weights cimport SHARE_BITS, occupancy_of
from .subsets cimport Subsets

cdef double WHOLE = <double> (<int64_t> 1 << SHARE_BITS)
cdef double MOST_WEIGHT = 2.0 ** 62 * 1.5  # no sum of weights is this far from 0


cdef class RisingThreshold:
    """The thresholds of a question.

    `unit` is the weight of a utility of 1. `last` and `ceiling` are (score, support, length) or
    None: a pattern must rank no lower than the first, and lower than the second. With `summing`, a pattern's score
    is its summed weight, and there must be no threshold on it.
    """

    def __init__(
        self, str by, int64_t min_support, double min_score, int32_t min_length, int32_t max_length, bint condensed,
        double unit, int64_t top, last, ceiling, bint summing=False,
    ):
        self.measure = {"occupancy": OCCUPANCY, "utility": UTILITY, "support": SUPPORT}[by]
        self.min_length, self.max_length, self.top, self.condensed = min_length, max_length, top, condensed
        # Occupancy has no unit, so for it 0 can stand for `summing`.
        self._unit, self._min_support = float(by == "utility") if summing else unit, min_support
        self.last.score, self.last.support, self.last.length = last or (min_score, 0, 0)
        self.ceiling.score, self.ceiling.support, self.ceiling.length = ceiling or (np.inf, 0, 0)
        self._best = np.empty(top + 1, [("score", np.float64), ("support", np.int64), ("length", np.int64)])
        self.floor = self.floor_at(self.last.score)

    cdef Floor floor_at(self, double score) noexcept nogil:
        cdef Floor floor = Floor(score, self._min_support, INT64_MIN, 0)
        if self.measure == SUPPORT:
            floor.support = <int64_t> max(score, <double> self._min_support)
        elif self.measure == UTILITY:
            floor.weight = self._least_weight(score, 1)
        elif score > 0:
            floor.share = <int64_t> ceil(score * WHOLE) - 1
            floor.weight = floor.share * floor.support
        return floor

    cdef double score(self, int64_t weight, int64_t support) noexcept nogil:
        """The value that is reported. Thresholds and the order go by it."""
        if self.measure == OCCUPANCY:
            return occupancy_of(weight, support) if self._unit else <double> weight
        return <double> weight / self._unit if self.measure == UTILITY else <double> support

    cdef void ask(self, Subsets* subsets, int32_t length, int64_t support, Rank last) noexcept nogil:
        """Set what the subsets of a family must reach to rank no lower than `last`, for a prefix of this length."""
        subsets.fewest, subsets.most = self.min_length - length, self.max_length - length
        subsets.need = subsets.need_tied = self._least_weight(last.score, support)
        subsets.most_tied = -1
        if support < last.support or (support == last.support and not self.condensed):
            subsets.need = self._least_weight(nextafter(last.score, INFINITY), support)
            if support == last.support:
                subsets.most_tied = min(last.length - length, subsets.most)

    cdef bint admit(self, Rank rank) noexcept nogil:
        """Count a passing pattern towards the top. False if it is not below the ceiling."""
        if self.condensed:  # a closed pattern must stay with its subsets of equal score and support
            rank.length = 0
        if not _better(self.ceiling, rank):
            return False
        if self._ranked < self.top:
            _sift_up(&self._best[0], self._ranked, rank)
            self._ranked += 1
        else:
            _replace_worst(&self._best[0], self._ranked, rank)
        if self._ranked == self.top:
            self.raise_to(self._best[0])
        return True

    cdef void raise_to(self, Rank rank) noexcept nogil:
        """Raise the threshold, given that `top` patterns are known to rank no lower than this."""
        if _better(rank, self.last):
            self.last, self.floor = rank, self.floor_at(rank.score)

    cdef int64_t _least_weight(self, double score, int64_t support) noexcept nogil:
        """The least weight that is reported as this score or more."""
        if self.measure == SUPPORT:
            return INT64_MIN if support >= score else INT64_MAX
        cdef double near = score * (WHOLE * support if self.measure == OCCUPANCY else self._unit)
        if near <= -MOST_WEIGHT:
            return INT64_MIN
        if near >= MOST_WEIGHT or (self.measure == OCCUPANCY and score > 1):
            return INT64_MAX
        cdef int64_t weight = <int64_t> near
        while self.score(weight, support) < score:
            weight += 1
        while self.score(weight - 1, support) >= score:
            weight -= 1
        return weight


cdef inline bint _better(Rank a, Rank b) noexcept nogil:
    if a.score != b.score:
        return a.score > b.score
    return a.support > b.support if a.support != b.support else a.length < b.length


# The best ranks are a heap with the worst of them first.

cdef void _sift_up(Rank* heap, int64_t at, Rank rank) noexcept nogil:
    while at and _better(heap[(at - 1) // 2], rank):
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at] = rank


cdef void _replace_worst(Rank* heap, int64_t count, Rank rank) noexcept nogil:
    cdef int64_t at = 0, child = 1
    while child < count:
        child += child + 1 < count and _better(heap[child], heap[child + 1])
        if not _better(rank, heap[child]):
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = rank
