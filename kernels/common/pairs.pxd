# Sorting values by integer keys.

from libc.stdint cimport int64_t
from libc.stdlib cimport qsort

cdef enum:
    FEW_PAIRS = 40

cdef struct Pair:
    int64_t key
    int64_t value


cdef inline void sort_pairs(Pair* pairs, size_t count) noexcept nogil:
    """By ascending key."""
    cdef size_t done, at
    cdef Pair moving
    if count > FEW_PAIRS:
        qsort(pairs, count, sizeof(Pair), _compare)
        return
    for done in range(1, count):
        moving, at = pairs[done], done
        while at and pairs[at - 1].key > moving.key:
            pairs[at] = pairs[at - 1]
            at -= 1
        pairs[at] = moving


cdef inline int _compare(const void* left, const void* right) noexcept nogil:
    cdef const Pair* a = <const Pair*> left
    cdef const Pair* b = <const Pair*> right
    if a.key != b.key:
        return -1 if a.key < b.key else 1
    return (a.value > b.value) - (a.value < b.value)
