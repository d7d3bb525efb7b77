# Which items stay under a child of a sparse level, and under which labels. Each step is one flat
# pass over the child's tails, with no branch that depends on the data.

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from ..common.arena cimport take
from ..common.intrinsics cimport count_smaller
from .layout cimport BASE, UtilityCell, cell_t, reach_of_rows
from .levels cimport MASK_BITS, Level, Walk

cdef enum:
    ALWAYS_MERGED = 12  # candidates
    MERGED_FILL = 8  # more candidates are merged if a row has one in this many of them

cdef struct Survivors:
    int32_t* labels  # in the level above: the perfect ones, and then the candidates, in their new order
    int32_t perfect, candidates
    int64_t entries  # of the candidates
    bint merge


cdef inline int choose_survivors(
    Walk* walk, const cell_t* tails, size_t count, int32_t label, Survivors* chosen
) except -1 nogil:
    """Count the tails' labels into `walk.supports`, and order the frequent ones."""
    cdef int32_t* supports = walk.supports
    cdef int32_t* frequent = walk.frequent
    cdef int32_t other, found = 0, least = walk.floor.support
    cdef size_t at
    if count > <size_t> label:
        for at in range(count):
            supports[tails[at].label] += 1
        for other in range(1, label):
            frequent[found] = other
            found += supports[other] >= least
    else:
        supports[BASE] = least  # so that it never arrives there
        for at in range(count):
            other = tails[at].label
            supports[other] += 1
            frequent[found] = other
            found += supports[other] == least
        _sort_labels(walk, found, label)
    if cell_t is UtilityCell:
        if found and walk.floor.weight > 0:
            found = _keep_weighty(walk, tails, count, found)
    return _order(walk, found, chosen)


cdef inline uint32_t* label_child(
    Walk* walk, const Level* level, const Survivors* survivors, Level* child
) except NULL nogil:
    """Give the child its labels, and return where each one's list would end."""
    child.first = 1 + survivors.perfect
    child.end = child.first + survivors.candidates
    cdef int32_t* items = <int32_t*> take(&walk.lists, child.end * sizeof(int32_t))
    cdef uint32_t* ends = <uint32_t*> take(&walk.lists, (child.end + 1) * sizeof(uint32_t))
    cdef int32_t label, old
    ends[BASE] = 0
    cdef uint32_t end = 1
    for label in range(1, child.end):
        old = survivors.labels[label - 1]
        walk.new_labels[old] = label + 1
        items[label] = level.items[old]
        end += walk.supports[old]
        ends[label] = end
    ends[child.end] = end
    child.items = items
    return ends


cdef inline void forget_supports(Walk* walk, const cell_t* tails, size_t count, int32_t label) noexcept nogil:
    cdef int32_t* supports = walk.supports
    cdef size_t at
    if 12 * count > <size_t> label:
        memset(supports, 0, label * sizeof(int32_t))
    else:
        for at in range(count):
            supports[tails[at].label] = 0


cdef inline size_t keep_survivors(
    Walk* walk, const cell_t* tails, size_t count, const Survivors* survivors, cell_t* kept
) noexcept nogil:
    """Copy the survivors' cells under their new labels, with the bases. Returns how many cells that is."""
    cdef int32_t* new_labels = walk.new_labels  # each one higher, so that 0 leaves a cell out
    cdef int32_t label
    cdef size_t at, out = 0, opened = 0
    new_labels[BASE] = BASE + 1
    for at in range(count):
        label = new_labels[tails[at].label]
        kept[out] = tails[at]
        kept[out].label = label - 1
        out += _positive(label)
    count, out = out, 0
    if not survivors.perfect and survivors.entries < 2 * walk.family.support:  # many rows are empty: drop them
        for at in range(count):
            label = kept[at].label
            kept[out] = kept[at]
            out += _positive(label) | opened
            opened = _positive(label)
        count = out
    for label in range(survivors.perfect + survivors.candidates):
        new_labels[survivors.labels[label]] = 0
    return count


cdef inline uint32_t _positive(int32_t label) noexcept nogil:
    """As a shift, which is a shorter chain from one cell to the next than a comparison."""
    return <uint32_t> -label >> 31


cdef inline int _sort_labels(Walk* walk, int32_t found, int32_t end) except -1 nogil:
    cdef int32_t at, place = 0
    if <int64_t> found * found > 16 * <int64_t> end:
        for at in range(1, end):
            walk.frequent[place] = at
            place += walk.supports[at] >= walk.floor.support
    elif found > 1:
        _sort_by(walk, walk.frequent, walk.frequent, found)
    return 0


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


cdef inline int32_t _keep_weighty(Walk* walk, const cell_t* tails, size_t count, int32_t found) except -1 nogil:
    """Two-Phase's bound within the child: keep the labels whose rows reach the threshold together."""
    cdef int64_t* reach = <int64_t*> take(&walk.scratch, (walk.family.support + 1) * sizeof(int64_t))
    cdef size_t at, row = 0
    cdef int32_t index, kept = 0
    reach_of_rows(tails, count, reach)
    for at in range(count):
        walk.sums[tails[at].label] += max(reach[row], 0) if tails[at].label != BASE else 0
        row += tails[at].label == BASE
    for index in range(found):
        walk.frequent[kept] = walk.frequent[index]
        kept += walk.sums[walk.frequent[index]] >= walk.floor.weight
    for at in range(count):
        walk.sums[tails[at].label] = 0
    return kept


cdef inline int _order(Walk* walk, int32_t found, Survivors* chosen) except -1 nogil:
    """Put the perfect labels first. Sparse rows keep their order; merged ones take the most frequent first."""
    cdef int32_t* labels = <int32_t*> take(&walk.scratch, (found + 1) * sizeof(int32_t))
    cdef int32_t* frequent = walk.frequent
    cdef int32_t keys[MASK_BITS + 16]
    cdef int32_t at, label, support, perfect = 0, candidates = 0
    cdef int64_t entries = 0
    for at in range(found):
        label = frequent[at]
        support = walk.supports[label]
        labels[perfect] = frequent[candidates] = label
        perfect += support == walk.family.support
        candidates += support != walk.family.support
        entries += support
    entries -= perfect * walk.family.support
    chosen[0] = Survivors(labels, perfect, candidates, entries, False)
    if 0 < candidates <= MASK_BITS:
        chosen.merge = candidates <= ALWAYS_MERGED or entries * MERGED_FILL >= walk.family.support * candidates
    if chosen.merge and candidates > 1:
        for at in range(candidates):
            keys[at] = at - MASK_BITS * min(walk.supports[frequent[at]], (1 << 24) - 1)
        _sort_by(walk, frequent, keys, candidates)
    for at in range(candidates):
        labels[perfect + at] = frequent[at]
    return 0
