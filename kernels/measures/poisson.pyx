"""The upper tail of Poisson's distribution, with the same bits on every machine."""

import numpy as np

from libc.math cimport INFINITY, M_PI
from libc.stdint cimport int64_t

from .logarithms cimport EXACT_FACTORIALS, exact_factorial, exp_of, log_of, stirling_rest

cdef double NEGLIGIBLE = 1e-17  # a term of this size, relative to the sum, no longer changes it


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
    """The exponential of each power, which must be at most 0."""
    result = np.empty(powers.shape[0])
    cdef double[::1] out = result
    cdef int64_t at
    with nogil:
        for at in range(out.shape[0]):
            out[at] = exp_of(powers[at])
    return result


cdef double _log_upper_tail(int64_t count, double mean) noexcept nogil:
    """The log of the upper tail. The terms shrink away from the mean, so it sums the side without the mean."""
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
        return _log_mass(count, mean) + log_of(total)
    while term > NEGLIGIBLE * total:
        at -= 1
        term *= at / mean
        total += term
    return log_of(1 - exp_of(_log_mass(count - 1, mean)) * total)


cdef double _log_mass(int64_t count, double mean) noexcept nogil:
    """The logarithm of the probability of exactly this count. Stirling's series stands in for a large factorial."""
    cdef double size = count
    if count <= EXACT_FACTORIALS:
        return size * log_of(mean) - mean - log_of(exact_factorial(count))
    return size * log_of(mean / size) + (size - mean) - log_of(2 * M_PI * size) / 2 - stirling_rest(size)
