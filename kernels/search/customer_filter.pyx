"""`--min-customers` in the walk, whose own rows are merged and no longer know their customers.

The transactions of a prefix are those of the prefix before it that are in its last item's list. They are
found only until enough customers are seen, so a common prefix costs a few steps.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport calloc, free, realloc


@cython.final
cdef class CustomerFilter:
    """Each item's list has its transactions, sorted by customer. No prefix has more than `longest` items."""

    def __cinit__(self, starts, lists, customers, int64_t least, int32_t longest):
        self._starts, self._lists, self._customers, self._least = starts, lists, customers, least
        self._by_length = <Holding*> calloc(longest + 1, sizeof(Holding))
        if not self._by_length:
            raise MemoryError
        self._longest = longest

    def __dealloc__(self):
        for length in range(1, self._longest + 1):
            free(self._by_length[length].rows)
        free(self._by_length)

    cdef bint suffice(self, const int32_t* prefix, int32_t length) except -1 nogil:
        cdef Holding* holding = self._by_length
        cdef int32_t at, same = 0
        while same < min(length, self._length) and holding[same + 1].item == prefix[same]:
            same += 1
        for at in range(same, length):
            holding = &self._by_length[at + 1]
            holding.item, holding.count, holding.read, holding.customers = prefix[at], 0, 0, 0
            holding.next = &self._lists[0] + self._starts[prefix[at]]
            holding.end = &self._lists[0] + self._starts[prefix[at] + 1]
        if not same:  # the first item's list serves as that of the empty prefix
            holding = self._by_length
            holding.rows, holding.count = <uint32_t*> holding[1].next, holding[1].end - holding[1].next
        self._length, holding = length, &self._by_length[length]
        while holding.customers < self._least:
            if not self._extend(holding):
                return False
        return True

    cdef bint _extend(self, Holding* holding) except -1 nogil:
        """Find the prefix's next transaction and add it. False if there is no other."""
        cdef Holding* shorter = holding - 1
        cdef uint32_t row
        while holding.next < holding.end and (holding.read < shorter.count or self._extend(shorter)):
            row = shorter.rows[holding.read]
            holding.read += 1
            holding.next = _first_from(holding.next, holding.end, row)
            if holding.next < holding.end and holding.next[0] == row:
                holding.customers += not holding.count or (
                    self._customers[row] != self._customers[holding.rows[holding.count - 1]]
                )
                _append(holding, row)
                return True
        return False


cdef inline const uint32_t* _first_from(const uint32_t* rows, const uint32_t* end, uint32_t row) noexcept nogil:
    """The first element that is no lower than `row`, found by galloping search."""
    cdef int64_t step = 1
    while step <= end - rows and rows[step - 1] < row:
        rows, step = rows + step, 2 * step
    while step > 1:
        step //= 2
        if step <= end - rows and rows[step - 1] < row:
            rows += step
    return rows


cdef inline int _append(Holding* holding, uint32_t row) except -1 nogil:
    cdef void* rows
    if holding.count == holding.room:
        rows = realloc(holding.rows, (2 * holding.room + 64) * sizeof(uint32_t))
        if not rows:
            raise MemoryError("The customers of the search's prefixes don't fit in memory.")
        holding.rows, holding.room = <uint32_t*> rows, 2 * holding.room + 64
    holding.rows[holding.count] = row
    holding.count += 1
    return 0
