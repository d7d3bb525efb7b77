"""Rules against the itemsets that they come from, and the time and the edits of hiding."""

import random
from collections.abc import Iterator
from functools import partial, reduce
from itertools import combinations, product
from operator import and_, or_

import numpy as np

import huodist
from benchmarks.harness import Bench, best_of, command, run_huodist, scratch
from benchmarks.harness.data import Case, is_chosen, standard
from benchmarks.harness.tables import Row
from huodist.api.rules import count_rules

_RULES = (("mushroom", 22, 0.8), ("chess", 70, 0.95), ("retail", 0.01, 0.5), ("t10i4d100k", 0.05, 0.5))
_HIDING = (("retail", 0.1, 0.5), ("t10i4d100k", 0.1, 0.5), ("mushroom", 30, 0.9))
_QUICK = (("mushroom", 45, 0.8),)
_METHODS = ("move", "delete")
_TINY = ((1, 10), (2, 6))  # sensitive items, and transactions
_OTHER_ITEMS = 4

Columns = tuple[int, ...]  # for each item, a bit for each transaction that holds it


def speed(bench: Bench) -> None:
    """Rules on one thread, from transactions in memory to a sorted Arrow table.

    The floor is `mine --by support`, which lists the itemsets that the rules come from.
    """
    cases = _QUICK if bench.quick else _RULES
    bench.table("Rules", (_speed(bench, case, confidence) for case, confidence in _chosen(bench, cases)))


def hiding(bench: Bench) -> None:
    """The whole command that hides the three most frequent items, against `huodist rules`."""
    cases = _chosen(bench, _QUICK if bench.quick else _HIDING)
    bench.table("Hiding", (row for case, confidence in cases for row in _hiding(bench, case, confidence)))


def minimum(bench: Bench) -> None:
    """The edits on tiny random databases, against the fewest that exhaustive search finds."""
    databases = 10 if bench.quick else 250
    rows = (_minimum(method, *size, databases) for method in _METHODS for size in _TINY)
    bench.table("Edits against the true minimum", rows)


def _chosen(bench: Bench, cases: tuple[tuple[str, float, float], ...]) -> Iterator[tuple[Case, float]]:
    for name, percent, confidence in cases:
        if is_chosen(bench, name):
            yield Case(standard(name, bench.data), percent), confidence


def _speed(bench: Bench, case: Case, confidence: float) -> Row:
    data, shared = case.data.transactions, {"min_support": case.min_support, "threads": 1}
    rules = partial(huodist.rules, data, min_confidence=confidence, **shared)
    mining, itemsets = best_of(bench.repeats, lambda: len(huodist.mine(data, by="support", **shared).to_arrow()))
    listing, found = best_of(bench.repeats, lambda: len(rules().to_arrow()))
    return {
        "data": case.data.label,
        "support": f"{case.percent:g}%",
        "confidence": confidence,
        "itemsets": itemsets,
        "itemsets s": mining,
        "rules": found,
        "rules s": listing,
        "--count s": best_of(bench.repeats, partial(count_rules, data, min_confidence=confidence, **shared))[0],
        "--top 100 s": best_of(bench.repeats, partial(rules, top=100))[0],
        "--representative s": best_of(bench.repeats, partial(rules, representative=True))[0],
    }


def _hiding(bench: Bench, case: Case, confidence: float) -> Iterator[Row]:
    data = case.data.transactions
    sensitive = data.item_ids.take(np.argsort(-np.bincount(data.whole().items), kind="stable")[:3]).to_pylist()
    shared = case.data.path, "--min-support", case.min_support, "--min-confidence", confidence
    rules = run_huodist("rules", *shared, "-o", scratch("rules.parquet"), repeats=bench.repeats)
    for method in _METHODS:
        flags = [*(f"--sensitive={item}" for item in sensitive), "--method", method]
        run = run_huodist("hide", *shared, *flags, "-o", scratch("shared.parquet"), repeats=bench.repeats)
        hidden = huodist.hide(
            data, sensitive=sensitive, min_support=case.min_support, min_confidence=confidence, method=method
        )
        yield {
            "data": case.data.label,
            "support": f"{case.percent:g}%",
            "confidence": confidence,
            "method": method,
            "rules hidden": hidden.hidden_rules,
            "occurrences": sum(item.support_before for item in hidden.items),
            "moved": sum(item.moved for item in hidden.items),
            "deleted": sum(item.deleted for item in hidden.items),
            "hide s": run.seconds,
            "rules s": rules.seconds,
            "ratio": run.seconds / rules.seconds,
        }


