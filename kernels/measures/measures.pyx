"""The measures of given patterns, by a walk over the tree of their prefixes.

A pattern's items come as labels, rarest first. The patterns with one first label look only at the
`HolderTable` of the transactions that hold it.
"""

import numpy as np

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ..common.intrinsics cimport flag_t, lowest_bit, prefetch
from ..common.rowsets cimport count_common, intersect
from ..common.weights cimport occupancy_of
from .table cimport END, HeadWalker, HolderTable, Largest, Sums, Weights, take

cdef enum:
    AHEAD = 8  # patterns between asking for one and reading it
    MANY = 16  # from this many patterns on, it pays to merge equal rows

cdef struct Prefix:  # one level of the walk
    int64_t column  # the column of its last item
    int64_t support
    uint64_t* rows  # the rows that hold all its items
    uint64_t* near  # the rows that lack exactly one of its items
    Weights total
    # An item that is in all the rows changes little. Such a level shares the rows of its owner,
    # the last level that lost some, and leaves the weight of each row to be added when needed.
    int64_t owner, stamp
    int64_t customers  # of an owner; -1 until they are counted

cdef struct Column:
    int64_t waiting  # patterns, while they are dealt out by their next column
    int64_t stamp  # of the last owner whose rows were all found in this column
    Weights total  # over these rows

cdef struct Run:  # the patterns that go on with one column
    int64_t column, end

cdef struct Cursor:
    int64_t next, end  # of the pattern's labels
    int64_t pattern

SUMS = np.dtype([(name, np.int64) for name in ("support", "share", "utility", "customers", "credit_notes", "mixed")])
LARGEST = np.dtype([(name, np.int64) for name in ("total", "transaction", "customer")])


def occupancies(const Sums[::1] sums):
    """Credit notes don't count, as in a search. A pattern in a transaction of mixed signs has none."""
    result = np.empty(sums.shape[0])
    cdef double[::1] out = result
    cdef int64_t at, count
    for at in range(sums.shape[0]):
        count = sums[at].support - sums[at].credit_notes
        out[at] = occupancy_of(sums[at].share, count) if count and not sums[at].mixed else NAN
    return result


