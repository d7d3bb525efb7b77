"""The outline of JSON text, so that it can be cut into blocks and rid of unused fields before it is parsed."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

cdef enum:
    DEEPEST = 16  # levels of objects and arrays that are kept. Arrow's parser needs gigabytes for a few hundred.


cdef inline Py_ssize_t past_string(const uint8_t* text, Py_ssize_t at, Py_ssize_t end) noexcept nogil:
    """The end of the string whose opening quote is just before `at`. It is beyond `end` if the text ends first."""
    while at < end and text[at] != c'"':
        at += 1 + (text[at] == c"\\")
    return at + 1


cdef inline Py_ssize_t past_value(const uint8_t* text, Py_ssize_t at, Py_ssize_t end, int64_t* breaks) noexcept nogil:
    """The end of the object or array that starts here, or -1 if the text ends first."""
    cdef Py_ssize_t depth = 0
    cdef uint8_t byte
    while at < end:
        byte = text[at]
        at += 1
        if byte == c'"':
            at = past_string(text, at, end)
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


def open_member(const uint8_t[::1] text):
    """For an object that the text ends within: where the key of its unfinished object or array starts, or else -1."""
    cdef Py_ssize_t at = 0, key = -1, end = text.shape[0]
    cdef int64_t breaks = 0
    while at < end and text[at] != c"{":
        at += 1
    at += 1
    while at < end:
        if text[at] == c'"':
            key, at = at, past_string(&text[0], at + 1, end)
        elif text[at] | 32 == c"{":
            at = past_value(&text[0], at, end, &breaks)
            if at < 0:
                return key
        else:
            at += 1
    return -1


def blank_fields(uint8_t[::1] text, keeps):
    """Turn the fields that aren't wanted into spaces, and empty whatever is nested too deeply. Offsets stay valid.

    The text is whole objects. `keeps` is called once for each field, with the tuple of the keys that lead to it, as
    they are written. Returns the number of bytes that were blanked. Faults in those bytes are not noticed.
    """
    cdef Py_ssize_t at = 0, start, depth = 0, blanked = 0, end = text.shape[0]
    cdef int64_t breaks = 0
    cdef Py_ssize_t[DEEPEST + 1] comma  # by depth: the comma after the latest field that was kept, or -1
    cdef bint[DEEPEST + 1] in_object
    cdef bint at_key = False
    cdef uint8_t byte
    # A field is its path, and a dict of the fields within it by key. One that isn't kept is None.
    field = root = ((), {})
    cdef list parents = [root] * (DEEPEST + 1)
    in_object[0] = False
    while at < end:
        start, byte = at, text[at]
        at += 1
        if byte == c'"':
            at = min(past_string(&text[0], at, end), end)
            if at_key:
                at_key = False
                key = (<const char*>&text[0])[start:at]
                path, fields = <tuple>parents[depth]
                field = (<dict>fields).get(key, root)
                if field is root:
                    field = fields[key] = ((*path, key), {}) if keeps((*path, key)) else None
                if field is None:
                    at = past_member(&text[0], at, end)
                    at += at < end and text[at] == c","
                    memset(&text[start], c" ", at - start)
                    blanked, at_key = blanked + at - start, True
                else:
                    comma[depth] = -1
        elif byte | 32 == c"{" and depth == DEEPEST:
            at = past_value(&text[0], start, end, &breaks)
            if at < 0:
                break
            memset(&text[start + 1], c" ", at - start - 2)
            blanked += at - start - 2
        elif byte | 32 == c"{":
            parents[depth + 1] = field if in_object[depth] and field is not None else parents[depth]
            depth += 1
            comma[depth] = -1
            at_key = in_object[depth] = byte == c"{"
        elif byte | 32 == c"}" and depth:
            if comma[depth] >= 0:
                text[comma[depth]] = c" "
            depth, at_key = depth - 1, False
        elif byte == c"," and in_object[depth]:
            comma[depth], at_key = start, True
    return blanked


cdef Py_ssize_t past_member(const uint8_t* text, Py_ssize_t at, Py_ssize_t end) noexcept nogil:
    """The comma or the bracket that follows the value of the field whose key ends here."""
    cdef int64_t breaks = 0
    while 0 <= at < end and text[at] != c"," and text[at] | 32 != c"}":
        if text[at] == c'"':
            at = past_string(text, at + 1, end)
        else:
            at = past_value(text, at, end, &breaks) if text[at] | 32 == c"{" else at + 1
    return at if 0 <= at < end else end
