"""`bundles`: the miner of patterns, with options that it chooses once it sees the data."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from math import ceil
from statistics import median_low
from typing import Any

import numpy as np

from huodist.analyses.charges import Charges
from huodist.analyses.patterns import PatternMiner
from huodist.database.lookup import as_texts
from huodist.database.partition import Partition
from huodist.database.segments import Scope, SegmentGroup
from huodist.database.transactions import Transactions
from huodist.errors import TooManyPatterns
from huodist.measures.chance import SHORT
from huodist.measures.evaluator import Filters
from huodist.model.arrays import Counts, Flags
from huodist.model.frozen import Frozen
from huodist.model.options import check
from huodist.pipeline.miner import Segments
from huodist.runtime.progress import Watcher, phase, watching
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.grouped import LEFT, questions_of, search_group
from huodist.search.request import Request
from huodist.search.tasks import Search, count_patterns

# ----------------------------------------------------------------------------------------------------------------------
# The support, the length and the customers that `bundles` asks for, chosen by trying them.
#
# Common bundles are worth more than rare ones, so it takes the highest support that fills the list. Only exact counts
# decide, so the choice is the same on any machine. It costs no significance, since a p-value already allows for every
# pattern that could have been tried.

Keywords = dict[str, Any]

_LEAST_SUPPORT = 5  # in all the data, or in a segment of the usual size. Fewer hardly ever beat chance.
_PERCENTS = "100 50 20 10 5 2 1 0.5 0.2 0.1 0.05 0.02 0.01 0.005 0.002 0.001".split()  # noqa: SIM905
_FIRST = Fraction(1, 2)  # the percentage that suits most shops
_MOST_PATTERNS = 100_000  # in a scope, since the filters may have to measure them all
_LEAST_SEGMENT = 100  # transactions, for a segment to have a say
_LEAST_IN_SEGMENT = 3  # the support that the smallest segment must need
_MOST_CUSTOMERS, _FEW_CUSTOMERS = 10, 3  # that are asked for, so that a bundle is more than someone's habit
_VISITS = 3  # of a bundle's transactions, for each customer that is asked for
_PART_OF_CUSTOMERS = 5  # where there are few, no more than one in so many is asked for


def chosen_thresholds(asked: Keywords, data: Transactions, runner: Runner) -> Keywords:
    """The keywords of `mine` that were asked for, with the thresholds that they leave open."""
    thresholds = _Thresholds(asked, data, Segments(data, runner), _known_part(data, runner), runner)
    best, most = None, -1
    for options in thresholds.descending():
        found = thresholds.rows(options)
        if found > most or not most:  # if none gives any, the last says how far down there are none
            best, most = options, found
        if found >= thresholds.enough(options):
            break
    assert best is not None
    return best


def at_any_support(asked: Keywords) -> Request:
    """The options, checked, before a support is chosen."""
    return Request.of(**asked | {"min_support": asked.get("min_support", 1)})


def lowest_support(options: Keywords, data: Transactions) -> int:
    """The count that these options ask for, in the smallest segment if there are any."""
    size = len(data) if data.segment_ids is None else Request.of(**options).min_segment or 1
    return check("min_support", options["min_support"]).count_of(size)


class _Thresholds(Frozen):
    """The thresholds that can be tried on some data, and what each gives."""

    asked: Keywords
    data: Transactions
    segments: Segments
    known: float  # the part of the transactions that have a customer
    runner: Runner

    def descending(self) -> Iterator[Keywords]:
        """Ever lower supports, each with the longest patterns that are few enough."""
        supports, first = self._supports()
        lengths = self._lengths()
        while first and not self._fits(self._options(supports[first], lengths[max(len(lengths) - 2, 0)])):
            first -= 1  # the data is dense, and even its triples are too many
        customers = self._customers(supports[first])  # fewer would fill the list with habits
        for step, support in enumerate(supports[first:]):
            while not (fits := self._fits(self._options(support, lengths[0]))) and lengths[1:]:
                del lengths[0]
            if step and not fits:
                return
            yield customers | self._options(support, lengths[0])

    def rows(self, options: Keywords) -> int:
        miner = PatternMiner(replace(Request.of(**options), max_patterns=None))
        return miner.count_in(self.segments, self.runner, self._searched(options))

    def enough(self, options: Keywords) -> int:
        """A full list, or as many rows as full lists for half of the segments."""
        return (Request.of(**options).top or 1) * ceil(len(self._searched(options)) / 2)

    @property
    def _segmented(self) -> bool:
        return self.data.segment_ids is not None

    @property
    def _usual_size(self) -> int:
        sizes = self.segments.sizes.tolist()
        return median_low([size for size in sizes if size >= _LEAST_SEGMENT] or [max(sizes)])

    def _supports(self) -> tuple[list[Any], int]:
        """As they would be typed, and the place of the one to start from."""
        if "min_support" in self.asked:
            return [self.asked["min_support"]], 0
        size = self._usual_size
        percents = [each for each in _PERCENTS if Fraction(each) * size >= 100 * _LEAST_SUPPORT]
        supports: list[Any] = [f"{each}%" for each in percents]
        if not percents or not self._segmented:
            supports.append(_LEAST_SUPPORT)
        return supports, min(sum(Fraction(each) > _FIRST for each in _PERCENTS), len(supports) - 1)

    def _lengths(self) -> list[Any]:
        if "max_length" in self.asked:
            return [self.asked["max_length"]]
        request = at_any_support(self.asked)
        shortest = max(request.min_length, len(request.include) + 1, 2)
        return list(range(max(SHORT, shortest), shortest - 1, -1))

    def _options(self, support: Any, length: Any) -> Keywords:
        options = {"min_support": support, "max_length": length}
        least = check("min_support", support)
        if self._segmented and least.relative:
            options["min_segment"] = min(ceil(_LEAST_IN_SEGMENT / least.value), self._usual_size or 1)
        return options | self.asked

    def _customers(self, support: Any) -> Keywords:
        count = check("min_support", support).count_of(self._usual_size)
        customers = min(
            _FEW_CUSTOMERS if self._segmented else _MOST_CUSTOMERS,
            round(max(count / _VISITS, _FEW_CUSTOMERS) * self.known),
            len(self.data.customer_ids or ()) // _PART_OF_CUSTOMERS,
        )
        return {"min_customers": customers} if customers > 1 else {}

    def _searched(self, options: Keywords) -> Counts:
        least = check("min_segment", options.get("min_segment")) or 0
        return np.flatnonzero(self.segments.sizes >= least)

    def _fits(self, options: Keywords) -> bool:
        """Whether no segment has too many patterns before the filters."""
        request = replace(Request.of(**options), condensed=None, filters=Filters())

        def alone(scope: Scope) -> None:
            search = Search.of(scope, request.question(scope), self.runner)
            count_patterns(replace(search, limit=_MOST_PATTERNS), self.runner)

        try:
            self.segments.visit(alone, partial(_fit_in_group, request), lambda *_: None, self._searched(options))
        except TooManyPatterns:
            return False
        return True


def _fit_in_group(request: Request, group: SegmentGroup, stop: Stop) -> tuple[None, Flags]:
    """This count ignores --include, so a member that seems to have too many is counted again alone."""
    questions = questions_of(group, request, request.question(Scope.of(group.database)))
    counts = search_group(group, questions, 0, False, Threads(1)).counts
    return None, (counts != LEFT) & (counts <= _MOST_PATTERNS)


def _known_part(data: Transactions, runner: Runner) -> float:
    """0 if each segment is one customer's."""
    columns = data.origin.columns
    if data.customer_ids is None or columns.get("per", "") == columns.get("customer"):
        return 0
    return data.total("customers", _known, runner) / max(len(data), 1)


