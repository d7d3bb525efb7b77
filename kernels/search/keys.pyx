"""Patterns as keys of a few words, which sort into the order of the result.

From its highest bit down, a key has: a word for the score, unless that is the support; how far the support is below
the most; the length; and a bit for each item by ascending code, which is 0 if the pattern has the item.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from ..common.intrinsics cimport bit, bit_length
from ..common.sorting cimport FourWords, ThreeWords, TwoWords, descending, number_of, sort_records
from .family cimport Family
from .writers cimport Writer

cdef enum:
    WORDS = 4  # at most
    BLOCK_KEYS = 1 << 17

MOST_WORDS = WORDS

cdef struct Format:
    int words
    int scored  # 1 if the first word is the score
    int support_shift, length_shift  # in the next word
    int64_t most_support, length_mask


cdef Format _format(Py_ssize_t items, int64_t most_support, bint scored):
    cdef int support_shift = 64 - max(bit_length(most_support), 1)
    cdef int length_shift = support_shift - bit_length(items)
    cdef int words = scored + (64 - length_shift + items + 63) // 64
    return Format(words, scored, support_shift, length_shift, most_support, bit(bit_length(items)) - 1)


def words_of(Py_ssize_t items, int64_t most_support, bint scored):
    return _format(items, most_support, scored).words


@cython.final
cdef class KeyWriter(Writer):
    """Calls `sink(keys)` with each full block, and with the last at `flush`. `codes` has the items, ascending."""

    cdef Format format
    cdef const int32_t[::1] ranks  # by code
    cdef FourWords steps[64 * WORDS]  # by rank: what the item adds to a key. No word carries into the next.
    cdef FourWords partial[64 * WORDS]  # by size: the key of the prefix with so many of the taken items
    cdef object sink, block
    cdef uint64_t* next
    cdef Py_ssize_t count

    def __init__(self, sink, const int32_t[::1] codes, const int32_t[::1] ranks, int64_t most_support, bint scored):
        self.sink, self.ranks, self.format = sink, ranks, _format(codes.shape[0], most_support, scored)
        cdef int rank, place
        if self.format.words > WORDS:
            raise ValueError("The keys would be too long.")
        for rank in range(codes.shape[0]):
            place = 64 - self.format.length_shift + rank
            self.steps[rank].words[scored] = bit(self.format.length_shift)
            self.steps[rank].words[scored + place // 64] -= bit(63 - place % 64)
        self._renew()

    cpdef flush(self):
        if self.count:
            self.block.resize((self.count, self.format.words), refcheck=False)
            self.count = 0
            self.sink(self.block)

    cdef _renew(self):
        self.block = np.empty((BLOCK_KEYS + WORDS, self.format.words), np.uint64)
        cdef uint64_t[:, ::1] keys = self.block
        self.next = &keys[0, 0]

    cdef int write(
        self, const Family* family, const int32_t* taken, int32_t size, int32_t kept, double score
    ) except -1 nogil:
        cdef FourWords key
        cdef int32_t at
        if kept < 0:
            key = self._empty(family.support)
            for at in range(family.length):
                _add(&key, &self.steps[self.ranks[family.prefix[at]]])
            self.partial[0], kept = key, 0
        key = self.partial[kept]
        for at in range(kept, size):
            _add(&key, &self.steps[self.ranks[family.perfect[taken[at]].value]])
            self.partial[at + 1] = key
        memcpy(self.next, &key, sizeof(key))
        if self.format.scored:
            self.next[0] = descending(score)
        self.next += self.format.words
        self.count += 1
        if self.count == BLOCK_KEYS:
            with gil:
                self.flush()
                self._renew()
        return 0

    cdef inline FourWords _empty(self, int64_t support) noexcept nogil:
        cdef FourWords key
        cdef uint64_t head = <uint64_t> (self.format.most_support - support) << self.format.support_shift
        cdef int word
        for word in range(WORDS):
            key.words[word] = head | (bit(self.format.length_shift) - 1) if word == self.format.scored else ~0ULL
        return key


cdef inline void _add(FourWords* key, const FourWords* step) noexcept nogil:
    cdef int word
    for word in range(WORDS):
        key.words[word] += step.words[word]


def deal(const uint64_t[:, ::1] keys, const uint64_t[::1] bounds, int64_t[::1] cursors, uint64_t[:, ::1] out):
    """Copy each key to the cursor of its range, and move that on. With None for `out`, only the cursors move.

    A range has the keys whose first word is from its bound up to the next. The bounds are as many as a power of two.
    """
    cdef Py_ssize_t at, word, words = keys.shape[1]
    cdef size_t step, found
    cdef bint copying = out is not None
    with nogil:
        for at in range(keys.shape[0]):
            found, step = 0, bounds.shape[0] // 2
            while step:
                found += step & -<size_t> (keys[at, 0] >= bounds[found + step])
                step //= 2
            if copying:
                for word in range(WORDS):
                    if word < words:
                        out[cursors[found], word] = keys[at, word]
            cursors[found] += 1


def sort(uint64_t[:, ::1] keys, uint64_t[:, ::1] spare):
    """In place. It spoils as many spare keys."""
    cdef size_t count = keys.shape[0]
    with nogil:
        if keys.shape[1] == 1:
            sort_records(&keys[0, 0], &spare[0, 0], count)
        elif keys.shape[1] == 2:
            sort_records(<TwoWords*> &keys[0, 0], <TwoWords*> &spare[0, 0], count)
        elif keys.shape[1] == 3:
            sort_records(<ThreeWords*> &keys[0, 0], <ThreeWords*> &spare[0, 0], count)
        else:
            sort_records(<FourWords*> &keys[0, 0], <FourWords*> &spare[0, 0], count)


cdef struct ByteItems:  # those that a value of one byte of a key stands for
    int32_t codes[8]


def unpack(const uint64_t[:, ::1] keys, const int32_t[::1] codes, int64_t most_support, bint scored):
    """The offsets, items, supports and scores of the keys' patterns."""
    cdef Format format = _format(codes.shape[0], most_support, scored)
    cdef Py_ssize_t at, count = keys.shape[0]
    columns = np.empty(count + 1, np.int64), np.empty(count, np.int64), np.empty(count)
    cdef int64_t[::1] offsets = columns[0], supports = columns[1]
    cdef double[::1] scores = columns[2]
    cdef int64_t end = 0
    offsets[0] = 0
    with nogil:
        for at in range(count):
            end += keys[at, scored] >> format.length_shift & format.length_mask
            offsets[at + 1] = end
            supports[at] = most_support - <int64_t> (keys[at, scored] >> format.support_shift)
            scores[at] = number_of(keys[at, 0]) if scored else <double> supports[at]
    items = np.empty(end + 8, np.int32)
    cdef int32_t[::1] out = items
    cdef int32_t[::1] table = np.empty(8 * WORDS * 256 * 8, np.int32)
    with nogil:
        _write_items(keys, format, &codes[0], codes.shape[0], <ByteItems*> &table[0], &out[0])
    return columns[0], items[:end], columns[1], columns[2]


