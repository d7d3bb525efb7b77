"""Lines of SPMF text, `1 2 3:13:6 6 1`, and of FIMI text, `1 2 3`. A time can lead, or follow `:` or `|`."""

import numpy as np

cimport cython
from libc.math cimport NAN, fabs, isfinite
from libc.stdint cimport INT64_MAX, int64_t, uint8_t

from .digits cimport EXACT_POWERS, Digits, add_digit, is_digit, read_exponent, value_of
from ..common.rounding cimport nearest_whole

cpdef enum Fault:
    NONE
    BAD_ITEM
    BAD_NUMBER
    BAD_FIELDS
    BAD_COUNT
    LOW_TOTAL
    BAD_TIME

cdef enum:
    NO_ITEM = -1


@cython.final
cdef class Parser:
    """Gives a list of items and a list of values for each line. Blank lines and comments have empty ones.

    If a stated total exceeds the sum of the values, the rest is one more entry, with the item -1. A faulty line
    that is skipped has one entry too, with the item -1 and the value NaN. If items are `named`, `items` holds the
    offset at which each ends in `names`. A tab separates names, and so does a space unless they are `tabbed`.
    """

    cdef const uint8_t[::1] text
    cdef const uint8_t* at
    cdef const uint8_t* end
    cdef readonly object offsets, items, values, times, names
    cdef int64_t[::1] item_cells
    cdef double[::1] value_cells
    cdef uint8_t[::1] name_bytes
    cdef Py_ssize_t size, spelled
    cdef double time
    cdef int64_t places  # the most that a number of the line has
    cdef bint valued, timed, time_first, named, tabbed
    cdef uint8_t[256] in_name

    def __init__(self, const uint8_t[::1] text, bint valued, bint timed, bint time_first, bint named, bint tabbed):
        self.time_first = time_first
        self.text, self.valued, self.timed, self.named, self.tabbed = text, valued, timed, named, tabbed
        self.name_bytes = self.names = np.empty(text.shape[0] if named else 0, np.uint8)
        self.at, self.end = &text[0], &text[0] + text.shape[0]
        self.item_cells = self.items = np.empty(text.shape[0] // 2 + 1, np.int64)
        self.value_cells = self.values = np.empty(text.shape[0] // 2 + 1 if valued else 0)
        for byte in range(256):
            self.in_name[byte] = not self.ends_name(byte) and (valued or tabbed or byte not in b",;|")

    def run(self, Py_ssize_t most_lines, bint skip_invalid):
        """The fault that ended the parse, if any. `offsets` then ends where its line starts."""
        cdef Py_ssize_t lines = 0, spelled
        cdef Fault fault = NONE
        offsets = np.zeros(most_lines + 1, np.int64)
        cdef int64_t[::1] starts = offsets
        times = np.empty(most_lines)
        cdef double[::1] time_cells = times
        with nogil:
            while self.at < self.end and lines < most_lines:
                self.time, spelled = NAN, self.spelled
                fault = self.read_line()
                if fault and not (skip_invalid and self.valued and fault != BAD_ITEM):
                    break
                if fault:
                    self.size, self.spelled, fault = starts[lines], spelled, NONE
                    self.add_unlisted(NAN)
                self.next_line()
                time_cells[lines] = self.time
                lines += 1
                starts[lines] = self.size
        self.offsets, self.times = offsets[: lines + 1], times[:lines]
        self.items, self.values = self.items[: starts[lines]], self.values[: starts[lines]]
        return fault

    cdef inline uint8_t peek(self) noexcept nogil:
        """The next byte that is no padding. Every end of a line is a line feed."""
        cdef const uint8_t* at = self.at
        while at < self.end and (at[0] == c" " or at[0] == c"\t"):
            at += 1
        self.at = at
        return at[0] if at < self.end and at[0] != c"\r" else c"\n"

    cdef inline void next_line(self) noexcept nogil:
        while self.peek() != c"\n":
            self.at += 1
        if self.at < self.end:
            self.at += 1 + (self.end - self.at > 1 and self.at[0] == c"\r" and self.at[1] == c"\n")

    cdef inline void add_unlisted(self, double value) noexcept nogil:
        self.item_cells[self.size], self.value_cells[self.size] = NO_ITEM, value
        self.size += 1

    cdef inline Fault read_line(self) noexcept nogil:
        cdef Py_ssize_t first = self.size
        cdef uint8_t byte = self.peek()
        if byte == c"\n" or byte == c"#" or byte == c"%" or byte == c"@":
            return NONE
        if self.time_first:
            self.time = self.read_number()
            if not isfinite(self.time):
                return BAD_TIME
            self.at += self.peek() == c":"
            byte = self.peek()
        while not self.ends_items(byte):
            if byte == c"-" and self.is_marker():
                self.at += 2
            elif byte == c"<" and self.skip_stamp():
                pass
            elif not (self.read_name() if self.named else is_digit(byte) and self.read_item()):
                return BAD_ITEM
            byte = self.peek()
        if self.valued != (byte == c":"):
            return BAD_FIELDS
        return self.read_values(first) if self.valued else self.read_time()

    cdef inline bint ends_items(self, uint8_t byte) noexcept nogil:
        return byte == c":" or byte == c"\n" or byte == c"\r" or (byte == c"|" and self.timed and not self.valued)

    cdef inline bint is_marker(self) noexcept nogil:
        """SPMF ends each set of a sequence with -1, and the sequence with -2."""
        if self.end - self.at < 2 or not c"1" <= self.at[1] <= c"2":
            return False
        return self.end - self.at == 2 or self.at[2] <= c" " or self.at[2] == c":"

    cdef inline bint skip_stamp(self) noexcept nogil:
        """A set of a sequence can start with its time, as <3>."""
        cdef const uint8_t* at = self.at + 1
        while at < self.end and is_digit(at[0]):
            at += 1
        if at == self.end or at[0] != c">":
            return False
        self.at = at + 1
        return True

    cdef inline bint read_name(self) noexcept nogil:
        """Marks of other formats are refused, as are negative numbers: they would pass for parts of names."""
        cdef uint8_t byte = self.at[0]
        cdef const uint8_t* at = self.at
        cdef const uint8_t* end = self.end
        cdef uint8_t* name = &self.name_bytes[self.spelled]
        if byte == c"<" or (byte == c"-" and self.end - self.at > 1 and is_digit(self.at[1])):
            return False
        while at < end and self.in_name[at[0]]:
            name[0], name, at = at[0], name + 1, at + 1
        self.spelled += at - self.at
        self.item_cells[self.size], self.at = self.spelled, at
        self.size += 1
        return at == end or self.ends_name(at[0])

    cdef inline bint ends_name(self, uint8_t byte) noexcept nogil:
        return self.ends_items(byte) or byte == c"\t" or (byte == c" " and not self.tabbed)

    cdef inline Fault read_time(self) noexcept nogil:
        if self.timed != (self.peek() != c"\n"):
            return BAD_FIELDS
        if self.timed:
            self.at += 1
            self.time = self.read_number()
            if not isfinite(self.time) or self.peek() != c"\n":
                return BAD_TIME
        return NONE

    cdef inline bint read_item(self) noexcept nogil:
        cdef const uint8_t* at = self.at
        cdef int64_t item = 0
        while at < self.end and is_digit(at[0]):
            if at - self.at >= 18 and item > (INT64_MAX - (at[0] - c"0")) // 10:
                return False
            item = item * 10 + (at[0] - c"0")
            at += 1
        self.item_cells[self.size], self.at = item, at
        self.size += 1
        return at == self.end or at[0] != c"-"

    cdef inline Fault read_values(self, Py_ssize_t entry) noexcept nogil:
        cdef double stated, value, net = 0, positive = 0, size = 0
        self.at += 1
        self.places = 0
        stated = self.read_number()
        if not isfinite(stated):
            return BAD_NUMBER
        if self.peek() != c":":
            return BAD_FIELDS
        self.at += 1
        while self.peek() != c"\n" and self.peek() != c":":
            value = self.read_number()
            if not isfinite(value):
                return BAD_NUMBER
            if entry == self.size:
                return BAD_COUNT
            self.value_cells[entry] = value
            entry += 1
            net += value
            positive += max(value, 0.0)
            size += fabs(value)
        if entry < self.size:
            return BAD_COUNT
        # With negative values, some files state the sum of all, and others that of the positive ones.
        value = self.without_noise(stated - positive, size)
        if value < 0:
            value = self.without_noise(stated - net, size)
        if value > 0:
            self.add_unlisted(value)
        return LOW_TOTAL if value < 0 else self.read_time()

    cdef inline double without_noise(self, double difference, double size) noexcept nogil:
        if fabs(difference) <= 1e-13 * size:
            return 0
        if self.places > 15:
            return difference
        return nearest_whole(difference * EXACT_POWERS[self.places]) / EXACT_POWERS[self.places]

    cdef inline double read_number(self) noexcept nogil:
        cdef Digits digits = Digits(0, 0)
        cdef bint negative = self.peek() == c"-", fractional = False, any_digit = False
        cdef const uint8_t* at = self.at + negative
        while at < self.end and (is_digit(at[0]) or (at[0] == c"." and not fractional)):
            if at[0] == c".":
                fractional = True
            else:
                add_digit(&digits, at[0], fractional)
                any_digit = True
            at += 1
        self.at = at = read_exponent(&digits, at, self.end)
        if not any_digit or (at < self.end and at[0] > c" " and at[0] != c":"):
            return NAN
        self.places = max(self.places, -digits.exponent)
        return -value_of(digits) if negative else value_of(digits)
