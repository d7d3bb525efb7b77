"""A hash index of a column of text. It is a plain array, so threads can share it and workers can be sent it."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp

from ..common.hashes cimport hash_of
from ..common.intrinsics cimport prefetch

cdef enum:
    BATCH = 128  # keys


cdef inline uint64_t slot_of(
    const int32_t[::1] slots, const int64_t[::1] offsets, const uint8_t* text, const uint8_t* key, int64_t length
) noexcept nogil:
    """The slot with the row that has this key, or else the free one where it belongs."""
    cdef uint64_t mask = slots.shape[0] - 1, at = hash_of(key, length) & mask
    cdef int32_t row = slots[at]
    while row >= 0:
        if offsets[row + 1] - offsets[row] == length and not (length and memcmp(text + offsets[row], key, length)):
            break
        at = (at + 1) & mask
        row = slots[at]
    return at


def index_rows(const int64_t[::1] offsets, const uint8_t[::1] text, const uint8_t[::1] wanted):
    """The index of the wanted rows, and for each of them the first row that has its key."""
    cdef Py_ssize_t row
    cdef uint64_t at
    count = offsets.shape[0] - 1
    arrays = np.full(2 << int(count).bit_length(), -1, np.int32), np.zeros(count, np.int32)
    cdef int32_t[::1] slots = arrays[0], firsts = arrays[1]
    with nogil:
        for row in range(firsts.shape[0]):
            if wanted[row]:
                at = slot_of(slots, offsets, &text[0], &text[offsets[row]], offsets[row + 1] - offsets[row])
                if slots[at] < 0:
                    slots[at] = row
                firsts[row] = slots[at]
    return arrays


def find_rows(
    const int32_t[::1] slots,
    const int64_t[::1] offsets,
    const uint8_t[::1] text,
    const int64_t[::1] starts,
    const uint8_t[::1] keys,
):
    """The row of the indexed column that has each of these keys, or -1."""
    cdef Py_ssize_t key, first = 0, end
    cdef uint64_t mask = (slots.shape[0] - 1) & 0x7FFFFFFF
    result = np.empty(starts.shape[0] - 1, np.int32)
    cdef int32_t[::1] rows = result
    with nogil:
        while first < rows.shape[0]:
            # A large index is not in the cache, so the slots, the offsets and the texts of a batch are asked for early.
            end = min(first + BATCH, rows.shape[0])
            for key in range(first, end):
                rows[key] = hash_of(&keys[starts[key]], starts[key + 1] - starts[key]) & mask
                prefetch(&slots[rows[key]])
            for key in range(first, end):
                rows[key] = max(slots[rows[key]], 0)
                prefetch(&offsets[rows[key]])
            for key in range(first, end):
                prefetch(&text[offsets[rows[key]]])
            for key in range(first, end):
                rows[key] = slots[slot_of(slots, offsets, &text[0], &keys[starts[key]], starts[key + 1] - starts[key])]
            first = end
    return result
