"""What all the baselines do alike: order the items, revise a transaction, and take in a pattern."""

from libc.math cimport ceil
from libcpp.algorithm cimport nth_element, sort
from libcpp.utility cimport pair

cdef double SHARE_UNITS = 2147483648.0


cdef inline bint ranks_before(const Share& one, const Share& other) noexcept:
    return one.rank < other.rank


cdef class Database:
    def __init__(self, transactions):
        whole = transactions.whole()
        if transactions.signed or whole.unlisted is not None:
            raise ValueError("The papers' algorithms take neither negative utilities nor stated totals.")
        self.offsets, self.items, self.values = whole.offsets, whole.items, whole.values
        self.size, self.item_count = len(transactions), len(transactions.item_ids)

    cdef double total(self, int64_t transaction) noexcept:
        cdef double total = 0
        cdef int64_t entry
        for entry in range(self.offsets[transaction], self.offsets[transaction + 1]):
            total += self.values[entry]
        return total

    cdef vector[double] item_weights(self, bint by_utility):
        """Each item's support, or its transaction-weighted utility."""
        cdef vector[double] weights = vector[double](self.item_count)
        cdef int64_t transaction, entry
        cdef double weight
        for transaction in range(self.size):
            weight = self.total(transaction) if by_utility else 1
            for entry in range(self.offsets[transaction], self.offsets[transaction + 1]):
                weights[self.items[entry]] += weight
        return weights

    cdef int rank(self, vector[double]& weights, double least, vector[double]& order) except -1:
        """Keep the items whose weight reaches `least`, ascending by `order`."""
        cdef vector[pair[double, int32_t]] promising
        cdef int32_t item, rank
        for item in range(self.item_count):
            if weights[item] >= least:
                promising.push_back(pair[double, int32_t](order[item], item))
        sort(promising.begin(), promising.end())
        self.rank_of.assign(self.item_count, -1)
        for rank in range(<int32_t>promising.size()):
            self.ranked.push_back(promising[rank].second)
            self.rank_of[promising[rank].second] = rank

    cdef int revise(self, int64_t transaction, vector[Share]& revised) except -1:
        """The transaction's promising items in the total order, with their shares of its utility.

        Shares are rounded up as huodist's are. That makes their sums exact, and puts a pattern that
        is within rounding of the threshold on the same side for every miner.
        """
        cdef double total = self.total(transaction)
        cdef int64_t entry
        cdef Share share
        revised.clear()
        for entry in range(self.offsets[transaction], self.offsets[transaction + 1]):
            share.rank = self.rank_of[self.items[entry]]
            if share.rank >= 0:
                share.uo = ceil(self.values[entry] / total * SHARE_UNITS) / SHARE_UNITS if total else 0
                revised.push_back(share)
        sort(revised.begin(), revised.end(), ranks_before)


cdef class Found:
    """The number and the digest of a miner's patterns. If kept, `patterns` is {items: (support, score)}."""

    def __init__(self, keys, keep):
        self.keys = keys
        self.patterns = {} if keep else None

    cdef int add(self, vector[int32_t]& items, int64_t support, double score) except -1:
        cdef uint64_t product = support
        cdef int32_t item
        for item in items:
            product *= self.keys[item]
        self.digest += product
        self.count += 1
        if self.patterns is not None:
            self.patterns[tuple(sorted(items))] = (support, score)


cdef double top_mean(vector[double]& values, int64_t count) noexcept:
    """The mean of the `count` largest values, which is `ubuo` if they are each entry's uo + ruo."""
    cdef size_t place, first = values.size() - count
    cdef double total = 0
    nth_element(values.begin(), values.begin() + first, values.end())
    for place in range(first, values.size()):
        total += values[place]
    return total / count