def _known(partition: Partition) -> int:
    assert partition.customers is not None
    return int(np.count_nonzero(partition.customers >= 0))


DEFAULTS: Keywords = {
    "min_length": 2,
    "min_adjusted_lift": 1.5,  # in large data, even a trifling tie is significant
    "significance": 0.05,
    "max_overlap": 0.5,
    "max_repeats": 3,
    "top": 20,
}
_NOT_NARROWING = ("top", "by", "negative", "max_patterns", "max_overlap", "max_repeats")


class BundleMiner(PatternMiner):
    """The options that the user gives stand. `prepare` chooses the others, and puts them all in the request."""

    def __init__(self, details: bool = True, **options: Any) -> None:
        """From the keywords of `huodist.mine` that shape the rows. Bundles always have their details."""
        self._given = {name: value for name, value in options.items() if value is not None}
        self._given |= {name: as_texts(options.get(name)) for name in ("include", "exclude")}
        self.charges: list[str] = []  # the names of the items that it leaves out
        super().__init__(at_any_support(DEFAULTS | self._given), details=True)

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        counted = super().prepare(data, runner)
        with phase("thresholds"), watching(Watcher()):
            charges = Charges.of(counted, self._given["include"], self._given["exclude"])
            options = chosen_thresholds(self._without(charges, DEFAULTS | self._given), counted, runner)
            charges = charges.reaching(counted.supports(runner), lowest_support(options, counted))
        self.charges = charges.names
        self.request = Request.of(**self._without(charges, options))
        return super().prepare(data, runner)

    def hint(self, scope: Scope, runner: Runner) -> str:
        data = scope.data
        if not len(data):
            return super().hint(scope, runner)
        if data.origin.in_focus in (0, 1):
            return f"A bundle needs two items, and --focus leaves {data.origin.in_focus}. Widen it."
        if any(value for name, value in self._given.items() if name not in _NOT_NARROWING):
            return f"No bundle beats chance and fits your options. {super().hint(scope, runner)}"
        support, customers = self.request.question(scope).min_support, self.request.filters.get("min_customers", 0)
        shared = f"{max(support, customers):,} transactions" + (f" of {customers:,} customers" if customers else "")
        broader = "" if "level" in data.origin.columns else " Categories may go together: try --level COLUMN."
        return (
            f"No bundle beats chance: no products that share at least {shared} are together clearly more often "
            f"than in other baskets of their size.{broader}"
        )

    def _without(self, charges: Charges, options: Keywords) -> Keywords:
        return options | {"exclude": (*self._given["exclude"], *charges.ids)}
