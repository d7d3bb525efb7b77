"""Choosing the transactions that lose or gain one sensitive item, so that no rule with it is left.

Call the item h. An itemset with h can be frequent only if its other items are, and no edit changes
their support. So one count for each frequent itemset A without h, that of A ∪ {h}, gives the exact
effect of any edit. A offends if A ∪ {h} has a rule. Its most confident rule has a single item on
the right, so only those need a look.

In dense data, most transactions hold thousands of the same itemsets. So the tree of itemsets is walked
for a batch of transactions at once, with a bit for each.
"""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from ..common.intrinsics cimport bit, flag_t, lowest_bit
from ..common.ratios cimport Ratio, reaches
from ..common.rowsets cimport ones
from .lattice cimport Itemsets

cdef enum:
    EMPTY = 0  # the row of the itemset with no items
    BATCH = 64
    COARSE = 32  # removals that are chosen together take at most this part of an itemset's support

cdef struct Found:  # an itemset, and the transactions of the batch that hold it
    int64_t row
    uint64_t baskets


def least_supports(int64_t transactions, int64_t min_support, Ratio min_confidence):
    """For each support of an antecedent, the least support of a rule that reaches both thresholds."""
    result = np.empty(transactions + 2, np.int64)
    cdef int64_t[::1] needed = result
    cdef int64_t antecedent, support = min_support
    for antecedent in range(needed.shape[0]):
        while not reaches(min_confidence, support, antecedent):
            support += 1
        needed[antecedent] = support
    return result


