# From sparse rows to merged ones, once a child has few enough candidates.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..common.arena cimport take
from .bounds cimport promising
from .layout cimport BASE, PlainCell, UtilityCell, cell_t
from .levels cimport MASK_BITS, Level, Merged, Walk, add_perfect
from .merged cimport Rows, merge_rows


cdef inline int merge_cells(Walk* walk, const cell_t* cells, size_t count, Level* child) except -1 nogil:
    """Turn the child's rows into merged ones, and return whether they are promising."""
    cdef Rows rows
    rows.masks = <uint64_t*> take(&walk.scratch, (walk.family.support + 1) * sizeof(uint64_t))
    rows.count = _mask_rows(cells, count, child.first, rows.masks)
    cdef uint64_t candidates = ~(<uint64_t> 0) >> (MASK_BITS - (child.end - child.first))
    cdef const uint32_t* slots = merge_rows(walk, &rows, candidates, child.end, child)
    cdef Merged merged = child.merged
    cdef size_t at
    cdef int64_t weight
    cdef uint32_t label, spare = child.end - 1  # a column past the last label's, where the bases are summed
    for at in range(rows.count):
        merged.counts[slots[at]] += 1
    if cell_t is not PlainCell:
        for at in range(count):
            label = cells[at].label
            merged.columns[slots[0] * merged.stride + min(label - 1, spare)] += cells[at].weight
            slots += label == BASE
        _sum_rows(cells, merged, spare)
    for label in range(1, child.first):
        weight = 0
        for at in range(merged.count if merged.stride else 0):
            weight += merged.columns[at * merged.stride + label - 1]
        add_perfect(walk, child.items[label], weight)
    return promising(walk, merged.reach, merged.counts, merged.count)


cdef inline size_t _mask_rows(const cell_t* cells, size_t count, int32_t first, uint64_t* masks) noexcept nogil:
    cdef size_t at, rows = 0
    cdef uint64_t running = 0, before = 0
    cdef int32_t label
    for at in range(count):
        label = cells[at].label
        running ^= <uint64_t> (label >= first) << ((label - first) & (MASK_BITS - 1))
        masks[rows] = running
        rows += label == BASE
    for at in range(rows):
        masks[at], before = masks[at] ^ before, masks[at]
    return rows


cdef inline void _sum_rows(const cell_t* kind, Merged merged, size_t spare) noexcept nogil:
    cdef size_t row, at
    cdef int64_t gain
    cdef const int64_t* columns
    for row in range(merged.count):
        columns, gain = merged.columns + row * merged.stride, 0
        for at in range(spare):
            gain += max(columns[at], 0) if cell_t is UtilityCell else columns[at]
        merged.bases[row], merged.reach[row] = columns[spare], columns[spare] + gain
