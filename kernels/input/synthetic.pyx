"""The random draws behind generated data.

The numbers come from SplitMix64, written out here, so a seed gives the same data under any NumPy.
A stream is its 64-bit state. Weights are given as cumulative sums that end in 1.
"""

import numpy as np

from libc.math cimport exp, log1p
from libc.stdint cimport int32_t, int64_t, uint64_t

cdef enum:
    POISSON_STEP = 500  # exp(-mean) must not underflow
    GUIDES = 1 << 14  # equal parts of the draws, for each of which the few patterns are looked up


cdef inline double uniform(uint64_t* stream) noexcept nogil:
    stream[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = stream[0]
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return <int64_t>((bits ^ (bits >> 31)) >> 11) * (1.0 / 9007199254740992.0)


cdef inline int64_t size_around(double mean, uint64_t* stream) noexcept nogil:
    """A Poisson count, shifted so that it is never 0 and still has this mean."""
    cdef int64_t size = 1
    cdef double product, floor, left = mean - 1
    while left > 0:
        floor = exp(-min(left, <double>POISSON_STEP))
        product = uniform(stream)
        while product > floor:
            product *= uniform(stream)
            size += 1
        left -= POISSON_STEP
    return size


cdef inline int32_t by_weight(const double* cumulative, int64_t count, uint64_t* stream) noexcept nogil:
    return _weight_at(cumulative, 0, count, uniform(stream))


cdef inline int32_t _weight_at(const double* cumulative, int64_t first, int64_t count, double draw) noexcept nogil:
    cdef int64_t half
    while count > 1:
        half = count // 2
        first += half * (cumulative[first + half - 1] <= draw)
        count -= half
    return <int32_t>first


cdef inline bint is_picked(int64_t wanted, int64_t left, uint64_t* stream) noexcept nogil:
    """Asked of each element in turn, this picks `wanted` of the `left`, all choices alike."""
    return uniform(stream) * left < wanted


def uniforms(uint64_t stream, Py_ssize_t count):
    """Draws from 0 up to, and without, 1."""
    drawn = np.empty(count)
    cdef double[::1] out = drawn
    cdef Py_ssize_t place
    with nogil:
        for place in range(count):
            out[place] = uniform(&stream)
    return drawn


def integers(uint64_t stream, Py_ssize_t count, int32_t most):
    """Draws from 1 to `most`."""
    drawn = np.empty(count, np.int32)
    cdef int32_t[::1] out = drawn
    cdef Py_ssize_t place
    with nogil:
        for place in range(count):
            out[place] = 1 + <int32_t>(uniform(&stream) * most)
    return drawn


def sizes(uint64_t stream, Py_ssize_t count, double mean):
    """Poisson sizes of at least 1."""
    drawn = np.empty(count, np.int64)
    cdef int64_t[::1] out = drawn
    cdef Py_ssize_t place
    with nogil:
        for place in range(count):
            out[place] = size_around(mean, &stream)
    return drawn


def quest_pool(uint64_t stream, const int64_t[::1] offsets, const double[::1] item_weights):
    """The items of the pool's patterns. Each takes some from the one before, and draws the rest."""
    drawn = np.empty(offsets[offsets.shape[0] - 1], np.int32)
    cdef int32_t[::1] items = drawn
    cdef int64_t pattern, place, before, start, end, inherited
    with nogil:
        for pattern in range(offsets.shape[0] - 1):
            start, end = offsets[pattern], offsets[pattern + 1]
            inherited = <int64_t>(min(1.0, -0.5 * log1p(-uniform(&stream))) * (end - start) + 0.5)
            place = start
            for before in range(offsets[max(pattern - 1, 0)], start):
                if is_picked(inherited - (place - start), start - before, &stream):
                    items[place] = items[before]
                    place += 1
            for place in range(place, end):
                items[place] = by_weight(&item_weights[0], item_weights.shape[0], &stream)
    return drawn


cdef class QuestBaskets:
    """Fills baskets with corrupted patterns from a pool."""

    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] items
    cdef const double[::1] weights
    cdef const double[::1] corruption
    cdef const int32_t[::1] guides
    cdef uint64_t stream
    cdef int64_t pattern, kept  # the pattern that is next, and how many items it keeps; 0 if none is drawn

    def __init__(self, stream, offsets, items, weights, corruption):
        self.stream, self.offsets, self.items = stream, offsets, items
        self.weights, self.corruption = weights, corruption
        edges = np.arange(GUIDES + 1) / GUIDES
        self.guides = np.searchsorted(weights, edges, side="right").clip(max=len(weights) - 1).astype(np.int32)

    def fill(self, const int64_t[::1] sizes):
        """Baskets of about these sizes, as `basket << 32 | item`, unsorted and with repeats."""
        cdef int64_t basket, end = 0, longest_pattern = np.diff(self.offsets).max(), room = np.sum(sizes)
        filled = np.empty(room + room // 4, np.int64)
        cdef int64_t[::1] lines = filled
        with nogil:
            for basket in range(sizes.shape[0]):
                if end + sizes[basket] + longest_pattern > lines.shape[0]:
                    with gil:
                        filled = np.concatenate([filled, np.empty(room + longest_pattern, np.int64)])
                        lines = filled
                end += self.fill_one(&lines[end], basket, sizes[basket])
        return filled[:end]

    cdef int64_t fill_one(self, int64_t* lines, int64_t basket, int64_t size) noexcept nogil:
        # Repeated items count towards the size, so that it is reached however few items there are.
        cdef int64_t length = 0
        while length < size:
            self.draw_pattern()
            if length and length + self.kept > size and uniform(&self.stream) < 0.5:
                break
            self.put_pattern(lines + length, basket)
            length += self.kept
            self.kept = 0
        return length

    cdef inline void draw_pattern(self) noexcept nogil:
        cdef double draw
        cdef const int32_t* guide
        while not self.kept:
            draw = uniform(&self.stream)
            guide = &self.guides[<int64_t> (draw * GUIDES)]
            self.pattern = _weight_at(&self.weights[0], guide[0], guide[1] - guide[0] + 1, draw)
            self.kept = self.offsets[self.pattern + 1] - self.offsets[self.pattern]
            while self.kept and uniform(&self.stream) < self.corruption[self.pattern]:
                self.kept -= 1

    cdef inline void put_pattern(self, int64_t* lines, int64_t basket) noexcept nogil:
        cdef int64_t put = 0, place = self.offsets[self.pattern], end = self.offsets[self.pattern + 1]
        cdef uint64_t stream = self.stream  # a local stays in a register
        while put < self.kept:
            lines[put] = basket << 32 | self.items[place]
            put += is_picked(self.kept - put, end - place, &stream)
            place += 1
        self.stream = stream


def dense_rows(
    uint64_t stream,
    Py_ssize_t count,
    const double[::1] class_weights,
    const int32_t[:, ::1] usual,
    const double[::1] fidelity,
    const double[:, ::1] value_weights,
):
    """Rows of an item for each attribute: its class's usual value, or now and then one drawn by weight."""
    cdef Py_ssize_t row, attribute, attributes = value_weights.shape[0], values = value_weights.shape[1]
    cdef int32_t row_class, value
    drawn = np.empty((count, attributes), np.int32)
    cdef int32_t[:, ::1] out = drawn
    with nogil:
        for row in range(count):
            row_class = by_weight(&class_weights[0], class_weights.shape[0], &stream)
            for attribute in range(attributes):
                value = usual[row_class, attribute]
                if uniform(&stream) >= fidelity[attribute]:
                    value = by_weight(&value_weights[attribute, 0], values, &stream)
                out[row, attribute] = <int32_t>(attribute * values + value)
    return drawn.ravel()
