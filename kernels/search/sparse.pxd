# The walk over sparse rows. A child copies its rows' tails, keeps the cells of the items that are
# frequent there, and then indexes or merges them.

from libc.stdint cimport int32_t, int64_t

from .conditional cimport Conditional, copy_tails, keep_cells, prefix_weight
from .indexing cimport index_child
from .layout cimport Entry, cell_t
from .levels cimport Level, Walk, least_support, worth_walking
from .masking cimport merge_child
from .survivors cimport Survivors, choose_survivors, forget_supports, label_child

cdef enum:
    CHILD_WORK = 60


cdef inline int extend_sparse(
    Walk* walk, const cell_t* cells, const Level* level, int32_t label, Level* child
) except -1 nogil:
    """Describe the child's family, and build its level if that is worth walking. Returns whether it is.

    Needs the family's length, and both arenas at their marks. The level stays as it is.
    """
    cdef const Entry* entries = level.sparse.entries + level.sparse.starts[label]
    cdef int64_t support = level.sparse.starts[label + 1] - level.sparse.starts[label]
    cdef int64_t reach = level.sparse.reach[label] + level.sparse.cut * walk.floor.support
    if support < walk.floor.support or (reach < walk.floor.weight and walk.techniques.lubuo):
        return False
    walk.family.support = support
    walk.work += CHILD_WORK + 4 * support
    if (walk.family.length >= walk.max_length or label == 1) and walk.techniques.uncopied_leaves:
        walk.family.weight = prefix_weight(cells, entries, support)
        return False

    cdef Conditional tails
    cdef Survivors survivors
    cells = copy_tails(walk, cells, entries, &tails)
    walk.work += 2 * tails.count
    if walk.family.length >= walk.max_length:
        return False
    choose_survivors(walk, cells, &tails, level.items, label, &survivors)
    cdef bint built = False
    if survivors.perfect or worth_walking(walk, survivors.candidates):
        label_child(walk, level, &survivors, child)
        keep_cells(walk, cells, &tails, least_support(walk))
        walk.work += 4 * tails.kept_count
        if survivors.merge:
            built = merge_child(walk, cells, &tails, child)
        else:
            built = index_child(walk, cells, &tails, &survivors, child)
    forget_supports(walk, cells, tails.count, label)
    return built