cdef class Measurer(HeadWalker):
    """Measures some patterns, one group with the same first label after another.

    The patterns are `offsets` and `labels`, without the first `skip` labels of each. Their rows of `out`
    are written, and those of `largest` unless it is empty. So is `rests`, in step with `labels`: the support
    of the pattern without that item. The first item's is not, as the table has only the rows that hold it.
    """

    cdef const int64_t[::1] offsets
    cdef int64_t[::1] rests
    cdef const int32_t[::1] labels
    cdef Sums[::1] out
    cdef Largest[::1] largest
    cdef bint lifts
    cdef int64_t skip, stamp

    cdef Column* columns
    cdef Prefix* levels
    cdef uint64_t* sets  # by level: `rows` and `near`
    cdef Weights* sums  # by owner and row: the prefix's weights
    cdef int32_t* paths  # the patterns, as columns
    cdef Cursor* spare

    def __init__(self, HolderTable table, offsets, labels, int64_t skip, out, rests, largest, stop):
        self.table, self.rests, self.lifts = table, rests, len(rests) > 0
        self.offsets, self.labels, self.skip = offsets, labels, skip
        self.out, self.largest, self.stop = out, largest, stop

    cdef int visit(self, const int64_t[::1] patterns, const uint32_t[::1] transactions) except -1:
        """Measure patterns whose first item is in exactly these transactions."""
        cdef int64_t count = patterns.shape[0], entries = 0, longest = 0, at, length
        with nogil:
            for at in range(count):
                length = self.offsets[patterns[at] + 1] - self.offsets[patterns[at]]
                entries, longest = entries + length, max(longest, length)
        held = []
        cdef Cursor* cursors = <Cursor*> take(held, count, sizeof(Cursor))
        cdef Run* runs = <Run*> take(held, count + longest, sizeof(Run))
        self.spare = <Cursor*> take(held, count, sizeof(Cursor))
        self.paths = <int32_t*> take(held, entries, sizeof(int32_t))
        with nogil:
            self._find_columns(patterns, cursors)
        self.table.fill(transactions, count >= MANY and not self.largest.shape[0], <flag_t*> &self.stop[0])
        self._start(held, longest + 1)
        with nogil:
            self._descend(0, cursors, count, runs)
        return 0

    cdef void _find_columns(self, const int64_t[::1] patterns, Cursor* cursors) noexcept nogil:
        cdef int64_t at, entry, count = patterns.shape[0], end = 0
        self.table.clear()
        for at in range(count):
            prefetch(&self.offsets[patterns[min(at + 2 * AHEAD, count - 1)]])
            prefetch(&self.labels[self.offsets[patterns[min(at + AHEAD, count - 1)]]])
            cursors[at].next, cursors[at].pattern = end, patterns[at]
            for entry in range(self.offsets[patterns[at]] + self.skip, self.offsets[patterns[at] + 1]):
                self.paths[end] = self.table.column(self.labels[entry])
                end += 1
            cursors[at].end = end

    cdef int _start(self, list held, int64_t depths) except -1:
        """Set up the empty prefix.

        Every row holds the first item, so that item's column serves as the set of all rows.
        """
        cdef HolderTable table = self.table
        self.columns = <Column*> take(held, table.width, sizeof(Column))
        self.levels = <Prefix*> take(held, depths, sizeof(Prefix))
        self.sets = <uint64_t*> take(held, 2 * depths * table.words, 8)
        self.sums = <Weights*> take(held, table.weighs * depths * table.height, sizeof(Weights))
        memset(self.columns, 0, table.width * sizeof(Column))
        memset(self.sets, 0, table.words * 8)
        memset(self.sums, 0, table.weighs * table.height * sizeof(Weights))
        self.stamp = 1
        self.levels[0] = Prefix(END, table.height, self._holders(1), self.sets, Weights(0, 0), 0, 1, -1)
        return 0

    cdef inline uint64_t* _holders(self, int64_t column) noexcept nogil:
        return self.table.holders + column * self.table.words

    cdef inline Weights* _cells(self, int64_t column) noexcept nogil:
        return self.table.cells + column * self.table.height

    cdef void _descend(self, int64_t depth, Cursor* cursors, int64_t count, Run* runs) noexcept nogil:
        """Measure these patterns, which all begin with the prefix at this depth."""
        cdef int64_t at, start, run_count
        cdef Run run
        while not (<flag_t*> &self.stop[0])[0]:
            run_count, start = self._deal(cursors, count, runs), 0
            for at in range(run_count):
                run = runs[at]
                if run.column == END:
                    self._finish(depth, cursors + start, run.end - start)
                else:
                    self._extend(depth, run.column)
                    if at == run_count - 1:  # the loop takes it, so a long pattern needs no deep stack
                        break
                    self._descend(depth + 1, cursors + start, run.end - start, runs + run_count)
                start = run.end
            else:
                return
            depth, cursors, count = depth + 1, cursors + start, count - start

    cdef int64_t _deal(self, Cursor* cursors, int64_t count, Run* runs) noexcept nogil:
        """Bring together the patterns with the same next column, move past it, and count the runs."""
        cdef Column* columns = self.columns
        cdef int64_t at, column, run_count = 0, end = 0
        for at in range(count):
            column = self._next_column(&cursors[at])
            runs[run_count].column = column
            run_count += not columns[column].waiting
            columns[column].waiting += 1
        for at in range(run_count):
            column = runs[at].column
            columns[column].waiting, end = end, end + columns[column].waiting
            runs[at].end = end
        for at in range(count):
            column = self._next_column(&cursors[at])
            self.spare[columns[column].waiting] = Cursor(
                cursors[at].next + 1, cursors[at].end, cursors[at].pattern
            )
            columns[column].waiting += 1
        memcpy(cursors, self.spare, count * sizeof(Cursor))
        for at in range(run_count):
            columns[runs[at].column].waiting = 0
        return run_count

    cdef inline int64_t _next_column(self, const Cursor* cursor) noexcept nogil:
        return self.paths[cursor.next] if cursor.next < cursor.end else END

    cdef void _extend(self, int64_t depth, int64_t column) noexcept nogil:
        """Make the level below this depth, with one more item."""
        cdef Prefix* parent = &self.levels[depth]
        cdef Prefix* level = parent + 1
        cdef const uint64_t* holders = self._holders(column)
        cdef uint64_t* rows = self.sets + 2 * (depth + 1) * self.table.words
        cdef Column* known = &self.columns[column]
        level[0] = parent[0]
        level.column = column
        if self.lifts:
            level.near = rows + self.table.words
            _lose(parent, holders, level.near, self.table.words)
        if known.stamp != parent.stamp:
            level.support = intersect(parent.rows, holders, rows, self.table.words)
            if level.support < parent.support or self.largest.shape[0]:  # `largest` needs each row's weight
                self._own(depth + 1, rows)
                return
            known.stamp = parent.stamp
            if self.table.weighs:
                known.total = _sum(rows, self.table.weighed, self._cells(column))
        level.total = _plus(parent.total, known.total)

    cdef void _own(self, int64_t depth, uint64_t* rows) noexcept nogil:
        """Give the level these rows of its own, and their weights."""
        cdef Prefix* level = &self.levels[depth]
        cdef const Weights* before = self.sums + level.owner * self.table.height
        cdef Weights* sums = self.sums + depth * self.table.height
        cdef int64_t at
        if self.table.weighs:
            for at in range(level.owner + 1, depth + 1):
                level.total = _add(rows, self.table.weighed, before, self._cells(self.levels[at].column), sums)
                before = sums
        self.stamp += 1
        level.rows, level.owner, level.stamp, level.customers = rows, depth, self.stamp, -1

    cdef void _finish(self, int64_t depth, const Cursor* cursors, int64_t count) noexcept nogil:
        """Write the measures of the patterns that are the prefix at this depth."""
        cdef Prefix* level = &self.levels[depth]
        cdef Prefix* owner = &self.levels[level.owner]
        cdef Largest largest
        cdef int64_t at
        if self.table.has_customers and owner.customers < 0:
            owner.customers = self.table.count_customers(level.rows)
        cdef Sums sums = Sums(level.support, level.total.share, level.total.utility, owner.customers, 0, 0)
        self.table.count_signs(level.rows, &sums.credit_notes, &sums.mixed)
        if self.largest.shape[0]:
            largest = self.table.largest(level.rows, self.sums + depth * self.table.height)
        for at in range(count):
            self.out[cursors[at].pattern] = sums
            if self.lifts:
                self._count_rests(depth, &self.rests[self.offsets[cursors[at].pattern]])
            if self.largest.shape[0]:
                self.largest[cursors[at].pattern] = largest

    cdef void _count_rests(self, int64_t depth, int64_t* rests) noexcept nogil:
        """Write the support of the pattern without each item: its own rows, and those that lack only that item."""
        cdef const Prefix* level = &self.levels[depth]
        cdef int64_t near = count_common(level.near, level.near, self.table.words), unplaced = near
        cdef int64_t at, lacking
        for at in range(depth, 1, -1):
            if at == depth:
                lacking = self.levels[depth - 1].support - level.support
            elif at == 2 or not unplaced:
                lacking = unplaced
            else:
                lacking = near - count_common(level.near, self._holders(self.levels[at].column), self.table.words)
            rests[at - 1], unplaced = level.support + lacking, unplaced - lacking


