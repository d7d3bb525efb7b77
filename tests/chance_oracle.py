"""The model of chance, straight from its description, in exact fractions. A basket is a set of items."""

import math
from collections import Counter
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import combinations


def class_of(baskets):
    """A function from a size to the first size of its class."""
    sizes, firsts, ends = Counter(map(len, baskets)), [0, 1], list(range(2, 10))
    while ends[-1] <= max(sizes):
        ends.append(math.ceil(Fraction(115, 100) * ends[-1]))
    for end in (end for end in ends if end <= max(sizes)):
        held = sum(sizes[size] for size in range(firsts[-1], end))
        if held and all(4 * held >= sizes[end + ahead] for ahead in range(4)):
            firsts.append(end)
    return lambda size: max(first for first in firsts if first <= size)


def expected_of_split(left, right, baskets):
    kind = class_of(baskets)
    peers = Counter(kind(len(basket)) for basket in baskets)

    def one_way(first, second):
        holders = Counter(kind(len(basket)) for basket in baskets if second <= basket)
        rests = Counter(kind(len(basket - first)) for basket in baskets if first <= basket)
        return sum(Fraction(count * holders[rest], peers[rest] or 1) for rest, count in rests.items())

    floor = Fraction(support(left, baskets) * support(right, baskets), 2 * len(baskets))
    return max(one_way(left, right), one_way(right, left), floor)


def support(items, baskets):
    return sum(items <= basket for basket in baskets)


def sides(items, baskets):
    """One side of each split that is tried."""
    items = sorted(items, key=lambda item: (support({item}, baskets), item))
    if len(items) <= 6:
        return [set(side) for length in range(1, len(items)) for side in combinations(items[1:], length)]

    def tie(link):
        return Fraction(support(set(link), baskets), math.prod(support({item}, baskets) or 1 for item in link))

    paths = {items[0]: []}  # from the root
    while len(paths) < len(items):
        item, parent = max(((new, old) for new in items if new not in paths for old in paths), key=tie)
        paths[item] = [*paths[parent], item]
    return [{item} for item in items] + [{other for other in items if item in paths[other]} for item in items[1:]]


def upper_tail(count, mean):
    """As a Decimal, which doesn't underflow."""
    with localcontext(prec=50):
        mean = Decimal(Fraction(mean).numerator) / Fraction(mean).denominator
        term, total = (-mean).exp(), Decimal(0)
        for at in range(int(max(count, int(mean)) + 30 * math.sqrt(mean) + 60)):
            total += term * (at >= count)
            term *= mean / (at + 1)
        return total


def measures(items, baskets, antecedent=None):
    """The adjusted lift and the p-value of a pattern, or of the rule with this part of it on the left."""
    items, length = set(items), len(items)
    tried = [set(antecedent)] if antecedent else sides(items, baskets)
    expected = max((expected_of_split(side, items - side, baskets) for side in tried), default=0)
    if not expected:
        return None, None
    tests = 2 ** (length - 1) * math.comb(len(set().union(*baskets)), length)
    tests *= 2 ** (length - 1) - 1 if antecedent else 1
    count = support(items, baskets)
    return float(count / expected), float(min(1, tests * upper_tail(count, expected)))
