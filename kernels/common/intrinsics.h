/* The little that Cython can't say, mostly loops that need vector registers. GCC and Clang turn these generic
   vectors into whatever the module is compiled for: SSE2, AVX2 or NEON. The contracts are in intrinsics.pxd. */
#pragma once
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __AVX2__
#include <immintrin.h>
#define VECTOR 32
#else
#define VECTOR 16
#endif

typedef int32_t i32s __attribute__((vector_size(VECTOR), aligned(1), may_alias));
typedef int64_t i64s __attribute__((vector_size(VECTOR), aligned(1), may_alias));
enum { I32S = VECTOR / 4, I64S = VECTOR / 8 };

static inline void copy_lines(void *to, const void *from, size_t bytes) {
    size_t done = 0;
    do {
        for (int v = 0; v < 64; v += VECTOR)
            *(i32s *)((char *)to + done + v) = *(const i32s *)((const char *)from + done + v);
        done += 64;
        __asm__("" : "+r"(done)); /* or the loop becomes a call to memcpy */
    } while (done < bytes);
}

static inline void copy_run(void *to, const void *from, size_t size, size_t count, uint32_t *tags, uint32_t tag) {
    size_t done = 0;
    do {
        for (size_t v = 0; v < 8 * size; v += VECTOR)
            *(i32s *)((char *)to + done * size + v) = *(const i32s *)((const char *)from + done * size + v);
        for (int v = 0; v < 8; v += I32S) *(i32s *)(tags + done + v) = (i32s){0} + (int32_t)tag;
        done += 8;
        __asm__("" : "+r"(done));
    } while (done < count);
}

static inline uint64_t at_least(const int32_t *values, int32_t least) {
    uint64_t hits = 0;
#ifdef __AVX2__
    for (int at = 0; at < 64; at += I32S)
        hits |= (uint64_t)_mm256_movemask_ps((__m256)(*(const i32s *)(values + at) > least - 1)) << at;
#else
    for (int at = 0; at < 64; at++) hits |= (uint64_t)(values[at] >= least) << at;
#endif
    return hits;
}

static inline void add_columns(int64_t *to, const int64_t *from, size_t width) {
    for (size_t at = 0; at < width; at += I64S) *(i64s *)(to + at) += *(const i64s *)(from + at);
}

static inline void count_smaller(const int32_t *keys, int32_t count, int32_t *smaller) {
    for (int32_t at = 0; at < count; at += 16) {
        i32s sums[16 / I32S] = {0};
        for (int32_t other = 0; other < count; other++)
            for (int v = 0; v < 16 / I32S; v++) sums[v] -= ((const i32s *)(keys + at))[v] > keys[other];
        memcpy(smaller + at, sums, sizeof sums);
    }
}

static inline void sum_by_bit(const uint64_t *masks, const int32_t *amounts, size_t count, int bits, int32_t *sums) {
    static const int32_t each[16] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    for (int at = 0; at < bits; at += 16) {
        i32s part[16 / I32S] = {0};
        for (size_t row = 0; row < count; row++) {
            int32_t mask = (int32_t)(masks[row] >> at);
            for (int v = 0; v < 16 / I32S; v++)
                part[v] += ((((const i32s *)each)[v] & mask) == ((const i32s *)each)[v]) & amounts[row];
        }
        memcpy(sums + at, part, sizeof part);
    }
}

static inline int64_t add_atomically(int64_t *total, int64_t more) {
    return __atomic_add_fetch(total, more, __ATOMIC_RELAXED);
}

static inline void ask_for_huge_pages(void *start, size_t bytes) {
#ifdef MADV_HUGEPAGE
    madvise((void *)((uintptr_t)start & ~(uintptr_t)0xFFF), bytes, MADV_HUGEPAGE);
#endif
}

static inline int has_avx2(void) {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
#else
    return 0;
#endif
}

#ifdef __SANITIZE_ADDRESS__
#define SANITIZED 1
#else
#define SANITIZED 0
#endif
