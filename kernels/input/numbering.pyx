"""Numbers for ids, from 0 and without gaps."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from ..common.hashes cimport hash_of, leading_word, mixed
from ..common.intrinsics cimport prefetch

cdef enum:
    BATCH = 512  # ids whose slots are fetched from memory together
    EXACT = 8  # two strings of one length, up to this, have the same hash only if they are equal

ctypedef fused Id:
    int32_t
    int64_t


def mark(const Id[::1] ids, int64_t lowest, uint8_t[::1] occurs):
    """Set `occurs[id - lowest]` for each id."""
    cdef Py_ssize_t at
    with nogil:
        for at in range(ids.shape[0]):
            occurs[ids[at] - lowest] = 1


def look_up(const Id[::1] ids, int64_t lowest, const int32_t[::1] table, int32_t[::1] out):
    """Write `table[id - lowest]` for each id. `out` can be `ids`."""
    cdef Py_ssize_t at
    with nogil:
        for at in range(ids.shape[0]):
            out[at] = table[ids[at] - lowest]


cdef struct Slot:
    uint64_t hash
    uint32_t after  # the id's number plus 1, or 0 if the slot is free
    uint32_t length  # of a string, up to one more than EXACT


@cython.final
cdef class Numbering:
    """Numbers integers, or else strings, as they first come.

    Arrow's `dictionary_encode` does the same, but it waits for memory at each id, and so takes several
    times as long on a million distinct ones.
    """

    cdef uint64_t[:, ::1] table
    cdef Slot* slots
    cdef uint64_t mask
    cdef int64_t[::1] known  # the integers, or where each string starts in `text`
    cdef uint8_t[::1] text
    cdef Py_ssize_t count
    cdef uint64_t[BATCH] hashes

    def __init__(self):
        self.known, self.text = np.zeros(1, np.int64), np.empty(1, np.uint8)
        self.table = np.zeros((0, 2), np.uint64)
        self.grow(8 * BATCH)

    def integers(self):
        return np.asarray(self.known[: self.count])

    def strings(self):
        return np.asarray(self.known[: self.count + 1]), np.asarray(self.text[: self.known[self.count]])

    def add_integers(self, const int64_t[::1] ids, int32_t[::1] numbers):
        cdef Py_ssize_t first = 0, size, at
        cdef Slot* slot
        with nogil:
            while first < ids.shape[0]:
                size = self.make_room(ids.shape[0] - first)
                for at in range(size):
                    self.expect(at, mixed(ids[first + at]))
                for at in range(size):
                    slot = self.probe(self.hashes[at], self.hashes[at])
                    if not slot.after:
                        self.known[self.count] = ids[first + at]
                        self.claim(slot, self.hashes[at], 0)
                    numbers[first + at] = slot.after - 1
                first += size

    def add_strings(self, const Id[::1] offsets, const uint8_t[::1] text, int32_t[::1] numbers):
        cdef Py_ssize_t first = 0, size, at
        cdef Py_ssize_t needed = self.known[self.count] + offsets[numbers.shape[0]] - offsets[0]
        cdef const Id* starts
        if needed > self.text.shape[0]:
            self.text = _longer(self.text, self.known[self.count], 2 * needed)
        with nogil:
            while first < numbers.shape[0]:
                size, starts = self.make_room(numbers.shape[0] - first), &offsets[first]
                for at in range(size):
                    self.expect(at, hash_of(&text[starts[at]], starts[at + 1] - starts[at]))
                for at in range(size):
                    self.expect_text(&self.slots[self.hashes[at] & self.mask])
                for at in range(size):
                    numbers[first + at] = self.number(
                        self.hashes[at], &text[starts[at]], starts[at + 1] - starts[at]
                    )
                first += size

    cdef inline void expect(self, Py_ssize_t at, uint64_t hash) noexcept nogil:
        self.hashes[at] = hash
        prefetch(&self.slots[hash & self.mask])

    cdef inline void expect_text(self, const Slot* slot) noexcept nogil:
        prefetch(&self.text[self.known[slot.after - 1 if slot.length > EXACT else 0]])

    cdef inline Slot* probe(self, uint64_t hash, uint64_t place) noexcept nogil:
        """The first slot from this place on that is free, or has this hash."""
        while self.slots[place & self.mask].after and self.slots[place & self.mask].hash != hash:
            place += 1
        return &self.slots[place & self.mask]

    cdef inline void claim(self, Slot* slot, uint64_t hash, int64_t length) noexcept nogil:
        self.count += 1
        slot[0] = Slot(hash, self.count, min(length, <int64_t>EXACT + 1))

    cdef inline int32_t number(self, uint64_t hash, const uint8_t* text, int64_t length) noexcept nogil:
        cdef Slot* slot = self.probe(hash, hash)
        while slot.after:
            if (slot.length == length if length <= EXACT else self.spells(slot.after - 1, text, length)):
                return slot.after - 1
            slot = self.probe(hash, slot - self.slots + 1)
        memcpy(&self.text[self.known[self.count]], text, length)
        self.known[self.count + 1] = self.known[self.count] + length
        self.claim(slot, hash, length)
        return self.count - 1

    cdef inline bint spells(self, int64_t number, const uint8_t* text, int64_t length) noexcept nogil:
        cdef int64_t start = self.known[number]
        return self.known[number + 1] - start == length and not memcmp(&self.text[start], text, length)

    cdef inline Py_ssize_t make_room(self, Py_ssize_t left) except -1 nogil:
        """The size of the next batch. The table stays at most half full."""
        if 2 * (self.count + BATCH) > self.table.shape[0]:
            with gil:
                self.grow(2 * self.table.shape[0])
        return min(left, <Py_ssize_t>BATCH)

    cdef grow(self, Py_ssize_t size):
        cdef uint64_t[:, ::1] old = self.table
        cdef Py_ssize_t at
        cdef uint64_t place
        self.known = _longer(self.known, self.count + 1, size // 2 + 1)
        self.table = np.zeros((size, 2), np.uint64)
        self.slots, self.mask = <Slot*>&self.table[0, 0], size - 1
        with nogil:
            for at in range(old.shape[0]):
                if old[at, 1]:
                    place = old[at, 0]
                    while self.slots[place & self.mask].after:
                        place += 1
                    self.slots[place & self.mask] = (<Slot*>&old[at, 0])[0]


def _longer(cells, Py_ssize_t used, Py_ssize_t size):
    old = np.asarray(cells)
    new = np.empty(size, old.dtype)
    new[:used] = old[:used]
    return new


def sort_keys(const Id[::1] offsets, const uint8_t[::1] text):
    """For each string, a number that sorts like its first 8 bytes after those that all strings share."""
    cdef Py_ssize_t cell, same, start, count = offsets.shape[0] - 1
    cdef Py_ssize_t shared = offsets[count] - offsets[0]
    keys = np.empty(count, np.uint64)
    cdef uint64_t[::1] out = keys
    with nogil:
        for cell in range(count):
            same, shared = 0, min(shared, offsets[cell + 1] - offsets[cell])
            while same < shared and text[offsets[cell] + same] == text[offsets[0] + same]:
                same += 1
            shared = same
        for cell in range(count):
            start = offsets[cell] + shared
            out[cell] = leading_word(&text[start], offsets[cell + 1] - start)
    return keys


def count_below(
    const Id[::1] offsets, const uint8_t[::1] text, const int64_t[::1] bound_offsets, const uint8_t[::1] bounds
):
    """For each string, twice the number of the ascending bounds below it, plus 1 if it equals the next."""
    cdef int32_t[::1] places = np.empty(offsets.shape[0] - 1, np.int32)
    cdef Py_ssize_t cell, low, high, middle, length, bound_length, order
    with nogil:
        for cell in range(places.shape[0]):
            low, high, order = 0, bound_offsets.shape[0] - 1, 1
            length = offsets[cell + 1] - offsets[cell]
            while low < high and order:
                middle = (low + high) // 2
                bound_length = bound_offsets[middle + 1] - bound_offsets[middle]
                order = memcmp(&text[offsets[cell]], &bounds[bound_offsets[middle]], min(length, bound_length))
                order = order or length - bound_length
                low, high = (middle + 1, high) if order > 0 else (low, middle)
            places[cell] = 2 * low if order else 2 * high + 1
    return np.asarray(places)
