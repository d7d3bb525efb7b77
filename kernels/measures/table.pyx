"""The transactions that hold one item, as the rows of a table with a column for each of some items.

No column's item is rarer than that one, so the table has no more cells than the data has entries.

Dense data has many rows of one kind, with the same columns. The first of each kind comes at the top and
gets the weights of them all, so sums can leave the others out.
"""

import numpy as np

from huodist._kernels.input.numbering import Numbering

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from ..common.intrinsics cimport bit, flag_t, lowest_bit, prefetch
from ..common.rowsets cimport count_common, ones
from ..common.weights cimport divisor_of, share_weight, total_of, utility_weight

cdef enum:
    AHEAD = 8  # rows between asking for a transaction and reading it
    SMALL = 1 << 20  # bytes


cdef void* take(list held, int64_t count, size_t size) except NULL:
    """Room for one more than so many values, which lasts as long as the list."""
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
    `totals` is `Partition.stated_totals`.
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
        """Unless it `merges`, each row has its own weights."""
        cdef int64_t at, ahead, height = transactions.shape[0], top = 0, bottom = height
        cdef const int32_t[::1] kinds = None
        merges = merges and self.weighs and self.width <= 64
        if merges:
            kinds = self._kinds(transactions)
        self.height, self.words, self._held = height, (height + 63) // 64, []
        self.holders = <uint64_t*> take(self._held, (self.width + 2) * self.words, 8)
        self._mixed = self.holders + self.width * self.words
        self._credits = self._mixed + self.words
        self.cells = <Weights*> take(self._held, self.weighs * self.width * height, sizeof(Weights))
        self._entries = <int32_t*> take(self._held, self.width, sizeof(int32_t))
        self._row_customers = <int32_t*> take(self._held, self.has_customers * height, sizeof(int32_t))
        with nogil:
            memset(self.holders, 0, (self.width + 2) * self.words * 8)
            for at in range(height):
                if stopped[0]:
                    break
                prefetch(&self._offsets[transactions[min(at + 2 * AHEAD, height - 1)]])
                ahead = self._offsets[transactions[min(at + AHEAD, height - 1)]]
                prefetch(&self._items[ahead])
                if self.weighs:
                    prefetch(&self._values[ahead])
                if not merges or kinds[at] == top:
                    self._fill_row(top, top, transactions[at])
                    top += 1
                else:
                    bottom -= 1
                    self._fill_row(bottom, kinds[at], transactions[at])
            self.weighed = (top + 63) // 64
            for at in range(self.weighs * self.width):  # the rows that share a word with the top ones
                memset(self.cells + at * height + top, 0, (min(64 * self.weighed, height) - top) * sizeof(Weights))
        return 0

    cdef _kinds(self, const uint32_t[::1] transactions):
        """Numbers for the transactions' sets of columns, as they first come."""
        sets, kinds = np.empty(transactions.shape[0], np.uint64), np.empty(transactions.shape[0], np.int32)
        cdef uint64_t[::1] out = sets
        cdef uint64_t columns
        cdef int64_t at, entry
        with nogil:
            for at in range(out.shape[0]):
                columns = bit(END)
                for entry in range(self._offsets[transactions[at]], self._offsets[transactions[at] + 1]):
                    columns |= bit(self._columns[self._items[entry]])
                out[at] = columns
        Numbering().add_integers(sets.view(np.int64), kinds)
        return kinds

    cdef void _fill_row(self, int64_t row, int64_t kind, int64_t transaction) noexcept nogil:
        cdef Weights* cell
        cdef int32_t* entries = self._entries
        cdef int64_t at, column, listed = 0, start = self._offsets[transaction], words = self.words
        cdef int64_t count = self._offsets[transaction + 1] - start
        cdef const int32_t* items = &self._items[start]
        cdef const int32_t* columns = &self._columns[0]
        cdef const double* values = &self._values[start]
        cdef uint64_t* holders = self.holders + (row >> 6)
        cdef double unlisted = self._unlisted[transaction] if self._unlisted.shape[0] else 0
        cdef double total = total_of(values, count, unlisted) if self.weighs else 1
        total = divisor_of(self._totals[transaction]) if self._totals.shape[0] else total
        cdef bint has_shares = not self._signed or self._check_signs(row, values, count, unlisted)
        # Most entries have no column. Those that do are listed first, with no branch that could be mispredicted.
        for at in range(count):
            entries[listed] = at
            listed += columns[items[at]] != END
        for at in range(listed):
            column = columns[items[entries[at]]]
            holders[column * words] |= bit(row & 63)
            if self.weighs:
                cell = self.cells + column * self.height + kind
                if row == kind:
                    cell[0] = Weights(0, 0)
                cell.share += share_weight(values[entries[at]], total) if has_shares else 0
                cell.utility += utility_weight(values[entries[at]], self._scale)
        if self.has_customers:
            self._row_customers[row] = self._customers[transaction]

    cdef bint _check_signs(
        self, int64_t row, const double* values, int64_t count, double unlisted
    ) noexcept nogil:
        """True if no value is negative. Otherwise the row is noted as mixed, or as a credit note."""
        cdef double lowest = unlisted, highest = unlisted
        cdef int64_t at
        for at in range(count):
            lowest, highest = min(lowest, values[at]), max(highest, values[at])
        if lowest < 0:
            (self._mixed if highest > 0 else self._credits)[row >> 6] |= bit(row & 63)
        return lowest >= 0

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
