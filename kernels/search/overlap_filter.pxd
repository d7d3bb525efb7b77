cimport cython
from libc.stdint cimport int32_t, int64_t


@cython.final
cdef class OverlapFilter:
    # The filter holds one current pattern. `start` sets it, and `extend` cuts it to `length` items and adds one.
    # Both return false if a kept row rules out the pattern and every superset of it.
    cdef bint start(self, const int32_t* prefix, int32_t length) noexcept nogil
    cdef bint extend(self, int32_t length, int32_t item) noexcept nogil
    # Whether the first `length` items of the current pattern would be kept as a row.
    cdef bint passes(self, int32_t length) noexcept nogil

    cdef const int64_t[::1] _starts, _allowed
    cdef const int32_t[::1] _rows, _lengths
    cdef const unsigned char[::1] _spent
    cdef int32_t[::1] _items, _shared
    cdef int32_t _length
    cdef int64_t _excess
    cdef void _shorten(self, int32_t length) noexcept nogil
