"""The frequent itemsets that rules come from. The one search finds them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from huodist.association.lattice import Lattice
from huodist.database.scope import Scope
from huodist.errors import TooManyPatterns
from huodist.measures.evaluator import Evaluator
from huodist.measures.filters import Filters
from huodist.model.arrays import Counts, offsets_of, to_numpy
from huodist.model.patterns import Patterns
from huodist.model.question import MOST_PATTERNS, Question
from huodist.runtime.runner import Runner
from huodist.search.gather import all_patterns, bands
from huodist.search.task import Search, too_many

_BYTES_PER_ITEMSET = 400  # with its slots, its links and the copies on the way, at a dozen items
_MOST_ROWS = 2**31 - 2


def lattices(
    scope: Scope,
    question: Question,
    most: int | None,
    fix: str,
    runner: Runner,
    first_band: int | None = None,
    filters: Filters | None = None,
) -> Iterator[tuple[Lattice, Counts]]:
    """A lattice, and the rows in it that answer the question and can have a rule.

    With `first_band`, there is a series of growing lattices, each with its new rows. Their itemsets
    come by descending support and then ascending length, so none comes before a subset of its own.
    `most` raises the limit on the itemsets, and `fix` ends the error that they are past it. A subset must
    pass the `filters` if its superset does, so that the lattice stays whole.
    """
    limit = min(max(most or 0, MOST_PATTERNS), runner.local.memory // _BYTES_PER_ITEMSET, _MOST_ROWS)
    wanted = limit >> len(question.include)  # the rest of the lattice is their subsets
    blocks: list[Patterns] = []
    evaluator = Evaluator(scope)
    try:
        for band in _search(scope, replace(question, min_length=1), wanted, first_band, runner):
            band = filters.applied(evaluator, band, runner) if filters else band
            blocks += [*_subsets_without(question.include, band, evaluator, runner), band]
            lattice = Lattice.of(blocks, scope)
            rows = np.flatnonzero(band.lengths >= max(2, question.min_length))
            yield lattice, rows + len(lattice.itemsets) - len(band)
    except TooManyPatterns:
        raise TooManyPatterns(
            f"At a support of {question.min_support:,} there are more than {limit:,} frequent itemsets, "
            f"and rules need them all in memory. {fix}"
        ) from None


def _search(scope: Scope, question: Question, limit: int, first_band: int | None, runner: Runner) -> Iterator[Patterns]:
    search = Search.of(scope, question, runner)
    if first_band is None:
        yield all_patterns(replace(search, limit=limit), runner)
    else:
        found = 0
        for band in bands(search, first_band, runner):
            if (found := found + len(band)) > limit:
                raise too_many(limit)
            yield band


def _subsets_without(
    included: tuple[int, ...], itemsets: Patterns, evaluator: Evaluator, runner: Runner
) -> list[Patterns]:
    """The subsets that lack some of the included items. The search leaves them out, so they are counted."""
    if not included or not len(itemsets):
        return []
    blocks = []
    for size in range(1, len(included) + 1):
        for dropped in combinations(included, size):
            items = itemsets.items[~np.isin(itemsets.items, dropped)]
            lengths = itemsets.lengths[itemsets.lengths > size] - size
            unknown = np.zeros(len(lengths), np.int64)
            blocks.append(Patterns(offsets_of(lengths), items, unknown, np.zeros(len(lengths))))
    subsets = Patterns.join(blocks)
    support = evaluator.measure(subsets, ["support"], runner)["support"]
    return [replace(subsets, support=to_numpy(support))]
