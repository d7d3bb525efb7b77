"""Decimal digits into a double, whatever the C library's locale."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

cdef extern from *:
    """
    static const double EXACT_POWERS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                          1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                          1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    """
    const double* EXACT_POWERS

cdef extern from "<stdlib.h>" nogil:
    double strtod(const char* text, char** end)

cdef extern from "<stdio.h>" nogil:
    int snprintf(char* text, size_t size, const char* format, ...)


cdef struct Digits:  # mantissa × 10^exponent
    uint64_t mantissa
    int64_t exponent


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t>(byte - 48) < 10


cdef inline void add_digit(Digits* digits, uint8_t byte, bint fractional) noexcept nogil:
    """Digits past the nineteenth are below a double's precision, and only count for their place."""
    if digits.mantissa < 1000000000000000000ULL:
        digits.mantissa = digits.mantissa * 10 + (byte - 48)
        digits.exponent -= fractional
    else:
        digits.exponent += not fractional


cdef inline const uint8_t* read_exponent(
    Digits* digits, const uint8_t* at, const uint8_t* end
) noexcept nogil:
    """Take in an exponent such as E-05 if one starts here, and return where the number ends."""
    if end - at < 2 or at[0] | 32 != c"e":
        return at
    cdef const uint8_t* digit = at + 1 + (at[1] == c"-" or at[1] == c"+")
    cdef int64_t power = 0
    if digit == end or not is_digit(digit[0]):
        return at
    while digit < end and is_digit(digit[0]):
        power = min(power * 10 + (digit[0] - 48), 100000)
        digit += 1
    digits.exponent += -power if at[1] == c"-" else power
    return digit


cdef inline double value_of(Digits digits) noexcept nogil:
    """The nearest double. One division of two exact doubles gives it for nearly every amount."""
    cdef char[48] spelled
    if digits.mantissa >> 53 == 0 and -22 <= digits.exponent <= 0:
        return <int64_t>digits.mantissa / EXACT_POWERS[-digits.exponent]
    snprintf(spelled, 48, "%llue%lld", <unsigned long long>digits.mantissa, <long long>digits.exponent)
    return strtod(spelled, NULL)
