"""The paper's two scans of the database: counting supports, and building the GUO-ILs."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t

from .layout cimport BASE, Entry, PlainCell, ShareCell, UtilityCell, cell_t, index_cells, set_cell
from ..common.intrinsics cimport SLACK, count_smaller, has_avx2
from ..common.pairs cimport Pair, sort_pairs
from ..common.weights cimport share_weight, total_of, utility_weight

cdef enum:
    LONG_ROW = 512  # from here on, a sort beats comparing all pairs

CELLS = {
    "occupancy": np.dtype([("label", np.int32), ("weight", np.uint32)]),
    "utility": np.dtype([("label", np.int32), ("weight", np.int64)]),
    "support": np.dtype([("label", np.int32)]),
}
ENTRY = np.dtype([("position", np.uint32), ("tail", np.uint32)])
SPARE_CELLS = SLACK // sizeof(PlainCell)  # what the search may read past the last cell or entry
HAS_AVX2 = has_avx2()


cdef class Scan:
    """Some of the transactions, given by their numbers."""

    cdef const int64_t[::1] offsets, chosen
    cdef const int32_t[::1] items
    cdef const double[::1] values, unlisted
    cdef double scale  # what turns a value into a whole utility

    def __init__(self, transactions, chosen, double scale):
        self.offsets, self.items, self.values = transactions.offsets, transactions.items, transactions.values
        self.unlisted = np.empty(0) if transactions.unlisted is None else transactions.unlisted
        self.chosen, self.scale = chosen, scale

    def supports(self, Py_ssize_t item_count):
        """How many of these transactions hold each item."""
        result = np.zeros(item_count, np.int64)
        cdef int64_t[::1] support = result
        cdef const int64_t* chosen = &self.chosen[0]
        cdef const int32_t* items = &self.items[0]
        cdef int64_t entry, start, at = 0, count = self.chosen.shape[0]
        with nogil:
            while at < count:  # neighbours make one run, with no branch between them
                start = self.offsets[chosen[at]]
                at += 1
                while at < count and chosen[at] == chosen[at - 1] + 1:
                    at += 1
                for entry in range(start, self.offsets[chosen[at - 1] + 1]):
                    support[items[entry]] += 1
        return result

    def weighted_utilities(self, Py_ssize_t item_count):
        """Two-Phase's bound for each item: the positive utility of the transactions that hold it."""
        result = np.zeros(item_count, np.int64)
        cdef int64_t[::1] weighted = result
        cdef int64_t at, entry, start, stop, total
        with nogil:
            for at in range(self.chosen.shape[0]):
                start, stop = self.offsets[self.chosen[at]], self.offsets[self.chosen[at] + 1]
                total = 0
                for entry in range(start, stop):
                    total += max(utility_weight(self.values[entry], self.scale), 0)
                for entry in range(start, stop):
                    weighted[self.items[entry]] += total
        return result

    def build(self, by, labels, cells, size_t start, entries, uint32_t[::1] ends):
        """Write a row for each transaction into `cells` from `start`, and enter them in their lists.

        `labels` gives each item's label: BASE for an item of the prefix, and -1 for one that is
        left out. Each label's entries end at `ends[label]`. Returns the prefix's weight, and each
        label's sumUO + sumRUO.
        """
        cdef _Reviser reviser = _Reviser(self, labels, len(ends))
        cdef unsigned char[::1] cell_bytes = cells.view(np.uint8)
        cdef Entry[::1] lists = entries
        result = np.zeros(len(ends), np.int64)
        cdef int64_t[::1] reach = result
        if by == "occupancy":
            _build(reviser, <ShareCell*> &cell_bytes[0], start, &lists[0], &ends[0], &reach[0])
        elif by == "utility":
            _build(reviser, <UtilityCell*> &cell_bytes[0], start, &lists[0], &ends[0], &reach[0])
        else:
            _build(reviser, <PlainCell*> &cell_bytes[0], start, &lists[0], &ends[0], &reach[0])
        return reviser.prefix_weight, result


cdef class _Reviser:
    """What revising a transaction needs, and room for its items."""

    cdef Scan scan
    cdef const int32_t[::1] labels
    cdef int32_t[::1] kept, smaller
    cdef double[::1] values
    cdef Pair[::1] pairs
    cdef bint has_prefix
    cdef int64_t prefix_weight

    def __init__(self, Scan scan, labels, Py_ssize_t room):
        self.scan, self.labels, self.has_prefix = scan, labels, (labels == BASE).any()
        self.kept, self.smaller = np.zeros((2, room + SLACK), np.int32)
        self.values = np.empty(room)
        self.pairs = np.empty(room, [("key", np.int64), ("value", np.int64)])


cdef void _build(
    _Reviser reviser, cell_t* cells, size_t start, Entry* entries, uint32_t* ends, int64_t* reach
) noexcept:
    cdef size_t stop = start
    cdef Py_ssize_t at
    with nogil:
        for at in range(reviser.scan.chosen.shape[0]):
            stop += _revise(reviser, reviser.scan.chosen[at], cells + stop)
        index_cells(cells, start, stop, entries, ends, reach)


cdef inline size_t _revise(_Reviser reviser, int64_t transaction, cell_t* row) noexcept nogil:
    """Write the revised transaction, and return its number of cells."""
    cdef const int32_t* items = &reviser.scan.items[0]
    cdef const int32_t* labels = &reviser.labels[0]
    cdef const double* values = &reviser.scan.values[0]
    cdef int32_t* kept = &reviser.kept[0]
    cdef int32_t* smaller = &reviser.smaller[0]
    cdef double* kept_values = &reviser.values[0]
    cdef int64_t entry, base = 0
    cdef int64_t start = reviser.scan.offsets[transaction], stop = reviser.scan.offsets[transaction + 1]
    cdef int32_t at, label, count = 0
    cdef double scale = reviser.scan.scale
    cdef double unlisted = reviser.scan.unlisted[transaction] if reviser.scan.unlisted.shape[0] else 0
    cdef double total = total_of(values + start, stop - start, unlisted)

    for entry in range(start, stop):
        label = labels[items[entry]]
        kept[count], kept_values[count] = label, values[entry]
        count += label > BASE

    if count < LONG_ROW:
        count_smaller(kept, count, smaller)
    else:
        _count_smaller_by_sorting(kept, count, smaller, &reviser.pairs[0])
    for at in range(count):
        set_cell(&row[count - 1 - smaller[at]], kept[at], _weight(row, kept_values[at], total, scale))

    if reviser.has_prefix:
        for entry in range(start, stop):
            if labels[items[entry]] == BASE:
                base += _weight(row, values[entry], total, scale)
        reviser.prefix_weight += base
    set_cell(&row[count], BASE, base)
    return count + 1


cdef inline int64_t _weight(const cell_t* kind, double value, double total, double scale) noexcept nogil:
    if cell_t is ShareCell:
        return share_weight(value, total)
    elif cell_t is UtilityCell:
        return utility_weight(value, scale)
    else:
        return 0


cdef void _count_smaller_by_sorting(
    const int32_t* keys, int32_t count, int32_t* smaller, Pair* pairs
) noexcept nogil:
    cdef int32_t at
    for at in range(count):
        pairs[at] = Pair(keys[at], at)
    sort_pairs(pairs, count)
    for at in range(count):
        smaller[pairs[at].value] = at
