"""Patterns as keys of a few words, which sort into the order of the result.

From its highest bit down, a key has: a word for the score, unless that is the support; how far the support is below
the most; the length; and a bit for each item by ascending code, which is 0 if the pattern has the item.
"""

import numpy as np

from huodist._kernels.common import pool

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
    CHUNK = 128  # keys that go through each step together, so that the processor overlaps them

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
            keys, self.count = pool.first(self.block, self.count * self.format.words), 0
            self.sink(keys.reshape(-1, self.format.words))

    cdef _renew(self):
        self.block = pool.empty(BLOCK_KEYS * self.format.words + WORDS, np.uint64)
        cdef uint64_t[::1] words = self.block
        self.next = &words[0]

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


def find_ranges(const uint64_t[:, ::1] keys, const uint64_t[::1] bounds, int64_t[::1] counts):
    """The range of each key, which also adds to its count.

    A range has the keys whose first word is from its bound up to the next. There are 2, 4 or up to 256 of them.
    """
    result = pool.empty(keys.shape[0], np.uint8)
    cdef uint8_t[::1] ranges = result
    cdef uint64_t firsts[CHUNK]
    cdef size_t found[CHUNK]
    cdef size_t at, step, size, start = 0
    with nogil:
        while start < <size_t> ranges.shape[0]:
            size = min(<size_t> CHUNK, ranges.shape[0] - start)
            for at in range(size):
                firsts[at], found[at] = keys[start + at, 0], 0
            step = bounds.shape[0]
            while step > 1:
                step //= 2
                for at in range(size):
                    found[at] += step & -<size_t> (firsts[at] >= bounds[found[at] + step])
            for at in range(size):
                ranges[start + at] = found[at]
                counts[found[at]] += 1
            start += size
    return result


def deal(const uint64_t[:, ::1] keys, const uint8_t[::1] ranges, int64_t[::1] cursors, uint64_t[:, ::1] out):
    """Copy each key to the cursor of its range, and move that on."""
    cdef Py_ssize_t at, word, place, words = keys.shape[1]
    with nogil:
        for at in range(keys.shape[0]):
            place = cursors[ranges[at]]
            cursors[ranges[at]] = place + 1
            for word in range(WORDS):
                if word < words:
                    out[place, word] = keys[at, word]


def sort(uint64_t[:, ::1] keys, uint64_t[:, ::1] spare):
    """Sort the keys in place. `spare` must have room for as many, and is overwritten."""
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


# By the value of a byte of a key: the places of its 0s from the highest bit, a byte for each, and their number.
cdef uint64_t[::1] ZEROS = np.argsort(np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1), 1, "stable").astype(
    np.uint8
).view(np.uint64).ravel()
cdef uint8_t[::1] ZERO_COUNTS = np.array([8 - value.bit_count() for value in range(256)], np.uint8)


def unpack(const uint64_t[:, ::1] keys, const int32_t[::1] codes, int64_t most_support, bint scored):
    """The offsets, items, supports and scores of the keys' patterns."""
    cdef Format format = _format(codes.shape[0], most_support, scored)
    cdef Py_ssize_t at, count = keys.shape[0]
    columns = pool.empty(count + 1, np.int64), pool.empty(count, np.int64), pool.empty(count, np.float64)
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
    items = pool.empty(end + 1, np.int32)
    cdef int32_t[::1] out = items
    with nogil:
        _write_items(keys, format, &codes[0], codes.shape[0], &out[0])
    return columns[0], items[:end], columns[1], columns[2]


cdef void _write_items(
    const uint64_t[:, ::1] keys, Format format, const int32_t* codes, int item_count, int32_t* out
) noexcept nogil:
    """First the places of the 0s, a byte of a key at a time, and then their codes. No branch depends on a pattern."""
    cdef uint8_t places[CHUNK * 64 * WORDS + 8]
    cdef const uint64_t* zeros = &ZEROS[0]
    cdef const uint8_t* zero_counts = &ZERO_COUNTS[0]
    cdef size_t head = 64 - format.length_shift, first = head // 8, count = (head + item_count + 7) // 8 - first
    cdef size_t at, byte, value, size, start = 0
    cdef size_t addresses[8 * WORDS]  # of the bytes that have items, which depend on the processor's order of bytes
    cdef uint64_t found, offset, probe = 0x0001020304050607ULL
    cdef const uint8_t* key
    for byte in range(count):
        addresses[byte] = 8 * (format.scored + (first + byte) // 8) + (<uint8_t*> &probe)[(first + byte) % 8]
    while start < <size_t> keys.shape[0]:
        size = 0
        for at in range(start, min(start + CHUNK, <size_t> keys.shape[0])):
            key, value, offset = <const uint8_t*> &keys[at, 0], 0xFF00 >> head % 8 & 255, 0  # no item is in the head
            for byte in range(count):
                value |= key[addresses[byte]]
                found = zeros[value] + offset
                memcpy(places + size, &found, sizeof(found))
                size, value, offset = size + zero_counts[value], 0, offset + 0x0808080808080808ULL
        for at in range(size):
            out[at] = codes[places[at] - head % 8]
        out, start = out + size, start + CHUNK
