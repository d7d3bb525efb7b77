"""Records of delimited text. A quote opens a cell if only padding precedes it, and "" stands for a quote."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp

from ..common.intrinsics cimport bit_count, lowest_bit
from .digits cimport is_digit
from .masks cimport block_at, equal_bytes

cdef enum:
    QUOTE = 34
    LF = 10
    CR = 13


cdef inline bint is_break(uint8_t byte) noexcept nogil:
    return byte == LF or byte == CR


cdef inline bint ends_cell(uint8_t byte, uint8_t separator) noexcept nogil:
    return byte == separator or is_break(byte)


cdef inline bint is_padding(uint8_t byte, uint8_t separator) noexcept nogil:
    return (byte == c" " or byte == c"\t") and byte != separator


cdef inline Py_ssize_t find(const uint8_t* text, uint8_t byte, Py_ssize_t at, Py_ssize_t end) noexcept nogil:
    cdef const uint8_t* found = <const uint8_t*>memchr(text + at, byte, end - at)
    return found - text if found else end


cdef inline Py_ssize_t breaks(const uint8_t* text, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    """The line breaks in a stretch that doesn't start within a CR LF."""
    cdef Py_ssize_t at, stop, count = start < end and is_break(text[start])
    cdef uint8_t few  # a sum of bytes takes the fewest vector instructions
    start += 1
    while start < end:
        stop, few = min(start + 240, end), 0
        for at in range(start, stop):
            few += (text[at] == CR) | ((text[at] == LF) & (text[at - 1] != CR))
        count += few
        start = stop
    return count


cdef inline Py_ssize_t closing(const uint8_t* text, Py_ssize_t opening, Py_ssize_t end) noexcept nogil:
    cdef Py_ssize_t at = find(text, QUOTE, opening + 1, end)
    while at + 1 < end and text[at + 1] == QUOTE:
        at = find(text, QUOTE, at + 2, end)
    return at


cdef inline Py_ssize_t line_end(const uint8_t* text, Py_ssize_t at, Py_ssize_t end) noexcept nogil:
    while at < end and not is_break(text[at]):
        at += 1
    return at


cdef struct LineShape:  # each mask has a bit for each cell of the line
    Py_ssize_t cells
    uint64_t filled  # not empty, and not the cell with the stray quote
    uint64_t digits
    uint64_t indented


cdef LineShape shape_of(
    const uint8_t* text, Py_ssize_t start, Py_ssize_t stray, Py_ssize_t end, uint8_t separator
) noexcept nogil:
    """The shape of the line at `start`, with the quote at `stray` taken as an ordinary character."""
    cdef LineShape shape = LineShape(1, 0, 0, 0)
    cdef uint64_t cell = 1, has_stray = 0
    cdef bint quoted = False
    cdef Py_ssize_t at
    for at in range(start, line_end(text, stray, end)):
        quoted ^= text[at] == QUOTE and at != stray
        if text[at] == separator and not quoted:
            shape.cells, cell = shape.cells + 1, cell << 1
            continue
        shape.indented |= cell * (text[at] == c" " and not shape.filled & cell)
        shape.digits |= cell * is_digit(text[at])
        shape.filled |= cell
        has_stray |= cell * (at == stray)
    shape.filled &= ~has_stray
    return shape


cdef bint swallows_rows(
    const uint8_t* text,
    Py_ssize_t record,
    Py_ssize_t opening,
    Py_ssize_t close,
    Py_ssize_t end,
    uint8_t separator,
    Py_ssize_t width,
) noexcept nogil:
    """Whether the first and the last line of a quoted cell would be two whole rows without its quotes.

    An address can have just as many separators, but spaces follow them, or its digits are in other places.
    """
    cdef Py_ssize_t start = close
    while not is_break(text[start - 1]):
        start -= 1
    if not width:  # Baskets have no fixed width. The sign is an inch mark, or a separator with no space after it.
        start = find(text, separator, opening, close)
        while start < close and not is_digit(text[close - 1]) and text[start + 1] <= c" ":
            start = find(text, separator, start + 1, close)
        return start < close
    cdef LineShape first = shape_of(text, record, opening, end, separator)
    cdef LineShape last = shape_of(text, start, close, end, separator)
    cdef uint64_t both = first.filled & last.filled
    if not both or first.cells != width or last.cells != width or (first.indented ^ last.indented) & both:
        return False
    return bit_count((first.digits ^ last.digits) & both) <= width // 5


def count_lines(const uint8_t[::1] text):
    cdef Py_ssize_t count
    with nogil:
        count = breaks(&text[0], 0, text.shape[0])
    return count


