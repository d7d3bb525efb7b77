"""The model of chance, straight from its description, in fractions and in decimals of 50 digits.

A basket is a set of items. A column, such as `days`, has a value or None for each basket.
"""

import math
from collections import Counter, defaultdict
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import combinations


def decimal(number):
    return Decimal(Fraction(number).numerator) / Fraction(number).denominator


def class_of(size):
    """The first size of its class."""
    first = min(size, 9)
    while (end := math.ceil(Fraction(115, 100) * first)) <= size and size > 9:
        first = end
    return first


def by_size(left, right, baskets):
    classes, total = defaultdict(list), Decimal(0)
    for basket in baskets:
        classes[class_of(len(basket))].append(basket)
    for peers in classes.values():
        count, a, b = len(peers), len(left), len(right)
        size = Fraction(sum(map(len, peers)), count)
        first, second = (decimal(Fraction(support(side, peers), count)) for side in (left, right))
        if first and second and size > a + b - 1:
            room = math.prod((size - a - j) / (size - j) for j in range(b))
            rates = [Fraction(n, count) for n in Counter(item for basket in peers for item in basket).values()]
            rarity = (1 - first ** (Decimal(1) / a)) * (1 - second ** (Decimal(1) / b))
            power = rarity and min(1, rarity * decimal(size / sum(rate * (1 - rate) for rate in rates)))
            total += count * first * second * decimal(room) ** power
    return Fraction(total)


def meetings(left, right, baskets, column=None, cautious=False):
    """How often the sides would meet if items were dealt out anew among the baskets with one value of the column."""
    column = column or [None] * len(baskets)
    counts = Counter(value for value, basket in zip(column, baskets, strict=True) if basket)
    strata, total = defaultdict(list), Fraction(0)
    for value, basket in zip(column, baskets, strict=True):
        strata[value if counts[value] > 1 else None].append(basket)
    for peers in strata.values():
        sizes = list(map(len, peers))
        sharing, every = sum(size * (size - 1) for size in sizes), sum(sizes) * (sum(sizes) - 1)
        pairs = support(left, peers) * support(right, peers)
        if cautious and every:
            total += Fraction(sharing, every) * pairs
        elif every > sharing:
            total += Fraction(sharing, every - sharing) * (pairs - support(left | right, peers))
    return total


def expected_of_split(left, right, baskets, columns):
    overall = meetings(left, right, baskets)
    factors = [meetings(left, right, baskets, column) / overall for column in columns if overall]
    return by_size(left, right, baskets) * max([1, *factors])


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
        mean = decimal(mean)
        term, total = (-mean).exp(), Decimal(0)
        for at in range(int(max(count, int(mean)) + 30 * math.sqrt(mean) + 60)):
            total += term * (at >= count)
            term *= mean / (at + 1)
        return total


def measures(items, baskets, antecedent=None, days=None, stores=None, customers=None):
    """The adjusted lift and the p-value of a pattern, or of the rule with this part of it on the left."""
    items, length = set(items), len(items)
    splits = [(side, items - side) for side in ([set(antecedent)] if antecedent else sides(items, baskets))]
    columns = [column for column in (days, stores) if column]
    if days and stores:
        columns.append([None if None in pair else pair for pair in zip(days, stores, strict=True)])
    with localcontext(prec=50):
        by_split = [expected_of_split(*split, baskets, columns) for split in splits]
    if not (expected := max(by_split, default=0)):
        return None, None
    tests = 2 ** (length - 1) * math.comb(len(set().union(*baskets)), length)
    tests *= 2 ** (length - 1) - 1 if antecedent else 1
    count = support(items, baskets)
    p_value = tests * upper_tail(count, expected)
    if customers:
        by_taste = max(
            meetings(*split, baskets, customers, cautious=True) + max(own - meetings(*split, baskets, cautious=True), 0)
            for split, own in zip(splits, by_split, strict=True)
        )
        p_value = max(p_value, 500 * upper_tail(count, max(expected, by_taste)))
    return float(count / expected), float(min(1, p_value))
