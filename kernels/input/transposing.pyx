"""The columns of a one-hot table, as the entries of its rows."""

from libc.stdint cimport int32_t, int64_t


def deal(const int64_t[::1] rows, int32_t item, int64_t[::1] free, int32_t[::1] items):
    """Write the item at the next free position of each of these rows, and advance that position."""
    cdef Py_ssize_t at
    with nogil:
        for at in range(rows.shape[0]):
            items[free[rows[at]]] = item
            free[rows[at]] += 1


def tally(const int64_t[::1] rows, int64_t[::1] lengths):
    cdef Py_ssize_t at
    with nogil:
        for at in range(rows.shape[0]):
            lengths[rows[at]] += 1
