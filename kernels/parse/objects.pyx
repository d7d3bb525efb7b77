"""Where the records of JSON text end, so that it can be cut into blocks before it is parsed."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t


cdef inline Py_ssize_t past_value(const uint8_t* text, Py_ssize_t at, Py_ssize_t end) noexcept nogil:
    """The end of the object or array that starts here, or -1 if the text ends first."""
    cdef Py_ssize_t depth = 0
    cdef uint8_t byte
    while at < end:
        byte = text[at]
        at += 1
        if byte == c'"':
            while at < end and text[at] != c'"':
                at += 1 + (text[at] == c"\\")
            at += 1
        elif byte | 32 == c"{":  # or [
            depth += 1
        elif byte | 32 == c"}":
            depth -= 1
            if depth == 0:
                return at
    return -1


def whole_values(uint8_t[::1] text):
    """0 and the end of each whole object or array at the text's start. The commas between them become spaces."""
    cdef Py_ssize_t at = 0, count = 0, end = text.shape[0]
    ends = np.empty(end // 2 + 2, np.int64)
    cdef int64_t[::1] cells = ends
    cells[0] = 0
    with nogil:
        while 0 <= at < end:
            if text[at] | 32 == c"{":
                at = cells[count + 1] = past_value(&text[0], at, end)
                count += at > 0
            elif text[at] == c",":
                text[at] = c" "
            elif text[at] <= c" ":
                at += 1
            else:
                break
    return ends[: count + 1].copy()
