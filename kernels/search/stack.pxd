from ..common.arena cimport Slab
from ..common.budget cimport Budget
from .levels cimport Level


cdef class Slabs:
    cdef Slab* first  # the slabs are freed with this object
    cdef Budget budget


# The levels that a task has built. They never change, so any number of walkers can read them at once.
cdef class Stack:
    cdef bytes copied
    cdef const Level* levels  # by depth. The first is the root, which each walker has for itself.
    cdef list owners  # for each level below the root: the `Slabs` that hold its rows
    cdef Slabs own  # its own slabs, which also hold the reach of each merged level that has children left

    # How many of a task's frames have their level here. The stack can be shallower, or lead to another child.
    cdef int depth_within(self, tuple frames) except -1

    # Takes the slabs from `root` up to that of the deepest level, which the arena must not use again.
    # `borrowed` owns the first levels, and the arena holds the others.
    @staticmethod
    cdef Stack of(const Level* levels, int depth, list borrowed, Slab* root, Budget budget)
