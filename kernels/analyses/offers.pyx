"""The best offers for a basket.

An offer is a place among the items of all the consequents, which lie end to end in the order of the
rules. So the best offers are the lowest numbers.
"""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t

from .trie cimport TrieWalk, descend, hold, next_node, release, walk_of


def useful_offers(trie, const int32_t[::1] offered):
    """Flag each offer that is the best for its item in its node and the nodes above. No other is ever made."""
    cdef const int32_t[:, ::1] nodes = trie.nodes
    cdef const int32_t[::1] values = trie.values
    result = np.zeros(offered.shape[0], np.uint8)
    cdef uint8_t[::1] useful = result
    cdef int32_t[::1] best = np.full(trie.roots, INT32_MAX, np.int32)  # by item, on the path to the node
    cdef int32_t[::1] before = np.empty(values.shape[0], np.int32)  # in step with the values: what `best` was
    cdef int32_t[::1] pending = np.arange(2 * nodes.shape[0], dtype=np.int32)  # ~node is the way back from it
    cdef int32_t at, node, count = trie.roots
    with nogil:
        while count:
            count -= 1
            node = pending[count]
            if node < 0:
                for at in reversed(range(nodes[~node, 1], nodes[~node + 1, 1])):
                    best[offered[values[at]]] = before[at]
                continue
            for at in range(nodes[node, 1], nodes[node + 1, 1]):
                before[at] = best[offered[values[at]]]
                useful[values[at]], best[offered[values[at]]] = values[at] < before[at], min(values[at], before[at])
            pending[count] = ~node
            count += 1
            for at in range(nodes[node, 0], nodes[node + 1, 0]):
                pending[count] = at
                count += 1
    return result.view(np.bool_)


def first_offers(const int64_t[::1] pages, const int32_t[::1] items, int64_t item_count, int64_t top):
    """By offer: whether it has one of the first `top` distinct items of its page. A page's offers are neighbours."""
    result = np.zeros(pages.shape[0], np.uint8)
    cdef uint8_t[::1] shown = result
    cdef int64_t[::1] last_page = np.full(item_count, -1, np.int64)  # by item
    cdef int64_t at, count = 0
    with nogil:
        for at in range(pages.shape[0]):
            if at and pages[at] != pages[at - 1]:
                count = 0
            shown[at] = count < top and last_page[items[at]] != pages[at]
            count, last_page[items[at]] = count + shown[at], pages[at]
    return result.view(np.bool_)


@cython.final
cdef class Offerer:
    """Finds a basket's best offers.

    The trie has the antecedents, with their offers as its values. `offered` has each offer's item.
    """

    cdef tuple arrays
    cdef TrieWalk walk
    cdef const int32_t[::1] offered, lowest
    cdef int32_t[::1] best  # ascending, and of distinct items
    cdef int32_t[::1] best_by_item  # INT32_MAX for an item that is not among them
    cdef int64_t count, top
    cdef int32_t threshold  # a better offer is below this

    def __init__(self, trie, offered):
        self.arrays = trie, np.zeros(trie.roots + 1, np.uint8), np.empty(len(trie.nodes), np.int32)
        self.walk = walk_of(self.arrays[0], self.arrays[1], self.arrays[2])
        self.offered, self.lowest = offered, trie.lowest
        self.best, self.best_by_item = np.full((2, trie.roots + 1), INT32_MAX, np.int32)

    def for_basket(self, list items, int64_t top):
        """The best offers for a basket of these items. It keeps the GIL, so threads can share one offerer."""
        for item in items:
            hold(&self.walk, item)
        self._choose(top)
        for item in items:
            release(&self.walk, item)
        return [self.best[at] for at in range(self.count)]

    def for_baskets(self, partition, const int32_t[::1] codes, int64_t first, int64_t top, int64_t enough):
        """Find offers from transaction `first` on, until there are enough. Also returns where to go on.

        The first two values are each offer's transaction, and the offers. `codes` has the trie's code for each of the
        partition's, or -1.
        """
        cdef const int64_t[::1] offsets = partition.offsets
        cdef const int32_t[::1] items = partition.items
        found = np.empty((2, enough + self.best.shape[0]), np.int32)
        cdef int32_t[:, ::1] out = found
        cdef int64_t at, size = 0, row = first
        with nogil:
            while row < offsets.shape[0] - 1 and size < enough:
                for at in range(offsets[row], offsets[row + 1]):
                    hold(&self.walk, codes[items[at]])
                self._choose(top)
                for at in range(offsets[row], offsets[row + 1]):
                    release(&self.walk, codes[items[at]])
                for at in range(self.count):
                    out[0, size + at], out[1, size + at] = row, self.best[at]
                size, row = size + self.count, row + 1
        return found[0, :size].copy(), found[1, :size].copy(), row

    cdef void _choose(self, int64_t top) noexcept nogil:
        cdef int32_t node, at, offer
        self.count, self.top, self.threshold = 0, top, INT32_MAX
        while self.walk.count:
            node = next_node(&self.walk)
            if self.lowest[node] >= self.threshold:
                continue
            for at in range(self.walk.nodes[node].first_value, self.walk.nodes[node + 1].first_value):
                offer = self.walk.values[at]
                if offer >= self.threshold:
                    break
                if not self.walk.held[self.offered[offer]] and offer < self.best_by_item[self.offered[offer]]:
                    self._admit(offer)
            descend(&self.walk, node)
        for at in range(self.count):
            self.best_by_item[self.offered[self.best[at]]] = INT32_MAX

    cdef inline void _admit(self, int32_t offer) noexcept nogil:
        """Put the offer among the best, in place of a worse offer of its item, or of the worst if there is no room."""
        cdef int32_t worse = self.best_by_item[self.offered[offer]]
        cdef int64_t at = self.count - 1
        if worse != INT32_MAX:
            while self.best[at] != worse:
                at -= 1
        elif self.count == self.top:
            self.best_by_item[self.offered[self.best[at]]] = INT32_MAX
        else:
            at, self.count = at + 1, self.count + 1
        while at and self.best[at - 1] > offer:
            self.best[at] = self.best[at - 1]
            at -= 1
        self.best[at], self.best_by_item[self.offered[offer]] = offer, offer
        if self.count == self.top:
            self.threshold = self.best[self.count - 1]
