"""Sums over a partition that are exact, and so don't depend on how a database is cut."""

from fractions import Fraction

import numpy as np

from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from ..common.hashes cimport hash_of, mixed

cdef enum:
    EXPONENTS = 2048  # the exponents that a double can have. With the sign they make its top 12 bits.
    HALF = 26  # half of its other 52 bits, so that 2^36 halves add up in 64 bits
    CHUNK = 2048  # values that are first tried as small whole numbers

cdef struct Wholes:
    int64_t total, negative
    int32_t smallest, largest  # absolute values. `smallest` is the least that isn't 0, minus 1.


cdef inline bint add_wholes(const double* values, Py_ssize_t count, Wholes* sums) noexcept nogil:
    """Add the values to the sums, or return False if one is not a whole number below 2^30. The loop is vectorised."""
    cdef Wholes new = sums[0]
    cdef double shifted, shift = 6755399441055744.0  # 1.5 × 2^52, where the low bits are the nearest whole number
    cdef double error
    cdef uint64_t wrong = 0
    cdef int32_t whole, size
    cdef Py_ssize_t at
    for at in range(count):
        shifted = values[at] + shift
        whole = <int32_t> (<uint64_t*> &shifted)[0]
        error = values[at] - whole
        wrong |= (<uint64_t*> &error)[0] << 1 | (<uint32_t> whole + 0x40000000u) >> 31
        size = -<uint32_t> whole if whole < 0 else whole
        new.total += whole
        new.negative += min(whole, 0)
        new.smallest, new.largest = min(new.smallest, <int32_t> ((size - 1u) & INT32_MAX)), max(new.largest, size)
    if not wrong:
        sums[0] = new
    return not wrong


def amounts(const double[::1] values):
    """The exact sums of the positive and the negative values, and the least and greatest size that isn't 0."""
    bins = np.zeros((2 * EXPONENTS, 2), np.int64)
    cdef int64_t[:, ::1] halves = bins
    cdef const uint64_t* words = <const uint64_t*> &values[0]
    cdef uint64_t top, mantissa
    cdef double size, smallest = INFINITY, largest = 0
    cdef Wholes wholes = Wholes(0, 0, INT32_MAX, 0)
    cdef Py_ssize_t chunk, start, end, at
    with nogil:
        for chunk in range((values.shape[0] + CHUNK - 1) // CHUNK):
            start, end = chunk * CHUNK, min(chunk * CHUNK + CHUNK, values.shape[0])
            if add_wholes(&values[start], end - start, &wholes):
                continue
            for at in range(start, end):
                top, size = words[at] >> 52, fabs(values[at])
                mantissa = words[at] << 12 >> 12 | <uint64_t> (top % EXPONENTS > 0) << 52
                halves[top, 0] += mantissa >> HALF
                halves[top, 1] += mantissa & ((1 << HALF) - 1)
                smallest, largest = min(smallest, size if size else INFINITY), max(largest, size)
    if wholes.largest:
        smallest, largest = min(smallest, wholes.smallest + 1.0), max(largest, <double> wholes.largest)
    positive, negative = int(wholes.total - wholes.negative), int(-wholes.negative)
    units = [positive << <object> 1074, negative << <object> 1074]  # of 2^-1074, the least double
    for used in set((np.flatnonzero(bins) // 2).tolist()):
        high, low = bins[used].tolist()
        units[used // EXPONENTS] += ((high << <object> HALF) + low) << max(used % EXPONENTS - 1, 0)
    return Fraction(units[0], 1 << <object> 1074), -Fraction(units[1], 1 << <object> 1074), smallest, largest


def digest(const int64_t[::1] offsets, const int32_t[::1] items, const double[::1] values, const uint64_t[::1] seeds):
    """The sum of a hash of each transaction, which starts from its seed."""
    cdef const uint64_t* words = <const uint64_t*> &values[0]
    cdef uint64_t own, total = 0
    cdef Py_ssize_t transaction, entry
    with nogil:
        for transaction in range(seeds.shape[0]):
            own = seeds[transaction]
            for entry in range(offsets[transaction], offsets[transaction + 1]):
                own += mixed(words[entry] ^ mixed(items[entry] + 1))
            total += mixed(own + 1)
    return total


def mix_texts(const int64_t[::1] offsets, const uint8_t[::1] text, uint64_t[::1] seeds):
    """Mix the hash of each string into its seed."""
    cdef Py_ssize_t at
    with nogil:
        for at in range(seeds.shape[0]):
            seeds[at] = mixed(seeds[at] + hash_of(&text[offsets[at]], offsets[at + 1] - offsets[at]))


def count_items(const int32_t[::1] items, Py_ssize_t item_count):
    """How often each code occurs. NumPy's `bincount` would first copy the codes, and hold the GIL."""
    result = np.zeros(item_count, np.int64)
    cdef int64_t[::1] counts = result
    cdef Py_ssize_t at
    with nogil:
        for at in range(items.shape[0]):
            counts[items[at]] += 1
    return result
