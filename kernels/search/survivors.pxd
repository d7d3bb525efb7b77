# Which items stay under a child of a sparse level, and under which labels.

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from ..common.arena cimport take
from ..common.intrinsics cimport at_least, bit, count_smaller, lowest_bit
from .conditional cimport Conditional
from .conflicts cimport conflict
from .layout cimport UtilityCell, cell_t, gain_of
from .levels cimport MASK_BITS, Level, Walk, least_support, perfect_support

cdef enum:
    ALWAYS_MERGED = 12  # a child with at most this many candidates is always merged
    MERGED_FILL = 8  # with more candidates, it is merged if the average row has one in this many of them
    LABELS_PER_CELL = 12  # up to here, a pass over all the labels is quicker than one over the cells

cdef struct Survivors:
    int32_t* labels  # in the level above: the perfect ones, and then the candidates, in their new order
    int32_t perfect, candidates
    bint merge


cdef inline int choose_survivors(
    Walk* walk, const cell_t* cells, const Conditional* tails, const int32_t* items, int32_t end, Survivors* chosen
) except -1 nogil:
    """Order the labels below `end` that are frequent and don't conflict with it. `items` has each label's item.

    Only those labels reach `least_support` in `walk.supports`, which must be reset with `forget_supports`.
    """
    cdef int32_t found = _count(walk, cells, tails.count, end, least_support(walk))
    if walk.extents:
        found = _keep_compatible(walk, items, end, found)
    if cell_t is UtilityCell:
        if found and walk.floor.weight > 0 and walk.techniques.dropping_infrequent:
            found = _keep_weighty(walk, cells, tails[0], end, found)
    return _order(walk, items, found, chosen)


cdef inline int label_child(Walk* walk, const Level* level, const Survivors* survivors, Level* child) except -1 nogil:
    """Give the child its labels, and set `walk.new_labels` and `walk.bits` for the survivors."""
    child.first = 1 + survivors.perfect
    child.end = child.first + survivors.candidates
    cdef int32_t* items = <int32_t*> take(&walk.lists, child.end * sizeof(int32_t))
    cdef int32_t label, old
    for label in range(1, child.end):
        old = survivors.labels[label - 1]
        walk.new_labels[old], items[label] = label, level.items[old]
        walk.bits[old] = <uint64_t> (label >= child.first) << ((label - child.first) & (MASK_BITS - 1))
    child.items = items
    return 0


cdef inline void forget_supports(Walk* walk, const cell_t* cells, size_t count, int32_t end) noexcept nogil:
    cdef int32_t* supports = walk.supports
    cdef size_t at
    if LABELS_PER_CELL * count > <size_t> end:
        memset(supports, 0, end * sizeof(int32_t))
    else:
        for at in range(count):
            supports[cells[at].label] = 0


