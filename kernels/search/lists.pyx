"""The paper's two scans of the database: counting supports, and building the GUO-ILs."""

import numpy as np

from huodist._kernels.database.summing import count_items

from libc.stdint cimport int32_t, int64_t, uint32_t

from .layout cimport BASE, Entry, PlainCell, ShareCell, UtilityCell, cell_t, index_cells, set_cell
from ..common.intrinsics cimport SLACK, has_avx2
from ..common.sorting cimport Pair, rank_keys
from ..common.weights cimport divisor_of, share_weight, utility_weight

CELLS = {
    "occupancy": np.dtype([("label", np.int32), ("weight", np.uint32)]),
    "utility": np.dtype([("label", np.int32), ("weight", np.int64)]),
    "support": np.dtype([("label", np.int32)]),
}
ENTRY = np.dtype([("position", np.uint32), ("tail", np.uint32)])
SPARE_CELLS = SLACK // sizeof(PlainCell)  # what the search may read past the last cell or entry
HAS_AVX2 = has_avx2()


cdef class Scan:
    """Transactions, or the rows of a projected database, whose `values` are whole weights already.

    `unlisted` can be empty, and `scale` turns a value into a whole utility. `totals` is `Partition.stated_totals`.
    """

    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] items
    cdef const double[::1] values, unlisted, totals
    cdef bint weighed
    cdef double scale

    def __init__(self, offsets, items, values, unlisted, double scale, totals=np.empty(0)):
        self.offsets, self.items, self.unlisted, self.scale = offsets, items, unlisted, scale
        self.totals = totals
        self.values, self.weighed = values.view(np.float64), values.dtype == np.int64

    def __len__(self):
        return self.offsets.shape[0] - 1

    def supports(self, Py_ssize_t item_count):
        """How many of these transactions hold each item."""
        return count_items(self.items, item_count)

    def weighted_utilities(self, Py_ssize_t item_count):
        """Two-Phase's bound for each item: the positive utility of the transactions that hold it."""
        result = np.zeros(item_count, np.int64)
        cdef int64_t[::1] weighted = result
        cdef int64_t at, entry, total
        with nogil:
            for at in range(self.offsets.shape[0] - 1):
                total = 0
                for entry in range(self.offsets[at], self.offsets[at + 1]):
                    total += max(_weight(<UtilityCell*> NULL, &self.values[entry], 0, self.scale, self.weighed), 0)
                for entry in range(self.offsets[at], self.offsets[at + 1]):
                    weighted[self.items[entry]] += total
        return result

    def revise(self, by, labels, Py_ssize_t label_count, cells):
        """Fill `cells` with a row for each transaction, and return the prefix's weight in them all.

        `labels` gives each item's label: BASE for an item of the prefix, and -1 for one that is left out.
        """
        cdef _Reviser reviser = _Reviser(self, labels, label_count)
        cdef unsigned char[::1] cell_bytes = cells.view(np.uint8)
        if by == "occupancy":
            _revise_all(reviser, <ShareCell*> &cell_bytes[0])
        elif by == "utility":
            _revise_all(reviser, <UtilityCell*> &cell_bytes[0])
        else:
            _revise_all(reviser, <PlainCell*> &cell_bytes[0])
        return reviser.prefix_weight


def index(by, cells, size_t start, size_t stop, Entry[::1] entries, uint32_t[::1] ends):
    """Enter the rows from `start` to `stop` in their lists, and return each label's sumUO + sumRUO.

    Each label's entries end at `ends[label]`, which is moved down past them.
    """
    cdef const unsigned char[::1] cell_bytes = cells.view(np.uint8)
    result = np.zeros(len(ends), np.int64)
    cdef int64_t[::1] reach = result
    cdef bint shares = by == "occupancy", utilities = by == "utility"
    with nogil:
        if shares:
            index_cells(<const ShareCell*> &cell_bytes[0], start, stop, &entries[0], &ends[0], &reach[0])
        elif utilities:
            index_cells(<const UtilityCell*> &cell_bytes[0], start, stop, &entries[0], &ends[0], &reach[0])
        else:
            index_cells(<const PlainCell*> &cell_bytes[0], start, stop, &entries[0], &ends[0], &reach[0])
    return result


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
        self.pairs = np.empty(2 * room, [("key", np.uint64), ("value", np.int64)])


cdef void _revise_all(_Reviser reviser, cell_t* cells) noexcept:
    cdef Py_ssize_t transaction
    with nogil:
        for transaction in range(reviser.scan.offsets.shape[0] - 1):
            cells += _revise(reviser, transaction, cells)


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
    cdef bint weighed = reviser.scan.weighed
    cdef double scale = reviser.scan.scale, total = 1
    if cell_t is ShareCell:
        total = reviser.scan.unlisted[transaction] if reviser.scan.unlisted.shape[0] else 0

    for entry in range(start, stop):
        label = labels[items[entry]]
        kept[count] = label
        if cell_t is not PlainCell:
            kept_values[count] = values[entry]
        if cell_t is ShareCell:
            total += values[entry]
        count += label > BASE
    total = divisor_of(reviser.scan.totals[transaction] if reviser.scan.totals.shape[0] else total)

    rank_keys(kept, count, smaller, &reviser.pairs[0])
    for at in range(count):
        set_cell(&row[count - 1 - smaller[at]], kept[at], _weight(row, &kept_values[at], total, scale, weighed))

    if reviser.has_prefix:
        for entry in range(start, stop):
            if labels[items[entry]] == BASE:
                base += _weight(row, &values[entry], total, scale, weighed)
        reviser.prefix_weight += base
    set_cell(&row[count], BASE, base)
    return count + 1


cdef inline int64_t _weight(
    const cell_t* kind, const double* value, double total, double scale, bint weighed
) noexcept nogil:
    if cell_t is PlainCell:
        return 0
    elif weighed:
        return (<const int64_t*> value)[0]
    elif cell_t is ShareCell:
        return share_weight(value[0], total)
    else:
        return utility_weight(value[0], scale)
