# Finding a frequent itemset by its key, which is the exclusive or of its items' keys.
#
# No two itemsets of an index share a key, so the answer is exact for any itemset that is in it.

from libc.stdint cimport int32_t, int64_t, uint64_t

cdef struct Bucket:
    uint64_t key
    int32_t row
    int32_t support  # 0 if the slot is free

cdef struct Index:
    const Bucket* slots
    uint64_t mask
    const uint64_t* item_keys


# The arrays of a `Lattice` of `analyses/rules/derivation.py`. Lookups need `fill` to have run, and change nothing.
cdef class Itemsets:
    cdef const int64_t[::1] offsets, supports
    cdef const int32_t[::1] items
    cdef const uint64_t[::1] keys, item_keys
    cdef const Bucket[::1] slots
    cdef Index index  # it points into the arrays above, so it is valid as long as this object lives


cdef inline uint64_t key_of(const Index* index, const int32_t* items, size_t length) noexcept nogil:
    cdef uint64_t key = 0
    cdef size_t at
    for at in range(length):
        key ^= index.item_keys[items[at]]
    return key


cdef inline const Bucket* find(const Index* index, uint64_t key) noexcept nogil:
    """The slot with this key, or the free one where it belongs."""
    cdef uint64_t at = key & index.mask
    while index.slots[at].key != key and index.slots[at].support:
        at = (at + 1) & index.mask
    return index.slots + at
