# Whether a rule is enough more confident than every rule with a part of its antecedent.

from libc.stdint cimport int64_t, uint64_t

from ..common.intrinsics cimport flag_t, lowest_bit
from ..common.ratios cimport Ratio, reaches
from .lattice cimport Index, find

cdef struct Contender:  # a rule, and what is needed to look up the simpler ones
    int64_t both, left  # the supports of its itemset and of its antecedent
    uint64_t consequent  # the key of the consequent
    Ratio least
    const Index* index
    const uint64_t* item_keys  # by position in the itemset
    flag_t* stopped


cdef inline bint improves(const Contender* rule, uint64_t key, uint64_t removable) noexcept nogil:
    """Whether the rule improves on each subset of the set with this key that lacks some `removable` positions.

    The largest subsets come first, since they are the most likely to be as good.
    """
    cdef uint64_t part, rest = removable
    cdef int64_t support, together
    while rest:
        part, rest = key ^ rule.item_keys[lowest_bit(rest)], rest & (rest - 1)
        support, together = find(rule.index, part).support, find(rule.index, part ^ rule.consequent).support
        if not reaches(rule.least, rule.both * support - together * rule.left, rule.left * support):
            return False
    while removable & (removable - 1) and not rule.stopped[0]:
        part, removable = key ^ rule.item_keys[lowest_bit(removable)], removable & (removable - 1)
        if not improves(rule, part, removable):
            return False
    return True
