"""`--max-overlap`: going down the rows, and skipping the near-copies of those that were kept.

A row's items are taken rarest first. If the first item that two rows share is followed by few
others in either, they can't share many. So the kept rows are filed by item, length and that
item's place, and a new row opens only the files that could hold a near-copy. A common item comes
last in its rows, and its large files are rarely opened.

In a file, a row is a signature of the items that follow: a bit for each. The file is a tree that
splits on these bits, and a branch is passed over if its rows have too few of the new row's items
between them, or too many others in common.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from ..common.intrinsics cimport bit
from ..common.sorting cimport Pair, sort_records
from ..common.rowsets cimport ones

cdef enum:
    LEAF = 64  # a leaf with this many rows is split, if some bit divides them evenly enough
    PATIENCE = 1 << 20  # steps between two looks for Ctrl-C

# Files (`Posting`) and nodes (`Branch`) are known by their places in the pool, where 0 is none.
cdef struct Branch:
    uint64_t some, every  # the bits that some of its rows have, and those that all of them have
    uint64_t split  # the bit that sends a row to the second child
    int64_t children  # two nodes side by side
    int64_t rows, count  # of a leaf: its list of `Filed`, with room up to the next power of 2

cdef struct Posting:
    Branch root  # first, so that the file's place is also its root's
    int64_t next  # the next file of the same item
    int64_t length, following  # the items of each row, and those after this file's item

cdef struct Filed:
    uint64_t signature
    int64_t row

cdef struct Likeness:  # what a near-copy in one file must have
    uint64_t signature
    int64_t shared, foreign  # at least so many of these bits, and at most so many others
    int64_t allowed

cdef int64_t NODE = sizeof(Branch) // 8  # the places in the pool that a node takes


def distinct(offsets, items, numerator, denominator, limit, repeats=None):
    """The positions of the first `limit` rows that share at most this fraction with each kept row.

    The fraction is of the shorter of the two rows. With `repeats`, an item is in at most so many kept rows.
    """
    cdef int64_t row, count = 0, rows = len(offsets) - 1, most = min(limit, rows)
    cdef bint compares = numerator < denominator
    if not (compares or repeats) or not len(items):
        return np.arange(most)
    cdef _Kept kept = _Kept(offsets, items, numerator, denominator, min(repeats or rows, rows))
    result = np.empty(most, np.int64)
    cdef int64_t[::1] positions = result
    for row in range(rows):
        if count == most:
            break
        if kept.has_spent_item(row):
            continue
        kept.load(row)
        if not (compares and kept.has_near_copy()):
            kept.add(compares)
            positions[count] = row
            count += 1
    return result[:count].copy()


cdef class _Kept:
    """The kept rows, and the row that is being looked at."""

    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] items
    cdef const int64_t[::1] ranks, allowed  # by item; by the shorter length, the items that may be shared
    cdef int64_t[::1] files, marks  # by item: its first file; the last row that was loaded with it
    cdef int64_t[::1] repeats  # by item: how many more rows may have it
    cdef int64_t[::1] pool
    cdef int64_t used, steps

    cdef int64_t row, length
    cdef Pair[::1] ranked  # rank and item, rarest first, and room to sort them
    cdef uint64_t[::1] signatures  # by place: of the items after it

    def __init__(self, offsets, items, numerator, denominator, repeats):
        self.offsets, self.items = offsets, items
        longest = int(np.diff(offsets).max())
        uses = np.bincount(items[:: 1 + (len(items) >> 22)], minlength=int(items.max()) + 1)
        self.ranks = np.argsort(np.argsort(uses))
        self.allowed = np.array([length * numerator // denominator for length in range(longest + 1)])
        self.files, self.marks = np.zeros(len(uses), np.int64), np.full(len(uses), -1)
        self.repeats = np.full(len(uses), repeats)
        self.pool, self.used = np.empty(1024, np.int64), 1
        self.ranked = np.empty(2 * longest + 1, [("key", np.uint64), ("value", np.int64)])
        self.signatures = np.empty(longest + 1, np.uint64)

    cdef bint has_spent_item(self, int64_t row) noexcept:
        cdef int64_t at
        for at in range(self.offsets[row], self.offsets[row + 1]):
            if not self.repeats[self.items[at]]:
                return True
        return False

    cdef void load(self, int64_t row) noexcept:
        cdef int64_t at, item
        cdef uint64_t signature = 0
        self.row, self.length = row, self.offsets[row + 1] - self.offsets[row]
        for at in range(self.length):
            item = self.items[self.offsets[row] + at]
            self.ranked[at], self.marks[item] = Pair(self.ranks[item], item), row
        sort_records(&self.ranked[0], &self.ranked[self.length], self.length)
        for at in reversed(range(self.length)):
            self.signatures[at] = signature
            signature |= bit(self.ranked[at].key & 63)

    cdef bint has_near_copy(self) except -1:
        cdef int64_t at, place, following, allowed, hidden
        cdef Posting* file
        cdef Likeness wanted
        self._look_for_interrupt()
        for at in range(self.length):
            place, following = self.files[self.ranked[at].value], self.length - 1 - at
            hidden = following - <int64_t> ones(self.signatures[at])  # the items that share their bit with another item
            while place:
                file = <Posting*> &self.pool[place]
                allowed = self.allowed[min(self.length, file.length)]
                if min(following, file.following) >= allowed:
                    wanted = Likeness(self.signatures[at], allowed - hidden, file.following - allowed, allowed)
                    if self._is_under(&file.root, &wanted):
                        return True
                place = file.next
        return False

    cdef int _look_for_interrupt(self) except -1:
        self.steps += self.length
        if self.steps > PATIENCE:
            with nogil:  # other threads get their turn
                self.steps = 0
            PyErr_CheckSignals()
        return 0

    cdef bint _is_under(self, const Branch* node, const Likeness* wanted) noexcept:
        cdef const Branch* children
        cdef const Filed* filed
        cdef int64_t at
        cdef bint likelier
        while True:
            self.steps += 1
            if not _may_hold(wanted, node.some, node.every):
                return False
            if not node.children:
                break
            children, likelier = <Branch*> &self.pool[node.children], wanted.signature & node.split != 0
            if self._is_under(children + likelier, wanted):
                return True
            node = children + (not likelier)
        filed = <Filed*> &self.pool[node.rows]
        self.steps += node.count
        for at in range(node.count):
            if _may_hold(wanted, filed[at].signature, filed[at].signature):
                if self._shared(filed[at].row) > wanted.allowed:
                    return True
        return False

    cdef int64_t _shared(self, int64_t other) noexcept:
        cdef int64_t at, shared = 0
        for at in range(self.offsets[other], self.offsets[other + 1]):
            shared += self.marks[self.items[at]] == self.row
        return shared

    cdef int add(self, bint files) except -1:
        cdef int64_t at, item
        for at in range(self.length):
            item = self.ranked[at].value
            self.repeats[item] -= 1
            if files:
                self._insert(self._file(item, self.length - 1 - at), Filed(self.signatures[at], self.row))
        return 0

    cdef int64_t _file(self, int64_t item, int64_t following) except -1:
        cdef int64_t place = self.files[item]
        cdef Posting* file
        while place:
            file = <Posting*> &self.pool[place]
            if file.length == self.length and file.following == following:
                return place
            place = file.next
        place = self._take(sizeof(Posting))
        (<Posting*> &self.pool[place])[0] = Posting(_leaf(), self.files[item], self.length, following)
        self.files[item] = place
        return place

    cdef int _insert(self, int64_t place, Filed filed) except -1:
        cdef Branch* node = self._node(place)
        while True:
            node.some, node.every = node.some | filed.signature, node.every & filed.signature
            if not node.children:
                break
            place = node.children + (filed.signature & node.split != 0) * NODE
            node = self._node(place)
        if not node.count & (node.count - 1):
            if node.count >= LEAF and self._split(place):
                return self._insert(place, filed)
            self._grow(place)
            node = self._node(place)
        (<Filed*> &self.pool[node.rows])[node.count] = filed
        node.count += 1
        return 0

    cdef int _grow(self, int64_t place) except -1:
        cdef int64_t rows = self._take(max(2 * self._node(place).count, 1) * sizeof(Filed))
        cdef Branch* node = self._node(place)
        memcpy(&self.pool[rows], &self.pool[node.rows], node.count * sizeof(Filed))
        node.rows = rows
        return 0

    cdef bint _split(self, int64_t place) except -1:
        cdef Branch leaf = self._node(place)[0]
        cdef uint64_t split = _evenest_bit(<Filed*> &self.pool[leaf.rows], leaf.count)
        if not split:
            return False
        cdef int64_t at, children = self._take(2 * sizeof(Branch))
        self._node(children)[0] = self._node(children + NODE)[0] = _leaf()
        self._node(place)[0] = Branch(leaf.some, leaf.every, split, children, 0, 0)
        for at in range(leaf.count):
            self._insert(place, (<Filed*> &self.pool[leaf.rows])[at])
        return True

    cdef inline Branch* _node(self, int64_t place) noexcept:
        return <Branch*> &self.pool[place]

    cdef int64_t _take(self, size_t size) except -1:
        """Take a place for this many bytes. The pool can move, which invalidates every pointer into it."""
        cdef int64_t place = self.used
        self.used += size // 8
        if self.used > self.pool.shape[0]:
            larger = np.empty(2 * self.used, np.int64)
            larger[:place] = self.pool[:place]
            self.pool = larger
        return place


cdef inline Branch _leaf() noexcept:
    return Branch(0, ~(<uint64_t> 0), 0, 0, 0, 0)


cdef uint64_t _evenest_bit(const Filed* filed, int64_t count) noexcept:
    """The bit that best halves the rows, or none if it leaves under a sixth of them on one side."""
    cdef int64_t at, holding, best = count // 6
    cdef uint64_t split = 0
    cdef int position
    for position in range(64):
        holding = 0
        for at in range(count):
            holding += filed[at].signature >> position & 1
        if min(holding, count - holding) > best:
            best, split = min(holding, count - holding), bit(position)
    return split


cdef inline bint _may_hold(const Likeness* wanted, uint64_t some, uint64_t every) noexcept:
    return (
        <int64_t> ones(wanted.signature & some) >= wanted.shared
        and <int64_t> ones(every & ~wanted.signature) <= wanted.foreign
    )
