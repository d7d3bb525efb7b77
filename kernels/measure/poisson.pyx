"""The upper tail of Poisson's distribution.

A C library's `log` and `exp` can differ in the last bit from one machine to the next. The ones here use
only arithmetic that IEEE 754 fixes, so every worker of a cluster gives the same bits.
"""

import numpy as np

from libc.math cimport INFINITY, M_LN2, M_PI, M_SQRT1_2, floor, frexp, ldexp
from libc.stdint cimport int64_t

cdef enum:
    EXACT_FACTORIALS = 18  # a double holds them up to this one

cdef double NEGLIGIBLE = 1e-17  # beside 1


def log_upper_tail(const int64_t[::1] counts, const double[::1] means):
    """The natural logarithm of the probability of each count or more, at its mean. A mean of NaN gives NaN."""
    result = np.empty(counts.shape[0])
    cdef double[::1] out = result
    cdef int64_t at
    with nogil:
        for at in range(out.shape[0]):
            out[at] = _log_upper_tail(counts[at], means[at])
    return result


def exp(const double[::1] powers):
    """Of powers that are at most 0."""
    result = np.empty(powers.shape[0])
    cdef double[::1] out = result
    cdef int64_t at
    with nogil:
        for at in range(out.shape[0]):
            out[at] = _exp(powers[at])
    return result


cdef double _log_upper_tail(int64_t count, double mean) noexcept nogil:
    """The terms fall away from the mean, so the side of the count that lacks the mean is summed."""
    cdef double term = 1, total = 1
    cdef int64_t at = count
    if mean != mean:
        return mean
    if count <= 0 or mean <= 0:
        return 0 if count <= 0 else -INFINITY
    if count > mean:
        while term > NEGLIGIBLE * total:
            at += 1
            term *= mean / at
            total += term
        return _log_mass(count, mean) + _log(total)
    while term > NEGLIGIBLE * total:
        at -= 1
        term *= at / mean
        total += term
    return _log(1 - _exp(_log_mass(count - 1, mean)) * total)


cdef double _log_mass(int64_t count, double mean) noexcept nogil:
    """Of exactly this count. Stirling's series stands in for a large factorial."""
    cdef double factorial = 1, size = count, square = size * size
    cdef int64_t at
    if count <= EXACT_FACTORIALS:
        for at in range(2, count + 1):
            factorial *= at
        return size * _log(mean) - mean - _log(factorial)
    cdef double rest = (1.0 / 12 - (1.0 / 360 - (1.0 / 1260 - 1.0 / 1680 / square) / square) / square) / size
    return size * _log(mean / size) + (size - mean) - _log(2 * M_PI * size) / 2 - rest


cdef double _log(double value) noexcept nogil:
    """Of a positive value, by the series of the inverse hyperbolic tangent."""
    cdef int exponent, step
    cdef double fraction = frexp(value, &exponent), total = 0
    if fraction < M_SQRT1_2:
        fraction, exponent = 2 * fraction, exponent - 1
    cdef double ratio = (fraction - 1) / (fraction + 1)
    for step in range(21, 0, -2):
        total = total * (ratio * ratio) + 1.0 / step
    return 2 * ratio * total + exponent * M_LN2


cdef double _exp(double power) noexcept nogil:
    if not power > -750:
        return 0 if power == power else power
    cdef double twos = floor(power / M_LN2 + 0.5), rest = power - twos * M_LN2, total = 1
    cdef int step
    for step in range(14, 0, -1):
        total = 1 + total * rest * (1.0 / step)
    return ldexp(total, <int> twos)
