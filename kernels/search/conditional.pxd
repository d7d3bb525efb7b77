# A child's conditional database: the tails that follow its entries, copied out of the level above once.
# All further steps are flat passes over this copy, with no branch that depends on the data.

from libc.stdint cimport int32_t, int64_t, uint32_t

from ..common.arena cimport take
from ..common.intrinsics cimport RUN, copy_run, prefetch
from .layout cimport Entry, PlainCell, cell_t, weight_of
from .levels cimport Walk

cdef enum:
    AHEAD = 24  # entries between asking for a row and copying it; the lists end in as many spare ones

# The tails of one child. Their cells are in a separate array of their own type, without the rows' base cells.
cdef struct Conditional:
    size_t count  # of cells
    uint32_t* rows  # by cell: its row, which is the place of the row's entry in the child's list
    int64_t* bases  # by row: the weight of the child's prefix
    size_t kept_count
    uint32_t* kept  # the places of the cells that stay under the child, once `keep_cells` has run


cdef inline cell_t* copy_tails(
    Walk* walk, const cell_t* cells, const Entry* entries, Conditional* tails
) except NULL nogil:
    """Copy the child's tails to the scratch arena, and return their cells.

    It needs the family's support, and sets the family's weight.
    """
    cdef size_t row, count = 0, support = walk.family.support
    for row in range(support):
        count += entries[row].tail - 1
    cdef cell_t* copy = <cell_t*> take(&walk.scratch, (count + RUN) * sizeof(cell_t))
    cdef uint32_t* rows = <uint32_t*> take(&walk.scratch, (count + RUN) * sizeof(uint32_t))
    cdef int64_t* bases = <int64_t*> take(&walk.scratch, support * sizeof(int64_t))
    tails.count, tails.rows, tails.bases = count, rows, bases

    cdef const cell_t* cell
    cdef size_t tail, at = 0
    cdef int64_t base, total = 0
    for row in range(support):
        cell = cells + entries[row + AHEAD].position
        prefetch(cell)
        prefetch(<const char*> cell + 64)
        prefetch(cell + entries[row + AHEAD].tail)
        cell, tail = cells + entries[row].position, entries[row].tail
        if cell_t is not PlainCell:
            base = weight_of(cell) + weight_of(cell + tail)
            bases[row] = base
            total += base
        copy_run(copy + at, cell + 1, sizeof(cell_t), tail - 1, rows + at, row)
        at += tail - 1
    walk.family.weight = total
    return copy


cdef inline int64_t prefix_weight(const cell_t* cells, const Entry* entries, size_t support) noexcept nogil:
    """The weight that `copy_tails` sets, for a child that needs no tails."""
    cdef const cell_t* cell
    cdef size_t row
    cdef int64_t total = 0
    if cell_t is not PlainCell:
        for row in range(support):
            cell = cells + entries[row + AHEAD].position
            prefetch(cell)
            prefetch(cell + entries[row + AHEAD].tail)
            cell = cells + entries[row].position
            total += weight_of(cell) + weight_of(cell + entries[row].tail)
    return total


cdef inline int keep_cells(Walk* walk, const cell_t* cells, Conditional* tails, int32_t least) except -1 nogil:
    """List in `tails.kept` the cells whose labels have at least this support in `walk.supports`."""
    cdef uint32_t* kept = <uint32_t*> take(&walk.scratch, (tails.count + 1) * sizeof(uint32_t))
    cdef const int32_t* supports = walk.supports
    cdef size_t at, count = 0
    for at in range(tails.count):
        kept[count] = at
        count += <uint32_t> (least - 1 - supports[cells[at].label]) >> 31  # a shorter chain than a comparison
    tails.kept, tails.kept_count = kept, count
    return 0
