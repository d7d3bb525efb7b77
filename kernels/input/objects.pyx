"""Where the records of JSON text end, so that it can be cut into blocks before it is parsed."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t


cdef inline Py_ssize_t past_value(const uint8_t* text, Py_ssize_t at, Py_ssize_t end, int64_t* breaks) noexcept nogil:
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
        elif byte == c"\n":
            breaks[0] += 1
    return -1


def whole_values(uint8_t[::1] text):
    """Find the whole objects or arrays at the start of the text, and turn the commas between them into spaces.

    Returns their offsets (0, and the end of each), the count of line breaks before each, and that of all of them.
    """
    cdef Py_ssize_t at = 0, count = 0, end = text.shape[0]
    cdef int64_t breaks = 0, whole_breaks = 0
    ends, lines = np.empty((2, end // 2 + 2), np.int64)
    cdef int64_t[::1] cells = ends, line_cells = lines
    cells[0] = 0
    with nogil:
        while 0 <= at < end:
            if text[at] | 32 == c"{":
                line_cells[count] = breaks
                at = cells[count + 1] = past_value(&text[0], at, end, &breaks)
                if at > 0:
                    count, whole_breaks = count + 1, breaks
            elif text[at] == c",":
                text[at] = c" "
            elif text[at] <= c" ":
                breaks += text[at] == c"\n"
                at += 1
            else:
                break
    return ends[: count + 1].copy(), lines[:count].copy(), whole_breaks