cdef inline int32_t _count(Walk* walk, const cell_t* cells, size_t count, int32_t end, int32_t least) except -1 nogil:
    """Count the labels into `walk.supports`, list the frequent ones in `walk.frequent`, and return their number."""
    cdef int32_t* supports = walk.supports
    cdef int32_t* frequent = walk.frequent
    cdef int32_t label, found = 0
    cdef size_t at
    cdef uint64_t hits
    if LABELS_PER_CELL * count > <size_t> end:
        for at in range(count):
            supports[cells[at].label] += 1
    else:
        for at in range(count):
            label = cells[at].label
            supports[label] += 1
            frequent[found] = label
            found += supports[label] == least
        if <int64_t> found * found < 4 * <int64_t> end:  # then sorting them is quicker than finding them again
            if found > 1:
                _sort_by(walk, frequent, frequent, found)
            return found
    found = 0
    for at in range((end + 63) // 64):
        hits = at_least(supports + 64 * at, least)
        while hits:
            frequent[found] = 64 * at + lowest_bit(hits)
            found += 1
            hits &= hits - 1
    return found


cdef inline int _sort_by(Walk* walk, int32_t* labels, const int32_t* keys, int32_t count) except -1 nogil:
    cdef int32_t* places = <int32_t*> take(&walk.scratch, count * sizeof(int32_t))
    cdef int32_t at
    count_smaller(keys, count, places)
    cdef int32_t* ordered = <int32_t*> take(&walk.scratch, count * sizeof(int32_t))
    for at in range(count):
        ordered[places[at]] = labels[at]
    for at in range(count):
        labels[at] = ordered[at]
    return 0


cdef inline int32_t _keep_compatible(Walk* walk, const int32_t* items, int32_t own, int32_t found) noexcept nogil:
    """Keep the frequent labels whose items don't conflict with that of the child's `own` label."""
    cdef int32_t index, label, kept = 0
    cdef bint compatible
    for index in range(found):
        walk.frequent[kept] = label = walk.frequent[index]
        compatible = not conflict(walk.extents[items[own]], walk.extents[items[label]])
        walk.supports[label] *= compatible
        kept += compatible
    return kept


cdef inline bint _is_contested(
    const Walk* walk, const int32_t* items, int32_t label, const int32_t* others, int32_t count
) noexcept nogil:
    """Whether the label's item conflicts with that of any other of these labels."""
    cdef int32_t at
    for at in range(count):
        if others[at] != label and conflict(walk.extents[items[label]], walk.extents[items[others[at]]]):
            return True
    return False


cdef inline int32_t _keep_weighty(
    Walk* walk, const cell_t* cells, Conditional tails, int32_t end, int32_t found
) except -1 nogil:
    """Two-Phase's bound within the child: keep the labels whose rows reach the threshold together."""
    cdef size_t at, size = walk.family.support * sizeof(int64_t)
    cdef int64_t* reach = <int64_t*> memcpy(take(&walk.scratch, size), tails.bases, size)
    cdef int64_t* sums = walk.sums
    cdef int32_t index, label, kept = 0
    cdef bint weighty
    for at in range(tails.count):
        reach[tails.rows[at]] += gain_of(&cells[at])
    for at in range(tails.count):
        sums[cells[at].label] += max(reach[tails.rows[at]], 0)
    for index in range(found):
        walk.frequent[kept] = label = walk.frequent[index]
        weighty = sums[label] >= walk.floor.weight
        walk.supports[label] *= weighty
        kept += weighty
    if LABELS_PER_CELL * tails.count > 2 * <size_t> end:
        memset(sums, 0, end * sizeof(int64_t))
    else:
        for at in range(tails.count):
            sums[cells[at].label] = 0
    return kept


cdef inline int _order(Walk* walk, const int32_t* items, int32_t found, Survivors* chosen) except -1 nogil:
    """Put the perfect labels first. Sparse rows keep their order; merged ones take the most frequent first."""
    cdef int32_t* labels = <int32_t*> take(&walk.scratch, (found + 1) * sizeof(int32_t))
    cdef int32_t* frequent = walk.frequent
    cdef int32_t keys[MASK_BITS + 16]
    cdef int32_t at, label, support, perfect = 0, candidates = 0, everywhere = perfect_support(walk)
    cdef int64_t entries = 0
    cdef bint is_perfect
    for at in range(found):
        label = frequent[at]
        support = walk.supports[label]
        is_perfect = support == everywhere
        # `frequent` still has all the labels but the perfect ones so far, which conflict with none.
        if walk.extents and is_perfect:
            is_perfect = not _is_contested(walk, items, label, frequent, found)
        labels[perfect] = frequent[candidates] = label
        perfect += is_perfect
        candidates += not is_perfect
        entries += support
    entries -= perfect * walk.family.support
    chosen.labels, chosen.perfect, chosen.candidates, chosen.merge = labels, perfect, candidates, False
    if 0 < candidates <= MASK_BITS and walk.techniques.merged_rows:
        chosen.merge = candidates <= ALWAYS_MERGED or entries * MERGED_FILL >= walk.family.support * candidates
    if chosen.merge and candidates > 2:
        for at in range(candidates):
            keys[at] = at - MASK_BITS * min(walk.supports[frequent[at]], (1 << 24) - 1)
        _sort_by(walk, frequent, keys, candidates)
    for at in range(candidates):
        labels[perfect + at] = frequent[at]
    return 0
