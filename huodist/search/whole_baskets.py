"""A threshold for the top by utility that is known before the search, from the most valuable baskets.

Without it, a search of long baskets spends its time on patterns of a few common items.
"""

import math
from functools import partial

import numpy as np

from huodist.database.partition import Partition
from huodist.database.scope import Scope
from huodist.model.question import Question
from huodist.runtime.runner import Runner

_TRIED = 8  # baskets of each partition


def sure_utility(scope: Scope, question: Question, count: int, runner: Runner) -> float:
    """A utility that at least `count` of the question's patterns reach, or else -inf.

    Any part of a basket is a pattern, and is worth at least what it is worth there if no value is negative.
    """
    if question.by != "utility" or question.min_support > 1 or question.condensed or scope.data.signed:
        return -math.inf
    return scope.data.total("baskets", partial(_least_weight, question, count, scope.scale), runner, max) / scope.unit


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
