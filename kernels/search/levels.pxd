# The state of the walk. A level is a prefix with its CUO-ILs, in one of two forms: sparse rows of
# cells (layout.pxd), or merged rows once 64 candidates or fewer are left.
#
# Each level labels its items anew: the perfect ones from 1, and the candidates from `first`. The
# child of a candidate extends the prefix by it, and has only lower labels as its own candidates.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..common.arena cimport Arena
from ..common.sorting cimport Pair
from .conflicts cimport Extent
from .family cimport Family, heaviest_first
from .layout cimport Entry
from .threshold cimport Floor, Measure

cdef enum:
    MASK_BITS = 64

cdef struct Techniques:  # the fields of `Techniques` in `search/tasks.py` that the walk uses
    bint merged_rows, perfect_items, lubuo, ubuo, dropping_infrequent, uncopied_leaves

cdef struct Sparse:
    const void* cells
    const Entry* entries
    const uint32_t* starts  # a label's list is the entries from starts[label] to starts[label + 1]
    const int64_t* reach  # by label: sumUO + sumRUO, of which each row gives only what is above the cut
    int64_t cut  # at most the least occupancy. At 0 the bound is the paper's lubuo, and above it is nearer to ubuo.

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
    double score  # the threshold that it was built under: the same threshold gives the same labels
    int32_t first, end  # the candidates' labels
    int32_t low, high  # the labels whose children are still to be walked, from the highest down
    const int32_t* items  # each label's item code
    bint is_merged
    Sparse sparse
    Merged merged
    int64_t work  # the steps that it took to build this level and those above
    Arena mark  # the state of the arena just after this level was built

cdef struct Walk:
    Measure measure
    Techniques techniques
    Floor floor
    int32_t min_length, max_length
    const Extent* extents  # by item code, or NULL if no items conflict
    int64_t work
    Family family  # the family of the child that was last looked at
    Arena lists  # for the levels
    Arena scratch  # for one child, while it is looked at
    # By label in the child's parent. The first two are all 0 between two children.
    int32_t* supports
    int64_t* sums
    int32_t* new_labels  # set only for the survivors
    uint64_t* bits  # set only for the survivors: their bit in the masks of merged rows, or 0 if perfect
    int32_t* frequent  # room for a list of labels


cdef inline bint worth_walking(const Walk* walk, int32_t candidates) noexcept nogil:
    """Whether the child has candidates, and can have patterns of the lengths that are asked for."""
    cdef int32_t length = walk.family.length
    if not candidates or length >= walk.max_length:
        return False
    return length + walk.family.perfect_count + candidates >= walk.min_length


cdef inline bint can_pass(const Walk* walk) noexcept nogil:
    """A quick test: false means that no pattern of the family passes, and true that one may."""
    cdef const Family* family = &walk.family
    cdef int64_t least = walk.floor.share * family.support if walk.floor.share else walk.floor.weight
    return family.support and (family.perfect_count or family.weight >= least)


cdef inline int32_t least_support(const Walk* walk) noexcept nogil:
    """The support that an item needs to stay a candidate under a child."""
    return walk.floor.support if walk.techniques.dropping_infrequent else 1


cdef inline int32_t perfect_support(const Walk* walk) noexcept nogil:
    return walk.family.support if walk.techniques.perfect_items else -1


cdef inline void add_perfect(Walk* walk, int32_t item, int64_t weight) noexcept nogil:
    walk.family.perfect[walk.family.perfect_count] = Pair(heaviest_first(weight), item)
    walk.family.perfect_count += 1
