# The walk over merged rows. Rows with the same candidates are one, since a pattern takes all or none.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from ..common.arena cimport take
from .bar cimport SUPPORT, UTILITY
from .bounds cimport promising
from ..common.intrinsics cimport add_columns, bit, bit_count, bit_length, lowest_bit, sum_by_bit
from .levels cimport MASK_BITS, Level, Merged, Walk, add_perfect, worth_walking

cdef enum:
    CHILD_WORK = 30
    TABLE_BITS = 22  # of the largest table that finds equal masks

# Rows on their way into a level. `sources` are their places in the level above.
cdef struct Rows:
    size_t count
    uint32_t* sources
    uint64_t* masks
    int32_t* counts
    int64_t* bases
    int64_t* reach


cdef inline int extend_merged(Walk* walk, Level* level, int32_t label, Level* child) except -1 nogil:
    """Describe the child's family, and build its level if that is worth walking. Returns whether it is."""
    cdef Merged* parent = &level.merged
    cdef int position = label - level.first
    if not parent.candidates & bit(position):
        return False
    cdef Rows rows
    _pick(walk, level, position, &rows)
    if walk.family.support < walk.floor.support or not promising(walk, rows.reach, rows.counts, rows.count):
        walk.family.support = 0
        return False

    cdef uint64_t perfect = 0
    cdef uint64_t kept = _frequent_bits(walk, &rows, parent.candidates, &perfect)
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
    cdef uint32_t* slots = merge_rows(walk, &rows, kept, level.first - 1 + bit_length(kept | perfect), child)
    child.merged.perfect = perfect
    _add_rows(rows, slots, level.merged, child.merged)
    return True


cdef inline void _add_rows(Rows rows, const uint32_t* slots, Merged parent, Merged child) noexcept nogil:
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


cdef inline int _make_rows(Walk* walk, Rows* rows, size_t most) except -1 nogil:
    rows.sources = <uint32_t*> take(&walk.scratch, most * sizeof(uint32_t))
    rows.masks = <uint64_t*> take(&walk.scratch, most * sizeof(uint64_t))
    rows.counts = <int32_t*> take(&walk.scratch, most * sizeof(int32_t))
    rows.bases = <int64_t*> take(&walk.scratch, most * sizeof(int64_t))
    rows.reach = <int64_t*> take(&walk.scratch, most * sizeof(int64_t))
    return 0


cdef inline uint32_t* merge_rows(Walk* walk, Rows* rows, uint64_t kept, size_t width, Level* level) except NULL nogil:
    """Make the level's rows, with weights of 0, and return the slot that each given row went to."""
    cdef Merged* merged = &level.merged
    cdef uint32_t* slots = <uint32_t*> take(&walk.scratch, rows.count * sizeof(uint32_t))
    level.is_merged = True
    merged.candidates, merged.perfect = kept, 0
    merged.masks = <uint64_t*> take(&walk.lists, (rows.count + 1) * sizeof(uint64_t))
    merged.count = _find_slots(walk, rows, kept, merged.masks, slots)
    merged.stride = 0 if walk.measure == SUPPORT else (width + 3) & ~3

    cdef size_t count = merged.count
    cdef size_t size = count * ((2 + merged.stride) * sizeof(int64_t) + sizeof(int32_t))
    merged.columns = <int64_t*> memset(take(&walk.lists, size), 0, size)
    merged.bases = merged.columns + count * merged.stride
    merged.reach = merged.bases + count
    merged.counts = <int32_t*> (merged.reach + count)
    walk.work += rows.count * (4 + merged.stride // 4)
    return slots


cdef inline size_t _find_slots(
    Walk* walk, Rows* rows, uint64_t kept, uint64_t* masks, uint32_t* slots
) except 0 nogil:
    """Give equal masks the slot of their first row, without a branch. A collision only leaves rows unmerged."""
    cdef int bits = min(bit_length(rows.count) + 3, <int> TABLE_BITS)
    cdef uint64_t spread = <uint64_t> 0x9E3779B97F4A7C15
    if bit_length(kept) <= bits:
        bits = bit_length(kept)
        spread = bit(64 - bits)  # then the mask itself is the place
    cdef uint32_t* table = <uint32_t*> take(&walk.scratch, sizeof(uint32_t) << bits)
    cdef uint64_t* given = rows.masks
    cdef uint64_t mask
    cdef size_t row, leader, count = 0, total = rows.count
    for row in range(total):
        given[total - 1 - row] &= kept
        table[given[total - 1 - row] * spread >> (64 - bits)] = total - 1 - row
    for row in range(total):
        mask = given[row]
        leader = table[mask * spread >> (64 - bits)]
        leader += (row - leader) & -<size_t> (given[leader] != mask)
        masks[count], slots[row] = mask, count
        slots[row] = slots[leader]
        count += leader == row
    return count


cdef inline int _pick(Walk* walk, Level* level, int position, Rows* rows) except -1 nogil:
    """Take the rows that have this candidate, move its weight into their base, and pass it."""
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
    cdef Rows picked = rows[0]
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
cdef inline int64_t _frequent_bits(Walk* walk, Rows* rows, uint64_t candidates, uint64_t* perfect) except -1 nogil:
    """The candidates that stay candidates under the child. Those in all its rows go to `perfect`."""
    cdef int32_t supports[MASK_BITS]
    cdef int position, bits = bit_length(candidates)
    cdef uint64_t kept = 0, everywhere = 0
    sum_by_bit(rows.masks, rows.counts, rows.count, bits, supports)
    for position in range(bits):
        kept |= <uint64_t> (supports[position] >= walk.floor.support) << position
        everywhere |= <uint64_t> (supports[position] == walk.family.support) << position
    perfect[0] = everywhere & candidates
    kept &= candidates & ~everywhere
    if kept and walk.measure == UTILITY and walk.floor.weight > 0:
        kept &= _weighty_bits(walk, rows, bits)
    return kept


cdef inline int64_t _weighty_bits(Walk* walk, Rows* rows, int bits) except -1 nogil:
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


cdef inline void _sum_perfect(Walk* walk, const Level* level, const Rows* rows, uint64_t perfect) noexcept nogil:
    cdef int32_t label
    for label in range(1, level.first):
        add_perfect(walk, level.items[label], _column_sum(level, rows, label))
    while perfect:
        label = level.first + lowest_bit(perfect)
        add_perfect(walk, level.items[label], _column_sum(level, rows, label))
        perfect &= perfect - 1
    walk.work += walk.family.perfect_count * rows.count // 2


cdef inline int64_t _column_sum(const Level* level, const Rows* rows, int32_t label) noexcept nogil:
    cdef const int64_t* column = level.merged.columns + label - 1
    cdef size_t row, stride = level.merged.stride
    cdef int64_t total = 0
    for row in range(rows.count if stride else 0):
        total += column[rows.sources[row] * stride]
    return total


cdef inline void _lower_reach(const Level* level, Rows* rows, int position) noexcept nogil:
    cdef const int64_t* column = level.merged.columns + level.first - 1 + position
    cdef size_t row, stride = level.merged.stride
    for row in range(rows.count):
        rows.reach[row] -= max(column[rows.sources[row] * stride], 0)
