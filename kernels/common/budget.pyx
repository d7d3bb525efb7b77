"""The memory that the arenas of all threads may take between them."""

from libc.stdint cimport int64_t

from .intrinsics cimport add_atomically


cdef class Budget:
    def __init__(self, int64_t size):
        self.size = self.left = size

    cdef bint is_ample(self) noexcept nogil:
        return add_atomically(&self.left, 0) > self.size - self.size // 4
