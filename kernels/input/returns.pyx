"""Finding the sales that returns cancel.

A key is a hash of 64 bits, of a product with either a customer or a quantity and a value.
"""

import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..common.hashes cimport mixed, mixed_with

cdef enum:
    TIERS = 3  # the same quantity and value, the same quantity, and any
    MARKS = 8  # for each slot of a table of keys


cdef inline uint64_t customer_key(int32_t product, int32_t customer) noexcept nogil:
    return mixed(<uint64_t>(product + 1) << 32 | <uint64_t>(customer + 1))


cdef inline uint64_t amount_key(int32_t product, double quantity, double value) noexcept nogil:
    return mixed_with(mixed_with(product, fabs(quantity)), fabs(value))


def customer_keys(const int32_t[::1] products, const int32_t[::1] customers):
    cdef uint64_t[::1] keys = np.empty(products.shape[0], np.uint64)
    cdef Py_ssize_t at
    with nogil:
        for at in range(keys.shape[0]):
            keys[at] = customer_key(products[at], customers[at])
    return np.asarray(keys)


def amount_keys(const int32_t[::1] products, const double[::1] quantities, const double[::1] values):
    cdef uint64_t[::1] keys = np.empty(products.shape[0], np.uint64)
    cdef Py_ssize_t at
    with nogil:
        for at in range(keys.shape[0]):
            keys[at] = amount_key(products[at], quantities[at], values[at])
    return np.asarray(keys)


cdef struct Keys:
    const uint64_t* slots  # 0 is a free one
    uint8_t* marks  # how many keys are still wanted at each, which rules out most others at one look
    uint64_t mask


cdef inline uint64_t slot_of(Keys table, uint64_t key) noexcept nogil:
    cdef uint64_t slot = key & table.mask
    while table.slots[slot] and table.slots[slot] != key:
        slot = slot + 1 & table.mask
    return slot


cdef inline uint8_t* mark_of(Keys table, uint64_t key) noexcept nogil:
    return &table.marks[key >> 24 & (table.mask + 1) * MARKS - 1]


cdef inline bint holds(Keys table, uint64_t key) noexcept nogil:
    return mark_of(table, key)[0] and table.slots[slot_of(table, key)]


