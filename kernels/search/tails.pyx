"""Projecting a partition onto each of its items, for a search whose lists don't fit in memory.

An item's projected rows are what follows its cell in each row (layout.pxd): its tails. On their way
they are two arrays, of labels and of weights. A row starts with the item's own label, whose weight
includes the base. Rows ascend by that label, so any label that is not below it starts the next row.

A tail keeps only the labels that are frequent together with the item. The pair of a label `a` and a
lower one `b` has the slot a(a - 1)/2 + b in a table whose size is a power of two, and wraps around
in one that is too small. A shared slot counts too much, which is safe (Park, Chen and Yu, 1995).
"""

import numpy as np

from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint16_t, uint32_t, uint64_t, uint8_t

from ..common.intrinsics cimport prefetch
from .layout cimport BASE, Entry, PlainCell, ShareCell, UtilityCell, cell_t, gain_of, set_cell, weight_of

cdef enum:
    AHEAD = 16  # entries between asking for a row and reading it; the lists end in spare ones

ctypedef fused label_t:
    uint16_t
    int32_t


cdef inline uint64_t _first_slot(int64_t label) noexcept nogil:
    return label * (label - 1) // 2


def count_pairs(plain_cells, const Entry[::1] entries, const uint32_t[::1] starts, uint32_t[::1] counts):
    """Add the pairs of these lists to `counts`, and return by label how many cells its tails have."""
    cdef const int32_t[::1] cells = plain_cells.view(np.int32)
    result = np.zeros(starts.shape[0] - 1, np.int64)
    cdef int64_t[::1] tails = result
    cdef uint64_t first, slot, mask = counts.shape[0] - 1
    cdef size_t label, at, place
    cdef Entry entry
    with nogil:
        for label in range(1, tails.shape[0]):
            first = _first_slot(label)
            for at in range(starts[label], starts[label + 1]):
                prefetch(&cells[entries[at + AHEAD].position])
                entry = entries[at]
                tails[label] += entry.tail - 1
                for place in range(entry.position + 1, entry.position + entry.tail):
                    slot = (first + cells[place]) & mask
                    counts[slot] += counts[slot] != UINT32_MAX
    return result


def add_to_table(const int64_t[::1] offsets, const int32_t[::1] items, const int32_t[::1] labels, uint32_t[::1] counts):
    """Add the pairs of these transactions to a table that has a slot for each.

    Here the labels count from 0 and ascend with the items. An item with the label -1 is left out.
    """
    cdef int32_t[::1] kept = np.empty(labels.shape[0] + 1, np.int32)
    cdef uint32_t* row
    cdef Py_ssize_t transaction, entry, count, at
    with nogil:
        for transaction in range(offsets.shape[0] - 1):
            count = 0
            for entry in range(offsets[transaction], offsets[transaction + 1]):
                kept[count] = labels[items[entry]]
                count += kept[count] >= 0
            for entry in range(1, count):
                row = &counts[_first_slot(kept[entry])]
                for at in range(entry):
                    row[kept[at]] += 1


def project(
    by, cells, const Entry[::1] entries, const uint32_t[::1] starts, int32_t low, int32_t high,
    const uint8_t[::1] frequent, label_t[::1] labels, weights
):
    """Write the rows of the labels from `low` up to `high`, and return how many cells they have.

    `frequent` has a byte for each slot. `labels` and `weights` need room for the whole tails.
    """
    cdef const unsigned char[::1] source = cells.view(np.uint8)
    cdef unsigned char[::1] out = weights.view(np.uint8)
    cdef bint shares = by == "occupancy", utilities = by == "utility"
    cdef const Entry* first = &entries[0]
    cdef const uint32_t* bounds = &starts[0]
    cdef size_t count
    with nogil:
        if shares:
            count = _project(<const ShareCell*> &source[0], first, bounds, low, high, frequent, &labels[0], &out[0])
        elif utilities:
            count = _project(<const UtilityCell*> &source[0], first, bounds, low, high, frequent, &labels[0], &out[0])
        else:
            count = _project(<const PlainCell*> &source[0], first, bounds, low, high, frequent, &labels[0], &out[0])
    return count


