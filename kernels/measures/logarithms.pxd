# A C library's `log` and `exp` can differ in the last bit from one machine to the next. The ones here use
# only arithmetic that IEEE 754 fixes, so every worker of a cluster gives the same bits.

from libc.math cimport M_LN2, M_LOG2E, M_SQRT1_2, frexp, ldexp
from libc.stdint cimport int64_t

cdef enum:
    EXACT_FACTORIALS = 18  # a double holds the factorials exactly up to this one


cdef inline double log_of(double value) noexcept nogil:
    """The natural logarithm of a positive value, by the series of the inverse hyperbolic tangent."""
    cdef int exponent, step
    cdef double fraction = frexp(value, &exponent), total = 0
    if fraction < M_SQRT1_2:
        fraction, exponent = 2 * fraction, exponent - 1
    cdef double ratio = (fraction - 1) / (fraction + 1)
    for step in range(21, 0, -2):
        total = total * (ratio * ratio) + 1.0 / step
    return 2 * ratio * total + exponent * M_LN2


cdef inline double exp_of(double power) noexcept nogil:
    if not power > -750:
        return 0 if power == power else power
    cdef int step, twos = <int> (power * M_LOG2E + (0.5 if power > 0 else -0.5))
    cdef double rest = power - twos * M_LN2, even = 1, odd = 1
    for step in range(12, 0, -2):  # the two halves of Taylor's series, which a processor sums side by side
        even = 1 + even * (rest * rest * (1.0 / (step * (step - 1))))
        odd = 1 + odd * (rest * rest * (1.0 / (step * (step + 1))))
    return ldexp(even + rest * odd, twos) if twos else even + rest * odd


cdef inline double exact_factorial(int64_t count) noexcept nogil:
    cdef double factorial = 1
    cdef int64_t at
    for at in range(2, count + 1):
        factorial *= at
    return factorial


cdef inline double stirling_rest(double size) noexcept nogil:
    """The correction to Stirling's formula for the logarithm of a factorial above `EXACT_FACTORIALS`."""
    cdef double square = size * size
    return (1.0 / 12 - (1.0 / 360 - (1.0 / 1260 - 1.0 / 1680 / square) / square) / square) / size
