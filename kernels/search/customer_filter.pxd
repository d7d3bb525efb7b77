cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

cdef struct Holding:  # the first transactions that hold a prefix
    uint32_t* rows
    int64_t count, room
    int64_t read  # how many rows of the prefix without its last item have been read
    const uint32_t* next  # the next transaction in the last item's list
    const uint32_t* end
    int64_t customers
    int32_t item


@cython.final
cdef class CustomerFilter:
    # Whether enough customers bought these items, of which there is at least one.
    cdef bint suffice(self, const int32_t* prefix, int32_t length) except -1 nogil

    cdef const int64_t[::1] _starts
    cdef const uint32_t[::1] _lists
    cdef const int32_t[::1] _customers
    cdef int64_t _least
    cdef Holding* _by_length
    cdef int32_t _length, _longest
    cdef bint _extend(self, Holding* holding) except -1 nogil
