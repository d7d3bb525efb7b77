# Items that no pattern holds together: one that stands over the other, or two with the same value for --across.
#
# A child drops the candidates that conflict with its item, so no level has one that conflicts with its prefix.
# A family takes any subset of its perfect items. So an item in all of a child's rows is perfect only if it
# conflicts with none of the other items that are left there. Otherwise it stays a candidate.

from libc.stdint cimport int32_t, uint64_t

from ..common.intrinsics cimport bit, lowest_bit

cdef struct Extent:  # a row of `ItemTable.extents`
    int32_t first, end  # the item covers the products from `first` up to `end`
    int32_t group


cdef inline bint conflict(Extent one, Extent other) noexcept nogil:
    return (one.first < other.end) & (other.first < one.end) | (one.group == other.group)


cdef inline uint64_t conflicting_bits(
    const Extent* extents, int32_t item, const int32_t* items, uint64_t bits
) noexcept nogil:
    """The subset of `bits` whose items conflict with this item. Bit b stands for `items[b]`."""
    cdef uint64_t found = 0
    while bits:
        found |= <uint64_t> conflict(extents[item], extents[items[lowest_bit(bits)]]) << lowest_bit(bits)
        bits &= bits - 1
    return found


cdef inline uint64_t contested_bits(
    const Extent* extents, const int32_t* items, uint64_t bits, uint64_t others
) noexcept nogil:
    """The subset of `bits` whose items conflict with another item of `bits` or of `others`."""
    cdef uint64_t found = 0
    cdef int position
    others |= bits
    while bits:
        position = lowest_bit(bits)
        found |= bit(position) if conflicting_bits(extents, items[position], items, others & ~bit(position)) else 0
        bits &= bits - 1
    return found
