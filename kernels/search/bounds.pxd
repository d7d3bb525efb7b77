# Whether any pattern of a subtree can pass, judged by the most that each row can give it: its reach.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from .threshold cimport OCCUPANCY, UTILITY
from .levels cimport Walk

cdef enum:
    CUTS = 4  # the cuts that are tried before a subtree is assumed to be promising


cdef inline bint promising(const Walk* walk, const int64_t* reach, const int32_t* counts, size_t rows) noexcept nogil:
    """Whether any pattern of these rows can pass. Row r stands for counts[r] transactions, or 1 if `counts` is NULL."""
    cdef int64_t total = 0
    cdef size_t row
    if walk.measure == UTILITY:
        for row in range(rows):
            total += max(reach[row], 0)
        return total >= walk.floor.weight
    if walk.measure == OCCUPANCY and walk.floor.share and walk.techniques.ubuo:
        return _ubuo_passes(reach, counts, rows, walk.floor.support, walk.floor.share)
    return True


cdef inline bint _ubuo_passes(
    const int64_t* reach, const int32_t* counts, size_t rows, int64_t support, int64_t share
) noexcept nogil:
    """Can the best `support` transactions average `share`?

    For any cut, they sum to at most `support` times the cut, plus all that lies above it. That is
    the paper's ubuo if the cut is at the last of them. Newton's steps, made a little too long so
    that they cross zero, lower the cut towards there with no selection.
    """
    cdef int64_t cut = share, surplus, above, count, excess
    cdef size_t row
    for _ in range(CUTS):
        surplus = above = 0
        for row in range(rows):
            count = <uint32_t> counts[row] if counts else 1
            excess = reach[row] - <int64_t> (<uint64_t> <uint32_t> cut * <uint32_t> count)
            surplus += excess if excess >= 0 else 0
            above += count if excess >= 0 else 0
        surplus -= support * (share - cut)
        if surplus < 0 or not above:
            return False
        if above >= support:
            return True
        cut -= <int64_t> (1.25 * surplus / (support - above)) + 1
        if cut < 0:
            return True
    return True
