"""A brute-force miner of rules in exact fractions. A database is a list of baskets of items."""

from collections import Counter
from fractions import Fraction
from itertools import combinations, pairwise


def subsets(items, sizes):
    return (subset for size in sizes for subset in combinations(sorted(items), size))


def rules(baskets, min_support, min_confidence, **options):
    """The sorted rows, as (antecedent, consequent, support, confidence, lift, leverage, conviction)."""
    supports = Counter(part for basket in baskets for part in subsets(basket, range(1, len(basket) + 1)))
    rows = [
        row
        for itemset, support in supports.items()
        if support >= min_support
        for left in subsets(itemset, range(1, len(itemset)))
        if _passes(row := _row(left, itemset, supports, len(baskets)), min_confidence, options)
    ]
    if (least := options.get("min_improvement")) is not None:
        supports[()] = len(baskets)
        rows = [row for row in rows if _improvement(row, supports) >= Fraction(str(least))]
    if options.get("representative"):
        rows = [row for row in rows if not any(other is not row and _covers(other, row) for other in rows)]
    by = {"support": 2, "confidence": 3, "lift": 4, "leverage": 5}[options.get("by", "confidence")]
    rows.sort(key=lambda row: (-row[by], -row[2], len(row[0] + row[1]), row[0], row[1]))
    return [(*row[:3], *map(float, row[3:])) for row in rows[: options.get("top")]]


def rows_of(result):
    """A result in the form that `rules` gives."""
    measures = ("support", "confidence", "lift", "leverage", "conviction")
    return [(tuple(row["antecedent"]), tuple(row["consequent"]), *map(row.get, measures)) for row in result]


def baskets_of(transactions):
    """Each transaction as a dict from item to utility."""
    ids = transactions.item_ids.to_pylist()
    entries = [
        (ids[code], value / transactions.unit)
        for code, value in zip(transactions.whole().items, transactions.whole().values, strict=True)
    ]
    return [dict(entries[start:end]) for start, end in pairwise(transactions.whole().offsets)]


def _row(left, itemset, supports, total):
    right = tuple(item for item in itemset if item not in left)
    both, first, second = (Fraction(supports[part], total) for part in (itemset, left, right))
    confidence = both / first
    conviction = (1 - second) / (1 - confidence) if confidence < 1 else float("inf")
    return left, right, supports[itemset], confidence, confidence / second, both - first * second, conviction


def _improvement(row, supports):
    parts = subsets(row[0], range(len(row[0])))
    return row[3] - max(Fraction(supports[tuple(sorted(part + row[1]))], supports[part]) for part in parts)


def _meeting(condition, items):
    """The conditions are such as `item in 1,2`."""
    return condition is None or items <= set(map(int, condition.removeprefix("item in ").split(",")))


def _passes(row, min_confidence, options):
    left, right, items = set(row[0]), set(row[1]), set(row[0] + row[1])
    return (
        row[3] >= Fraction(str(min_confidence))
        and row[4] >= Fraction(str(options.get("min_lift", 0)))
        and len(right) <= options.get("max_consequent", len(right))
        and options.get("min_length", 0) <= len(items) <= options.get("max_length", len(items))
        and left.issuperset(options.get("antecedent", ()))
        and right.issuperset(options.get("consequent", ()))
        and _meeting(options.get("antecedent_in"), left)
        and _meeting(options.get("consequent_in"), right)
        and items.issuperset(options.get("include", ()))
        and items.isdisjoint(options.get("exclude", ()))
    )


def _covers(rule, other):
    return set(rule[0]) <= set(other[0]) and set(other[0] + other[1]) <= set(rule[0] + rule[1])


def learnt_rules(baskets, top=5):
    """The rules that `recommend` learns, as docs/reference/acting.md describes them."""
    support, weight, page = Counter(), Counter(), max(top, 5)
    for basket in baskets:
        support.update(parts := list(map(frozenset, subsets(basket, (1, 2, 3)))))
        weight.update(dict.fromkeys(parts, round(2**20 / len(basket) ** 0.5)))
    sold, score = Counter(item for basket in baskets for item in basket), {}

    def ranked(left):
        """The offers of a left side, best first. It notes their scores too."""
        own = {}
        for b in sold.keys() - left:
            if count := support[both := frozenset({*left, b})]:
                own[b] = weight[both] * (1 - 0.3 / count) * (1 / sold[b] ** 0.2)
                score[left, b] = own[b] / (weight[frozenset(left)] / 2**20 + 1) ** 0.85
        return sorted(own, key=lambda b: (-own[b], b))

    partners = {a: own for a in sold if (own := ranked((a,)))}
    most_pages, pages, offers = int(max(0.19 / 5, 4 / max(len(partners), 1)) * page * len(partners)), Counter(), {}
    for a in sorted(partners, key=lambda a: (-sold[a], a)):
        shown = [b for b in partners[a] if pages[b] < most_pages][:page]
        pages.update(shown)
        offers[a] = shown + (partners[a][partners[a].index(shown[-1]) + 1 :][:page] if len(shown) == page else [])
    kept = [((a,), b) for a in sorted(offers) for b in offers[a]]
    joined = {frozenset({a, b}) for a in offers for b in offers[a][:10] if support[frozenset({a, b})] >= 3}
    for left in sorted(tuple(sorted(two, key=lambda a: (sold[a], a))) for two in joined):
        for b in ranked(left)[: min(2 * page, 100)]:
            rivals = [score[(a,), c] for a in left for c in offers[a] if c == b or [c] == offers[a][page - 1 : page]]
            kept += [(left, b)] * (score[left, b] > max(rivals, default=0))
    return [
        {"antecedent": sorted(left), "consequent": [b], "support": support[frozenset({*left, b})]}
        for left, b in sorted(kept, key=lambda rule: -score[rule])
    ]
