from ..common.arena cimport Slab
from ..common.budget cimport Budget
from .levels cimport Level


cdef class Slabs:
    cdef Slab* first  # it frees them when it goes
    cdef Budget budget


# Nothing in it changes, so any number of walkers can read it at once.
cdef class Stack:
    cdef bytes copied
    cdef const Level* levels  # by depth. The first is the root, which each walker has for itself.
    cdef list owners  # for each level below the root: the `Slabs` that hold its rows
    cdef Slabs own  # which also hold the reach of every merged level that has children left

    # How many levels of a task's frames it has. It can end before they do, or go on to another child.
    cdef int depth_within(self, tuple frames) except -1

    # Takes the slabs from `root` up to that of the deepest level, which the arena must not use again.
    # `borrowed` owns the first levels, and the arena holds the others.
    @staticmethod
    cdef Stack of(const Level* levels, int depth, list borrowed, Slab* root, Budget budget)
