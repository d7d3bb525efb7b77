"""A search whose patterns must pass filters. The filters that can prune the search are handed to it.

With --top, the patterns come in bands, best first, until enough of them have passed. The search for each band knows
the rows that are kept so far, so it can skip their near-copies.
"""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from huodist._kernels.select import overlap
from huodist.database.scope import Scope
from huodist.errors import TooManyPatterns
from huodist.measures.evaluator import Evaluator
from huodist.model.arrays import Counts
from huodist.model.patterns import Patterns
from huodist.runtime.runner import Runner
from huodist.runtime.threads import Threads
from huodist.search.gather import all_patterns, bands, sifted_patterns
from huodist.search.merge import OrderedPatterns, result_order
from huodist.search.pruning import CustomerLists, KeptRows
from huodist.search.request import Request
from huodist.search.task import Search
from huodist.search.whole_baskets import sure_utility

_FILTERED_BAND = 2048  # patterns that are looked at first, where a filter may turn most of them down
# The search for a band may skip this many times the limit on patterns before it gives up. Skipping a pattern costs
# far less than listing it, and the search meets many that are below the band before its threshold has risen.
_PATIENCE = 6
# Measuring a block starts with a pass over the data, so small blocks wait to be measured together.
_ENTRIES_A_PATTERN = 32
_ALWAYS_SIFTED = 1 << 16  # patterns
_EQUAL_BANDS = 3  # so many pruned bands have the same size, and each later one is twice as large


class TooFewPass(TooManyPatterns):
    """The filters have turned down as many patterns as a run looks at."""


class FilteredSearch:
    """Applies a request's filters to one search. It looks at no more than about `limit` patterns."""

    def __init__(self, scope: Scope, request: Request, search: Search, limit: int | None, runner: Runner) -> None:
        self._scope, self._request, self._search, self._limit, self._runner = scope, request, search, limit, runner
        self._evaluator = Evaluator(scope)
        self._kept = OrderedPatterns(Patterns.join([]), np.empty(0, np.int64))
        self._pruned_by_rows, self._pruned_bands, self._seen = False, 0, 0

    def every(self) -> OrderedPatterns:
        """All the rows. The tasks filter their large blocks, if they have the transactions at hand."""
        search, filters = replace(self._search, limit=self._limit, customers=self._customers), self._request.filters
        if filters and not (search.question.condensed or self._scope.data.entries_to_load):
            sift = partial(filters.applied, self._evaluator, runner=Threads(1))
            least = min(self._scope.data.entries // _ENTRIES_A_PATTERN, _ALWAYS_SIFTED)
            passed, raw = sifted_patterns(search, self._runner, sift, least)
            self._add(Patterns.join([passed, filters.applied(self._evaluator, raw, self._runner)]), None)
        else:
            self._add(filters.applied(self._evaluator, all_patterns(search, self._runner), self._runner), None)
        return self._kept

    def best(self, top: int) -> OrderedPatterns:
        size = max(top, _FILTERED_BAND * self._request.narrows)
        least = sure_utility(self._scope, self._search.question, size, self._runner)
        try:
            for band in bands(self._search, size, self._runner, least, partial(self._pruned, top)):
                self._add(self._request.filters.applied(self._evaluator, band, self._runner), top)
                if len(self._kept) >= top:
                    break
                self._seen += len(band)
                if self._limit is not None and self._seen > self._limit:
                    raise self._too_few(top)
        except TooManyPatterns as error:
            raise self._too_few(top) if self._pruned_by_rows and self._limit else error from None
        return self._kept

    def _add(self, band: Patterns, top: int | None) -> None:
        patterns = Patterns.join([self._kept.take(slice(None)), band]) if len(self._kept) else band
        rows = distinct(patterns, result_order(patterns, self._runner.local), self._request, top)
        self._kept = OrderedPatterns(patterns, rows[:top])

    def _pruned(self, top: int, search: Search) -> Search:
        """The search for the next band, with all that can prune it. Most runs need only the first, unpruned band."""
        request, search = self._request, replace(search, customers=self._customers)
        if self._limit is not None and request.narrows:  # no more are measured than it takes to refuse
            search = replace(search, top=min(search.top, self._limit + 1 - self._seen))
        if search.question.condensed:  # a pattern that is turned down still makes its subsets redundant
            return search
        if request.max_overlap is not None and len(self._kept):
            rows = self._kept.take(slice(None))
            kept = KeptRows.of(rows, len(self._scope.data.item_ids), request.max_overlap, request.max_repeats)
            search = replace(search, kept=kept, limit=self._limit and _PATIENCE * self._limit)
            self._pruned_by_rows = True
        if len(request.filters) > (search.customers is not None):
            return search
        # All of the band will pass, but for near-copies within it. A smaller band has a higher threshold.
        self._pruned_bands += 1
        doubled = _FILTERED_BAND << max(self._pruned_bands - _EQUAL_BANDS, 0)
        return replace(search, top=min(search.top, top if request.max_overlap is None else max(doubled, top)))

    @cached_property
    def _customers(self) -> CustomerLists | None:
        """What lets the search prune by --min-customers.

        That is safe for closed patterns, which have the customers of the subsets that they stand for. A maximal
        pattern can have fewer, and must still be found to make its subsets redundant.
        """
        question, least = self._search.question, self._request.filters.get("min_customers")
        if not least or question.condensed == "maximal":
            return None
        return CustomerLists.of(self._scope.data, question.min_support, least, self._runner)

    def _too_few(self, top: int) -> TooFewPass:
        found = len(self._kept)
        fewer = f" --top {found} gives the rows so far." if found and self._scope.segment is None else ""
        return TooFewPass(
            f"The filters leave {found:,} of over {self._limit:,} patterns (--max-patterns), "
            f"too few for --top {top:,}.{fewer}"
        )


def distinct(patterns: Patterns, rows: Counts, request: Request, count: int | None) -> Counts:
    """The first `count` of these rows that --max-overlap and --max-repeats keep, or more."""
    if (most := request.max_overlap) is None:
        return rows
    ordered, fraction = patterns.take(rows), most.as_integer_ratio()
    return rows[overlap.distinct(ordered.offsets, ordered.items, *fraction, count or len(rows), request.max_repeats)]