cdef size_t _project(
    const cell_t* cells, const Entry* entries, const uint32_t* starts, int32_t low, int32_t high,
    const uint8_t[::1] frequent, label_t* labels, void* weights
) noexcept nogil:
    cdef const uint8_t* slots = &frequent[0]
    cdef const cell_t* cell
    cdef uint64_t first, mask = frequent.shape[0] - 1
    cdef size_t at, place, tail, out = 0
    cdef int32_t label
    for label in range(low, high):
        first = _first_slot(label)
        for at in range(starts[label], starts[label + 1]):
            prefetch(cells + entries[at + AHEAD].position)
            prefetch(cells + entries[at + AHEAD].position + entries[at + AHEAD].tail)
            cell, tail = cells + entries[at].position, entries[at].tail
            labels[out] = label
            _store(cell, weights, out, weight_of(cell) + weight_of(cell + tail))
            out += 1
            for place in range(1, tail):
                labels[out] = cell[place].label
                _store(cell, weights, out, weight_of(cell + place))
                out += slots[(first + cell[place].label) & mask]
    return out


def index(
    by, const label_t[::1] labels, weights, cells, size_t start, Entry[::1] entries, uint32_t[::1] cursors, reach
):
    """Lay projected rows out in `cells` from `start`, and return where they end.

    Each row is entered at its label's cursor, which moves on, and adds to the label's `reach`.
    """
    cdef const unsigned char[::1] source = weights.view(np.uint8)
    cdef unsigned char[::1] target = cells.view(np.uint8)
    cdef int64_t[::1] sums = reach
    cdef bint shares = by == "occupancy", utilities = by == "utility"
    cdef size_t count = labels.shape[0]
    cdef const label_t* first = &labels[0]
    with nogil:
        if shares:
            start = _index(first, &source[0], count, <ShareCell*> &target[0], start, &entries[0], &cursors[0], &sums[0])
        elif utilities:
            start = _index(
                first, &source[0], count, <UtilityCell*> &target[0], start, &entries[0], &cursors[0], &sums[0]
            )
        else:
            start = _index(first, &source[0], count, <PlainCell*> &target[0], start, &entries[0], &cursors[0], &sums[0])
    return start


cdef size_t _index(
    const label_t* labels, const void* weights, size_t count, cell_t* cells, size_t out, Entry* entries,
    uint32_t* cursors, int64_t* reach
) noexcept nogil:
    cdef size_t opened, at = 0
    cdef int32_t head
    cdef int64_t total
    while at < count:
        head, opened, total = labels[at], out, _load(cells, weights, at)
        set_cell(cells + out, head, total)
        at, out = at + 1, out + 1
        while at < count and labels[at] < head:
            set_cell(cells + out, labels[at], _load(cells, weights, at))
            total += gain_of(cells + out)
            at, out = at + 1, out + 1
        set_cell(cells + out, BASE, 0)
        entries[cursors[head]] = Entry(opened, out - opened)
        cursors[head] += 1
        reach[head] += max(total, 0)
        out += 1
    return out


cdef inline void _store(const cell_t* kind, void* weights, size_t at, int64_t weight) noexcept nogil:
    if cell_t is ShareCell:
        (<uint32_t*> weights)[at] = weight
    elif cell_t is UtilityCell:
        (<int64_t*> weights)[at] = weight


cdef inline int64_t _load(const cell_t* kind, const void* weights, size_t at) noexcept nogil:
    if cell_t is ShareCell:
        return (<const uint32_t*> weights)[at]
    elif cell_t is UtilityCell:
        return (<const int64_t*> weights)[at]
    else:
        return 0
