# Sets of rows, as arrays of 64-bit words.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from .intrinsics cimport lowest_bit

ctypedef fused group_t:
    uint8_t
    int32_t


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


cdef inline void count_by_group(const uint64_t* rows, int64_t height, group_t* groups, uint32_t* counts) noexcept nogil:
    """Add 1 to `counts[groups[row]]` for each row of the set, in a table of `height` rows.

    If there are more than 64 rows, they must be sorted by group. Whole words of one group are then counted at once.
    """
    cdef int64_t end, at = 0, words = (height + 63) // 64
    cdef uint64_t word
    while at < words:
        end = at
        while words > 1 and end < words and groups[min(64 * end + 64, height) - 1] == groups[64 * at]:
            end += 1
        if end > at:
            counts[groups[64 * at]] += count_common(rows + at, rows + at, end - at)
            at = end
            continue
        word = rows[at]
        while word:
            counts[groups[64 * at + lowest_bit(word)]] += 1
            word &= word - 1
        at += 1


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
