# The walk over merged rows.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..common.arena cimport take
from ..common.intrinsics cimport add_columns, bit, bit_count, bit_length, lowest_bit, sum_by_bit
from .bounds cimport promising
from .conflicts cimport conflicting_bits, contested_bits
from .levels cimport MASK_BITS, Level, Merged, Walk, add_perfect, least_support, perfect_support, worth_walking
from .merging cimport merge_rows
from .threshold cimport SUPPORT, UTILITY

cdef enum:
    CHILD_WORK = 30

# Rows on their way into a level. `sources` are their places in the level above.
cdef struct Picked:
    size_t count
    uint32_t* sources
    uint64_t* masks
    int32_t* counts
    int64_t* bases
    int64_t* reach


cdef inline int extend_merged(Walk* walk, Level* level, int32_t label, Level* child) except -1 nogil:
    """Describe the child's family, and build its level if that is worth walking. Returns whether it is.

    Needs the family's length, and both arenas at their marks. It takes this candidate and all higher ones out of
    the level's `candidates` and `reach`, so a level is walked downwards and only once.
    """
    cdef Merged* parent = &level.merged
    cdef int position = label - level.first
    if not parent.candidates & bit(position):
        return False
    cdef Picked rows
    _pick(walk, level, position, &rows)
    cdef bint frequent = walk.family.support >= walk.floor.support
    if not frequent or (parent.candidates and not promising(walk, rows.reach, rows.counts, rows.count)):
        walk.family.support = 0
        return False

    cdef uint64_t contested, perfect = 0, allowed = parent.candidates
    if walk.extents:
        allowed &= ~conflicting_bits(walk.extents, level.items[label], level.items + level.first, allowed)
    cdef uint64_t kept = _frequent_bits(walk, &rows, allowed, &perfect) if allowed else 0
    if walk.extents:
        contested = contested_bits(walk.extents, level.items + level.first, perfect, kept)
        kept, perfect = kept | contested, perfect & ~contested
    cdef uint64_t dropped = parent.candidates & ~kept & ~perfect
    perfect |= parent.perfect
    _sum_perfect(walk, level, &rows, perfect)
    if not worth_walking(walk, bit_count(kept)):
        return False
    if dropped and walk.measure != SUPPORT:
        while dropped:
            _lower_reach(level, &rows, lowest_bit(dropped))
            dropped &= dropped - 1
        if not promising(walk, rows.reach, rows.counts, rows.count):
            return False

    child.first, child.end, child.items = level.first, level.first + bit_length(kept), level.items
    cdef size_t width = level.first - 1 + bit_length(kept | perfect)
    cdef uint32_t* slots = merge_rows(walk, rows.masks, rows.count, kept, width, child)
    child.merged.perfect = perfect
    _add_rows(rows, slots, level.merged, child.merged)
    return True


cdef inline void _add_rows(Picked rows, const uint32_t* slots, Merged parent, Merged child) noexcept nogil:
    cdef size_t row, slot
    cdef const int64_t* source
    for row in range(rows.count):
        slot = slots[row]
        child.counts[slot] += rows.counts[row]
        if child.stride:
            child.bases[slot] += rows.bases[row]
            child.reach[slot] += rows.reach[row]
            source = parent.columns + rows.sources[row] * parent.stride
            add_columns(child.columns + slot * child.stride, source, child.stride)


cdef inline int _make_rows(Walk* walk, Picked* rows, size_t most) except -1 nogil:
    most = (most + 3) & ~3
    rows.masks = <uint64_t*> take(&walk.scratch, most * (3 * sizeof(int64_t) + 2 * sizeof(int32_t)))
    rows.bases = <int64_t*> (rows.masks + most)
    rows.reach = rows.bases + most
    rows.counts = <int32_t*> (rows.reach + most)
    rows.sources = <uint32_t*> (rows.counts + most)
    return 0


