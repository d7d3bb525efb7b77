"""Hashes of integers and of strings."""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy


cdef inline uint64_t mixed(uint64_t bits) noexcept nogil:
    """SplitMix64's finalizer, which maps no two values to one."""
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef inline uint64_t leading_word(const uint8_t* text, int64_t length) noexcept nogil:
    """The first 8 bytes, padded with zeros, as a number that sorts like them."""
    cdef uint64_t word = 0
    cdef int64_t at
    for at in range(min(length, 8)):
        word |= <uint64_t>text[at] << (56 - 8 * at)
    return word


cdef inline uint64_t hash_of(const uint8_t* text, int64_t length) noexcept nogil:
    cdef uint64_t result = length, word
    while length >= 8:
        memcpy(&word, text, 8)
        result = mixed(result ^ word)
        text, length = text + 8, length - 8
    return mixed(result ^ leading_word(text, length))


cdef inline uint64_t mixed_with(uint64_t hash, double number) noexcept nogil:
    cdef uint64_t bits
    number += 0.0  # -0 is 0
    memcpy(&bits, &number, 8)
    return mixed(hash + 0x9E3779B97F4A7C15ULL ^ bits)
