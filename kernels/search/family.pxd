from libc.stdint cimport int32_t, int64_t

from ..common.sorting cimport Pair

# A prefix with its perfect items, which are in every one of its rows. Each subset of them, with
# the prefix, is a pattern of the same support.
cdef struct Family:
    const int32_t* prefix
    int32_t length
    int64_t support
    int64_t weight
    Pair* perfect  # the key is `heaviest_first` of an item's summed weight, and the value is its code
    int32_t perfect_count


cdef inline int64_t heaviest_first(int64_t weight) noexcept nogil:
    """A key that sorts weights downwards. It also turns the key back into the weight."""
    return weight ^ 0x7FFFFFFFFFFFFFFFLL