@cython.final
cdef class Editor:
    """One attempt to hide the item. `holds` flags the transactions that have the item now."""

    cdef readonly object holds
    cdef int64_t in_hand  # how many times the item has been removed and not yet added elsewhere

    cdef const int64_t[::1] basket_offsets, holder_offsets, offsets, supports, child_offsets, needed
    cdef const int32_t[::1] basket_items, holders, items, subsets, children, child_items, singles
    cdef const uint8_t[::1] held, stop
    cdef uint8_t[::1] has, edited
    cdef int32_t[::1] joint  # by itemset: its support together with the item
    cdef int32_t[::1] gains  # by transaction: the offenders in it when it was last looked at
    cdef int32_t[::1] sources, targets
    cdef uint64_t[::1] in_baskets  # by item, during a walk
    cdef Found[::1] found  # the itemsets that the last walk found
    cdef int64_t found_count
    cdef bint moves

    def __init__(
        self, Itemsets itemsets not None, const int32_t[::1] subsets, tuple tree, tuple baskets, tuple holders,
        const uint8_t[::1] had, const int64_t[::1] needed, bint moves, const uint8_t[::1] stop,
    ):
        """`baskets` has the items of each transaction, and `holders` the transactions of each item, in the order that
        breaks ties: both as offsets and runs. `analyses/hide.py` explains the rest.
        """
        cdef Py_ssize_t transactions = had.shape[0], rows = itemsets.supports.shape[0]
        self.basket_offsets, self.basket_items = baskets
        self.holder_offsets, self.holders = holders
        self.offsets, self.items, self.supports = itemsets.offsets, itemsets.items, itemsets.supports
        self.subsets, self.needed, self.moves, self.stop = subsets, needed, moves, stop
        self.singles, self.child_offsets, self.children, self.child_items = tree
        self.holds = np.array(had, np.bool_)
        self.held, self.has = had, self.holds.view(np.uint8)
        self.edited = np.zeros(transactions, np.uint8)
        self.in_baskets = np.zeros(itemsets.item_keys.shape[0], np.uint64)
        self.joint = np.zeros(rows, np.int32)
        self.found = np.empty(rows + 1, [("row", np.int64), ("baskets", np.uint64)])
        self.gains = np.full(transactions, INT32_MAX, np.int32)
        self.sources, self.targets = np.empty((2, transactions), np.int32)
        cdef const int32_t[::1] held = np.flatnonzero(had).astype(np.int32)
        cdef int64_t at = 0
        with nogil:
            while at < held.shape[0] and not self._stopped():
                self._count(self._walk(&held[at], min(<int64_t> BATCH, held.shape[0] - at), False), 1)
                at += BATCH

    def hide(self, const int64_t[::1] rows, const int64_t[::1] baskets):
        """Mend each of these itemsets that offends, in turn. Returns whether any did."""
        cdef Py_ssize_t at
        cdef bint offended = False
        with nogil:
            for at in range(rows.shape[0]):
                if self._offends(rows[at], 0) and not self._stopped():
                    self._mend(rows[at], baskets)
                    offended = True
        return offended

    def place(self, const int64_t[::1] baskets):
        """Add the removed items to those of these transactions where that is safe. Returns whether any was added."""
        cdef const int32_t[::1] lacking = np.asarray(baskets, np.int32)[~self.holds[baskets]]
        cdef int64_t at = 0, before = self.in_hand
        cdef uint64_t safe
        with nogil:
            while at < lacking.shape[0] and self.in_hand and not self._stopped():
                safe = self._walk(&lacking[at], min(<int64_t> BATCH, lacking.shape[0] - at), True)
                while safe and self.in_hand and not self._stopped():  # each addition can make the next unsafe
                    self._add_if_safe(lacking[at + lowest_bit(safe)])
                    safe &= safe - 1
                at += BATCH
        return self.in_hand < before

    cdef void _mend(self, int64_t row, const int64_t[::1] baskets) noexcept nogil:
        """Remove the item from the transactions that hold this itemset, starting with those that have most offenders.

        Those transactions have another item, so none is emptied. Gains mostly fall, so a stale gain serves as a bound.
        """
        cdef int32_t batch[BATCH]
        cdef int32_t best, bar
        cdef int64_t at, size, sources = self._holding(row, True, self.sources), targets = -1
        while self._offends(row, 0) and not self._stopped():
            best = 0
            for at in range(sources):
                if self.has[self.sources[at]]:
                    best = max(best, self.gains[self.sources[at]])
            bar, at = best - best // 8, 0
            while at < sources and self._offends(row, 0) and not self._stopped():
                size = 0
                while at < sources and size < BATCH and size * COARSE < self.joint[row]:
                    batch[size] = self.sources[at]
                    if self.has[batch[size]] and self.gains[batch[size]] >= bar:
                        size += 1
                    at += 1
                if size and self.moves and self.in_hand:
                    targets = self._dilute(row, targets, baskets)
                if size and self._offends(row, 0):
                    self._remove_if_worth(row, batch, size, bar)

    cdef void _remove_if_worth(self, int64_t row, const int32_t* batch, int64_t size, int32_t bar) noexcept nogil:
        """Remove the item from the transactions whose gain reaches `bar`, but from no more than this itemset needs."""
        cdef int64_t at
        cdef uint64_t removed = 0
        cdef bint worth
        self._find_gains(batch, size)
        for at in range(size):
            worth = self.gains[batch[at]] >= bar or not self.held[batch[at]]  # taking back an addition is no edit
            if worth and self._offends(row, -<int32_t> ones(removed)):
                removed |= bit(at)
                self.has[batch[at]], self.edited[batch[at]] = False, True
                self.in_hand += 1
        self._count(removed, -1)

    cdef void _find_gains(self, const int32_t* batch, int64_t size) noexcept nogil:
        cdef uint64_t counters[8]  # each has eight counters of one byte, so eight additions count the whole batch
        cdef uint64_t baskets
        cdef int64_t at, lane, start = 1
        self._walk(batch, size, False)
        for at in range(size):
            self.gains[batch[at]] = 0
        while start < self.found_count:
            memset(counters, 0, sizeof(counters))
            for at in range(start, min(start + 255, self.found_count)):
                baskets = self.found[at].baskets * self._offends(self.found[at].row, 0)
                for lane in range(8):
                    counters[lane] += baskets >> lane & 0x0101010101010101ULL
            for at in range(size):
                self.gains[batch[at]] += counters[at & 7] >> (at & 56) & 255
            start += 255

    cdef int64_t _dilute(self, int64_t row, int64_t left, const int64_t[::1] baskets) noexcept nogil:
        """Add removed items where they give the strongest rule its antecedent without its consequent.

        `left` is the number of untried targets, or -1 before they are listed. Its new value is returned.
        """
        cdef int64_t antecedent = self._weakest_subset(row)
        cdef int32_t basket
        if self.joint[row] >= self.needed[self.supports[row]]:  # no addition weakens A → h
            return left
        if left < 0 and antecedent == EMPTY:
            for left in range(baskets.shape[0]):
                self.targets[left] = baskets[left]
            left = baskets.shape[0]
        elif left < 0:
            left = self._holding(antecedent, False, self.targets)
        while left and self.in_hand and self._offends(row, 0) and not self._stopped():
            left -= 1
            basket = self.targets[left]
            if not self.has[basket] and not self.edited[basket] and not self._contains(basket, row):
                self._add_if_safe(basket)
        return left

    cdef void _add_if_safe(self, int32_t basket) noexcept nogil:
        if self._walk(&basket, 1, True):
            self._count(1, 1)
            self.has[basket] = self.edited[basket] = True
            self.in_hand -= 1

    cdef inline bint _offends(self, int64_t row, int32_t added) noexcept nogil:
        """Whether the itemset would offend if the item were added to `added` more transactions that hold it."""
        cdef int64_t at, joint = self.joint[row] + added
        if joint < self.needed[0]:
            return False
        if joint >= self.needed[self.supports[row]]:
            return True
        for at in range(self.offsets[row], self.offsets[row + 1]):
            if joint >= self.needed[self.joint[self.subsets[at]] + added]:
                return True
        return False

    cdef inline int64_t _weakest_subset(self, int64_t row) noexcept nogil:
        """The subset with one item less that occurs least often together with the sensitive item."""
        cdef int64_t at, weakest = self.subsets[self.offsets[row]]
        for at in range(self.offsets[row] + 1, self.offsets[row + 1]):
            weakest = self.subsets[at] if self.joint[self.subsets[at]] < self.joint[weakest] else weakest
        return weakest

    cdef uint64_t _walk(self, const int32_t* batch, int64_t size, bint if_safe) noexcept nogil:
        """List the itemsets of these transactions in `found`, and return a bit for each transaction.

        `if_safe` drops those where adding h would make an itemset offend.
        """
        cdef Found* found = &self.found[0]
        cdef uint64_t* in_baskets = &self.in_baskets[0]
        cdef uint64_t baskets, left = ~(<uint64_t> 0) >> (BATCH - size)
        cdef int64_t at, entry, row, done = 1, count = 1
        found[0] = Found(EMPTY, left)
        for at in range(size):
            for entry in range(self.basket_offsets[batch[at]], self.basket_offsets[batch[at] + 1]):
                found[count].row = self.singles[self.basket_items[entry]]
                count += found[count].row >= 0 and not in_baskets[self.basket_items[entry]]
                in_baskets[self.basket_items[entry]] |= bit(at)
        for at in range(1, count):
            found[at].baskets = in_baskets[self.items[self.offsets[found[at].row]]]
        while done < count and left:
            row, baskets, done = found[done].row, found[done].baskets & left, done + 1
            if if_safe and baskets and self._offends(row, 1):
                left &= ~baskets
            elif baskets:
                for at in range(self.child_offsets[row], self.child_offsets[row + 1]):
                    found[count] = Found(self.children[at], baskets & in_baskets[self.child_items[at]])
                    count += found[count].baskets != 0
        for at in range(size):
            for entry in range(self.basket_offsets[batch[at]], self.basket_offsets[batch[at] + 1]):
                in_baskets[self.basket_items[entry]] = 0
        self.found_count = count
        return left

    cdef inline void _count(self, uint64_t baskets, int32_t change) noexcept nogil:
        """Update the joint supports after these transactions of the last walk have gained or lost the item."""
        cdef int64_t at
        for at in range(self.found_count if baskets else 0):
            self.joint[self.found[at].row] += change * <int32_t> ones(self.found[at].baskets & baskets)

    cdef int64_t _holding(self, int64_t row, bint has, int32_t[::1] out) noexcept nogil:
        """List the transactions with this itemset that have the item, or that lack it."""
        cdef int32_t rarest = self.items[self.offsets[row]]
        cdef int64_t at, count = 0
        for at in range(self.offsets[row] + 1, self.offsets[row + 1]):
            if self.supports[self.singles[self.items[at]]] < self.supports[self.singles[rarest]]:
                rarest = self.items[at]
        for at in range(self.holder_offsets[rarest], self.holder_offsets[rarest + 1]):
            if self.has[self.holders[at]] == has and self._contains(self.holders[at], row):
                out[count] = self.holders[at]
                count += 1
        return count

    cdef inline bint _contains(self, int32_t basket, int64_t row) noexcept nogil:
        cdef int64_t at, wanted = self.offsets[row]
        for at in range(self.basket_offsets[basket], self.basket_offsets[basket + 1]):
            wanted += self.basket_items[at] == self.items[wanted]
            if wanted == self.offsets[row + 1]:
                return True
        return False

    cdef inline bint _stopped(self) noexcept nogil:
        return (<flag_t*> &self.stop[0])[0]