cdef inline int _pick(Walk* walk, Level* level, int position, Picked* rows) except -1 nogil:
    """Pick the rows that have this candidate, move its weight into their base, and mark it as passed."""
    cdef Merged parent = level.merged
    cdef uint64_t skipped = parent.candidates & ~(bit(position) | (bit(position) - 1))
    cdef const int64_t* column
    cdef size_t row, source, count = 0
    cdef int64_t weight, base, reach, support = 0, total = 0
    while skipped and parent.stride:  # candidates that other tasks walk
        column = parent.columns + level.first - 1 + lowest_bit(skipped)
        for row in range(parent.count):
            parent.reach[row] -= max(column[row * parent.stride], 0)
        skipped &= skipped - 1
    level.merged.candidates &= bit(position) - 1

    _make_rows(walk, rows, parent.count + 1)
    cdef Picked picked = rows[0]
    for row in range(parent.count):
        picked.sources[count] = row
        count += parent.masks[row] >> position & 1
    column = parent.columns + level.first - 1 + position
    for row in range(count):
        source = picked.sources[row]
        picked.masks[row], picked.counts[row] = parent.masks[source], parent.counts[source]
        support += picked.counts[row]
        if parent.stride:
            weight = column[source * parent.stride]
            base, reach = parent.bases[source] + weight, parent.reach[source] - max(weight, 0)
            parent.reach[source], picked.bases[row], picked.reach[row] = reach, base, reach + weight
            total += base
    rows.count = count
    walk.family.support, walk.family.weight = support, total
    walk.work += CHILD_WORK + parent.count // 2 + 2 * count
    return 0


# A child's own bit is never among its candidates, so these two have the sign bit free for an error.
cdef inline int64_t _frequent_bits(Walk* walk, Picked* rows, uint64_t candidates, uint64_t* perfect) except -1 nogil:
    """The candidates that stay candidates under the child. Those in all its rows go to `perfect`."""
    cdef int32_t supports[MASK_BITS]
    cdef int position, bits = bit_length(candidates)
    cdef int32_t least = least_support(walk), most = perfect_support(walk)
    cdef uint64_t kept = 0, everywhere = 0
    sum_by_bit(rows.masks, rows.counts, rows.count, bits, supports)
    for position in range(bits):
        kept |= <uint64_t> (supports[position] >= least) << position
        everywhere |= <uint64_t> (supports[position] == most) << position
    perfect[0] = everywhere & candidates
    kept &= candidates & ~everywhere
    if kept and walk.measure == UTILITY and walk.floor.weight > 0 and walk.techniques.dropping_infrequent:
        kept &= _weighty_bits(walk, rows, bits)
    return kept


cdef inline int64_t _weighty_bits(Walk* walk, Picked* rows, int bits) except -1 nogil:
    """Two-Phase's bound within the child: the candidates whose rows reach the threshold together."""
    cdef int32_t* amounts = <int32_t*> take(&walk.scratch, rows.count * sizeof(int32_t))
    cdef int32_t sums[MASK_BITS]
    cdef int64_t total = 0
    cdef size_t row
    cdef int position
    cdef uint64_t weighty = 0
    for row in range(rows.count):
        total += max(rows.reach[row], 0)
    cdef int shift = max(0, bit_length(total) - 29)
    for row in range(rows.count):
        amounts[row] = (max(rows.reach[row], 0) + <int64_t> bit(shift) - 1) >> shift
    sum_by_bit(rows.masks, amounts, rows.count, bits, sums)
    for position in range(bits):
        weighty |= <uint64_t> (sums[position] >= walk.floor.weight >> shift) << position
    return weighty


cdef inline void _sum_perfect(Walk* walk, const Level* level, const Picked* rows, uint64_t perfect) noexcept nogil:
    cdef int32_t label
    for label in range(1, level.first):
        add_perfect(walk, level.items[label], _column_sum(level, rows, label))
    while perfect:
        label = level.first + lowest_bit(perfect)
        add_perfect(walk, level.items[label], _column_sum(level, rows, label))
        perfect &= perfect - 1
    walk.work += walk.family.perfect_count * rows.count // 2


cdef inline int64_t _column_sum(const Level* level, const Picked* rows, int32_t label) noexcept nogil:
    cdef const int64_t* column = level.merged.columns + label - 1
    cdef size_t row, stride = level.merged.stride
    cdef int64_t total = 0
    for row in range(rows.count if stride else 0):
        total += column[rows.sources[row] * stride]
    return total


cdef inline void _lower_reach(const Level* level, Picked* rows, int position) noexcept nogil:
    cdef const int64_t* column = level.merged.columns + level.first - 1 + position
    cdef size_t row, stride = level.merged.stride
    for row in range(rows.count):
        rows.reach[row] -= max(column[rows.sources[row] * stride], 0)
