from libc.stdint cimport int32_t, int64_t


cdef class Blocks:
    # Where the next pattern's items go, with room for the longest one and one more.
    cdef int32_t* room(self) noexcept nogil
    cdef int close_pattern(self, int32_t length, int64_t support, double score) except -1 nogil
    cpdef flush(self)

    cdef object _sink
    cdef int64_t _count
    cdef int64_t[::1] _offsets, _supports
    cdef int32_t[::1] _items
    cdef double[::1] _scores
