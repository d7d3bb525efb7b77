"""`--max-overlap` and `--max-repeats` in the walk: the rows that are kept already rule out patterns below them.

Two rows may share a fraction of the shorter one. So a prefix that shares more than that fraction of a kept row is
out, however it grows. One that only shares too much of itself is out, but a longer pattern may not be.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t


@cython.final
cdef class OverlapFilter:
    """The kept rows that hold item `i` are `rows[starts[i]:starts[i + 1]]`, and `spent[i]` says that no more may.

    Two rows may share `allowed[n]` items if the shorter has `n`. No pattern has more than `longest` items.
    """

    def __init__(self, starts, rows, lengths, allowed, spent, Py_ssize_t longest):
        self._starts, self._rows, self._lengths, self._allowed, self._spent = starts, rows, lengths, allowed, spent
        self._items, self._shared = np.empty(longest + 1, np.int32), np.zeros(len(lengths), np.int32)

    cdef bint start(self, const int32_t* prefix, int32_t length) noexcept nogil:
        cdef int32_t at, same = 0
        while same < min(length, self._length) and self._items[same] == prefix[same]:
            same += 1
        self._shorten(same)
        for at in range(same, length):
            self.extend(at, prefix[at])
        return not self._excess

    cdef bint extend(self, int32_t length, int32_t item) noexcept nogil:
        cdef int64_t at
        cdef int32_t row
        self._shorten(length)
        self._items[length], self._length = item, length + 1
        self._excess += self._spent[item]
        for at in range(self._starts[item], self._starts[item + 1]):
            row = self._rows[at]
            self._shared[row] += 1
            self._excess += self._shared[row] > self._allowed[self._lengths[row]]
        return not self._excess

    cdef bint passes(self, int32_t length) noexcept nogil:
        cdef int64_t at
        cdef int32_t place, item, row
        self._shorten(length)
        for place in range(length):
            item = self._items[place]
            for at in range(self._starts[item], self._starts[item + 1]):
                row = self._rows[at]
                if self._shared[row] > self._allowed[min(length, self._lengths[row])]:
                    return False
        return not self._excess

    cdef void _shorten(self, int32_t length) noexcept nogil:
        cdef int64_t at
        cdef int32_t item, row
        while self._length > length:
            self._length -= 1
            item = self._items[self._length]
            self._excess -= self._spent[item]
            for at in range(self._starts[item], self._starts[item + 1]):
                row = self._rows[at]
                self._excess -= self._shared[row] > self._allowed[self._lengths[row]]
                self._shared[row] -= 1
