# Which subsets of a family's perfect items pass. The items are sorted, heaviest first, so the best
# and the worst choice of any size is a difference of two running sums.

from libc.stdint cimport int32_t, int64_t

cdef struct Subsets:
    const int64_t* sums  # sums[i] is the weight of the first i items
    int32_t count
    int32_t gainful  # how many weigh 0 or more
    int32_t fewest, most  # the sizes that are asked for
    int64_t need  # the weight that passes
    int32_t most_tied  # up to this size, `need_tied` passes too: it ties with the top's last row
    int64_t need_tied

cdef struct Choice:  # a subset, and the first item that can still join it
    int32_t size
    int32_t next
    int64_t weight


cdef inline bint passes(const Subsets* subsets, Choice choice) noexcept nogil:
    cdef int64_t need = subsets.need_tied if choice.size <= subsets.most_tied else subsets.need
    return subsets.fewest <= choice.size <= subsets.most and choice.weight >= need


cdef inline bint can_grow(const Subsets* subsets, Choice choice) noexcept nogil:
    """Whether a larger subset passes. If so, one that takes the next item does."""
    if _reaches(subsets, choice, subsets.most, subsets.need):
        return True
    return subsets.most_tied > choice.size and _reaches(subsets, choice, subsets.most_tied, subsets.need_tied)


cdef inline int32_t deciding_size(const Subsets* subsets, Choice choice) noexcept nogil:
    """How many more items, whichever they are, make a choice pass, or 0 if that depends on the items.

    The choice must be one that `can_grow`.
    """
    cdef const int64_t* sums = subsets.sums
    cdef int64_t base = choice.weight - sums[choice.next]
    cdef int32_t end = choice.next + max(1, subsets.fewest - choice.size), more, worst, step
    while base + sums[end] < subsets.need:  # in doubling steps, or a huge basket would take quadratic time
        step = 1
        while end + 2 * step <= subsets.gainful and base + sums[end + 2 * step] < subsets.need:
            step *= 2
        end += step
    more = end - choice.next
    worst = min(subsets.count - more, max(choice.next, subsets.gainful))
    return more if choice.weight + sums[subsets.count] - sums[worst] >= subsets.need else 0


cdef inline bint _reaches(const Subsets* subsets, Choice choice, int32_t most, int64_t need) noexcept nogil:
    cdef int32_t fewest_more = max(1, subsets.fewest - choice.size)
    cdef int32_t most_more = min(subsets.count - choice.next, most - choice.size)
    if fewest_more > most_more:
        return False
    cdef int32_t more = min(max(subsets.gainful - choice.next, fewest_more), most_more)
    return choice.weight + subsets.sums[choice.next + more] - subsets.sums[choice.next] >= need
