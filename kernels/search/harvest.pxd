from libc.stdint cimport int32_t, int64_t, uint64_t

from .bar cimport Bar, Rank
from ..common.blocks cimport Blocks
from ..common.intrinsics cimport flag_t
from ..common.pairs cimport Pair
from .subsets cimport Choice, Subsets

# A prefix with its perfect items, which are in every one of its rows. Each subset of them, with
# the prefix, is a pattern of the same support.
cdef struct Family:
    const int32_t* prefix
    int32_t length
    int64_t support
    int64_t weight
    Pair* perfect  # the key is an item's summed weight, and the value is its code
    int32_t perfect_count


cdef class Harvest:
    cdef readonly int64_t work  # a count of steps that doesn't depend on the machine
    cdef readonly bint overflowed  # one family alone was over the limit
    cdef readonly int32_t too_wide  # the items of a family that has more than `WIDEST`
    cdef Bar bar
    cdef flag_t* stop

    cdef int add(self, Family* family) except -1 nogil

    cdef Blocks _blocks
    cdef bint _counting
    cdef const unsigned char[::1] _stop
    cdef double _limit
    cdef int64_t _found
    cdef object _found_beyond
    cdef int64_t[::1] _sums
    cdef int32_t[::1] _taken, _places, _members
    cdef uint64_t[::1] _present, _in_prefix  # bits, by place among the members
    cdef Pair[::1] _pairs
    cdef bint _members_sorted
    cdef Subsets _subsets(self, Family* family) noexcept nogil
    cdef void _ask(self, Subsets* subsets, const Family* family, Rank last) noexcept nogil
    cdef int _raise_bar(self, const Family* family, const Subsets* subsets) except -1 nogil
    cdef double _count(self, const Family* family, Subsets subsets, Rank last, double most) except -1 nogil
    cdef double _visit(self, const Family* family, Subsets* subsets, bint counting, double most) except -1 nogil
    cdef double _count_choices(self, int32_t among, int32_t fewest, int32_t most) except -1 nogil
    cdef double _count_many_choices(self, int32_t among, int32_t fewest, int32_t most) except -1 with gil
    cdef int _write(self, const Family* family, Subsets* subsets, Choice choice) except -1 nogil
    cdef void _sort_members(self, const Family* family, int32_t size) noexcept nogil
