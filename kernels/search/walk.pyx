"""The depth-first walk over the prefixes: the paper's Mine, for all three measures."""

cimport cython

import numpy as np

from huodist.errors import RunError

from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..common.arena cimport Arena, Slab, free_slabs, take
from ..common.budget cimport Budget
from ..common.intrinsics cimport SLACK
from ..common.sorting cimport Pair
from .conflicts cimport Extent
from .enumerator cimport Enumerator
from .layout cimport Entry, PlainCell, ShareCell, UtilityCell
from .levels cimport MASK_BITS, Level, Techniques, Walk, add_perfect, can_pass
from .merged cimport extend_merged
from .sparse cimport extend_sparse
from .stack cimport Stack
from .threshold cimport OCCUPANCY, UTILITY

cdef enum:
    REPLAYS = 8
    WORTH_SHARING = 100_000  # steps of work in the levels that no `Stack` holds yet

ctypedef (int32_t, double, int32_t, int32_t, int32_t, int32_t) FrameFields  # the fields of `Frame` in `search/tasks.py`


@cython.final
@cython.no_gc  # its budget must outlast the slabs
cdef class Walker:
    """Walks subtrees of the same lists for one task after another. Its CUO-ILs draw on `budget`."""

    cdef Enumerator enumerator
    cdef Walk walk
    cdef Budget budget
    cdef Slab lists_root, scratch_root
    cdef Level* levels
    cdef int32_t* prefix
    cdef int32_t included
    cdef int depth
    cdef int borrowed  # the levels down to this depth are those of the task's `Stack`
    cdef bint frequent_first
    cdef const int64_t* root_reach  # the reach of a merged first level, before any walk has lowered it
    cdef list arrays  # what the pointers above point into

    def __init__(
        self, const unsigned char[::1] cells, const Entry[::1] entries, const uint32_t[::1] starts,
        const int64_t[::1] reach, const int32_t[::1] items, int32_t first, const int32_t[::1] prefix, Budget budget,
    ):
        cdef Py_ssize_t labels = items.shape[0]
        cdef int32_t[::1] room = np.concatenate([prefix, items])
        self.arrays, self.budget = [cells, entries, starts, reach, items, room], budget
        self.lists_root = self.scratch_root = Slab(NULL, 0, &budget.left)
        self.walk.supports = <int32_t*> self._zeros(labels * sizeof(int32_t))
        self.walk.sums = <int64_t*> self._zeros(labels * sizeof(int64_t))
        self.walk.frequent = <int32_t*> self._zeros(labels * sizeof(int32_t))
        self.walk.new_labels = <int32_t*> self._zeros(labels * sizeof(int32_t))
        self.walk.bits = <uint64_t*> self._zeros(labels * sizeof(uint64_t))
        self.walk.family.perfect = <Pair*> self._zeros(labels * sizeof(Pair))
        self.walk.family.prefix = self.prefix = &room[0]
        self.included = prefix.shape[0]

        self.levels = <Level*> self._zeros((labels + 1) * sizeof(Level))
        cdef Level* root = self.levels
        root.first, root.end, root.items, root.mark = first, labels, &items[0], Arena(&self.lists_root, 0)
        root.sparse.cells, root.sparse.entries = &cells[0], &entries[0]
        root.sparse.starts, root.sparse.reach = &starts[0], &reach[0]

    def start_from(
        self, const uint64_t[::1] masks, const int32_t[::1] counts, const int64_t[::1] bases,
        const int64_t[::1] reach, const int64_t[:, ::1] columns,
    ):
        """Make the first level one of merged rows."""
        cdef Level* root = self.levels
        self.arrays += [masks, counts, bases, reach, columns]
        root.is_merged, self.root_reach = True, &reach[0]
        root.merged.count, root.merged.stride = masks.shape[0], columns.shape[1]
        root.merged.masks, root.merged.counts = <uint64_t*> &masks[0], <int32_t*> &counts[0]
        root.merged.bases, root.merged.columns = <int64_t*> &bases[0], <int64_t*> &columns[0, 0]
        root.merged.reach = <int64_t*> self._zeros(reach.shape[0] * sizeof(int64_t))

    def __dealloc__(self):
        free_slabs(self.lists_root.next)
        free_slabs(self.scratch_root.next)

    def add_root(self, Enumerator enumerator, int64_t support, const int64_t[::1] weights):
        """Add the patterns that are in all the transactions. `weights` has the prefix's, and each perfect label's."""
        cdef int32_t label
        self.walk.family.length, self.walk.family.perfect_count = self.included, 0
        self.walk.family.support, self.walk.family.weight = support, weights[0]
        for label in range(1, self.levels[0].first):
            add_perfect(&self.walk, self.levels[0].items[label], weights[label])
        with nogil:
            if enumerator.allows(&self.walk.family):
                enumerator.add(&self.walk.family)

    def run(
        self, Enumerator enumerator, Techniques techniques, tuple frames, Stack stack, int64_t steps, int64_t slack,
        bint sharing, const int32_t[:, ::1] extents=None,
    ):
        """Walk from the levels that `frames` describe, and that `stack` can hold, for about so many steps of work.

        Unless it is `sharing` its levels, another task must build them again. Then the walk goes on for that work,
        or for several times that if it fits in `slack`. `extents` says which items conflict, as `ItemTable.extents`.
        Returns the work that was done, the fields of a `Frame` for each level that is left, and a `Stack` or None.
        """
        self._start(enumerator, techniques)
        if extents is not None:
            self.walk.extents = <const Extent*> &extents[0, 0]
        if not self._rebuild(frames, stack):
            raise RunError("A stored task doesn't fit this search, so its job is damaged. Run it in a new folder.")
        steps += self.walk.work + enumerator.work
        sharing = sharing and self.budget.is_ample()
        with nogil:
            self._walk(steps, slack, WORTH_SHARING if sharing else INT64_MAX)
        self.enumerator, left, kept = None, [], None
        for depth in range(self.depth + 1):
            level = &self.levels[depth]
            left.append((level.label, level.score, level.first, level.end, level.low, level.high))
        if sharing and self.depth > 0:
            kept = stack if self.borrowed else None
            if self.levels[self.depth].work - self.levels[self.borrowed].work > WORTH_SHARING:
                borrowed = stack.owners[:self.borrowed] if self.borrowed else []
                kept = Stack.of(self.levels, self.depth, borrowed, &self.lists_root, self.budget)
        return self.walk.work + enumerator.work, left, kept

    cdef void _start(self, Enumerator enumerator, Techniques techniques):
        self._restore_root()
        self.enumerator, self.depth, self.borrowed, self.walk.work = enumerator, 0, 0, 0
        self.walk.measure, self.walk.techniques, self.walk.extents = enumerator.threshold.measure, techniques, NULL
        self.walk.min_length, self.walk.max_length = enumerator.threshold.min_length, enumerator.threshold.max_length
        # The best patterns by support and by utility are among the frequent items. Finding them
        # first raises the threshold before the deep subtrees of the rare items are reached.
        self.frequent_first = enumerator.threshold.top and self.walk.measure != OCCUPANCY

    cdef void _restore_root(self) noexcept nogil:
        """Reset the reach and the candidates of a merged first level, which the last task's walk has lowered."""
        cdef Level* root = self.levels
        if root.is_merged and root.end > root.first:
            memcpy(root.merged.reach, self.root_reach, root.merged.count * sizeof(int64_t))
            root.merged.candidates = ~(<uint64_t> 0) >> (MASK_BITS - (root.end - root.first))

    cdef bint _rebuild(self, tuple frames, Stack stack) except -1:
        """Borrow the frames' levels, or build them again. False if frames from a file don't fit the lists."""
        cdef Level* level = self.levels
        cdef int32_t label, first, end, low, high
        cdef double score
        held = 0 if stack is None else stack.depth_within(frames)
        for depth, frame in enumerate(frames):
            label, score, first, end, low, high = <FrameFields> frame
            if depth:
                if not level.first <= label < level.end:
                    return False
                if depth <= held:
                    self._borrow(&stack.levels[<int> depth], low < high or depth == held)
                else:
                    with nogil:
                        self.walk.floor = self.enumerator.threshold.floor_at(score)
                        self._descend(label)
                level = &self.levels[self.depth]
            if (self.depth, level.first, level.end) != (depth, first, end) or not first <= low <= high <= end:
                return False
            level.low, level.high = low, high
        return len(frames) > 0

    cdef int _borrow(self, const Level* lent, bint walked) except -1:
        """Take over a level of a `Stack`. A walk changes only the reach of merged rows, so only that is copied."""
        cdef Level* level = &self.levels[self.depth + 1]
        cdef Arena arena = self.levels[self.depth].mark
        cdef size_t size = lent.merged.count * sizeof(int64_t)
        self.prefix[self.included + self.depth] = self.levels[self.depth].items[lent.label]
        level[0] = lent[0]
        if level.is_merged and lent.merged.reach:
            level.merged.reach = <int64_t*> memcpy(take(&arena, size), lent.merged.reach, size) if walked else NULL
        level.mark = arena
        self.borrowed = self.depth = self.depth + 1
        return 0

    cdef int _walk(self, int64_t steps, int64_t slack, int64_t most_over) except -1 nogil:
        cdef Level* level
        cdef int64_t over
        while self.depth >= 0 and not self.enumerator.stop[0] and not self.enumerator.overflowed:
            level = &self.levels[self.depth]
            if level.high <= level.low:
                self.depth -= 1
                self.borrowed = max(min(self.borrowed, self.depth), 0)
                continue
            over = min(max(slack, level.work), REPLAYS * level.work, most_over)
            if self.walk.work + self.enumerator.work > steps + over:
                break
            self.walk.floor = self.enumerator.threshold.floor
            if self.frequent_first and not (level.is_merged and self.depth):
                if not self.depth:
                    self._restore_root()
                level.low += 1
                self._descend(level.low - 1)
            else:
                level.high -= 1
                self._descend(level.high)
            if self.enumerator.prunes and self._is_ruled_out(level):
                self.depth = level - self.levels
            elif can_pass(&self.walk):
                self.enumerator.add(&self.walk.family)
        return 0

    cdef bint _is_ruled_out(self, const Level* parent) except -1 nogil:
        """Whether the filters rule out the child. They are asked only if the bounds have not done so already."""
        cdef bint matters = &self.levels[self.depth] != parent or can_pass(&self.walk)
        return matters and not self.enumerator.allows(&self.walk.family)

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
        cdef unsigned char[::1] zeros = np.zeros(size + SLACK, np.uint8)
        self.arrays.append(zeros)
        return &zeros[0]
