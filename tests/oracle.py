"""A brute-force miner in exact fractions, and small databases to give it.

A database here is a list of baskets, and a basket is a dict from item to utility.
"""

from collections import defaultdict
from fractions import Fraction
from itertools import combinations

PROFITS = {"A": 3, "B": 2, "C": 1, "D": 6, "E": 2, "F": 4, "G": 3}
QUANTITIES = "A2 B3 C1,D2 F2,B4 G2,A3 C4 E2 F1,B2 D1 E1,B4 C1 D1,F1 G2,A3 B1 C5,F1 G4,B2 C5 D2"
PAPER = [{e[0]: int(e[1]) * PROFITS[e[0]] for e in basket.split()} for basket in QUANTITIES.split(",")]


def measures(baskets, longest=None):
    """{pattern: (support, occupancy, utility)} for every pattern that occurs, as a sorted tuple."""
    sums = defaultdict(lambda: [0, Fraction(0), Fraction(0)])
    for basket in baskets:
        values = {item: Fraction(str(value)) for item, value in basket.items()}
        total = sum(values.values())
        for length in range(1, (longest or len(basket)) + 1):
            for pattern in combinations(sorted(basket), length):
                utility = sum(values[item] for item in pattern)
                row = sums[pattern]
                row[0] += 1
                row[1] += utility / total if total else 0
                row[2] += utility
    return {pattern: (support, shares / support, utility) for pattern, (support, shares, utility) in sums.items()}


def lift(pattern, table, transactions):
    """The lowest lift between one of the pattern's items and the rest, or None for a single item."""
    if len(pattern) == 1:
        return None
    rests = {item: tuple(other for other in pattern if other != item) for item in pattern}
    return min(
        Fraction(table[pattern][0] * transactions, table[item,][0] * table[rest][0]) for item, rest in rests.items()
    )


def occupancy_as_reported(pattern, baskets):
    """With each share rounded up to a multiple of 2^-31, which is what thresholds and the order go by."""
    rows = [basket for basket in baskets if basket.keys() >= set(pattern)]
    shares = sum(
        -(-basket[item] * 2**31 // total) for basket in rows if (total := sum(basket.values())) for item in pattern
    )
    return min(1.0, shares / (len(rows) * 2**31))


def mine(baskets, customers=(), *, by="occupancy", min_support=1, min_occupancy=0, min_utility=None, **options):
    """The sorted (items, support, score) of `huodist.mine`, for whole-number utilities."""
    table = measures(baskets, options.get("max_length"))
    include, exclude = set(options.get("include", ())), set(options.get("exclude", ()))
    rows = []
    for pattern, (support, _, utility) in table.items():
        if support < min_support or not include <= set(pattern) or exclude & set(pattern):
            continue
        if len(pattern) < options.get("min_length", 1):
            continue
        score = {"utility": utility, "support": support}.get(by)
        score = occupancy_as_reported(pattern, baskets) if score is None else score
        if score >= min_occupancy if by == "occupancy" else min_utility is None or score >= min_utility:
            rows.append((pattern, support, score))
    if options.get("maximal"):
        rows = [row for row in rows if not any(set(row[0]) < set(other[0]) for other in rows)]
    elif options.get("closed"):
        rows = [row for row in rows if not any(row[1] == o[1] and set(row[0]) < set(o[0]) for o in rows)]
    if "min_lift" in options:
        least = Fraction(str(options["min_lift"]))
        rows = [row for row in rows if len(row[0]) > 1 and lift(row[0], table, len(baskets)) >= least]
    if "min_customers" in options:
        bought = [(basket.keys(), who) for basket, who in zip(baskets, customers, strict=True) if who is not None]
        buyers = {row: {who for items, who in bought if items >= set(row[0])} for row in rows}
        rows = [row for row in rows if len(buyers[row]) >= options["min_customers"]]
    rows.sort(key=lambda row: (-row[2], -row[1], len(row[0]), row[0]))
    if "max_overlap" in options or "max_repeats" in options:
        most, kept = Fraction(str(options.get("max_overlap", 1))), []
        for row in rows:
            if any(sum(item in o[0] for o in kept) == options.get("max_repeats") for item in row[0]):
                continue
            if all(len(set(row[0]) & set(o[0])) <= most * min(len(row[0]), len(o[0])) for o in kept):
                kept.append(row)
        rows = kept
    return rows[: options.get("top")]


def frequent(baskets, min_support):
    """As `measures`, for databases too wide to list every subset of a basket."""
    table = {}

    def grow(pattern, rows, candidates):
        for at, item in enumerate(candidates):
            holders = [basket for basket in rows if item in basket]
            if len(holders) >= min_support:
                longer = (*pattern, item)
                values = [(sum(basket[each] for each in longer), sum(basket.values())) for basket in holders]
                shares = sum(Fraction(value, total or 1) for value, total in values)
                table[longer] = (len(holders), shares / len(holders), sum(value for value, _ in values))
                grow(longer, holders, candidates[at + 1 :])

    grow((), baskets, sorted({item for basket in baskets for item in basket}))
    return table


def rows_of(result):
    """A result in the form that `mine` above gives."""
    return [(tuple(row["items"]), row["support"], row[result.about.by]) for row in result]
