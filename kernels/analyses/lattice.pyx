"""The index of the frequent itemsets, and the links between an itemset and its subsets."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..common.intrinsics cimport prefetch

cdef enum:
    AHEAD = 16  # lookups between asking for a slot and reading it
    PATIENCE = 1 << 18  # steps between two looks for Ctrl-C

SLOT = np.dtype([("key", np.uint64), ("row", np.int32), ("support", np.int32)])


cdef class Itemsets:
    def __init__(
        self, const int64_t[::1] offsets, const int32_t[::1] items, const int64_t[::1] supports,
        const uint64_t[::1] keys, const uint64_t[::1] item_keys, const Bucket[::1] slots,
    ):
        self.offsets, self.items, self.supports = offsets, items, supports
        self.keys, self.item_keys, self.slots = keys, item_keys, slots
        self.index = Index(&slots[0], slots.shape[0] - 1, &item_keys[0])


def keys(const uint64_t[::1] item_keys, const int64_t[::1] offsets, const int32_t[::1] items):
    """The key of each run of items."""
    cdef Index index = Index(NULL, 0, &item_keys[0])
    result = np.empty(offsets.shape[0] - 1, np.uint64)
    cdef uint64_t[::1] out = result
    cdef Py_ssize_t row
    with nogil:
        for row in range(out.shape[0]):
            _heed_signals(row)
            out[row] = key_of(&index, &items[offsets[row]], offsets[row + 1] - offsets[row])
    return result


def fill(Itemsets itemsets not None):
    """Give each itemset a slot. False if two of them have the same key."""
    cdef Index index = itemsets.index
    cdef const uint64_t[::1] own = itemsets.keys
    cdef const int64_t[::1] support = itemsets.supports
    cdef Py_ssize_t row, count = own.shape[0]
    cdef bint distinct = True
    cdef Bucket* slot
    with nogil:
        for row in range(count):
            _heed_signals(row)
            prefetch(index.slots + (own[min(row + AHEAD, count - 1)] & index.mask))
            slot = <Bucket*> find(&index, own[row])
            distinct &= slot.support == 0
            slot[0] = Bucket(own[row], row, support[row])
    return distinct


def rows(Itemsets itemsets not None, const uint64_t[::1] wanted):
    """The row of the itemset with each key, or -1."""
    cdef Index index = itemsets.index
    cdef Py_ssize_t at, count = wanted.shape[0]
    result = np.empty(count, np.int32)
    cdef int32_t[::1] out = result
    cdef const Bucket* slot
    with nogil:
        for at in range(count):
            _heed_signals(at)
            prefetch(index.slots + (wanted[min(at + AHEAD, count - 1)] & index.mask))
            slot = find(&index, wanted[at])
            out[at] = slot.row if slot.support else -1
    return result


def subsets(Itemsets itemsets not None):
    """In step with the itemsets' items: the row of the itemset without that item."""
    cdef Index index = itemsets.index
    cdef const int64_t[::1] offsets = itemsets.offsets
    cdef const int32_t[::1] items = itemsets.items
    cdef const uint64_t[::1] own = itemsets.keys
    result = np.empty(items.shape[0], np.int32)
    cdef int32_t[::1] out = result
    cdef Py_ssize_t row, at, soon
    with nogil:
        for row in range(own.shape[0]):
            _heed_signals(row)
            soon = min(row + AHEAD // 4, own.shape[0] - 1)
            for at in range(offsets[soon], offsets[soon + 1]):
                prefetch(index.slots + ((own[soon] ^ index.item_keys[items[at]]) & index.mask))
            for at in range(offsets[row], offsets[row + 1]):
                out[at] = find(&index, own[row] ^ index.item_keys[items[at]]).row
    return result


def invert(const int64_t[::1] offsets, const int32_t[::1] values, const int64_t[::1] order, Py_ssize_t count):
    """For each value below `count`, the runs that hold it, in this order: as offsets and runs."""
    offsets_by_value, runs_by_value = np.zeros(count + 2, np.int64), np.empty(values.shape[0], np.int32)
    cdef int64_t[::1] starts = offsets_by_value
    cdef int32_t[::1] runs = runs_by_value
    cdef Py_ssize_t at, turn
    with nogil:
        for at in range(values.shape[0]):
            _heed_signals(at)
            starts[values[at] + 2] += 1
        for at in range(count):
            starts[at + 2] += starts[at + 1]
        for turn in range(order.shape[0]):
            _heed_signals(turn)
            for at in range(offsets[order[turn]], offsets[order[turn] + 1]):
                runs[starts[values[at] + 1]] = order[turn]
                starts[values[at] + 1] += 1
    return offsets_by_value[:count + 1], runs_by_value


cdef inline int _heed_signals(size_t step) except -1 nogil:
    """Check for Ctrl-C now and then, since these loops run on the caller's thread and can take seconds."""
    if step % PATIENCE == PATIENCE - 1:
        with gil:
            PyErr_CheckSignals()
    return 0
