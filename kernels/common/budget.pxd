from libc.stdint cimport int64_t


# The bytes that arenas may still take. A budget must outlive the slabs that were taken from it.
cdef class Budget:
    cdef int64_t size
    cdef int64_t left  # any thread may change it, through `add_atomically`

    cdef bint is_ample(self) noexcept nogil  # whether most of it is left, so that memory can be spent on speed
