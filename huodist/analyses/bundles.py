"""`bundles`: the miner of patterns, with options that it chooses once it sees the data."""

from bisect import bisect
from dataclasses import field, replace
from decimal import ROUND_DOWN, Context, Decimal
from fractions import Fraction
from functools import cached_property, partial
from itertools import product
from math import ceil
from statistics import median_low
from typing import Any

import numpy as np

from huodist.analyses.charges import Charges
from huodist.analyses.patterns import FilteredSearch, PatternMiner, find_in_group
from huodist.database.lookup import as_texts
from huodist.database.partition import Partition
from huodist.database.segments import Scope, SegmentGroup
from huodist.database.transactions import Transactions
from huodist.errors import TooManyPatterns
from huodist.measures.evaluator import Filters, can_give
from huodist.model.arrays import Counts, Flags
from huodist.model.frozen import Frozen
from huodist.model.measures import LEAST_LIFT, SIGNIFICANCE
from huodist.model.options import Keywords, check
from huodist.pipeline.miner import Segments
from huodist.runtime.progress import Watcher, phase, watching
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.grouped import LEFT, questions_of, search_group
from huodist.search.pruning import for_customers
from huodist.search.request import Request
from huodist.search.tasks import Search, count_patterns

# ----------------------------------------------------------------------------------------------------------------------
# The support, the length, the customers and the significance that `bundles` asks for.
#
# A low support lets rare and valuable bundles in, but leaves room for short patterns only. Pairs are cheap to search,
# so they are searched first, far down. The support is then one that keeps the best of them, and the patterns are as
# long as their number allows. Neither --top nor --by has a say, so a short list is the start of a long one.
#
# Only exact results decide, so the choice is the same on any machine. It costs no significance, since a p-value
# already allows for every pattern that could have been tried.


_LEAST_SUPPORT = 5  # in all the data, or in a segment of the usual size. Fewer hardly ever beat chance.
_PERCENTS = ["100", *(f"{digit * 10.0**power:g}" for power in range(1, -4, -1) for digit in (7, 5, 3, 2, 1))]
_USUAL = _PERCENTS.index("0.5")  # the percentage that suits most shops
_MOST_PATTERNS = 200_000  # in a scope, since the filters may have to measure them all
_LONGEST = 6  # items
_BEST_PAIRS = 100  # the support must keep this many of each scope's best pairs
_LEAST_SEGMENT = 100  # transactions, for a segment to have a say
_LEAST_IN_SEGMENT = 3  # the support that the smallest segment must need
# The customers that are asked for, so that a bundle is more than someone's habit.
_MOST_CUSTOMERS, _FEW_CUSTOMERS = 10, 3
_VISITS = 3  # one customer is asked for per this many of a bundle's transactions
_PART_OF_CUSTOMERS = 5  # where there are few customers, at most one in this many is asked for
_CUSTOMER_SHARE = 0.5  # the most of a bundle's value that one customer may supply


def at_any_support(asked: Keywords) -> Request:
    """The options, checked, before a support is chosen."""
    return Request.of(**asked | {"min_support": asked.get("min_support", 1)})


