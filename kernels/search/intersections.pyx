"""Whether items that several baskets share can reach a utility, by a walk over sets of baskets, as in Carpenter.

A few long baskets have countless sets of items, but what a handful of them share is soon too little to matter.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t

from ..common.intrinsics cimport flag_t

cdef enum:
    DEEPEST = 12  # baskets in a set

cdef struct Shared:  # an item that all the baskets of a set hold
    int64_t next, end  # the item's holders that come after those baskets
    int64_t weight  # the item's weight in those baskets

cdef struct Reach:  # of the items that a set shares with one more basket
    int64_t exact, bound  # their weight in those baskets, and with the later baskets too


def shared_may_reach(
    const int64_t[::1] starts, const int32_t[::1] holders, const int64_t[::1] weights, const int64_t[::1] later,
    const int32_t[::1] items, int32_t first, int32_t baskets, int64_t least, int64_t steps,
    const unsigned char[::1] stop,
):
    """False if no pattern of `items` reaches `least` in basket `first` and later ones. True proves nothing.

    Each item has a list of ascending `holders`, with its `weights` there, and their sums in the `later` holders.
    """
    cdef _Intersections walk = _Intersections()
    cdef Shared[:, ::1] shared = np.empty((DEEPEST + 1, len(items) + 1), _dtype("next", "end", "weight"))
    cdef Reach[:, ::1] reaches = np.empty((DEEPEST + 1, baskets), _dtype("exact", "bound"))
    cdef Py_ssize_t at
    cdef bint may
    walk.holders, walk.weights, walk.later, walk.stop = &holders[0], &weights[0], &later[0], <flag_t*> &stop[0]
    walk.shared, walk.reaches, walk.least, walk.steps = shared, reaches, least, steps
    for at in range(items.shape[0]):
        shared[0, at] = Shared(starts[items[at]], starts[items[at] + 1], 0)
    with nogil:
        may = walk.may_reach(0, items.shape[0], first)
    return may


def _dtype(*names):
    return [(name, np.int64) for name in names]


@cython.final
cdef class _Intersections:
    cdef const int32_t* holders
    cdef const int64_t* weights
    cdef const int64_t* later
    cdef flag_t* stop
    cdef Shared[:, ::1] shared  # by the number of baskets in the set
    cdef Reach[:, ::1] reaches
    cdef int64_t least, steps

    cdef bint may_reach(self, int depth, int64_t count, int32_t basket) noexcept nogil:
        """Add a basket to the set, and try each later one as the next. A set's baskets must be added in order."""
        if depth == DEEPEST or self.steps < 0 or self.stop[0]:
            return True
        cdef Reach* reaches = &self.reaches[depth, 0]
        cdef int32_t other, baskets = self.reaches.shape[1]
        cdef int64_t at, place
        cdef Shared item
        count = self._intersect(&self.shared[depth, 0], count, basket, &self.shared[depth + 1, 0])
        for other in range(basket + 1, baskets):
            reaches[other] = Reach(0, 0)
        for at in range(count):
            item = self.shared[depth + 1, at]
            self.steps -= item.end - item.next
            for place in range(item.next, item.end):
                reaches[self.holders[place]].exact += item.weight + self.weights[place]
                reaches[self.holders[place]].bound += item.weight + self.weights[place] + self.later[place]
        for other in range(basket + 1, baskets):
            if reaches[other].exact >= self.least:
                return True
            if reaches[other].bound >= self.least and self.may_reach(depth + 1, count, other):
                return True
        return False

    cdef int64_t _intersect(self, Shared* items, int64_t count, int32_t basket, Shared* kept) noexcept nogil:
        cdef int64_t at, place, found = 0
        self.steps -= count + self.reaches.shape[1]
        for at in range(count):
            place = items[at].next
            while place < items[at].end and self.holders[place] < basket:
                place += 1
            items[at].next = place
            if place < items[at].end and self.holders[place] == basket:
                kept[found] = Shared(place + 1, items[at].end, items[at].weight + self.weights[place])
                found += 1
        return found
