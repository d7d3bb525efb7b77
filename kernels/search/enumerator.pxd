cimport cython
from libc.stdint cimport int32_t, int64_t

from ..common.intrinsics cimport flag_t
from ..common.sorting cimport Pair
from .customer_filter cimport CustomerFilter
from .family cimport Family
from .overlap_filter cimport OverlapFilter
from .subsets cimport Subsets
from .threshold cimport Rank, RisingThreshold
from .writers cimport Writer


@cython.final
cdef class Enumerator:
    cdef readonly int64_t work  # a count of steps that doesn't depend on the machine
    cdef readonly bint overflowed  # one family alone was over the limit, and no more may be added
    cdef readonly int32_t too_wide  # if a family had more than `WIDEST` items, their number
    cdef RisingThreshold threshold
    cdef flag_t* stop
    cdef bint prunes  # whether it has any filter, so that the walk needs to call `allows`

    # False if the filters turn down the family's prefix and every superset of it.
    cdef bint allows(self, const Family* family) except -1 nogil

    # Counts or writes the patterns that pass. It needs a support above 0, and no more items than `longest`.
    # It spoils the order of the perfect items, and in a search for the top it raises the threshold.
    cdef int add(self, Family* family) except -1 nogil

    cdef Writer _writer
    cdef OverlapFilter _overlap
    cdef CustomerFilter _customers
    cdef bint _counting
    cdef const unsigned char[::1] _stop
    cdef double _limit
    cdef int64_t _found
    cdef object _found_beyond
    cdef int64_t[::1] _sums
    cdef int32_t[::1] _taken
    cdef Pair[::1] _spare
    cdef int _add_prefix(self, const Family* family) except -1 nogil
    cdef Subsets _subsets(self, Family* family) noexcept nogil
    cdef void _ask(self, Subsets* subsets, const Family* family, Rank last) noexcept nogil
    cdef int _raise_threshold(self, const Family* family, const Subsets* subsets) except -1 nogil
    cdef double _count(self, const Family* family, Subsets subsets, Rank last, double most) except -1 nogil
    cdef double _visit(self, const Family* family, Subsets* subsets, bint counting, double most) except -1 nogil
    cdef bint _admit(self, const Family* family, Subsets* subsets, int32_t size, double score) noexcept nogil
    cdef double _count_choices(self, int32_t among, int32_t fewest, int32_t most) except -1 nogil
    cdef double _count_many_choices(self, int32_t among, int32_t fewest, int32_t most) except -1 with gil