class Thresholds(Frozen):
    """Chooses the thresholds that the user has left open, by trying them on the data."""

    asked: Keywords
    data: Transactions
    segments: Segments
    runner: Runner
    _tried: dict[tuple[Any, int], bool] = field(default_factory=dict)  # whether each support and length fits

    def without_charges(self) -> tuple[Keywords, list[str]]:
        """The keywords that were asked for, with those that were chosen, and the names of the charges left out."""
        include, exclude = (as_texts(self.asked.get(name)) for name in ("include", "exclude"))
        with phase("thresholds"), watching(Watcher()):
            charges = Charges.of(self.data, include, exclude, supports := self.data.supports(self.runner))
            options = replace(self, asked=self.asked | {"exclude": (*exclude, *charges.ids)}).chosen()
            smallest = (Request.of(**options).min_segment or 1) if self._segmented else len(self.data)
            least = check("min_support", options["min_support"]).count_of(smallest)
            charges = charges.reaching(supports, least)
        return options | {"exclude": (*exclude, *charges.ids)}, charges.names

    def chosen(self) -> Keywords:
        supports, lengths = self._supports(), self._lengths()
        usual = self._last_fitting(supports[: _USUAL + 1], lengths[:2][-1:])[0]  # higher, if the triples are too many
        filters = self._customers(usual) | self._significance(usual, lengths[0])
        support = self._keeping_best_pairs(supports[supports.index(usual) :], lengths[0], filters)
        return filters | self._options(*self._last_fitting([support], lengths))

    def _keeping_best_pairs(self, supports: list[Any], length: int, filters: Keywords) -> Any:
        """The highest of these supports that keeps the best pairs. It is never so low that a segment drops out."""
        searched = self._searched(self._options(supports[0], length))
        supports = [each for each in supports if len(self._searched(self._options(each, length))) == len(searched)]
        if len(supports) == 1:
            return supports[0]
        by = "excess" if can_give(self.data, "excess") else "support"
        ranking = {"by": by, "top": _BEST_PAIRS, "min_occupancy": None, "closed": None, "maximal": None}
        request = Request.of(**filters | self._options(supports[-1], length) | {"max_length": length} | ranking)
        rates: list[float] = []

        def alone(scope: Scope) -> list[float]:
            search = Search.of(scope, for_customers(request.question(scope), request), self.runner)
            best = FilteredSearch(scope, request, search, None, self.runner).best(_BEST_PAIRS, first_band_only=True)
            return (best.take(slice(None)).support / len(scope.data)).tolist()

        self.segments.visit(alone, partial(_rates_in_group, request), lambda _, own: rates.extend(own), searched)
        if not rates or "max_length" in self.asked:  # the patterns can't be made shorter, so their number decides
            lowest = self._last_fitting(supports, [length])[0]
            supports = supports[: supports.index(lowest) + 1]
        rarest = min(rates, default=0)
        return next((each for each in supports[:-1] if float(check("min_support", each).value) <= rarest), supports[-1])

    def _last_fitting(self, supports: list[Any], lengths: list[int]) -> tuple[Any, int]:
        """The lowest support or the greatest length at which the patterns are few enough, or else the first."""

        def too_many(step: tuple[Any, int]) -> bool:
            if step not in self._tried:
                self._tried[step] = self._fits(self._options(*step))
            return not self._tried[step]

        steps = list(product(supports, lengths))
        if len(steps) == 1 or not too_many(steps[-1]):
            return steps[-1]
        return steps[bisect(steps, False, 1, len(steps) - 1, key=too_many) - 1]

    @property
    def _most(self) -> int:
        """The most patterns that a segment may have."""
        return _MOST_PATTERNS

    @property
    def _segmented(self) -> bool:
        return self.data.segment_ids is not None

    @cached_property
    def _usual_size(self) -> int:
        sizes = self.segments.sizes.tolist()
        return median_low([size for size in sizes if size >= _LEAST_SEGMENT] or [max(sizes)])

    def _supports(self) -> list[Any]:
        """The supports to try, from the highest down, as a user would type them."""
        if "min_support" in self.asked:
            return [self.asked["min_support"]]
        percents = [f"{each}%" for each in _PERCENTS if Fraction(each) * self._usual_size >= 100 * _LEAST_SUPPORT]
        enough = percents and (self._segmented or len(percents) == len(_PERCENTS))
        return percents if enough else [*percents, _LEAST_SUPPORT]

    def _lengths(self) -> list[int]:
        """The lengths to try, shortest first. With --include or --min-length, the shortest can be above 2."""
        request = at_any_support(self.asked)
        shortest = min(max(request.min_length, len(request.include) + 1, 2), request.max_length)
        return [shortest] if "max_length" in self.asked else list(range(shortest, max(_LONGEST, shortest) + 1))

    def _options(self, support: Any, length: int) -> Keywords:
        options = {"min_support": support, "max_length": length}
        least = check("min_support", support)
        if self._segmented and least.relative:
            options["min_segment"] = min(ceil(_LEAST_IN_SEGMENT / least.value), self._usual_size or 1)
        return options | self.asked

    def _customers(self, support: Any) -> Keywords:
        """The filters that keep one customer from making a bundle. One or two customers' own data gets none."""
        data, columns = self.data, self.data.origin.columns
        share = {"max_customer_share": _CUSTOMER_SHARE} if can_give(data, "utility") else {}
        if data.customer_ids is None:
            return share  # then each transaction counts as a customer
        known = data.total("customers", _known, self.runner) / max(len(data), 1)
        too_few = len(data.customer_ids) < _FEW_CUSTOMERS and known > _CUSTOMER_SHARE
        if too_few or columns.get("per", "") == columns.get("customer"):
            return {}
        count = check("min_support", support).count_of(self._usual_size)
        most = _FEW_CUSTOMERS if self._segmented else _MOST_CUSTOMERS
        customers = min(most, round(max(count / _VISITS, _FEW_CUSTOMERS) * known))
        customers = min(customers, len(data.customer_ids) // _PART_OF_CUSTOMERS)
        return share | ({"min_customers": customers} if customers > 1 else {})

    def _significance(self, support: Any, length: int) -> Keywords:
        """A p-value allows for all that was tried in its own segment, so the segments share the level among them."""
        searched = np.count_nonzero(self.segments.sizes[self._searched(self._options(support, length))])
        return {"significance": float(Context(2, ROUND_DOWN).divide(Decimal(str(SIGNIFICANCE)), max(int(searched), 1)))}

    def _searched(self, options: Keywords) -> Counts:
        least = check("min_segment", options.get("min_segment")) or 0
        return np.flatnonzero(self.segments.sizes >= least)

    def _fits(self, options: Keywords) -> bool:
        """Whether no segment has too many patterns before the filters."""
        request = replace(Request.of(**options), condensed=None, filters=Filters())
        if request.min_occupancy is None and request.min_utility is None:
            request = replace(request, by="support")  # it gives the same count sooner

        def alone(scope: Scope) -> None:
            search = Search.of(scope, request.question(scope), self.runner)
            count_patterns(replace(search, limit=self._most), self.runner)

        try:
            in_group = partial(_fit_in_group, request, self._most)
            self.segments.visit(alone, in_group, lambda *_: None, self._searched(options))
        except TooManyPatterns:
            return False
        return True


def _rates_in_group(request: Request, group: SegmentGroup, stop: Stop) -> tuple[list[float], Flags]:
    """For each row of the members: the part of its member's transactions that hold it."""
    patterns, counts = find_in_group(group, request, Threads(1))
    return (patterns.support / group.members.sizes_of(group.members.of_patterns(patterns))).tolist(), counts != LEFT


def _fit_in_group(request: Request, most: int, group: SegmentGroup, stop: Stop) -> tuple[None, Flags]:
    """Flag the members that have at most `most` patterns.

    This count ignores --include, so a member that seems to have too many is counted again alone.
    """
    questions = questions_of(group, request, request.question(Scope.of(group.database)))
    counts = search_group(group, questions, 0, False, Threads(1)).counts
    return None, (counts != LEFT) & (counts <= most)


def _known(partition: Partition) -> int:
    assert partition.customers is not None
    return int(np.count_nonzero(partition.customers >= 0))


_DEFAULTS: Keywords = {
    "min_length": 2,
    "min_adjusted_lift": LEAST_LIFT,
    "max_overlap": 0.5,
    "max_repeats": 3,
    "top": 20,
}
_NOT_NARROWING = ("top", "by", "negative", "max_patterns", "max_overlap", "max_repeats")


class BundleMiner(PatternMiner):
    """The miner of `bundles`. It keeps the options that the user gives, and `prepare` chooses the others."""

    def __init__(self, across: str | None = None, details: bool = True, **options: Any) -> None:
        """From the keywords of `huodist.mine` that shape the rows. Bundles always have their details.

        `across` is the column that was chosen for that option, which the record of the choices has too.
        """
        self._across = {} if across is None else {"across": across}
        self._given = {name: value for name, value in options.items() if value is not None}
        self._given |= {name: as_texts(options.get(name)) for name in ("include", "exclude")}
        self.charges: list[str] = []  # the names of the items that it leaves out
        self._asked = _DEFAULTS | ({} if "min_occupancy" in self._given else {"by": "excess"}) | self._given
        super().__init__(at_any_support(self._asked), details=True)

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        counted = super().prepare(data, runner)
        options, self.charges = Thresholds(self._asked, counted, Segments(counted, runner), runner).without_charges()
        request = Request.of(**options)
        self.request = replace(request, given=request.given | self._across)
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
        has_categories = "level" in data.origin.columns or "hierarchy" in data.origin.chosen
        broader = "" if has_categories else " Categories may go together: try --level COLUMN."
        if self.request.filters["significance"] < Fraction(str(SIGNIFICANCE)):
            broader = " The more segments, the more evidence each needs: try fewer, or choose one with --where."
        if self._across:
            broader = f" To find bundles within one {self._across['across']}, leave out --hierarchy."
        explains = "chance explains" if data.customer_ids is None else "chance and their buyers' tastes explain"
        differing = "".join(f" differ in {column} and" for column in data.origin.chosen.get("across", ()))
        return (
            f"No bundle beats chance: no products that{differing} share at least {shared} are together clearly "
            f"more often than {explains}.{broader}"
        )
