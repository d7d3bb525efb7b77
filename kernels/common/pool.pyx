"""Arrays from Arrow's pool, which uses freed memory again. Fresh pages would cost more than filling them."""

import numpy as np
import pyarrow as pa


def empty(Py_ssize_t count, kind):
    """Like `np.empty`, with memory from Arrow's pool."""
    kind = np.dtype(kind)
    return np.frombuffer(pa.allocate_buffer(count * kind.itemsize), kind)


def first(array, Py_ssize_t count):
    """The first `count` elements of an array. They are copied if a view would keep much unused memory alive."""
    if 4 * count >= 3 * len(array):
        return array[:count]
    copy = empty(count, array.dtype)
    copy[:] = array[:count]
    return copy
