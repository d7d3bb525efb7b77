from libc.stdint cimport int32_t, int64_t


cdef class Blocks:
    # Where the next pattern's items go, with room for the longest one and one more. Closing it spoils the pointer.
    cdef int32_t* room(self) noexcept nogil
    # Ends the pattern whose `length` items are in `room`. When the block is full, it takes the GIL to call the sink,
    # and passes on what the sink raises.
    cdef int close_pattern(self, int32_t length, int64_t support, double score) except -1 nogil
    # Passes the remaining patterns to the sink. No pattern may follow.
    cpdef flush(self)

    cdef object _sink
    cdef tuple _arrays
    cdef Py_ssize_t _longest
    cdef int64_t _count
    cdef int64_t* _offsets
    cdef int32_t* _items
    cdef int64_t* _supports
    cdef double* _scores
    cdef _renew(self)
