from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

cdef enum:
    SLACK = 256  # bytes past the end of an array that these functions may read or write
    RUN = 8  # values that `copy_run` moves at a time

cdef extern from "intrinsics.h" nogil:
    ctypedef unsigned char flag_t "volatile unsigned char"
    const bint SANITIZED

    void prefetch "__builtin_prefetch"(const void* address)
    bint expect "__builtin_expect"(bint condition, bint usually)
    int lowest_bit "__builtin_ctzll"(uint64_t mask)
    int leading_zeros "__builtin_clzll"(uint64_t mask)
    int bit_count "__builtin_popcountll"(uint64_t mask)
    bint has_avx2()
    int64_t add_atomically(int64_t* total, int64_t more)  # returns the new total
    void ask_for_huge_pages(void* start, size_t size)  # huge pages are far quicker to touch for the first time

    # Copies whole 64-byte lines, so that most copies take the same branches.
    void copy_lines(void* target, const void* source, size_t size)

    # Copies `count` values of `size` bytes, a multiple of 4, and sets as many tags. Both are rounded up to 8 or more.
    void copy_run(void* target, const void* source, size_t size, size_t count, uint32_t* tags, uint32_t tag)

    # Bit i is set if values[i] >= least, for 64 values.
    uint64_t at_least(const int32_t* values, int32_t least)

    # target[i] += source[i], for a width that is a multiple of 4.
    void add_columns(int64_t* target, const int64_t* source, size_t width)

    # smaller[i] = how many keys are below keys[i]: a sort without branches, for a few distinct keys.
    void count_smaller(const int32_t* keys, int32_t count, int32_t* smaller)

    # sums[b] = the sum of the amounts whose mask has bit b, for each b below `bits`.
    void sum_by_bit(const uint64_t* masks, const int32_t* amounts, size_t count, int bits, int32_t* sums)


cdef inline int bit_length(uint64_t mask) noexcept nogil:
    return 64 - leading_zeros(mask) if mask else 0


cdef inline uint64_t bit(int position) noexcept nogil:
    return (<uint64_t> 1) << position