def key_table(const uint64_t[::1] keys):
    """The slots and the marks of a hash table with these keys."""
    cdef Py_ssize_t at, slot, size = 1 << int(3 * keys.shape[0] // 2).bit_length()
    cdef uint64_t[::1] slots = np.zeros(size, np.uint64)
    cdef uint8_t[::1] marks = np.zeros(size * MARKS, np.uint8)
    cdef Keys table = Keys(&slots[0], &marks[0], size - 1)
    with nogil:
        for at in range(keys.shape[0]):
            slot = slot_of(table, keys[at])
            mark_of(table, keys[at])[0] += not slots[slot]
            slots[slot] = keys[at]
    return np.asarray(slots), np.asarray(marks)


cdef Keys keys_of(const uint64_t[::1] slots, const uint8_t[::1] marks):
    return Keys(&slots[0], <uint8_t*>&marks[0], slots.shape[0] - 1)


def find_sales(
    const int64_t[::1] offsets,
    const int32_t[::1] products,
    const double[::1] values,
    const double[::1] quantities,
    const int32_t[::1] customers,
    tuple by_customer,
    tuple by_amount,
):
    """The entries that were sold and have a key in either table, ascending.

    Two with one amount show that it isn't unique, so no more are given for it.
    """
    own_marks = by_amount[1].copy()
    cdef Keys bought = keys_of(by_customer[0], by_customer[1]), amounts = keys_of(by_amount[0], own_marks)
    cdef uint8_t[::1] seen = np.zeros(amounts.mask + 1, np.uint8)
    cdef uint8_t[::1] wanted = np.zeros(products.shape[0], np.uint8)
    cdef Py_ssize_t transaction, entry
    cdef uint64_t key, slot
    with nogil:
        for transaction in range(offsets.shape[0] - 1 if bought.mask else 0):
            if customers[transaction] >= 0:
                for entry in range(offsets[transaction], offsets[transaction + 1]):
                    key = customer_key(products[entry], customers[transaction])
                    wanted[entry] = holds(bought, key) and quantities[entry] > 0
        for entry in range(products.shape[0] if amounts.mask else 0):
            key = amount_key(products[entry], quantities[entry], values[entry])
            if holds(amounts, key) and quantities[entry] > 0 and seen[slot_of(amounts, key)] < 2:
                slot = slot_of(amounts, key)
                seen[slot] += 1
                mark_of(amounts, key)[0] -= seen[slot] == 2
                wanted[entry] = True
    return np.flatnonzero(np.asarray(wanted).view(np.bool_))


def cancel(
    const int32_t[:, ::1] sale_groups,
    const int64_t[::1] sale_times,
    const double[::1] sold,
    const int32_t[:, ::1] return_groups,
    const int64_t[::1] return_times,
    const double[::1] returned,
    Py_ssize_t group_count,
):
    """The quantity that is left of each sale, and whether each return found one.

    Both ascend in time, and have a group in each tier. A return takes the latest untouched sale of its
    group in the first tier that has one. In the last tier it takes what it needs, from the latest on.
    """
    cdef double[::1] left = np.array(sold)
    cdef uint8_t[::1] matched = np.zeros(returned.shape[0], np.uint8)
    cdef int32_t[:, ::1] latest = np.full((TIERS, group_count), -1, np.int32)
    cdef int32_t[:, ::1] earlier = np.empty((TIERS, sold.shape[0]), np.int32)
    cdef Py_ssize_t at, tier, known = 0
    cdef int32_t* sale
    cdef double wanted, taken
    with nogil:
        for at in range(returned.shape[0]):
            while known < sold.shape[0] and sale_times[known] <= return_times[at]:
                for tier in range(TIERS):
                    earlier[tier, known] = latest[tier, sale_groups[tier, known]]
                    latest[tier, sale_groups[tier, known]] = known
                known += 1
            wanted = returned[at]
            for tier in range(TIERS):
                sale = &latest[tier, return_groups[tier, at]]
                while wanted > 0 and sale[0] >= 0:
                    if tier == TIERS - 1 or left[sale[0]] == sold[sale[0]]:
                        taken = min(wanted, left[sale[0]])
                        left[sale[0]] -= taken
                        wanted -= taken
                    if tier < TIERS - 1 or not left[sale[0]]:
                        sale[0] = earlier[tier, sale[0]]
            matched[at] = wanted < returned[at]
    return np.asarray(left), np.asarray(matched).view(np.bool_)


def keep_sold(int64_t[::1] offsets, int32_t[::1] items, double[::1] values, const double[::1] quantities):
    """Move the entries with a quantity above 0 to the front, and mend the offsets."""
    cdef Py_ssize_t transaction, entry = 0, end = 0
    with nogil:
        for transaction in range(1, offsets.shape[0]):
            while entry < offsets[transaction]:
                items[end], values[end] = items[entry], values[entry]
                end += quantities[entry] > 0
                entry += 1
            offsets[transaction] = end


def text_keys(const int64_t[::1] offsets, const uint8_t[::1] text):
    """A hash of each string, by FNV-1a."""
    cdef uint64_t[::1] keys = np.empty(offsets.shape[0] - 1, np.uint64)
    cdef Py_ssize_t row, at
    cdef uint64_t key
    with nogil:
        for row in range(keys.shape[0]):
            key = 0xCBF29CE484222325ULL
            for at in range(offsets[row], offsets[row + 1]):
                key = (key ^ text[at]) * 0x100000001B3ULL
            keys[row] = key
    return np.asarray(keys)
