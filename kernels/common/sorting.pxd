# The kernels' one sort: a stable radix sort from the top, of records whose key is one or more unsigned words.

from libc.stdint cimport INT32_MIN, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from .intrinsics cimport bit, bit_length, count_smaller

cdef enum:
    FEW_RECORDS = 24  # up to here, insertion is quicker
    FEW_KEYS = 512  # up to here, comparing all pairs in vector registers is quicker
    DIGIT_BITS = 11

cdef struct Pair:
    uint64_t key
    int64_t value

cdef struct TwoWords:  # the key is all the words, with the first as the most significant
    uint64_t words[2]

cdef struct ThreeWords:
    uint64_t words[3]

cdef struct FourWords:
    uint64_t words[4]

ctypedef fused record_t:
    uint64_t
    Pair
    TwoWords
    ThreeWords
    FourWords


cdef inline void sort_records(record_t* records, record_t* spare, size_t count) noexcept nogil:
    """Sort by ascending key. There must be fewer than 2^32 records, and as many `spare` ones to overwrite."""
    if count <= FEW_RECORDS:
        _insert(records, records, count)
    else:
        _sort_from(records, spare, count, 0, True)


cdef inline void rank_keys(const int32_t* keys, int32_t count, int32_t* ranks, Pair* spare) noexcept nogil:
    """ranks[i] = the place of keys[i] among these distinct keys.

    Both arrays need SLACK. From FEW_KEYS on, it spoils twice as many spare pairs as there are keys.
    """
    cdef int32_t at
    if count < FEW_KEYS:
        count_smaller(keys, count, ranks)
        return
    for at in range(count):
        spare[at] = Pair(<int64_t> keys[at] - INT32_MIN, at)
    sort_records(spare, spare + count, count)
    for at in range(count):
        ranks[spare[at].value] = at


cdef inline uint64_t descending(double value) noexcept nogil:
    """A key that sorts numbers downwards."""
    cdef uint64_t bits
    value += 0.0  # so that -0 is 0
    memcpy(&bits, &value, sizeof(bits))
    return bits if bits >> 63 else ~bits ^ bit(63)


cdef inline double number_of(uint64_t key) noexcept nogil:
    """The inverse of `descending`."""
    cdef double value
    key = key if key >> 63 else ~key ^ bit(63)
    memcpy(&value, &key, sizeof(key))
    return value


cdef inline void _sort_from(record_t* given, record_t* other, size_t count, int word, bint stay) noexcept nogil:
    """Sort records that are equal before this word. They end up in `given` if `stay` is set, and else in `other`."""
    cdef uint64_t varying = 0
    cdef size_t at, digit, start = 0, small_start = 0
    while word < _key_words(given):
        for at in range(count):
            varying |= _word(given + at, word) ^ _word(given, word)
        if varying:
            break
        word += 1
    if not varying:
        memcpy(other, given, 0 if stay else count * sizeof(record_t))
        return

    cdef uint32_t ends[1 << DIGIT_BITS]
    cdef int bits = min(bit_length(count), bit_length(varying), <int> DIGIT_BITS)
    cdef int shift = bit_length(varying) - bits
    cdef size_t mask = bit(bits) - 1
    memset(ends, 0, sizeof(uint32_t) << bits)
    for at in range(count):
        ends[_word(given + at, word) >> shift & mask] += 1
    for digit in range(mask + 1):
        ends[digit], start = start, start + ends[digit]
    for at in range(count):
        digit = _word(given + at, word) >> shift & mask
        other[ends[digit]] = given[at]
        ends[digit] += 1

    # Neighbouring small buckets share one pass of insertion.
    cdef record_t* target = given if stay else other
    start = 0
    for digit in range(mask + 1):
        if ends[digit] - start > FEW_RECORDS:
            _insert(other + small_start, target + small_start, start - small_start)
            _sort_from(other + start, given + start, ends[digit] - start, word, not stay)
            small_start = ends[digit]
        start = ends[digit]
    _insert(other + small_start, target + small_start, count - small_start)


cdef inline void _insert(record_t* source, record_t* target, size_t count) noexcept nogil:
    cdef size_t done, at
    cdef record_t moving
    for done in range(count):
        moving, at = source[done], done
        while at and _before(&moving, target + at - 1):
            target[at] = target[at - 1]
            at -= 1
        target[at] = moving


cdef inline bint _before(record_t* first, record_t* second) noexcept nogil:
    cdef int word
    for word in range(_key_words(first) - 1):
        if _word(first, word) != _word(second, word):
            return _word(first, word) < _word(second, word)
    return _word(first, _key_words(first) - 1) < _word(second, _key_words(first) - 1)


cdef inline int _key_words(record_t* kind) noexcept nogil:
    return 1 if record_t is Pair else sizeof(record_t) // sizeof(uint64_t)


cdef inline uint64_t _word(record_t* record, int word) noexcept nogil:
    return (<const uint64_t*> record)[word]
