"""The decimals that floats stand for: 0.7000000000000001 is 7 × 0.1, and means 0.7."""

import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..common.rounding cimport nearest_whole

cdef enum:
    MOST_PLACES = 22  # the last power of ten that a double holds exactly

# Noise is the relative error of a few roundings. Below the most units, it is far less than one unit,
# so a float is near at most one decimal, however many places are tried.
cdef double NOISE = 2.0 ** -50, UNITS = 2.0 ** 46
cdef double SINGLE_NOISE = 3 * 2.0 ** -24, SINGLE_UNITS = 1e6
cdef double[MOST_PLACES + 1] POWERS = [float(10 ** power) for power in range(23)]

MOST_UNITS = UNITS

ctypedef fused Factor:
    int32_t
    int64_t
    double


cdef inline bint is_whole(double units) noexcept nogil:
    return fabs(units) < UNITS and fabs(units - nearest_whole(units)) <= NOISE * fabs(units)


cdef inline int places_of(double value) noexcept nogil:
    """The fewest decimal places that the value needs, or -1 if it is no short decimal."""
    cdef int places
    if value == nearest_whole(value):
        return 0
    for places in range(MOST_PLACES + 1):
        if is_whole(value * POWERS[places]):
            return places
    return -1


def survey(const double[::1] values):
    """The places that all these finite values need (-1 if one is no decimal), and the largest size."""
    cdef Py_ssize_t at
    cdef int places = 0, needed
    cdef double largest = 0, value
    with nogil:
        for at in range(values.shape[0]):
            value = fabs(values[at])
            if value > largest:
                largest = value
            if places >= 0 and not is_whole(value * POWERS[places]):
                needed = places_of(value)
                places = needed if needed < 0 else max(places, needed)
    return places, largest


def small_units(const double[::1] values, const Factor[::1] factors, int places):
    """The values as 32-bit counts of this decimal place, or None if one is no whole count or is too large.

    Each value is first multiplied by its factor, unless `factors` is empty. The loop has no branch that depends on
    the values, so that the compiler does several at once.
    """
    cdef int32_t[::1] result = np.empty(values.shape[0], np.int32)
    cdef const double* source = &values[0]
    cdef const Factor* factor = &factors[0]
    cdef bint multiplies = factors.shape[0] > 0
    cdef int32_t* target = &result[0]
    cdef double unit = POWERS[places], units, shifted
    cdef uint64_t signs = 0  # the top bit is set by a slack below 0
    cdef Py_ssize_t at
    with nogil:
        for at in range(values.shape[0]):
            units = (source[at] * factor[at] if multiplies else source[at]) * unit
            shifted = units + 6755399441055744.0  # 1.5 × 2^52, where the low bits are the nearest whole number
            signs |= bits_of(NOISE * fabs(units) - fabs(units - (shifted - 6755399441055744.0)))
            signs |= bits_of(2147483647.0 - fabs(units))
            target[at] = <int32_t>bits_of(shifted)
    return None if signs >> 63 else np.asarray(result)


def all_below(const double[::1] values, double bound):
    """Whether every value is a number whose size is below the bound."""
    cdef const uint64_t* words = <const uint64_t*>&values[0]
    cdef uint64_t highest = bits_of(bound) - 1, signs = 0  # without a sign, floats sort as their bits do, and NaN last
    cdef Py_ssize_t at
    with nogil:
        for at in range(values.shape[0]):
            signs |= highest - (words[at] << 1 >> 1)
    return not signs >> 63


cdef inline uint64_t bits_of(double value) noexcept nogil:
    return (<uint64_t*>&value)[0]


def tidied(const double[::1] values):
    """Each value that is near a short decimal as that decimal, and the others as they are."""
    cdef Py_ssize_t at
    cdef int places = 0, needed  # most values fit the places of the last one, which spares the search for the fewest
    result = np.array(values)
    cdef double[::1] out = result
    with nogil:
        for at in range(out.shape[0]):
            needed = places if is_whole(out[at] * POWERS[places]) else places_of(out[at])
            if needed >= 0:
                places = needed
                out[at] = nearest_whole(out[at] * POWERS[places]) / POWERS[places]
    return result


cdef inline double widen(float value) noexcept nogil:
    cdef int places
    cdef double units, whole
    for places in range(MOST_PLACES + 1):
        units = value * POWERS[places]
        whole = nearest_whole(units)
        if fabs(units - whole) <= SINGLE_NOISE * fabs(units):
            if fabs(whole) < SINGLE_UNITS or <float>(whole / POWERS[places]) == value:
                return whole / POWERS[places]
    return value


def widened(const float[::1] values):
    """Single-precision values as the doubles of their shortest decimals."""
    cdef Py_ssize_t at
    result = np.empty(values.shape[0])
    cdef double[::1] out = result
    with nogil:
        for at in range(out.shape[0]):
            out[at] = widen(values[at])
    return result
