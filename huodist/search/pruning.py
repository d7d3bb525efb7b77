"""What the filters tell a search, so that it passes over the patterns that they would turn down."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from huodist._kernels.search.buyers import CustomerFilter
from huodist._kernels.search.rivals import OverlapFilter
from huodist.database.holders import Holders
from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.model.arrays import Codes, Counts, Flags, offsets_of
from huodist.model.frozen import Frozen
from huodist.model.patterns import Patterns
from huodist.model.question import Question
from huodist.runtime.runner import Runner
from huodist.search.request import Request

_BYTES_AN_ENTRY = 200  # of memory. The lists take 4, and some 40 while they are built beside the search's own.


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
