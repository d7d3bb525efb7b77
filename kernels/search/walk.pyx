"""The depth-first walk over the prefixes: the paper's Mine, for all three measures."""

cimport cython

import numpy as np

from huodist.errors import RunError

from libc.stdint cimport int32_t, int64_t, uint32_t

from ..common.arena cimport Arena, Chunk, free_chunks
from .bar cimport OCCUPANCY, UTILITY
from .layout cimport Entry, PlainCell, ShareCell, UtilityCell
from .harvest cimport Harvest
from ..common.intrinsics cimport SLACK
from .levels cimport Level, Walk, add_perfect
from .merged cimport extend_merged
from ..common.pairs cimport Pair
from .sparse cimport extend_sparse

cdef enum:
    REPLAYS = 8


@cython.final
cdef class Walker:
    """Walks subtrees of the lists for one task after another, in at most `memory` bytes of CUO-ILs."""

    cdef Harvest harvest
    cdef Walk walk
    cdef Chunk lists_root, scratch_root
    cdef Level* levels
    cdef int32_t* prefix
    cdef int32_t included
    cdef int depth
    cdef bint frequent_first
    cdef list arrays  # what the pointers above point into

    def __init__(self, lists, size_t memory):
        cdef Py_ssize_t labels = len(lists.items)
        self.included, self.arrays = len(lists.prefix), []
        self.lists_root = self.scratch_root = Chunk(NULL, 0, memory)
        self.walk.supports = <int32_t*> self._zeros(labels * sizeof(int32_t))
        self.walk.new_labels = <int32_t*> self._zeros(labels * sizeof(int32_t))
        self.walk.sums = <int64_t*> self._zeros(labels * sizeof(int64_t))
        self.walk.frequent = <int32_t*> self._zeros(labels * sizeof(int32_t))
        self.walk.family.perfect = <Pair*> self._zeros(labels * sizeof(Pair))
        self.prefix = <int32_t*> self._hold(np.concatenate([lists.prefix, lists.items]))
        self.walk.family.prefix = self.prefix

        self.levels = <Level*> self._zeros((labels + 1) * sizeof(Level))
        cdef Level* root = self.levels
        root.first, root.end, root.mark = lists.first, labels, Arena(&self.lists_root, 0)
        root.items = <const int32_t*> self._hold(lists.items)
        root.sparse.cells = self._hold(lists.cells)
        root.sparse.entries = <const Entry*> self._hold(lists.entries)
        root.sparse.starts = <const uint32_t*> self._hold(lists.starts)
        root.sparse.reach = <const int64_t*> self._hold(lists.reach)

    def __dealloc__(self):
        free_chunks(self.lists_root.next)
        free_chunks(self.scratch_root.next)

    def harvest_root(self, Harvest harvest, int64_t support, int64_t weight, const int64_t[::1] perfect_weights):
        """Harvest the patterns that are in all the transactions."""
        cdef int32_t label
        self.walk.family.length, self.walk.family.perfect_count = self.included, 0
        self.walk.family.support, self.walk.family.weight = support, weight
        for label in range(1, self.levels[0].first):
            add_perfect(&self.walk, self.levels[0].items[label], perfect_weights[label - 1])
        with nogil:
            harvest.add(&self.walk.family)

    def run(self, Harvest harvest, frames, int64_t budget, int64_t slack):
        """Walk from the stack that `frames` describe until about `budget` steps of work are done.

        Another task must build the stack again, so the walk goes on for that work, or for several
        times that if it fits in `slack`.
        Returns the work that was done, and the fields of a `Frame` for each level that is left.
        """
        cdef Level* level
        self._start(harvest)
        if not self._rebuild(frames):
            raise RunError("A stored task doesn't fit this search, so its job is damaged. Run it in a new folder.")
        budget += self.walk.work + harvest.work
        with nogil:
            self._walk(budget, slack)
        left = []
        for depth in range(self.depth + 1):
            level = &self.levels[depth]
            left.append((level.label, level.score, level.first, level.end, level.low, level.high))
        self.harvest = None
        return self.walk.work + harvest.work, left

    cdef void _start(self, Harvest harvest):
        self.harvest, self.depth, self.walk.work = harvest, 0, 0
        self.walk.measure = harvest.bar.measure
        self.walk.min_length, self.walk.max_length = harvest.bar.min_length, harvest.bar.max_length
        # The best patterns by support and by utility are among the frequent items. Finding them
        # first raises the bar before the deep subtrees of the rare items are reached.
        self.frequent_first = harvest.bar.top and harvest.bar.measure != OCCUPANCY

    cdef bint _rebuild(self, frames) except -1:
        """Build the stack again. Frames can come from a file, so this is false unless they fit the levels."""
        cdef Level* level = self.levels
        cdef int32_t label
        cdef double score
        for depth, frame in enumerate(frames):
            if depth:
                if not level.first <= frame.label < level.end:
                    return False
                label, score = frame.label, frame.score
                with nogil:
                    self.walk.floor = self.harvest.bar.floor_at(score)
                    self._descend(label)
                level = &self.levels[self.depth]
            if (self.depth, level.first, level.end) != (depth, frame.first, frame.end):
                return False
            if not level.first <= frame.low <= frame.high <= level.end:
                return False
            level.low, level.high = frame.low, frame.high
        return len(frames) > 0

    cdef int _walk(self, int64_t budget, int64_t slack) except -1 nogil:
        cdef Level* level
        while self.depth >= 0 and not self.harvest.stop[0] and not self.harvest.overflowed:
            level = &self.levels[self.depth]
            if level.high <= level.low:
                self.depth -= 1
                continue
            if self.walk.work + self.harvest.work > budget + min(max(slack, level.work), REPLAYS * level.work):
                break
            self.walk.floor = self.harvest.bar.floor
            if self.frequent_first and not level.is_merged:
                level.low += 1
                self._descend(level.low - 1)
            else:
                level.high -= 1
                self._descend(level.high)
            if self.walk.family.support:
                self.harvest.add(&self.walk.family)
        return 0

    cdef int _descend(self, int32_t label) except -1 nogil:
        """Extend the prefix by a candidate. Its family has a support of 0 if none of it can pass."""
        cdef Walk* walk = &self.walk
        cdef Level* level = &self.levels[self.depth]
        cdef Level* child = level + 1
        cdef bint built
        cdef int64_t work_before = walk.work
        walk.lists, walk.scratch = level.mark, Arena(&self.scratch_root, 0)
        walk.family.length = self.included + self.depth + 1
        walk.family.support = walk.family.perfect_count = 0
        self.prefix[walk.family.length - 1] = level.items[label]
        if level.is_merged:
            built = extend_merged(walk, level, label, child)
        elif walk.measure == OCCUPANCY:
            built = extend_sparse(walk, <const ShareCell*> level.sparse.cells, level, label, child)
        elif walk.measure == UTILITY:
            built = extend_sparse(walk, <const UtilityCell*> level.sparse.cells, level, label, child)
        else:
            built = extend_sparse(walk, <const PlainCell*> level.sparse.cells, level, label, child)
        if built:
            child.label, child.score, child.mark = label, walk.floor.score, walk.lists
            child.low, child.high = child.first, child.end
            child.work = level.work + walk.work - work_before
            self.depth += 1
        return 0

    cdef void* _zeros(self, size_t size) except NULL:
        return <void*> self._hold(np.zeros(size + SLACK, np.uint8))

    cdef const void* _hold(self, array) except NULL:
        cdef const unsigned char[::1] held = array.view(np.uint8)
        self.arrays.append(array)
        return &held[0]