cdef void _write_items(
    const uint64_t[:, ::1] keys, Format format, const int32_t* codes, int item_count, ByteItems* table, int32_t* out
) noexcept nogil:
    """A table has the items of each value of each byte, so no branch depends on the pattern."""
    cdef uint8_t sizes[8 * WORDS * 256]
    cdef int places[8 * WORDS]  # of each byte in memory
    cdef int head = 64 - format.length_shift, first = head // 8, count = (head + item_count + 7) // 8 - first
    cdef int byte, value, place, rank, slot
    cdef uint64_t probe = 0x0001020304050607ULL  # finds the bytes' order
    for byte in range(count):
        places[byte] = 8 * (format.scored + (first + byte) // 8) + (<uint8_t*> &probe)[(first + byte) % 8]
        for value in range(256):
            slot = 256 * byte + value
            sizes[slot] = 0
            for place in range(8):
                rank = 8 * (first + byte) + place - head
                if 0 <= rank < item_count:
                    table[slot].codes[sizes[slot]] = codes[rank]
                    sizes[slot] += not value >> (7 - place) & 1
    cdef const uint8_t* key
    cdef Py_ssize_t at
    for at in range(keys.shape[0]):
        key = <const uint8_t*> &keys[at, 0]
        for byte in range(count):
            slot = 256 * byte + key[places[byte]]
            memcpy(out, table + slot, sizeof(ByteItems))
            out += sizes[slot]
