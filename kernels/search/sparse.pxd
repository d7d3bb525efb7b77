# The walk over sparse rows. A child copies its rows' tails out of the level once, keeps the cells of
# the items that are frequent there, and then indexes or merges them.

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from ..common.arena cimport take
from .bounds cimport promising
from ..common.intrinsics cimport copy_lines, prefetch
from .layout cimport BASE, Entry, PlainCell, cell_t, index_cells, reach_of_rows, reach_within, weight_of
from .levels cimport Level, Walk, add_perfect, worth_walking
from .masking cimport merge_cells
from .survivors cimport Survivors, choose_survivors, forget_supports, keep_survivors, label_child

cdef enum:
    AHEAD = 24  # entries between asking for a row and copying it; the lists end in as many spare ones
    CHILD_WORK = 60
    LONG_ROW = 16  # times the items that a pattern can still take


cdef inline int extend_sparse(
    Walk* walk, const cell_t* cells, const Level* level, int32_t label, Level* child
) except -1 nogil:
    """Describe the child's family, and build its level if that is worth walking. Returns whether it is."""
    cdef const Entry* entries = level.sparse.entries + level.sparse.starts[label]
    cdef int64_t support = level.sparse.starts[label + 1] - level.sparse.starts[label]
    if support < walk.floor.support or level.sparse.reach[label] < walk.floor.weight:  # lubuo
        return False

    cdef size_t count = _tail_cells(entries, support)
    cdef cell_t* tails = <cell_t*> take(&walk.scratch, count * sizeof(cell_t))
    walk.family.support, walk.family.weight = support, _copy_tails(cells, entries, support, tails)
    walk.work += CHILD_WORK + 4 * support + 2 * count
    if walk.family.length >= walk.max_length:
        return False

    cdef Survivors survivors
    choose_survivors(walk, tails, count, label, &survivors)
    if not survivors.perfect and not worth_walking(walk, survivors.candidates):
        forget_supports(walk, tails, count, label)
        return False
    cdef cell_t* kept = <cell_t*> take(&walk.lists, (_kept_cells(&survivors, support) + 1) * sizeof(cell_t))
    cdef uint32_t* ends = label_child(walk, level, &survivors, child)
    forget_supports(walk, tails, count, label)
    count = keep_survivors(walk, tails, count, &survivors, kept)
    walk.work += 4 * count
    if survivors.merge:
        return merge_cells(walk, kept, count, child) and worth_walking(walk, survivors.candidates)
    if survivors.perfect:
        _sum_perfect(walk, kept, count, child)
    return worth_walking(walk, survivors.candidates) and index_child(walk, kept, count, ends, child)


cdef inline size_t _tail_cells(const Entry* entries, size_t support) noexcept nogil:
    cdef size_t at, count = 0
    for at in range(support):
        count += entries[at].tail
    return count


cdef inline size_t _kept_cells(const Survivors* survivors, int64_t support) noexcept nogil:
    return survivors.entries + (survivors.perfect + 1) * support


cdef inline int64_t _copy_tails(
    const cell_t* cells, const Entry* entries, size_t support, cell_t* tails
) noexcept nogil:
    """Copy what follows each entry, with the entry's weight added to the base. Returns the bases' sum."""
    cdef const cell_t* cell
    cdef size_t at, tail
    cdef int64_t base, total = 0
    for at in range(support):
        cell = cells + entries[at + AHEAD].position
        prefetch(cell)
        prefetch(<const char*> cell + 64)
        prefetch(cell + entries[at + AHEAD].tail)
        cell, tail = cells + entries[at].position, entries[at].tail
        copy_lines(tails, cell + 1, tail * sizeof(cell_t))
        tails += tail
        if cell_t is not PlainCell:
            base = weight_of(cell) + weight_of(cell + tail)
            (tails - 1).weight = base
            total += base
    return total


cdef inline void _sum_perfect(Walk* walk, const cell_t* cells, size_t count, const Level* child) noexcept nogil:
    cdef int64_t* sums = walk.sums
    cdef size_t at
    cdef int32_t label
    if cell_t is not PlainCell:
        for at in range(count):
            sums[cells[at].label] += cells[at].weight if cells[at].label != BASE else 0
    for label in range(1, child.first):
        add_perfect(walk, child.items[label], sums[label])
    memset(sums, 0, child.end * sizeof(int64_t))


cdef inline int index_child(Walk* walk, cell_t* cells, size_t count, uint32_t* ends, Level* child) except -1 nogil:
    """Build the child's CUO-ILs over its rows, if they are promising."""
    cdef int64_t* reach
    cdef size_t first_cells
    if cell_t is not PlainCell:
        reach = <int64_t*> take(&walk.scratch, (walk.family.support + 1) * sizeof(int64_t))
        # Most children are promising by their first rows alone.
        first_cells = 64 * walk.floor.support
        if count < 2 * first_cells or not promising(walk, reach, NULL, reach_of_rows(cells, first_cells, reach)):
            if not promising(walk, reach, NULL, reach_of_rows(cells, count, reach)):
                return False
        if not _promising_within_length(walk, cells, count, reach):
            return False
    if child.first > 1:
        _put_perfect_last(walk, cells, count, child.first)
    cdef Entry* entries = <Entry*> take(&walk.lists, (ends[child.end] + AHEAD) * sizeof(Entry))
    reach = <int64_t*> take(&walk.lists, child.end * sizeof(int64_t))
    memset(reach, 0, child.end * sizeof(int64_t))
    index_cells(cells, 0, count, entries, ends, reach)
    child.is_merged = False
    child.sparse.cells, child.sparse.entries, child.sparse.starts, child.sparse.reach = cells, entries, ends, reach
    return True


cdef inline int _promising_within_length(Walk* walk, const cell_t* cells, size_t count, int64_t* reach) except -1 nogil:
    """A limit on the length leaves a pattern only each row's heaviest items. That is worth a pass if rows are long."""
    cdef int64_t room = walk.max_length - walk.family.length
    if walk.floor.weight <= 0 or room > <int64_t> count // (LONG_ROW * walk.family.support):
        return True
    cdef int64_t* best = <int64_t*> memset(take(&walk.scratch, room * sizeof(int64_t)), 0, room * sizeof(int64_t))
    walk.work += 2 * count
    return promising(walk, reach, NULL, reach_within(cells, count, room, best, reach))


cdef inline int _put_perfect_last(Walk* walk, cell_t* cells, size_t count, int32_t first) except -1 nogil:
    """Then they are in the tail of every candidate, where each child finds them perfect again."""
    cdef cell_t* perfect = <cell_t*> take(&walk.scratch, first * sizeof(cell_t))
    cdef size_t at, out = 0
    cdef int32_t label
    for at in range(count):
        if cells[at].label >= first:
            cells[out] = cells[at]
            out += 1
            continue
        perfect[cells[at].label] = cells[at]
        if cells[at].label == BASE:
            for label in range(first - 1, -1, -1):
                cells[out] = perfect[label]
                out += 1
    return 0