def starts_a_line(const uint8_t[::1] bytes_, const uint8_t[::1] start):
    """Whether a line starts with these bytes, or with a byte-order mark."""
    cdef const uint8_t* text = &bytes_[0]
    cdef const uint8_t* block
    cdef uint8_t[64] spare
    cdef uint64_t starts, line_ends, after_end = 1
    cdef Py_ssize_t at = 0, line, end = bytes_.shape[0], size = start.shape[0]
    cdef bint found = False
    with nogil:
        while at < end and not found:
            block = block_at(text, at, end, spare)
            line_ends = equal_bytes(block, LF) | equal_bytes(block, CR)
            starts = (line_ends << 1 | after_end) & (equal_bytes(block, start[0]) | equal_bytes(block, 0xEF))
            while starts:
                line, starts = at + lowest_bit(starts), starts & (starts - 1)
                found |= line + size <= end and (text[line] == 0xEF or not memcmp(text + line, &start[0], size))
            after_end, at = line_ends >> 63, at + 64
    return found


def scan(const uint8_t[::1] bytes_, uint8_t separator, Py_ssize_t width):
    """Where the whole records end, how many line breaks end one, and whether a quoted cell is padded.

    The whole records end before the first one with a stray quote. A quote is stray if it never closes, if it
    closes in the middle of a cell on a later line, or if it encloses what look like rows of `width` cells.
    Baskets have the width 0.
    """
    cdef const uint8_t* text = &bytes_[0]
    cdef Py_ssize_t end = bytes_.shape[0], at = 0, whole = 0, count = 0, quote, before, after, found
    cdef bint padded = False
    with nogil:
        if is_plain(text, end, separator):
            whole, count = end, breaks(text, 0, end)
        while whole < end:
            quote = find(text, QUOTE, at, end)
            found = breaks(text, at, quote)
            count += found
            if quote == end:
                whole = end
                break
            if found:
                whole = quote
                while not is_break(text[whole - 1]):
                    whole -= 1
            before = quote
            while before and is_padding(text[before - 1], separator):
                before -= 1
            at = quote + 1
            if before and not ends_cell(text[before - 1], separator):
                continue
            padded |= before < quote
            after = at = closing(text, quote, end) + 1
            while after < end and is_padding(text[after], separator):
                after += 1
            if at > end:
                break
            if breaks(text, quote, at):
                if after < end and not ends_cell(text[after], separator):
                    break
                if swallows_rows(text, whole, quote, at - 1, end, separator, width):
                    break
    return whole, count, padded


cdef bint is_plain(const uint8_t* text, Py_ssize_t end, uint8_t separator) noexcept nogil:
    """Whether each quoted cell opens at its first byte and closes in its line. The masks have a bit per byte."""
    cdef uint8_t[64] spare
    cdef const uint8_t* block
    cdef uint64_t quotes, line_ends, marks, quoted = 0, after_mark = 1, was_quoted
    cdef Py_ssize_t at = find(text, QUOTE, 0, end) // 64 * 64
    cdef int shift
    if at:
        after_mark = ends_cell(text[at - 1], separator)
    while at < end:
        block = block_at(text, at, end, spare)
        quotes, line_ends = equal_bytes(block, QUOTE), equal_bytes(block, LF) | equal_bytes(block, CR)
        marks = quotes | line_ends | equal_bytes(block, separator)
        was_quoted, quoted = -(quoted >> 63), quotes
        for shift in range(6):  # each bit becomes the parity of the quotes up to it
            quoted ^= quoted << (1 << shift)
        quoted ^= was_quoted
        if quoted & (line_ends | quotes & ~(marks << 1 | after_mark)):
            return False
        after_mark, at = marks >> 63, at + 64
    return not quoted >> 63


def split(const uint8_t[::1] bytes_, uint8_t separator, Py_ssize_t most_records):
    """The cells of each record, however many it has.

    Returns each record's first cell and first byte, each cell's place in the unquoted text, and that text.
    """
    cdef const uint8_t* text = &bytes_[0]
    cdef Py_ssize_t end = bytes_.shape[0], at = 0, records = 0, cells = 0, size = 0, quote, close
    most_records = min(most_records, end)
    arrays = [np.empty(length + 2, np.int64) for length in (most_records, most_records, end)]
    unquoted = np.empty(end + 1, np.uint8)
    cdef int64_t[::1] first_cells = arrays[0], first_bytes = arrays[1], offsets = arrays[2]
    cdef uint8_t[::1] out = unquoted
    first_cells[0] = first_bytes[0] = offsets[0] = 0
    with nogil:
        while at < end and records < most_records:
            while True:
                quote = at
                while quote < end and is_padding(text[quote], separator):
                    quote += 1
                if quote < end and text[quote] == QUOTE:
                    close, at = closing(text, quote, end), quote + 1
                    while at < close:
                        out[size] = text[at]
                        size += 1
                        at += 1 + (text[at] == QUOTE)
                    at = min(close + 1, end)
                while at < end and not ends_cell(text[at], separator):
                    out[size] = text[at]
                    size += 1
                    at += 1
                cells += 1
                offsets[cells] = size
                if at == end or text[at] != separator:
                    break
                at += 1
            at += (at < end) + (at + 1 < end and text[at] == CR and text[at + 1] == LF)
            records += 1
            first_cells[records], first_bytes[records] = cells, at
    return arrays[0][: records + 1], arrays[1][: records + 1], arrays[2][: cells + 1], unquoted[:size]
