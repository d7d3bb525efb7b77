"""The transactions that hold one item, as the rows of a table with a column for each of some items.

No column's item is rarer than that one, so the table has no more cells than the data has entries.

Dense data has many rows of one kind, with the same columns. The first of each kind comes at the top and
gets the weights of them all, so sums can leave the others out.
"""

import numpy as np

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from ..common.hashes cimport mixed as hashed
from ..common.intrinsics cimport bit, bit_length, flag_t, lowest_bit, prefetch
from ..common.rowsets cimport count_common, ones
from ..common.weights cimport divisor_of, share_weight, utility_weight

cdef enum:
    AHEAD = 12  # rows between asking for a transaction and reading it
    CHUNK = 64  # rows that go through each step of filling together, so that the processor overlaps them
    SMALL = 1 << 20  # bytes


cdef void* take(list held, int64_t count, size_t size) except NULL:
    """Allocate room for `count + 1` values of this size. The memory lasts as long as the list `held`."""
    if (count + 1) * size < SMALL:  # sparse data has thousands of tables, and NumPy is slow to make an array
        held.append(PyBytes_FromStringAndSize(NULL, (count + 2) * size))
        return PyBytes_AS_STRING(held[len(held) - 1])
    cdef unsigned char[::1] room = np.empty((count + 1) * size, np.uint8)
    held.append(room)
    return &room[0]


cdef class HeadWalker:
    """The base of the kernels that fill a table for each first item of some patterns, and then read it."""

    def run(
        self,
        const int64_t[::1] patterns,
        const int64_t[::1] bounds,
        const int64_t[::1] heads,
        const int64_t[::1] starts,
        const uint32_t[::1] holders,
    ):
        """The patterns between two bounds have one of the `heads`. `starts` says where each label's holders begin."""
        cdef int64_t at, start, end
        for at in range(heads.shape[0]):
            start, end = starts[heads[at]], starts[heads[at] + 1]
            if start < end and not (<flag_t*> &self.stop[0])[0]:
                self.visit(patterns[bounds[at] : bounds[at + 1]], holders[start:end])

    cdef int visit(self, const int64_t[::1] patterns, const uint32_t[::1] transactions) except -1:
        raise NotImplementedError


