"""What lets a search pass over patterns early: the filters, and a threshold that is known before it starts."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from huodist._kernels.search.customer_filter import CustomerFilter
from huodist._kernels.search.intersections import shared_may_reach
from huodist._kernels.search.overlap_filter import OverlapFilter
from huodist.database.holders import Holders
from huodist.database.items import conflict
from huodist.database.partition import Partition
from huodist.database.segments import Scope
from huodist.database.transactions import Transactions
from huodist.model.arrays import Codes, Counts, Flags, offsets_of
from huodist.model.frozen import Frozen
from huodist.model.patterns import Patterns, Question
from huodist.runtime.runner import Runner, Stop
from huodist.search.request import Request

# ----------------------------------------------------------------------------------------------------------------------
# What the filters tell a search, so that it passes over the patterns that they would turn down.

# The memory that an entry needs. The lists take 4 bytes, and about 40 while they are built beside the search's own.
_BYTES_AN_ENTRY = 200


class KeptRows(Frozen, eq=False):
    """The rows that `--max-overlap` and `--max-repeats` have kept so far, indexed by item for `OverlapFilter`."""

    starts: Counts
    rows: Codes
    lengths: Codes
    allowed: Counts
    spent: Flags

    @staticmethod
    def of(kept: Patterns, item_count: int, overlap: Fraction, repeats: int | None) -> "KeptRows":
        uses, lengths = np.bincount(kept.items, minlength=item_count), kept.lengths.astype(np.int32)
        rows = np.repeat(np.arange(len(kept), dtype=np.int32), lengths)[np.argsort(kept.items)]
        allowed = np.array([int(length * overlap) for length in range(lengths.max() + 1)])
        return KeptRows(offsets_of(uses), rows, lengths, allowed, uses >= (repeats or np.inf))

    def kernel(self, longest: int) -> OverlapFilter:
        return OverlapFilter(self.starts, self.rows, self.lengths, self.allowed, self.spent.view(np.uint8), longest)


class CustomerLists(Frozen, eq=False):
    """Each item's transactions, sorted by customer, from which `CustomerFilter` counts a prefix's customers."""

    starts: Counts
    lists: np.ndarray
    customers: Codes
    least: int

    @staticmethod
    def of(data: Transactions, min_support: int, least: int, runner: Runner) -> "CustomerLists | None":
        """The lists of the frequent items, or None if they would not fit in the memory of every task."""
        supports = data.supports(runner)
        frequent = supports >= min_support
        if supports[frequent].sum() * _BYTES_AN_ENTRY > min(runner.memory, runner.local.memory):
            return None
        known = Partition.join(list(data.each("customers", partial(_known, frequent), runner)))
        assert known.customers is not None
        order = np.argsort(known.customers, kind="stable")
        starts, lists = Holders(known.take(order), np.arange(len(frequent))).lists(frequent)
        return CustomerLists(starts, lists, known.customers[order], least)

    def kernel(self, longest: int) -> CustomerFilter:
        return CustomerFilter(self.starts, self.lists, self.customers, self.least, longest)


def _known(frequent: Flags, partition: Partition) -> Partition:
    assert partition.customers is not None
    known = partition.take(np.flatnonzero(partition.customers >= 0))
    return known.keep(frequent[known.items])


def for_customers(question: Question, request: Request) -> Question:
    """Raise the minimum support to `--min-customers`, since each customer needs a transaction.

    A search for maximal patterns keeps its support, because a superset counts even if too few customers bought it.
    """
    least = 1 if question.condensed == "maximal" else request.filters.get("min_customers", 1)
    return replace(question, min_support=least) if least > question.min_support else question


# ----------------------------------------------------------------------------------------------------------------------
# A threshold for the top by utility that is known before the search, from the most valuable baskets.
#
# Without it, a search of long baskets spends its time on patterns of a few common items.

_TRIED = 8  # how many of the most valuable baskets are tried in each partition
_LONG = 500  # baskets count as long if they have this many items on average
_STEPS_AN_ENTRY = 40_000  # the steps that the proof may take for a basket's sets, for each of the basket's entries


def sure_utility(scope: Scope, question: Question, count: int, runner: Runner) -> float:
    """A utility that at least `count` of the question's patterns reach, or else -inf.

    Any items of a basket that don't conflict form a pattern. If no value is negative, that pattern's utility is at
    least its value in this one basket.
    """
    if question.by != "utility" or question.min_support > 1 or question.condensed or scope.data.signed:
        return -math.inf
    question = replace(question, extents=scope.data.items.extents)
    return scope.data.total("baskets", partial(_least_weight, question, count, scope.scale), runner, max) / scope.unit


def deciding_baskets(scope: Scope, question: Question, count: int, runner: Runner) -> Scope:
    """The scope, or a part of it in which the best `count` patterns are the same.

    If no pattern that two baskets share can be among them, only baskets that reach the threshold alone matter.
    """
    data = scope.data
    if not max(_LONG, len(data)) * len(data) <= data.entries <= runner.local.memory // _BYTES_AN_ENTRY:
        return scope
    if not (utility := sure_utility(scope, question, count, runner)) > 0:
        return scope
    rows, least = data.whole(), int(utility * scope.unit * (1 - 2**-40))  # whichever way it was rounded
    weights = np.rint(rows.values * scope.scale).astype(np.int64)
    if _shared_may_reach(rows, weights, least, runner.local):
        return scope
    deciding = rows.take(np.flatnonzero(rows.per_transaction(np.add, weights) >= least))
    return replace(scope, data=replace(data, partitions=(deciding,)))


def _shared_may_reach(rows: Partition, weights: Counts, least: int, threads: Runner) -> bool:
    order, starts = np.argsort(rows.items, kind="stable"), offsets_of(np.bincount(rows.items))
    holders, sums = rows.per_entry(np.arange(len(rows), dtype=np.int32))[order], offsets_of(weights[order])
    lists = starts, holders, weights[order], sums[starts[1:]][rows.items[order]] - sums[1:]
    reached: list[bool] = []

    def walk(_: None, basket: int, stop: Stop) -> bool:
        items = rows.between(basket, basket + 1).items
        steps = _STEPS_AN_ENTRY * len(items)
        return any(reached) or shared_may_reach(*lists, items, basket, len(rows), least, steps, stop)

    threads.run("baskets", walk, None, range(len(rows)), lambda _, may: reached.append(may))
    return any(reached)


def _compatible(items: Codes, question: Question) -> Flags:
    """Which of the items a pattern takes, if it tries them in turn and passes over those that conflict with it."""
    taken = np.ones(len(items), np.bool_)
    if question.extents is not None:
        for item in question.include:
            taken &= ~conflict(question.extents, item, items)
        for at, item in enumerate(items.tolist()):
            if taken[at]:
                taken[at + 1 :] &= ~conflict(question.extents, item, items[at + 1 :])
    return taken


def _least_weight(question: Question, count: int, scale: float, partition: Partition) -> float:
    """A weight that `count` patterns reach, judged by the partition's most valuable baskets.

    A basket's heaviest items give `count` patterns if each of the lightest few among them is optional.
    """
    partition, optional, least = partition.holding(question.include), (count - 1).bit_length(), -math.inf
    totals = partition.per_transaction(np.add, partition.values)
    for row in np.argpartition(totals, -_TRIED)[-_TRIED:] if len(totals) > _TRIED else range(len(totals)):
        basket = partition.between(row, row + 1)
        weights = np.rint(basket.values * scale).astype(np.int64)
        included = np.isin(basket.items, question.include)
        free = np.flatnonzero(~included & ~np.isin(basket.items, question.exclude))
        free = free[np.argsort(-weights[free], kind="stable")]
        others = weights[free[_compatible(basket.items[free], question)]]
        taken = min(len(others), question.max_length - len(question.include)) - optional
        if taken >= max(question.min_length - len(question.include), 0):
            least = max(least, float(weights[included].sum() + others[:taken].sum()))
    return least