cdef inline void _lose(
    const Prefix* parent, const uint64_t* holders, uint64_t* near, int64_t words
) noexcept nogil:
    """The rows that lack one item, once these holders' item is added to the parent."""
    cdef const uint64_t* had_all = parent.rows
    cdef const uint64_t* had_most = parent.near
    cdef int64_t at
    for at in range(words):
        near[at] = had_most[at] & holders[at] | had_all[at] & ~holders[at]


cdef inline Weights _plus(Weights left, Weights right) noexcept nogil:
    return Weights(left.share + right.share, left.utility + right.utility)


cdef inline Weights _sum(const uint64_t* rows, int64_t words, const Weights* cells) noexcept nogil:
    cdef Weights total = Weights(0, 0)
    cdef int64_t at
    cdef uint64_t word
    for at in range(words):
        word = rows[at]
        while word:
            total = _plus(total, cells[64 * at + lowest_bit(word)])
            word &= word - 1
    return total


cdef inline Weights _add(
    const uint64_t* rows, int64_t words, const Weights* left, const Weights* right, Weights* sums
) noexcept nogil:
    """Add two columns in these rows, and return the total."""
    cdef Weights both, total = Weights(0, 0)
    cdef int64_t at, row
    cdef uint64_t word
    for at in range(words):
        word = rows[at]
        while word:
            row = 64 * at + lowest_bit(word)
            both = _plus(left[row], right[row])
            sums[row], total = both, _plus(total, both)
            word &= word - 1
    return total
