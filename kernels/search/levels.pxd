# The state of the walk. A level is a prefix with its CUO-ILs, in one of two forms: sparse rows of
# cells (layout.pxd), or merged rows once 64 candidates or fewer are left.
#
# Each level labels its items anew: the perfect ones from 1, and the candidates from `first`. The
# child of a candidate extends the prefix by it, and has only lower labels as its own candidates.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..common.arena cimport Arena
from .bar cimport Floor, Measure
from .layout cimport Entry
from .harvest cimport Family
from ..common.pairs cimport Pair

cdef enum:
    MASK_BITS = 64

cdef struct Sparse:
    const void* cells
    const Entry* entries
    const uint32_t* starts  # a label's list is the entries from starts[label] to starts[label + 1]
    const int64_t* reach  # by label: sumUO + sumRUO

# Row r stands for counts[r] transactions with the candidates of masks[r], where bit b is the label
# `first` + b. Its weights, each summed over those transactions, are columns[r * stride + label - 1].
cdef struct Merged:
    size_t count, stride
    uint64_t* masks
    int32_t* counts
    int64_t* bases  # the prefix's weight
    int64_t* reach  # at least the base and the gain of all perfect items and `candidates`
    int64_t* columns
    uint64_t candidates  # those that the walk has not passed yet
    uint64_t perfect  # bits that turned perfect after the rows were first merged

cdef struct Level:
    int32_t label  # in the level above
    double score  # the bar that it was built under: the same bar gives the same labels
    int32_t first, end  # the candidates' labels
    int32_t low, high  # the labels whose children are still to be walked, from the highest down
    const int32_t* items  # each label's item code
    bint is_merged
    Sparse sparse
    Merged merged
    int64_t work  # of building it and the levels above
    Arena mark  # of the arena, with this level built

cdef struct Walk:
    Measure measure
    Floor floor
    int32_t min_length, max_length
    int64_t work
    Family family  # of the child that was last looked at
    Arena lists  # for the levels
    Arena scratch  # for one child, while it is looked at
    # By label. The first three are all 0 between two children.
    int32_t* supports
    int32_t* new_labels
    int64_t* sums
    int32_t* frequent


cdef inline bint worth_walking(const Walk* walk, int32_t candidates) noexcept nogil:
    """Whether the child has candidates, and can have patterns of the lengths that are asked for."""
    cdef int32_t length = walk.family.length
    if not candidates or length >= walk.max_length:
        return False
    return length + walk.family.perfect_count + candidates >= walk.min_length


cdef inline void add_perfect(Walk* walk, int32_t item, int64_t weight) noexcept nogil:
    walk.family.perfect[walk.family.perfect_count] = Pair(weight, item)
    walk.family.perfect_count += 1
