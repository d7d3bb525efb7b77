# The layout of the indexed lists, global (GUO-IL) and conditional (CUO-IL).
#
# A row is a revised transaction: its cells lie side by side, by descending label, so the paper's
# "next item" and "next index" are the next cell. Label 1 is the last item of the paper's order, the
# most frequent one. Each row closes with a cell of the label BASE, which holds the prefix's weight
# in that transaction (the paper's base-list). An item's list is the array of its entries.

from libc.stdint cimport int32_t, int64_t, uint32_t

from ..common.intrinsics cimport prefetch

cdef enum:
    BASE = 0
    WRITE_AHEAD = 16  # cells between asking for the place of an entry and writing it

cdef struct ShareCell:
    int32_t label
    uint32_t weight

cdef packed struct UtilityCell:
    int32_t label
    int64_t weight

cdef struct PlainCell:
    int32_t label

ctypedef fused cell_t:
    ShareCell
    UtilityCell
    PlainCell

cdef struct Entry:
    uint32_t position  # the position of the item's cell
    uint32_t tail  # how many cells follow in its row, the base included


cdef inline int64_t weight_of(const cell_t* cell) noexcept nogil:
    if cell_t is PlainCell:
        return 0
    else:
        return cell.weight


cdef inline int64_t gain_of(const cell_t* cell) noexcept nogil:
    """The most that this cell adds to a pattern, which can do without an item but not without its base."""
    if cell_t is UtilityCell:
        return cell.weight if cell.label == BASE else max(cell.weight, 0)
    else:
        return weight_of(cell)


cdef inline void set_cell(cell_t* cell, int32_t label, int64_t weight) noexcept nogil:
    cell.label = label
    if cell_t is not PlainCell:
        cell.weight = weight


cdef inline void index_cells(
    const cell_t* cells, size_t start, size_t stop, Entry* entries, uint32_t* ends, int64_t* reach
) noexcept nogil:
    """Write each cell's entry into its label's list, from the list's end down.

    `ends[BASE]` is a spare entry, which saves a branch. `reach[label]` gains the paper's
    sumUO + sumRUO.
    """
    cdef size_t position = stop
    cdef uint32_t tail = 0
    cdef int64_t remaining = 0, inside
    cdef int32_t label
    while position > start:
        position -= 1
        prefetch(entries + ends[cells[position - min(position - start, <size_t> WRITE_AHEAD)].label] - 1)
        label = cells[position].label
        inside = label != BASE
        tail = (tail + 1) & -inside
        ends[label] -= inside
        entries[ends[label]] = Entry(position, tail)
        remaining &= -inside
        if cell_t is ShareCell:
            reach[label] += remaining + cells[position].weight
        elif cell_t is UtilityCell:
            reach[label] += max(remaining + cells[position].weight, 0) & -inside
        remaining += gain_of(&cells[position])


cdef inline size_t reach_of_rows(const cell_t* cells, size_t count, int64_t* reach) noexcept nogil:
    """Write each row's uo + ruo, and return the number of rows. `reach` has room for one more."""
    cdef size_t at, row = 0
    cdef int64_t total = 0
    for at in range(count):
        total += gain_of(&cells[at])
        reach[row] = total
        row += cells[at].label == BASE
        total &= -<int64_t> (cells[at].label != BASE)
    return row


cdef inline size_t reach_within(
    const cell_t* cells, size_t count, int32_t room, int64_t* best, int64_t* reach
) noexcept nogil:
    """Like `reach_of_rows`, where a pattern can take only `room` more items. `best` must be `room` zeros."""
    cdef size_t at, row = 0
    cdef int32_t place
    cdef int64_t gain
    for at in range(count):
        gain = gain_of(&cells[at])
        if cells[at].label == BASE:
            for place in range(room):
                gain, best[place] = gain + best[place], 0
            reach[row] = gain
            row += 1
        elif gain > best[0]:  # the row's heaviest so far, ascending
            place = 0
            while place + 1 < room and best[place + 1] < gain:
                best[place] = best[place + 1]
                place += 1
            best[place] = gain
    return row
