from libc.math cimport fabs


cdef inline double nearest_whole(double value) noexcept nogil:
    """`rint` without a call, and never a negative zero. From 2^51 on, the value is left as it is."""
    cdef double shift = 6755399441055744.0  # 1.5 × 2^52, where doubles are 1 apart
    return (value + shift) - shift if fabs(value) < 2251799813685248.0 else value
