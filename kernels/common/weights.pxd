# From values to the whole numbers that are summed, and back. The search and the details of a
# pattern both go through these, which makes their results equal bit for bit.

from libc.math cimport llrint
from libc.stdint cimport int64_t

cdef enum:
    SHARE_BITS = 31  # a whole transaction weighs 2^31


cdef inline double total_of(const double* values, int64_t count, double unlisted) noexcept nogil:
    """A transaction's total, which its values are shares of."""
    cdef double total = unlisted
    cdef int64_t at
    for at in range(count):
        total += values[at]
    return divisor_of(total)


cdef inline double divisor_of(double total) noexcept nogil:
    """The divisor for a total that the caller has summed itself, in the same order as `total_of`."""
    return total if total > 0 else 1  # then every share is 0


cdef inline int64_t share_weight(double value, double total) noexcept nogil:
    """A value's share of the total as a weight. It is rounded up, so a pattern exactly on the threshold is kept."""
    cdef double share = value / total * <double> (<int64_t> 1 << SHARE_BITS)
    return <int64_t> share + (<int64_t> share < share)


cdef inline int64_t utility_weight(double value, double scale) noexcept nogil:
    return llrint(value * scale)


cdef inline double occupancy_of(int64_t weight, int64_t support) noexcept nogil:
    return min(<double> weight / <double> support / <double> (<int64_t> 1 << SHARE_BITS), 1.0)
