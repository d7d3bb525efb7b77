"""Which files repeat each other. A share is all the lines that one file has of one transaction."""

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


cdef struct Share:
    uint64_t hash
    int64_t file  # -1 in a free slot


def compare_shares(
    const int64_t[::1] offsets, const int32_t[::1] files, const uint64_t[::1] hashes, int64_t[::1] split
):
    """A row for each share that equals an earlier one: that one's file, its own, its lines, and 1 if it is split.

    The lines of a share are neighbours. A transaction is split if its shares are not all equal, and
    `split` counts those by file.
    """
    cdef Py_ssize_t longest = np.diff(offsets).max(initial=0)
    cdef Py_ssize_t transaction, line, first, end, at, kinds, before, count = 0
    cdef uint64_t[:, ::1] room = np.empty((4 * longest + 4, 2), np.uint64)
    cdef Share* table = <Share*>&room[0, 0]
    cdef int32_t[:, ::1] twins = np.zeros((files.shape[0], 4), np.int32)
    cdef uint64_t hash, size, slot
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
                first, hash = line, 0
                while line < end and files[line] == files[first]:
                    hash += hashes[line]
                    line += 1
                slot = hash & size - 1
                while table[slot].file >= 0 and table[slot].hash != hash:
                    slot = slot + 1 & size - 1
                if table[slot].file < 0:
                    table[slot] = Share(hash, files[first])
                    kinds += 1
                    split[files[first]] += 1
                else:
                    twins[count, 0], twins[count, 1], twins[count, 2] = table[slot].file, files[first], line - first
                    count += 1
            split[files[offsets[transaction]]] -= kinds == 1
            for at in range(before, count if kinds > 1 else before):
                twins[at, 3] = 1
                split[twins[at, 1]] += 1
    return np.array(twins[:count])
