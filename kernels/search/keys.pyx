"""Patterns as keys of a few words, which sort into the order of the result.

From its highest bit down, a key has: a word for the score, unless that is the support; how far the support is below
the most; the length; and a bit for each item by ascending code, which is 0 if the pattern has the item.
"""

import numpy as np

from huodist._kernels.common import pool

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from ..common.intrinsics cimport bit, bit_length, lowest_bit
from ..common.sorting cimport FourWords, ThreeWords, TwoWords, descending, number_of, sort_records
from .family cimport Family
from .writers cimport Writer

cdef enum:
    WORDS = 4  # at most
    BLOCK_KEYS = 1 << 17
    CHUNK = 128  # keys that go through each step together, so that the processor overlaps them
    MOST_AT_ONCE = 22  # perfect items whose subsets are written with no look at whether the search was stopped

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
            self.partial[0], kept = self._of_prefix(family), 0
        key = self.partial[kept]
        for at in range(kept, size):
            _add(&key, &self.steps[self.ranks[family.perfect[taken[at]].value]])
            self.partial[at + 1] = key
        if self.format.scored:
            key.words[0] = descending(score)
        return self._put(&key)

    cdef bint write_all(self, const Family* family) except -1 nogil:
        """The subsets count down in binary, which takes one addition each. Those of one length come out sorted."""
        cdef int32_t at, word, count = family.perfect_count
        if self.format.scored or count > MOST_AT_ONCE:
            return False
        cdef uint64_t ranks[MOST_AT_ONCE]
        cdef uint64_t spare[MOST_AT_ONCE]
        cdef FourWords changes[MOST_AT_ONCE]  # by bit: its item goes, and those of the lower bits come back
        cdef FourWords lower = FourWords([0, 0, 0, 0]), key = self._of_prefix(family)
        for at in range(count):
            ranks[at] = self.ranks[family.perfect[at].value]
        sort_records(ranks, spare, count)
        for at in range(count):
            for word in range(WORDS):
                changes[at].words[word] = lower.words[word] - self.steps[ranks[count - 1 - at]].words[word]
            _add(&lower, &self.steps[ranks[count - 1 - at]])
        _add(&key, &lower)
        cdef uint64_t subset = bit(count) - 1
        while subset:
            self._put(&key)
            _add(&key, &changes[lowest_bit(subset)])
            subset -= 1
        self._put(&key)
        return True

    cdef inline int _put(self, const FourWords* key) except -1 nogil:
        memcpy(self.next, key, sizeof(FourWords))
        self.next += self.format.words
        self.count += 1
        if self.count == BLOCK_KEYS:
            with gil:
                self.flush()
                self._renew()
        return 0

    cdef inline FourWords _of_prefix(self, const Family* family) noexcept nogil:
        cdef FourWords key
        cdef uint64_t head = <uint64_t> (self.format.most_support - family.support) << self.format.support_shift
        cdef int word, at
        for word in range(WORDS):
            key.words[word] = head | (bit(self.format.length_shift) - 1) if word == self.format.scored else ~0ULL
        for at in range(family.length):
            _add(&key, &self.steps[self.ranks[family.prefix[at]]])
        return key


cdef inline void _add(FourWords* key, const FourWords* step) noexcept nogil:
    cdef int word
    for word in range(WORDS):
        key.words[word] += step.words[word]


def deal(
    const uint64_t[:, ::1] keys, uint64_t lowest, int shift, const uint8_t[::1] ranges, int64_t[::1] cursors,
    uint64_t[:, ::1] out=None,
):
    """Move on the cursor of each key's range, and copy the key to that place of `out` unless it is None.

    The first word of a key, less `lowest` and shifted right, is its place in `ranges`, or else the nearest end is.
    """
    cdef Py_ssize_t at, word, place, words = keys.shape[1]
    cdef uint64_t last = ranges.shape[0] - 1
    cdef int64_t* cursor
    cdef bint copies = out is not None
    with nogil:
        for at in range(keys.shape[0]):
            cursor = &cursors[ranges[min((max(keys[at, 0], lowest) - lowest) >> shift, last)]]
            place = cursor[0]
            cursor[0] = place + 1
            for word in range(WORDS):
                if copies and word < words:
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
