"""Which files repeat each other. A version is all the lines that one file has of one transaction."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t

from ..common.hashes cimport mixed_with

ctypedef fused Number:
    int32_t
    int64_t
    double


def mix_in(uint64_t[::1] hashes, const Number[::1] numbers):
    """Let each hash depend on one more number."""
    cdef Py_ssize_t at
    with nogil:
        for at in range(hashes.shape[0]):
            hashes[at] = mixed_with(hashes[at], numbers[at])


cdef struct Version:
    uint64_t items  # the sum of the hashes of its items
    uint64_t lines  # the same, with their values and quantities
    int64_t file  # -1 in a free slot


def compare_versions(
    const int64_t[::1] offsets,
    const int32_t[::1] files,
    const uint64_t[::1] item_hashes,
    const uint64_t[::1] line_hashes,
    int64_t[::1] split,
):
    """A row for each version that has the same items as an earlier version of its transaction.

    The row holds the earlier file, its own file, its number of lines, 1 if the transaction is split, and 1 if
    the two versions have other values. A transaction is split if its versions don't all have the same items,
    and `split` counts those by file. The lines of a version must be neighbours.
    """
    cdef Py_ssize_t longest = np.diff(offsets).max(initial=0)
    cdef Py_ssize_t transaction, line, first, end, at, kinds, before, count = 0
    cdef uint64_t[:, ::1] room = np.empty((4 * longest + 4, 3), np.uint64)
    cdef Version* table = <Version*>&room[0, 0]
    cdef int32_t[:, ::1] matches = np.zeros((files.shape[0], 5), np.int32)
    cdef uint64_t items, lines, size, slot
    with nogil:
        for transaction in range(offsets.shape[0] - 1):
            line, end = offsets[transaction], offsets[transaction + 1]
            if line == end or files[line] == files[end - 1]:
                continue
            size, kinds, before = 4, 0, count
            while size < <uint64_t>(2 * (end - line)):
                size *= 2
            for at in range(<Py_ssize_t>size):
                table[at].file = -1
            while line < end:
                first, items, lines = line, 0, 0
                while line < end and files[line] == files[first]:
                    items += item_hashes[line]
                    lines += line_hashes[line]
                    line += 1
                slot = items & size - 1
                while table[slot].file >= 0 and table[slot].items != items:
                    slot = slot + 1 & size - 1
                if table[slot].file < 0:
                    table[slot] = Version(items, lines, files[first])
                    kinds += 1
                    split[files[first]] += 1
                else:
                    matches[count, 0], matches[count, 1] = table[slot].file, files[first]
                    matches[count, 2], matches[count, 4] = line - first, table[slot].lines != lines
                    count += 1
            split[files[offsets[transaction]]] -= kinds == 1
            for at in range(before, count if kinds > 1 else before):
                matches[at, 3] = 1
                split[matches[at, 1]] += 1
    return np.array(matches[:count])
