from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..common.intrinsics cimport flag_t

cdef enum:
    END = 0  # no column

cdef struct Weights:
    int64_t share, utility

cdef struct Sums:  # of one pattern. They add up over partitions that share no customer.
    int64_t support, share, utility, customers
    int64_t credit_notes, mixed  # its transactions with only negative values, and with both signs

cdef struct Largest:  # of some rows' positive utility, or without weights of their number
    int64_t total
    int64_t transaction, customer  # the most that one gives

cdef struct Row:  # one of those that are being filled
    int64_t place, top  # in the table: its own, and that of the row which gets its weights
    uint64_t columns  # a bit for each, if the table is narrow enough
    double divisor  # of its values

cdef struct Hit:  # an entry of a transaction whose item has a column
    int64_t entry
    int32_t row, column  # the row is among those that are being filled

cdef struct Buyer:
    int64_t stamp, amount


cdef class HolderTable:
    cdef bint weighs, has_customers
    cdef int64_t height, words, width  # its rows, the words of a set of them, and its columns with END
    cdef int64_t weighed  # the words of the first rows, whose cells have the weights of all
    cdef int64_t[::1] labels  # by column
    cdef uint64_t* holders  # by column: the set of rows that hold its item
    cdef Weights* cells  # by column and row, where the row holds the item

    # Drops all columns. The rows are spoiled until the next `fill`.
    cdef void clear(self) noexcept nogil
    # Adds the column if it is new, which spoils the rows too.
    cdef int32_t column(self, int32_t label) noexcept nogil
    # Drops all columns, and adds those of some sets of labels.
    cdef void set_columns(
        self, const int64_t* offsets, const int32_t* labels, const int64_t* sets, int64_t count
    ) noexcept nogil
    # Needs transactions that all hold the item of column 1. It frees the rows before, and leaves the
    # new ones incomplete once `stopped`. If it `merges`, equal rows have their weights summed in the first.
    cdef int fill(self, const uint32_t[::1] transactions, bint merges, flag_t* stopped) except -1
    # The filled rows that hold these labels, of which the first is that of column 1. It can use `spare` for them.
    cdef const uint64_t* holding(self, const int32_t* labels, int64_t count, uint64_t* spare) noexcept nogil
    # The rest take a set of filled rows. This one leaves both counts alone if no value is negative.
    cdef void count_signs(self, const uint64_t* rows, int64_t* credit_notes, int64_t* mixed) noexcept nogil
    # The same for the rows in one word of a set, added to the sums.
    cdef void add_signs(self, int64_t at, uint64_t word, Sums* sums) noexcept nogil
    # Needs `has_customers`.
    cdef int64_t count_customers(self, const uint64_t* rows) noexcept nogil
    # Needs rows that were filled without merging, and the pattern's weights in each as `sums`.
    cdef Largest largest(self, const uint64_t* rows, const Weights* sums) noexcept nogil

    cdef const int64_t[::1] _offsets, _items_by_label
    cdef const int32_t[::1] _items, _customers
    cdef const double[::1] _values, _unlisted, _totals
    cdef double _scale
    cdef bint _signed
    cdef int32_t[::1] _columns  # by item
    cdef Buyer[::1] _buyers
    cdef int64_t _stamp
    cdef list _held
    cdef uint64_t* _mixed  # the rows with values of both signs
    cdef uint64_t* _credits  # the rows with only negative ones
    cdef int32_t* _row_customers
    cdef Hit* _hits  # of the rows that are being filled
    cdef int64_t _find_hits(self, const uint32_t* transactions, int64_t count, int64_t left) noexcept nogil
    cdef void _enter_hits(self, const Row* rows, int64_t count) noexcept nogil
    cdef void _start_row(self, Row* row, int64_t transaction) noexcept nogil


cdef class HeadWalker:
    cdef HolderTable table
    cdef const unsigned char[::1] stop

    # Works on the patterns with one first item, their head. The transactions are all those that hold it.
    cdef int visit(self, const int64_t[::1] patterns, const uint32_t[::1] transactions) except -1


cdef void* take(list held, int64_t count, size_t size) except NULL