def _minimum(method: str, sensitive: int, transactions: int, databases: int) -> Row:
    """Sums over databases that need hiding. The two minima can come from different solutions."""
    draw, counts = random.Random(0), []
    while len(counts) < databases:
        items, density = range(sensitive + _OTHER_ITEMS), draw.uniform(0.3, 0.6)
        baskets = [[item for item in items if draw.random() < density] for _ in range(transactions)]
        columns = tuple(sum((item in basket) << at for at, basket in enumerate(baskets)) for item in items)
        support, percent = draw.choice([2, 3]), draw.choice([50, 60, 70, 80])
        is_safe = partial(_is_safe, sensitive=sensitive, support=support, percent=percent)
        if not all(baskets) or not all(columns) or is_safe(columns):
            continue
        thresholds = {"min_support": support, "min_confidence": f"{percent}%"}
        done = huodist.hide(baskets, sensitive=range(sensitive), method=method, threads=1, **thresholds).items
        costs = [_cost(columns, other) for other in _edited(columns, sensitive, transactions, method) if is_safe(other)]
        edits, deleted = sum(item.moved + item.deleted for item in done), sum(item.deleted for item in done)
        counts.append((edits, deleted, *np.min(costs, axis=0)))
    edits, deleted, fewest_edits, fewest_deleted = np.transpose(counts)
    return {
        "method": method,
        "sensitive items": sensitive,
        "transactions": transactions,
        "databases": databases,
        "edits": int(edits.sum()),
        "fewest edits": int(fewest_edits.sum()),
        "ratio": edits.sum() / fewest_edits.sum(),
        "at the minimum": f"{np.mean(edits == fewest_edits):.1%}",
        "deleted": int(deleted.sum()),
        "fewest deleted": int(fewest_deleted.sum()),
    }


def _edited(columns: Columns, sensitive: int, transactions: int, method: str) -> Iterator[Columns]:
    """Every database that the method could give."""
    everything = range(2**transactions)
    choices = [
        [new for new in everything if (new.bit_count() <= old.bit_count() if method == "move" else not new & ~old)]
        for old in columns[:sensitive]
    ]
    candidates = (first + columns[sensitive:] for first in product(*choices))
    return (candidate for candidate in candidates if reduce(or_, candidate) == everything[-1])


def _is_safe(columns: Columns, sensitive: int, support: int, percent: int) -> bool:
    """An itemset's most confident rule has one item on the right, so the others need no look."""
    for length in range(2, len(columns) + 1):
        frequent = False
        for itemset in combinations(range(len(columns)), length):
            if itemset[0] < sensitive and (both := _support(columns, itemset)) >= support:
                frequent = True
                if any(100 * both >= percent * _support(columns, left) for left in combinations(itemset, length - 1)):
                    return False
        if not frequent:
            break
    return True


def _support(columns: Columns, itemset: tuple[int, ...]) -> int:
    return reduce(and_, (columns[item] for item in itemset)).bit_count()


def _cost(before: Columns, after: Columns) -> tuple[int, int]:
    """The edits, of which a move is one, and the deletions among them."""
    pairs = list(zip(before, after, strict=True))
    return sum((old & ~new).bit_count() for old, new in pairs), sum(
        old.bit_count() - new.bit_count() for old, new in pairs
    )


main = command(__name__, speed, hiding, minimum)
