"""A threshold for the top by utility that is known before the search, from the most valuable baskets.

Without it, a search of long baskets spends its time on patterns of a few common items.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from huodist._kernels.search.intersections import shared_may_reach
from huodist.database.partition import Partition
from huodist.database.scope import Scope
from huodist.model.arrays import Counts, offsets_of
from huodist.model.question import Question
from huodist.runtime.runner import Runner, Stop

_TRIED = 8  # baskets of each partition
_LONG = 500  # items in the average basket
_BYTES_AN_ENTRY = 200  # of memory, for the proof to be tried
_STEPS_AN_ENTRY = 40_000  # of a basket, that the proof may take for the sets that start with it


def sure_utility(scope: Scope, question: Question, count: int, runner: Runner) -> float:
    """A utility that at least `count` of the question's patterns reach, or else -inf.

    Any part of a basket is a pattern, and is worth at least what it is worth there if no value is negative.
    """
    if question.by != "utility" or question.min_support > 1 or question.condensed or scope.data.signed:
        return -math.inf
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

    def collect(basket: int, may: bool) -> list[int]:
        reached.append(may)
        return []

    threads.unfold("baskets", walk, None, range(len(rows)), collect)
    return any(reached)


def _least_weight(question: Question, count: int, scale: float, partition: Partition) -> float:
    """A basket's heaviest items give `count` patterns, if each of the lightest few of them may be left out."""
    partition, optional, least = partition.holding(question.include), (count - 1).bit_length(), -math.inf
    totals = partition.per_transaction(np.add, partition.values)
    for row in np.argpartition(totals, -_TRIED)[-_TRIED:] if len(totals) > _TRIED else range(len(totals)):
        basket = partition.between(row, row + 1)
        weights = np.rint(basket.values * scale).astype(np.int64)
        included = np.isin(basket.items, question.include)
        others = np.sort(weights[~included & ~np.isin(basket.items, question.exclude)])[::-1]
        taken = min(len(others), question.max_length - len(question.include)) - optional
        if taken >= max(question.min_length - len(question.include), 0):
            least = max(least, float(weights[included].sum() + others[:taken].sum()))
    return least
