"""Text, 64 bytes at a time."""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

cdef extern from * nogil:
    """
    #include <stdint.h>
    static inline uint64_t equal_bytes(const uint8_t *bytes, uint8_t byte) {
        uint64_t hits = 0;
    #ifdef __SSE2__
        typedef char chars __attribute__((vector_size(16), aligned(1), may_alias));
        for (int at = 0; at < 64; at += 16)
            hits |= (uint64_t)__builtin_ia32_pmovmskb128((chars)(*(const chars *)(bytes + at) == (char)byte)) << at;
    #else
        for (int at = 0; at < 64; at++) hits |= (uint64_t)(bytes[at] == byte) << at;
    #endif
        return hits;
    }
    """
    uint64_t equal_bytes(const uint8_t* block, uint8_t byte)  # bit i is set if block[i] == byte


cdef inline const uint8_t* block_at(const uint8_t* text, Py_ssize_t at, Py_ssize_t end, uint8_t* spare) noexcept nogil:
    """The 64 bytes from `at`. Near the end they are copied to `spare`, and padded with a byte that UTF-8 lacks."""
    if end - at >= 64:
        return text + at
    memset(spare, 255, 64)
    return <const uint8_t*>memcpy(spare, text + at, end - at)
