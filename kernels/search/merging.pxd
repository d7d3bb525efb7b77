# Finding the rows that have the same candidates. They become one, since a pattern takes all of them or none.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..common.arena cimport take, take_zeros
from ..common.intrinsics cimport bit, bit_length
from .levels cimport Level, Merged, Walk
from .threshold cimport SUPPORT

cdef enum:
    TABLE_BITS = 22  # the largest hash table has 2 to this power slots


cdef inline uint32_t* merge_rows(
    Walk* walk, uint64_t* masks, size_t rows, uint64_t kept, size_t width, Level* level
) except NULL nogil:
    """Make the level's rows, with weights of 0, and return the slot that each given row went to.

    Needs a row or more, and spoils `masks`. The level has the bits of `kept`, and `width` columns.
    """
    cdef Merged* merged = &level.merged
    cdef uint32_t* slots = <uint32_t*> take(&walk.scratch, rows * sizeof(uint32_t))
    level.is_merged = True
    merged.candidates, merged.perfect = kept, 0
    merged.masks = <uint64_t*> take(&walk.lists, (rows + 1) * sizeof(uint64_t))
    if kept < 4 * rows + 16:
        merged.count = _slots_by_mask(walk, masks, rows, kept, merged.masks, slots)
    else:
        merged.count = _slots_by_hash(walk, masks, rows, kept, merged.masks, slots)
    merged.stride = 0 if walk.measure == SUPPORT else (width + 3) & ~3

    cdef size_t count = merged.count
    cdef size_t size = count * ((2 + merged.stride) * sizeof(int64_t) + sizeof(int32_t))
    merged.columns = <int64_t*> take_zeros(&walk.lists, size)
    merged.bases = merged.columns + count * merged.stride
    merged.reach = merged.bases + count
    merged.counts = <int32_t*> (merged.reach + count)
    walk.work += rows * (4 + merged.stride // 4)
    return slots


cdef inline size_t _slots_by_mask(
    Walk* walk, const uint64_t* given, size_t rows, uint64_t kept, uint64_t* masks, uint32_t* slots
) except 0 nogil:
    """Give equal masks one slot, where there can be so few that each has its own place in a table."""
    cdef uint32_t* table = <uint32_t*> take_zeros(&walk.scratch, (kept + 1) * sizeof(uint32_t))
    cdef size_t row, mask, used, count = 0
    for row in range(rows):
        table[given[row] & kept] = 1
    for mask in range(kept + 1):
        used, table[mask], masks[count] = table[mask], count, mask
        count += used
    for row in range(rows):
        slots[row] = table[given[row] & kept]
    return count


cdef inline size_t _slots_by_hash(
    Walk* walk, uint64_t* given, size_t rows, uint64_t kept, uint64_t* masks, uint32_t* slots
) except 0 nogil:
    """Give equal masks the slot of their first row, without a branch. A collision only leaves rows unmerged."""
    cdef int bits = min(bit_length(rows) + 3, <int> TABLE_BITS)
    cdef uint64_t spread = <uint64_t> 0x9E3779B97F4A7C15
    if bit_length(kept) <= bits:
        bits = bit_length(kept)
        spread = bit(64 - bits)  # then the mask itself is the place
    cdef uint32_t* table = <uint32_t*> take(&walk.scratch, sizeof(uint32_t) << bits)
    cdef uint64_t mask
    cdef size_t row, leader, count = 0
    for row in range(rows):
        given[rows - 1 - row] &= kept
        table[given[rows - 1 - row] * spread >> (64 - bits)] = rows - 1 - row
    for row in range(rows):
        mask = given[row]
        leader = table[mask * spread >> (64 - bits)]
        leader += (row - leader) & -<size_t> (given[leader] != mask)
        masks[count], slots[row] = mask, count
        slots[row] = slots[leader]
        count += leader == row
    return count
