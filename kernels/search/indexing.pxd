# From a child's tails to its CUO-ILs, in the layout of layout.pxd.

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from ..common.arena cimport take, take_zeros
from .bounds cimport promising
from .conditional cimport AHEAD, Conditional
from .layout cimport (
    BASE, Entry, PlainCell, ShareCell, cell_t, gain_of, reach_of_rows, reach_within, set_cell, weight_of
)
from .levels cimport Level, Walk, add_perfect, worth_walking
from .survivors cimport Survivors

cdef enum:
    CUT_EIGHTHS = 5  # the cut of `Sparse`, in eighths of the least occupancy
    LONG_ROW = 16  # a row is long if it has this many times the items that a pattern can still take


cdef inline int index_child(
    Walk* walk, const cell_t* cells, Conditional* tails, const Survivors* survivors, Level* child
) except -1 nogil:
    """Add the perfect items to the family, and return whether the CUO-ILs are built and worth walking.

    Needs the child's labels, their supports and the kept cells, whose order it spoils.
    """
    if survivors.perfect:
        _sum_perfect(walk, cells, tails, child)
    if not worth_walking(walk, survivors.candidates):
        return False
    if survivors.perfect:
        _put_perfect_last(walk, cells, tails, child.first)

    cdef uint32_t* ends = <uint32_t*> take(&walk.lists, (child.end + 1) * sizeof(uint32_t))
    cdef uint32_t end = 0
    cdef int32_t label
    for label in range(1, child.end):
        end += walk.supports[survivors.labels[label - 1]]
        ends[label] = end
    ends[child.end] = end
    cdef size_t room = tails.kept_count + walk.family.support
    cdef cell_t* rows = <cell_t*> take(&walk.lists, room * sizeof(cell_t))
    cdef Entry* entries = <Entry*> take(&walk.lists, (tails.kept_count + AHEAD) * sizeof(Entry))
    cdef int64_t* reach = <int64_t*> take_zeros(&walk.lists, child.end * sizeof(int64_t))
    cdef int64_t cut = walk.floor.share * CUT_EIGHTHS // 8
    cdef size_t start = _write_rows(cells, tails[0], walk.new_labels, rows, room, entries, ends)
    if cell_t is not PlainCell:
        _sum_reach(rows + start, room - start, cut, reach)
    child.is_merged, child.sparse.cut = False, cut
    child.sparse.cells, child.sparse.entries, child.sparse.starts, child.sparse.reach = rows, entries, ends, reach
    return cell_t is PlainCell or _promising_rows(walk, rows + start, room - start)


cdef inline size_t _write_rows(
    const cell_t* cells, Conditional tails, const int32_t* new_labels,
    cell_t* rows, size_t position, Entry* entries, uint32_t* ends,
) noexcept nogil:
    """Fill the rows down from `position`, and each list down from its end. Returns where the rows start."""
    cdef size_t at = tails.kept_count, place, row, last_row = <size_t> -1, tail = 0, label, opens
    while at:
        at -= 1
        place = tails.kept[at]
        row, label = tails.rows[place], <uint32_t> new_labels[cells[place].label]
        opens, last_row = row != last_row, row
        tail = (tail & (opens - 1)) + 1
        # The base stays only at the end of a row. Elsewhere the cell takes its place.
        set_cell(&rows[position - 1], BASE, 0 if cell_t is PlainCell else tails.bases[row])
        position -= 1 + opens
        set_cell(&rows[position], label, weight_of(&cells[place]))
        ends[label] -= 1
        entries[ends[label]] = Entry(position, tail)
    return position


cdef inline void _sum_reach(const cell_t* cells, size_t count, int64_t cut, int64_t* reach) noexcept nogil:
    cdef int64_t remaining = 0, inside
    cdef int32_t label
    while count:
        count -= 1
        label = cells[count].label
        inside = -<int64_t> (label != BASE)
        remaining &= inside
        if cell_t is ShareCell:
            remaining += cells[count].weight
            reach[label] += max(remaining - cut, 0)
        else:
            reach[label] += max(remaining + weight_of(&cells[count]), 0) & inside
            remaining += gain_of(&cells[count])


cdef inline int _promising_rows(Walk* walk, const cell_t* cells, size_t count) except -1 nogil:
    cdef int64_t* reach = <int64_t*> take(&walk.scratch, (walk.family.support + 1) * sizeof(int64_t))
    cdef size_t first_cells = 64 * walk.floor.support  # most children are promising by their first rows alone
    if count < 2 * first_cells or not promising(walk, reach, NULL, reach_of_rows(cells, first_cells, reach)):
        if not promising(walk, reach, NULL, reach_of_rows(cells, count, reach)):
            return False
    # A limit on the length leaves a pattern only each row's heaviest items. That is worth a pass if rows are long.
    cdef int64_t room = walk.max_length - walk.family.length
    if walk.floor.weight <= 0 or room > <int64_t> count // (LONG_ROW * walk.family.support):
        return True
    cdef int64_t* best = <int64_t*> take_zeros(&walk.scratch, room * sizeof(int64_t))
    walk.work += 2 * count
    return promising(walk, reach, NULL, reach_within(cells, count, room, best, reach))


cdef inline void _sum_perfect(
    Walk* walk, const cell_t* cells, const Conditional* tails, const Level* child
) noexcept nogil:
    cdef int64_t* sums = walk.sums
    cdef const int32_t* new_labels = walk.new_labels
    cdef const uint32_t* kept = tails.kept
    cdef size_t at
    cdef int32_t label
    if cell_t is not PlainCell:
        for at in range(tails.kept_count):
            sums[new_labels[cells[kept[at]].label]] += cells[kept[at]].weight
    for label in range(1, child.first):
        add_perfect(walk, child.items[label], sums[label])
    memset(sums, 0, child.end * sizeof(int64_t))


cdef inline int _put_perfect_last(Walk* walk, const cell_t* cells, Conditional* tails, int32_t first) except -1 nogil:
    """Move each row's perfect items to its end.

    They are then in the tail of every candidate, where each child finds them perfect again.
    """
    cdef uint32_t* perfect = <uint32_t*> take(&walk.scratch, first * sizeof(uint32_t))
    cdef uint32_t* kept = tails.kept
    cdef size_t at = 0, out = 0, held, place
    cdef uint32_t row
    cdef bint is_perfect
    for row in range(walk.family.support):
        held = 0
        while at < tails.kept_count and tails.rows[kept[at]] == row:
            is_perfect = walk.new_labels[cells[kept[at]].label] < first
            kept[out] = perfect[held] = kept[at]
            out, held, at = out + 1 - is_perfect, held + is_perfect, at + 1
        for place in range(held):
            kept[out + place] = perfect[place]
        out += held
    return 0
