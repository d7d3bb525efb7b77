# From a child's tails to merged rows, once it has few enough candidates.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..common.arena cimport take, take_zeros
from .bounds cimport promising
from .conditional cimport Conditional
from .layout cimport PlainCell, UtilityCell, cell_t
from .levels cimport MASK_BITS, Level, Merged, Walk, add_perfect, worth_walking
from .merging cimport merge_rows


cdef inline int merge_child(Walk* walk, const cell_t* cells, const Conditional* tails, Level* child) except -1 nogil:
    """Add the perfect items to the family, and return whether the merged rows are worth walking.

    Needs the child's labels and the kept cells.
    """
    cdef size_t row, count = walk.family.support
    cdef uint64_t* masks = <uint64_t*> take_zeros(&walk.scratch, count * sizeof(uint64_t))
    _mask_rows(cells, tails[0], walk.bits, masks)
    cdef uint64_t candidates = ~(<uint64_t> 0) >> (MASK_BITS - (child.end - child.first))
    cdef const uint32_t* slots = merge_rows(walk, masks, count, candidates, child.end - 1, child)
    cdef Merged merged = child.merged
    cdef const int64_t* bases = tails.bases
    for row in range(count):
        merged.counts[slots[row]] += 1
        if cell_t is not PlainCell:
            merged.bases[slots[row]] += bases[row]
    if cell_t is not PlainCell:
        _add_cells(cells, tails[0], walk.new_labels, slots, merged)
    cdef int32_t label
    cdef int64_t weight
    for label in range(1, child.first):
        weight = 0
        for row in range(merged.count if merged.stride else 0):
            weight += merged.columns[row * merged.stride + label - 1]
        add_perfect(walk, child.items[label], weight)
    if not worth_walking(walk, child.end - child.first):
        return False
    return promising(walk, merged.reach, merged.counts, merged.count)


cdef inline void _mask_rows(
    const cell_t* cells, Conditional tails, const uint64_t* bits, uint64_t* masks
) noexcept nogil:
    cdef size_t at
    for at in range(tails.kept_count):
        masks[tails.rows[tails.kept[at]]] |= bits[cells[tails.kept[at]].label]


cdef inline void _add_cells(
    const cell_t* cells, Conditional tails, const int32_t* new_labels, const uint32_t* slots, Merged merged
) noexcept nogil:
    cdef size_t at, row, place
    cdef int64_t gain
    cdef int64_t* columns = merged.columns - 1
    if cell_t is not PlainCell:
        for at in range(tails.kept_count):
            place = tails.kept[at]
            columns[slots[tails.rows[place]] * merged.stride + new_labels[cells[place].label]] += cells[place].weight
    for row in range(merged.count):
        columns, gain = merged.columns + row * merged.stride, 0
        for at in range(merged.stride // 4):
            for place in range(4):
                gain += max(columns[4 * at + place], 0) if cell_t is UtilityCell else columns[4 * at + place]
        merged.reach[row] = merged.bases[row] + gain
