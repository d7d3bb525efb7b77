"""Where a pattern's rate stands out among segments, and Fisher's exact test of two rates."""

import numpy as np

from libc.math cimport INFINITY, M_PI
from libc.stdint cimport int64_t, uint32_t

from .logarithms cimport EXACT_FACTORIALS, exact_factorial, exp_of, log_of, stirling_rest

cdef enum:
    TABLED = 1 << 14  # counts whose x ln x is looked up

cdef double NEGLIGIBLE = 1e-17  # a term of this size, relative to the sum, no longer changes it

cdef struct Stretch:
    int64_t first, end
    double part, log_inside, log_outside  # its part of all transactions, and the logarithms of that and of the rest

cdef double[TABLED] TABLE
cdef int64_t _count
for _count in range(TABLED):
    TABLE[_count] = _count * log_of(max(_count, 1))


def strongest(
    const uint32_t[:, ::1] supports, const int64_t[::1] sizes, firsts, ends, bint only_high,
    const double[:, :, ::1] expected,
):
    """For each row of supports by segment, the stretch whose rate differs most from that of the other segments.

    Stretch `s` is the segments from `firsts[s]` to `ends[s]`, and neither it nor the rest may be empty. The
    likelihood ratio decides. `expected` has, for each row, any number of other ways in which chance could spread its
    support over the segments, and a stretch counts only by what the nearest of them leaves unexplained.

    It gives the stretches' numbers, the supports in them, those in all segments, and the sizes that the stretches
    would need for an even spread to give them what that nearest way does.
    """
    cdef int64_t row, at, way, inside, total, count = len(firsts), width = sizes.shape[0], ways = expected.shape[1]
    cdef double gain, highest, part, other
    cdef bint high
    found = np.zeros((4, supports.shape[0]), np.int64)
    cdef int64_t[:, ::1] out = found
    cdef int64_t[::1] before = np.concatenate([[0], np.cumsum(sizes)])
    cdef int64_t transactions = before[width]
    cdef double[:, ::1] spread = np.zeros((ways, width + 1))
    cdef Stretch[::1] stretches = np.empty(count, "i8,i8,f8,f8,f8")
    cdef Stretch* stretch
    for at in range(count):
        stretch = &stretches[at]
        stretch.first, stretch.end = firsts[at], ends[at]
        stretch.part = <double> (before[stretch.end] - before[stretch.first]) / transactions
        stretch.log_inside, stretch.log_outside = log_of(stretch.part), log_of(1 - stretch.part)
    with nogil:
        for row in range(supports.shape[0]):
            for at in range(width):
                before[at + 1] = before[at] + supports[row, at]
                for way in range(ways):
                    spread[way, at + 1] = spread[way, at] + expected[row, way, at]
            total, highest = before[width], -INFINITY
            for at in range(count):
                stretch = &stretches[at]
                inside, part = before[stretch.end] - before[stretch.first], stretch.part
                gain = _gain(inside, total, stretch.log_inside, stretch.log_outside)
                if gain <= highest:  # the other ways can only lower it
                    continue
                high = inside > total * part
                for way in range(ways if total else 0):
                    other = (spread[way, stretch.end] - spread[way, stretch.first]) / spread[way, width]
                    part = max(part, other) if high else min(part, other)
                if only_high and not high or part != stretch.part and (inside - total * part) * (high - 0.5) <= 0:
                    gain, part = _gain_of_none(total), <double> inside / max(total, 1)
                elif part != stretch.part:
                    # Chi-square bounds the gain and takes no logarithm, so it spares most of them.
                    other = inside - total * part
                    if other * other <= (highest - _gain_of_none(total)) * total * part * (1 - part):
                        continue
                    gain = min(gain, _gain(inside, total, log_of(part), log_of(1 - part)))
                if gain > highest:
                    highest, out[0, row], out[1, row] = gain, at, inside
                    out[3, row] = <int64_t> (part * transactions + 0.5)
            out[2, row] = total
            out[3, row] = min(max(out[3, row], out[1, row]), transactions - total + out[1, row])
    return found


cdef inline double _gain(int64_t inside, int64_t total, double log_inside, double log_outside) noexcept nogil:
    """The logarithm of the likelihood ratio, plus `_gain_of_none`, which is the same for all stretches."""
    return _x_log_x(inside) - inside * log_inside + (_x_log_x(total - inside) - (total - inside) * log_outside)


cdef inline double _gain_of_none(int64_t total) noexcept nogil:
    return _x_log_x(total)


def log_tail(const int64_t[::1] counts, const int64_t[::1] sizes, const int64_t[::1] others, const int64_t[::1] rests):
    """The logarithm of the probability that chance puts `counts` or more among `sizes` transactions.

    The `others` are in `rests` further transactions.
    """
    result = np.empty(counts.shape[0])
    cdef double[::1] out = result
    cdef int64_t at
    with nogil:
        for at in range(out.shape[0]):
            out[at] = _log_tail(counts[at], sizes[at] - counts[at], others[at], rests[at] - others[at])
    return result


cdef double _log_tail(int64_t a, int64_t b, int64_t c, int64_t d) noexcept nogil:
    """The log of Fisher's upper tail for the table [[a, b], [c, d]].

    The terms shrink away from the mean, so it sums the side that doesn't hold the mean.
    """
    if not a or not d:
        return 0
    if <double> a * d > <double> b * c:
        return min(_log_falling_tail(a, b, c, d), 0)
    return log_of(1 - exp_of(_log_falling_tail(b + 1, a - 1, d - 1, c + 1)))


cdef double _log_falling_tail(int64_t a, int64_t b, int64_t c, int64_t d) noexcept nogil:
    cdef double term = 1, total = 1
    cdef double mass = _log_choose(a, b) + _log_choose(c, d) - _log_choose(a + c, b + d)
    while term > NEGLIGIBLE * total:
        a, d = a + 1, d + 1
        term *= <double> b * c / (<double> a * d)
        b, c, total = b - 1, c - 1, total + term
    return mass + log_of(total)


cdef inline double _log_choose(int64_t taken, int64_t left) noexcept nogil:
    return _log_factorial(taken + left) - _log_factorial(taken) - _log_factorial(left)


cdef double _log_factorial(int64_t count) noexcept nogil:
    if count <= EXACT_FACTORIALS:
        return log_of(exact_factorial(count))
    return _x_log_x(count) - count + log_of(2 * M_PI * count) / 2 + stirling_rest(count)


cdef inline double _x_log_x(int64_t count) noexcept nogil:
    return TABLE[count] if count < TABLED else count * log_of(count)