cdef class HolderTable:
    """`items_by_label` has the item codes, rarest first, and `scale` turns a value into a whole utility.

    Weights are summed only if `values` has any, and customers are counted only if `customers` has.
    `totals` has what the values of each transaction are shares of.
    """

    def __init__(self, offsets, items, values, unlisted, totals, bint signed, customers, items_by_label, double scale):
        self.weighs, self.has_customers, self._scale = len(values) > 0, len(customers) > 0, scale
        self._offsets, self._items = offsets, items
        self._values, self._unlisted, self._totals = values, unlisted, totals
        self._signed, self._customers = self.weighs and signed, customers
        self._items_by_label, self._columns = items_by_label, np.zeros(len(items_by_label), np.int32)
        self.labels, self.width = np.empty(len(items_by_label) + 1, np.int64), 1
        self._buyers = np.zeros(customers.max(initial=-1) + 1, [("stamp", np.int64), ("amount", np.int64)])

    cdef void clear(self) noexcept nogil:
        while self.width > 1:
            self.width -= 1
            self._columns[self._items_by_label[self.labels[self.width]]] = END

    cdef int32_t column(self, int32_t label) noexcept nogil:
        """The label's column, which is added if it is new."""
        cdef int32_t* column = &self._columns[self._items_by_label[label]]
        if column[0] == END:
            column[0], self.labels[self.width] = self.width, label
            self.width += 1
        return column[0]

    cdef void set_columns(
        self, const int64_t* offsets, const int32_t* labels, const int64_t* sets, int64_t count
    ) noexcept nogil:
        cdef int64_t at, entry
        self.clear()
        for at in range(count):
            for entry in range(offsets[sets[at]], offsets[sets[at] + 1]):
                self.column(labels[entry])

    cdef int fill(self, const uint32_t[::1] transactions, bint merges, flag_t* stopped) except -1:
        """Fill a row for each transaction. Unless it `merges`, each row has its own weights."""
        cdef int64_t at, first, count, hits, height = transactions.shape[0], top = 0, bottom = height
        cdef Row rows[CHUNK]
        merges = merges and self.weighs and self.width <= 64
        self.height, self.words, self._held = height, (height + 63) // 64, []
        self.holders = <uint64_t*> take(self._held, (self.width + 2) * self.words, 8)
        self._mixed = self.holders + self.width * self.words
        self._credits = self._mixed + self.words
        self.cells = <Weights*> take(self._held, self.weighs * self.width * height, sizeof(Weights))
        self._hits = <Hit*> take(self._held, min(height, <int64_t> CHUNK) * self.width, sizeof(Hit))
        self._row_customers = <int32_t*> take(self._held, self.has_customers * height, sizeof(int32_t))
        # A hash table has the top row of each kind, plus 1. The kinds are the top rows' sets of columns.
        cdef uint64_t slot, slots = bit(bit_length(height) + 1) * merges
        cdef uint32_t* tops = <uint32_t*> take(self._held, slots, sizeof(uint32_t))
        cdef uint64_t* kinds = <uint64_t*> take(self._held, merges * height, sizeof(uint64_t))
        with nogil:
            memset(self.holders, 0, (self.width + 2) * self.words * 8)
            memset(tops, 0, slots * sizeof(uint32_t))
            first = 0
            while first < height and not stopped[0]:
                count = min(height - first, <int64_t> CHUNK)
                hits = self._find_hits(&transactions[first], count, height - first)
                memset(rows, 0, count * sizeof(Row))
                for at in range(hits * self.weighs):
                    prefetch(&self._values[self._hits[at].entry])
                    rows[self._hits[at].row].columns |= bit(self._hits[at].column & 63)
                for at in range(count):
                    rows[at].place = rows[at].top = top
                    if merges:
                        slot = hashed(rows[at].columns) & (slots - 1)
                        while tops[slot] and kinds[tops[slot] - 1] != rows[at].columns:
                            slot = (slot + 1) & (slots - 1)
                        if tops[slot]:
                            bottom -= 1
                            rows[at].place, rows[at].top = bottom, tops[slot] - 1
                        else:
                            tops[slot], kinds[top] = top + 1, rows[at].columns
                    top += rows[at].top == top
                    self._start_row(&rows[at], transactions[first + at])
                self._enter_hits(rows, hits)
                first += count
            self.weighed = (top + 63) // 64
            for at in range(self.weighs * self.width):  # the rows that share a word with the top ones
                memset(self.cells + at * height + top, 0, (min(64 * self.weighed, height) - top) * sizeof(Weights))
        return 0

    cdef int64_t _find_hits(self, const uint32_t* transactions, int64_t count, int64_t left) noexcept nogil:
        """List the entries of `count` transactions that have a column. `left` are still to be filled, with these."""
        cdef const int64_t* offsets = &self._offsets[0]
        cdef const int32_t* items = &self._items[0]
        cdef const int32_t* columns = &self._columns[0]
        cdef const int64_t* ahead
        cdef Hit* hit = self._hits
        cdef int64_t entry
        cdef int32_t row, column
        for row in range(count):
            ahead = offsets + transactions[min(row + 2 * AHEAD, left - 1)]
            prefetch(ahead)
            prefetch(ahead + 1)
            ahead = offsets + transactions[min(row + AHEAD, left - 1)]
            prefetch(items + ahead[0])
            prefetch(items + ahead[1] - 1)
            if self.weighs:
                prefetch(&self._totals[transactions[row]])
            # Most entries have no column. They are written over, with no branch that could be mispredicted.
            for entry in range(offsets[transactions[row]], offsets[transactions[row] + 1]):
                column = columns[items[entry]]
                hit[0] = Hit(entry, row, column)
                hit += column != END
        return hit - self._hits

    cdef void _enter_hits(self, const Row* rows, int64_t count) noexcept nogil:
        cdef const Hit* hits = self._hits
        cdef uint64_t* holders = self.holders
        cdef const double* values = &self._values[0]
        cdef Weights* cells = self.cells
        cdef int64_t at, words = self.words, height = self.height
        cdef double scale = self._scale
        cdef const Row* row
        cdef Weights* cell
        for at in range(count):
            row = &rows[hits[at].row]
            holders[hits[at].column * words + (row.place >> 6)] |= bit(row.place & 63)
        for at in range(count * self.weighs):
            row = &rows[hits[at].row]
            cell = cells + hits[at].column * height + row.top
            if row.place == row.top:
                cell[0] = Weights(0, 0)
            cell.share += share_weight(values[hits[at].entry], row.divisor)
            cell.utility += utility_weight(values[hits[at].entry], scale)

    cdef void _start_row(self, Row* row, int64_t transaction) noexcept nogil:
        """Note the row's divisor, its customer and its signs. A row with a negative value has no shares."""
        if self.has_customers:
            self._row_customers[row.place] = self._customers[transaction]
        if self.weighs:
            row.divisor = divisor_of(self._totals[transaction])
        if not self._signed:
            return
        cdef double lowest = self._unlisted[transaction] if self._unlisted.shape[0] else 0, highest = lowest
        cdef int64_t entry
        for entry in range(self._offsets[transaction], self._offsets[transaction + 1]):
            lowest, highest = min(lowest, self._values[entry]), max(highest, self._values[entry])
        if lowest < 0:
            (self._mixed if highest > 0 else self._credits)[row.place >> 6] |= bit(row.place & 63)
            row.divisor = INFINITY

    cdef const uint64_t* holding(self, const int32_t* labels, int64_t count, uint64_t* spare) noexcept nogil:
        cdef int64_t at, entry, words = self.words
        cdef const uint64_t* common = self.holders + self.column(labels[count - 1]) * words
        cdef const uint64_t* holders
        for entry in range(1, count - 1):
            holders = self.holders + self.column(labels[entry]) * words
            for at in range(words):
                spare[at] = common[at] & holders[at]
            common = spare
        return common

    cdef void count_signs(self, const uint64_t* rows, int64_t* credit_notes, int64_t* mixed) noexcept nogil:
        if self._signed:
            credit_notes[0] = count_common(rows, self._credits, self.words)
            mixed[0] = count_common(rows, self._mixed, self.words)

    cdef void add_signs(self, int64_t at, uint64_t word, Sums* sums) noexcept nogil:
        if self._signed:
            sums.credit_notes += ones(word & self._credits[at])
            sums.mixed += ones(word & self._mixed[at])

    cdef int64_t count_customers(self, const uint64_t* rows) noexcept nogil:
        cdef int64_t at, customer, count = 0
        cdef uint64_t word
        self._stamp += 1
        for at in range(self.words):
            word = rows[at]
            while word:
                customer = self._row_customers[64 * at + lowest_bit(word)]
                if customer >= 0:
                    count += self._buyers[customer].stamp != self._stamp
                    self._buyers[customer] = Buyer(self._stamp, 0)
                word &= word - 1
        return count

    cdef Largest largest(self, const uint64_t* rows, const Weights* sums) noexcept nogil:
        cdef int64_t at, row, amount, total = 0, transaction = 0, customer = 0
        cdef Buyer* buyer
        cdef uint64_t word
        if self.has_customers:
            self.count_customers(rows)  # which sets their amounts to 0
        for at in range(self.words):
            word = rows[at]
            while word:
                row = 64 * at + lowest_bit(word)
                amount = max(sums[row].utility, 0) if self.weighs else 1
                total, transaction = total + amount, max(transaction, amount)
                if self.has_customers and self._row_customers[row] >= 0:
                    buyer = &self._buyers[self._row_customers[row]]
                    buyer.amount += amount
                    customer = max(customer, buyer.amount)
                word &= word - 1
        return Largest(total, transaction, customer)
