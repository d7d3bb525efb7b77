"""Numbers and ids in text cells, as Arrow lays them out: cell `c` is `text[offsets[c]:offsets[c + 1]]`."""

import numpy as np

from libc.math cimport NAN
from libc.stdint cimport int64_t, int32_t, uint8_t, uint64_t

from .digits cimport Digits, add_digit, is_digit, read_exponent, value_of

ctypedef fused Offset:
    int32_t
    int64_t

cdef enum:
    POINT = 46
    COMMA = 44


def integers(const Offset[::1] offsets, const uint8_t[::1] text):
    """The cells as integers, or None unless each is spelled just as its integer prints. Empty is 0."""
    cdef Py_ssize_t cell, at, end, count = offsets.shape[0] - 1
    cdef uint64_t value
    cdef bint negative, plain = True
    result = np.empty(count, np.int64)
    cdef int64_t[::1] out = result
    with nogil:
        for cell in range(count):
            at, end, value = offsets[cell], offsets[cell + 1], 0
            negative = end - at > 1 and text[at] == c"-"
            at += negative
            plain = end - at <= 19 and not (end - at + negative > 1 and text[at] == c"0")
            while at < end:
                plain &= is_digit(text[at])
                value = value * 10 + text[at] - c"0"
                at += 1
            if not plain or value >> 63:
                plain = False
                break
            out[cell] = -<int64_t>value if negative else <int64_t>value
    return result if plain else None


cdef inline double read_as(const uint8_t* at, const uint8_t* end, uint8_t mark) noexcept nogil:
    """The number with this decimal mark, or NaN. Other marks must group digits: 1'234 or 1,23,456."""
    cdef Digits digits = Digits(0, 0)
    cdef Py_ssize_t run = 0, groups = 0
    cdef bint negative = at < end and at[0] == c"-"
    at += at < end and (at[0] == c"-" or at[0] == c"+")
    while at < end:
        if is_digit(at[0]):
            add_digit(&digits, at[0], False)
            run += 1
        elif at[0] == POINT + COMMA - mark or at[0] == c" " or at[0] == c"'":
            if run > 3 or run < (2 if groups else 1) or not digits.mantissa:
                return NAN
            run, groups = 0, groups + 1
        else:
            break
        at += 1
    if groups and run != 3:
        return NAN
    if at < end and at[0] == mark:
        at += 1
        while at < end and is_digit(at[0]):
            add_digit(&digits, at[0], True)
            run += 1
            at += 1
    if not run or read_exponent(&digits, at, end) != end:
        return NAN
    return -value_of(digits) if negative else value_of(digits)


cdef inline bint has_mark(const uint8_t* at, const uint8_t* end) noexcept nogil:
    while at < end and at[0] != POINT and at[0] != COMMA:
        at += 1
    return at < end


def numbers(const Offset[::1] offsets, const uint8_t[::1] text, uint8_t mark, bint strict):
    """Read the cells with this decimal mark or else, unless `strict`, with the other one.

    Returns the numbers (NaN where there is none), whether some cell can be read only with this mark,
    whether some cell only with the other, and the first cell that can be read with both (or -1).
    """
    cdef Py_ssize_t cell, doubtful = -1
    cdef bint needs_mark = False, needs_other = False
    cdef const uint8_t* start
    cdef const uint8_t* end
    cdef double other
    result = np.empty(offsets.shape[0] - 1)
    cdef double[::1] out = result
    with nogil:
        for cell in range(out.shape[0]):
            start, end = &text[offsets[cell]], &text[offsets[cell + 1]]
            out[cell] = read_as(start, end, mark)
            if strict:
                continue
            if out[cell] != out[cell]:
                out[cell] = read_as(start, end, POINT + COMMA - mark)
                needs_other |= out[cell] == out[cell]
            elif (not needs_mark or (doubtful < 0 and end - start > 4)) and has_mark(start, end):
                other = read_as(start, end, POINT + COMMA - mark)
                needs_mark |= other != other
                if other == other and doubtful < 0:
                    doubtful = cell
    return result, needs_mark, needs_other, doubtful
