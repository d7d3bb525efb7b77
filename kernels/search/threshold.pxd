from libc.stdint cimport int32_t, int64_t

from .subsets cimport Subsets

cdef enum Measure:
    OCCUPANCY
    UTILITY
    SUPPORT

# What every pattern that can still enter the result reaches. The walk prunes by it.
cdef struct Floor:
    double score  # the threshold that the others follow from
    int64_t support
    int64_t weight  # summed over its rows
    int64_t share  # averaged over its rows; 0 unless the measure is occupancy

# The keys by which a result is sorted, before ties are broken by the items.
cdef struct Rank:
    double score
    int64_t support
    int64_t length


cdef class RisingThreshold:
    cdef Measure measure
    cdef Floor floor
    cdef int32_t min_length, max_length
    cdef int64_t top  # 0 if the threshold never rises
    cdef bint condensed
    cdef Rank last, ceiling

    # These three change nothing. `score` needs a support above 0.
    cdef Floor floor_at(self, double score) noexcept nogil
    cdef double score(self, int64_t weight, int64_t support) noexcept nogil
    cdef void ask(self, Subsets* subsets, int32_t length, int64_t support, Rank last) noexcept nogil

    # These two need a `top`. They can raise `last` and `floor`, which spoils what `ask` has set.
    cdef bint admit(self, Rank rank) noexcept nogil
    cdef void raise_to(self, Rank rank) noexcept nogil

    cdef double _unit
    cdef int64_t _min_support, _ranked
    cdef Rank[::1] _best
    cdef int64_t _least_weight(self, double score, int64_t support) noexcept nogil
