# Sets of rows, as arrays of 64-bit words.

from libc.stdint cimport int64_t, uint64_t


cdef inline uint64_t ones(uint64_t word) noexcept nogil:
    """The number of set bits. In this form compilers vectorise it, on any processor."""
    word -= word >> 1 & 0x5555555555555555ULL
    word = (word & 0x3333333333333333ULL) + (word >> 2 & 0x3333333333333333ULL)
    word = (word + (word >> 4)) & 0x0F0F0F0F0F0F0F0FULL
    word += word >> 8
    word += word >> 16
    return (word + (word >> 32)) & 0x7FULL


cdef inline int64_t count_common(const uint64_t* left, const uint64_t* right, int64_t words) noexcept nogil:
    cdef int64_t at, count = 0
    for at in range(words):
        count += ones(left[at] & right[at])
    return count


cdef inline int64_t intersect(
    const uint64_t* left, const uint64_t* right, uint64_t* common, int64_t words
) noexcept nogil:
    """Write the rows that are in both sets, and return their number."""
    cdef int64_t at, count = 0
    cdef uint64_t word
    for at in range(words):
        word = left[at] & right[at]
        common[at] = word
        count += ones(word)
    return count
