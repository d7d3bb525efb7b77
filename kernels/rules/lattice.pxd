# Finding a frequent itemset by its key, which is the exclusive or of its items' keys.
#
# No two itemsets of an index share a key, so the answer is exact for any itemset that is in it.

from libc.stdint cimport int32_t, uint64_t

cdef struct Slot:
    uint64_t key
    int32_t row
    int32_t support  # 0 if the slot is free

cdef struct Index:
    const Slot* slots
    uint64_t mask
    const uint64_t* item_keys


cdef inline Index index_of(lattice):
    """It points into the lattice's arrays, so it lasts as long as they do."""
    cdef const Slot[::1] slots = lattice.slots
    cdef const uint64_t[::1] item_keys = lattice.item_keys
    return Index(&slots[0], slots.shape[0] - 1, &item_keys[0])


cdef inline uint64_t key_of(const Index* index, const int32_t* items, size_t length) noexcept nogil:
    cdef uint64_t key = 0
    cdef size_t at
    for at in range(length):
        key ^= index.item_keys[items[at]]
    return key


cdef inline const Slot* find(const Index* index, uint64_t key) noexcept nogil:
    """The slot with this key, or the free one where it belongs."""
    cdef uint64_t at = key & index.mask
    while index.slots[at].key != key and index.slots[at].support:
        at = (at + 1) & index.mask
    return index.slots + at
