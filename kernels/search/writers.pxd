from libc.stdint cimport int32_t

from .family cimport Family


cdef class Writer:
    # Writes the prefix with the perfect items at the places taken[:size]. `kept` of these are as in the last
    # call, and it is -1 for a family's first pattern. It can take the GIL, to hand a full block on.
    cdef int write(
        self, const Family* family, const int32_t* taken, int32_t size, int32_t kept, double score
    ) except -1 nogil
    # Writes the prefix with every subset of the perfect items, or returns False if that is left to `write`.
    cdef bint write_all(self, const Family* family) except -1 nogil
