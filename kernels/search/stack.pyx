"""The levels that a task has built, kept so that its followers in the same process need not build them again."""

cimport cython

from ..common.arena cimport Slab, free_slabs
from ..common.budget cimport Budget
from .levels cimport Level


@cython.no_gc  # its budget must outlast the slabs
cdef class Slabs:
    def __dealloc__(self):
        free_slabs(self.first)


cdef class Stack:
    cdef int depth_within(self, tuple frames) except -1:
        cdef int depth
        for depth in range(1, min(len(frames), len(self.owners) + 1)):
            if frames[depth][:2] != (self.levels[depth].label, self.levels[depth].score):
                return depth - 1
        return min(max(len(frames) - 1, 0), len(self.owners))

    @staticmethod
    cdef Stack of(const Level* levels, int depth, list borrowed, Slab* root, Budget budget):
        cdef Stack stack = Stack()
        cdef Slab* last = levels[depth].mark.slab
        stack.own = Slabs()
        stack.own.budget = budget
        if last != root:
            stack.own.first = root.next
            root.next = last.next
            last.next = NULL
        stack.copied = (<const char*> levels)[:(depth + 1) * sizeof(Level)]
        stack.levels = <const Level*> <const char*> stack.copied
        stack.owners = borrowed + [stack.own] * (depth - len(borrowed))
        return stack
