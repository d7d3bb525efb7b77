# Comparing a ratio of counts with a threshold, exactly.

from libc.stdint cimport int64_t

cdef extern from *:
    ctypedef long long wide_t "__int128"

cdef struct Ratio:  # the fields of `Ratio` in `analyses/rules/request.py`
    int64_t numerator
    int64_t denominator
    bint strict


cdef inline bint reaches(Ratio least, int64_t numerator, int64_t denominator) noexcept nogil:
    return <wide_t> numerator * least.denominator >= <wide_t> denominator * least.numerator + least.strict
