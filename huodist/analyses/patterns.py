"""Mining patterns: the search, then the filters in the order that users are promised, and then the rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from huodist._kernels.search import overlap
from huodist.database.segments import Members, Scope, SegmentGroup, by_member
from huodist.database.signs import for_measure
from huodist.database.transactions import Transactions
from huodist.errors import TooManyPatterns
from huodist.measures.evaluator import DETAILS, EXPLAINED, Evaluator, Filters, Measured, excess_of
from huodist.model.about import About
from huodist.model.arrays import Counts, Flags, occurring, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.patterns import MOST_PATTERNS, Patterns, Question
from huodist.model.rows import Catalog, pattern_batch
from huodist.pipeline.miner import BATCH_ROWS, Emit, GroupRows, ScopeRows, SearchMiner, TaskSet, own_bytes, slices
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.gather import (
    Ordered,
    OrderedPatterns,
    all_in_order,
    all_patterns,
    bands,
    best,
    condense,
    count_all,
    result_order,
    sifted_patterns,
)
from huodist.search.grouped import LEFT, GroupPatterns, questions_of, search_group
from huodist.search.lists import Sizes
from huodist.search.pruning import CustomerLists, KeptRows, deciding_baskets, for_customers, sure_utility
from huodist.search.request import Request
from huodist.search.tally import tallied
from huodist.search.tasks import WORK_PER_SECOND, Search, SearchTask, followers, plan, too_many, walk
from huodist.search.waves import Wave

# ----------------------------------------------------------------------------------------------------------------------
# A search whose patterns must pass filters. The filters that can prune the search are handed to it.
#
# With --top, the patterns come in bands, best first, until enough of them have passed. The search for each band knows
# the rows that are kept so far, so it can skip their near-copies.
#
# A pattern's excess is known only once it is measured, but it is at most the pattern's utility. So the search for
# `--by excess` goes down by utility, and a pattern waits for its row until no later one can have more excess.

_FILTERED_BAND = 2048  # patterns that are looked at first, where a filter may turn most of them down
# The search for a band may skip this many times the limit on patterns before it gives up. Skipping a pattern costs
# far less than listing it, and the search meets many that are below the band before its threshold has risen.
_PATIENCE = 6
# Measuring a block starts with a pass over the data, so small blocks wait to be measured together.
_ENTRIES_A_PATTERN = 32
_ALWAYS_SIFTED = 1 << 16  # patterns
# Utility says little about excess, so one large band is listed, and only as much of it is measured as it takes.
_EXCESS_BAND, _FIRST_PORTION, _PORTION_GROWTH = 200_000, 2048, 4
_START_OF_BAND = 8192  # patterns, among which a shop's best pairs nearly always are
_WHOLE = 0.8  # a pattern with one more item takes a pattern's place if it has this part of its excess
_EQUAL_BANDS = 3  # so many pruned bands have the same size, and each later one is twice as large


class TooFewPass(TooManyPatterns):
    """The filters have turned down as many patterns as a run looks at."""


class FilteredSearch:
    """Applies a request's filters to one search. It looks at no more than about `limit` patterns."""

    def __init__(self, scope: Scope, request: Request, search: Search, limit: int | None, runner: Runner) -> None:
        self._scope, self._request, self._search, self._limit, self._runner = scope, request, search, limit, runner
        self._evaluator = Evaluator(scope)
        self._kept = OrderedPatterns(Patterns.join([]), np.empty(0, np.int64))
        # With --by excess: the patterns that have passed the filters of chance alone, and those that have passed all.
        self._waiting = self._passed = Patterns.join([])
        self._pruned_by_rows, self._pruned_bands, self._seen = False, 0, 0

    def every(self) -> OrderedPatterns:
        """All the rows. The tasks filter their large blocks, if they have the transactions at hand."""
        search, request = replace(self._search, limit=self._limit, customers=self._customers), self._request
        sift = partial(passing, request, self._evaluator)
        if request.filters and not (search.question.condensed or self._scope.data.entries_to_load):
            least = min(self._scope.data.entries // _ENTRIES_A_PATTERN, _ALWAYS_SIFTED)
            passed, raw = sifted_patterns(search, self._runner, partial(sift, runner=Threads(1)), least)
            self._add(Patterns.join([passed, sift(raw, self._runner)]), None)
        else:
            self._add(sift(all_patterns(search, self._runner), self._runner), None)
        return self._kept

    def best(self, top: int, first_band_only: bool = False) -> OrderedPatterns:
        request = self._request
        size = max(top, _EXCESS_BAND if request.by_excess else _FILTERED_BAND * request.narrows)
        least = sure_utility(self._scope, self._search.question, size, self._runner)
        every_band = bands(self._search, size, self._runner, least, partial(self._pruned, top))
        try:
            for band in self._first_band(size, least) if first_band_only else every_band:
                if request.by_excess:
                    self._add_by_excess(band, top)
                else:
                    self._add(passing(request, self._evaluator, band, self._runner), top)
                if len(self._kept) >= top:
                    break
                self._seen += len(band)
                if self._limit is not None and self._seen > self._limit:
                    raise self._too_few(top)
        except TooManyPatterns as error:
            raise self._too_few(top) if self._pruned_by_rows and self._limit else error from None
        if request.by_excess:
            self._add_waiting(-np.inf, top)
        return self._kept

    def _first_band(self, size: int, least: float) -> Iterator[Patterns]:
        """The best `size` patterns, in parts. A search for fewer is faster, and the first part is often enough."""
        left, start = size, min(size, _START_OF_BAND)
        for part in bands(self._search, start, self._runner, least, lambda search: replace(search, top=left)):
            yield best(part, left, by_length=True)[0]
            if (left := left - len(part)) <= 0:
                return

    def _add_by_excess(self, band: Patterns, top: int) -> None:
        """Measure the band in growing portions, from the highest utility down, until the rows are certain."""
        order, start, end = result_order(band, self._runner.local), 0, _FIRST_PORTION
        # A loss that is rarer than by chance has a positive excess, which its utility doesn't bound.
        bounded = not self._scope.data.signed or self._request.filters.get("min_adjusted_lift", 0) >= 1
        while start < len(order) and len(self._kept) < top:
            portion = band.take(order[start:end])
            measured = with_excess(self._request.filters, self._evaluator, portion, self._runner)
            self._waiting = Patterns.join([self._waiting, measured])
            self._add_waiting(max(portion.score[-1], 0) if bounded else np.inf, top)
            start, end = end, end * _PORTION_GROWTH

    def _add_waiting(self, least: float, top: int) -> None:
        """Choose the rows that are certain, given that no pattern with more excess than `least` is still to come."""
        if len(self._kept) >= top:
            return
        request, known = self._request, self._waiting.score > least
        ready, self._waiting = (self._waiting.take(np.flatnonzero(own)) for own in (known, ~known))
        if len(ready):
            ready = request.filters.of_chance(False).applied(self._evaluator, ready, self._runner)
            self._passed = Patterns.join([self._passed, ready])
        passed, order = self._passed, result_order(self._passed, self._runner.local)
        rows = distinct(passed, order, request, top)[:top]
        if request.prefers_wholes:  # a pattern that is still to come could take the place of a lower row
            rows = rows[_WHOLE * passed.score[rows] > least]
        self._kept = OrderedPatterns(passed, rows)

    def _add(self, band: Patterns, top: int | None) -> None:
        patterns = Patterns.join([self._kept.take(slice(None)), band]) if len(self._kept) else band
        rows = distinct(patterns, result_order(patterns, self._runner.local), self._request, top)
        self._kept = OrderedPatterns(patterns, rows[:top])

    def _pruned(self, top: int, search: Search) -> Search:
        """The search for the next band, with all that can prune it. Most runs need only the first, unpruned band."""
        request, search = self._request, replace(search, customers=self._customers)
        if self._limit is not None and request.narrows:  # no more are measured than it takes to refuse
            search = replace(search, top=min(search.top, self._limit + 1 - self._seen))
        # A pattern that is turned down can still make its subsets redundant.
        if search.question.condensed or request.prefers_wholes:
            return search
        if request.max_overlap is not None and len(self._kept):
            rows = self._kept.take(slice(None))
            kept = KeptRows.of(rows, len(self._scope.data.item_ids), request.max_overlap, request.max_repeats)
            search = replace(search, kept=kept, limit=self._limit and _PATIENCE * self._limit)
            self._pruned_by_rows = True
        if request.by_excess or len(request.filters) > (search.customers is not None):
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


def passing(request: Request, evaluator: Evaluator, patterns: Patterns, runner: Runner) -> Patterns:
    """The patterns that pass the filters, each with the score that ranks it."""
    if not request.by_excess:
        return request.filters.applied(evaluator, patterns, runner)
    measured = with_excess(request.filters, evaluator, patterns, runner)
    return request.filters.of_chance(False).applied(evaluator, measured, runner)


def with_excess(filters: Filters, evaluator: Evaluator, patterns: Patterns, runner: Runner) -> Patterns:
    """The patterns that have an excess and pass the filters of chance, with the excess as their score."""
    if not len(patterns):
        return patterns
    filters = filters.of_chance(True)
    measured = Measured(evaluator, patterns, ["adjusted_lift"], runner, searched=True, filters=filters)
    excess = excess_of(patterns.score, measured["adjusted_lift"])
    kept = ~np.isnan(excess) & (filters.passing_in(measured) if filters else True)
    return replace(patterns, score=excess).take(np.flatnonzero(kept))


def distinct(patterns: Patterns, rows: Counts, request: Request, count: int | None) -> Counts:
    """The first `count` of these rows that --max-overlap and --max-repeats keep, or more."""
    if (most := request.max_overlap) is None:
        return rows
    if request.prefers_wholes:
        rows = rows[~_are_parts(patterns)[rows]]
    ordered, fraction = patterns.take(rows), most.as_integer_ratio()
    return rows[overlap.distinct(ordered.offsets, ordered.items, *fraction, count or len(rows), request.max_repeats)]


def _are_parts(patterns: Patterns) -> Flags:
    """By pattern: whether another has its items and one more, and nearly as much excess or more.

    The excess of a set that sells together peaks at its best-selling part. Without this rule, that part would push
    out the whole set as a near-copy, and the set's other parts would fill the list.
    """
    parts, lengths = np.zeros(len(patterns), np.bool_), patterns.lengths
    for length in set(occurring(lengths)).intersection(occurring(lengths - 1)):
        short, long = (np.flatnonzero(lengths == each) for each in (length, length + 1))
        own, wholes = (
            np.sort(patterns.items[patterns.offsets[rows, None] + np.arange(lengths[rows[0]])])
            for rows in (short, long)
        )
        sets = np.ascontiguousarray(np.vstack([own, *(np.delete(wholes, at, axis=1) for at in range(length + 1))]))
        numbers = np.unique(sets.view(f"V{length * sets.itemsize}").ravel(), return_inverse=True)[1]
        best = np.full(len(sets), -np.inf)
        np.maximum.at(best, numbers[len(short) :], np.tile(patterns.score[long], length + 1))
        parts[short] = best[numbers[: len(short)]] >= _WHOLE * patterns.score[short]
    return parts


# ----------------------------------------------------------------------------------------------------------------------
# From a request to its patterns: the search, and then the filters in the order that users are promised.
#
# A group of small segments takes the same steps, each for all its members at once.

_TINY_SUPPORT = 2
_MOST_IN_TINY_SEGMENT = 100_000  # patterns that the filters look at, since there can be many such segments


def find(scope: Scope, request: Request, limit: int | None, runner: Runner) -> Ordered:
    """The patterns of the result, of which there may be at most `limit`."""
    question = request.question(scope)
    try:
        rows = _search(scope, question, request, limit, runner)
        if limit is not None and len(rows) > limit:
            raise too_many(limit)
    except TooManyPatterns as error:
        raise _advised(error, scope, question, request, limit, runner) from None
    if question.by == "utility":
        scope.require_precision(rows.take(slice(-1, None)).score[0] if len(rows) == request.top else question.min_score)
    return rows


def count_rows(scope: Scope, request: Request, limit: int | None, runner: Runner) -> int:
    if request.filters or request.compares_rows:
        return len(find(scope, request, limit, runner))
    question = request.question(scope)
    if question.by == "utility":
        scope.require_precision(question.min_score)
    try:
        return count_all(replace(Search.of(scope, question, runner), limit=limit), runner)
    except TooManyPatterns as error:
        raise _advised(error, scope, question, request, limit, runner) from None


def find_in_group(group: SegmentGroup, request: Request, thread: Runner) -> GroupPatterns:
    """The patterns that `find` gives for each member, one member after another."""
    questions = questions_of(group, request, request.question(Scope.of(group.database)))
    top = 0 if request.narrows or request.condensed else request.top or 0
    patterns, counts = search_group(group, questions, top, True, thread)
    if request.condensed:
        patterns = patterns.take(condense(patterns, request.condensed, bytearray(1)))
    patterns = passing(request, Evaluator(group), patterns, thread)
    rows = distinct(patterns, result_order(patterns, thread), request, None)
    patterns = patterns.take(rows[by_member(group.members.of_patterns(patterns)[rows], request.top)])
    found = np.bincount(group.members.of_patterns(patterns), minlength=len(counts))
    if request.by == "utility":
        lowest = np.array([question.min_score for question in questions])
        lowest[found == request.top] = patterns.score[np.cumsum(found)[found == request.top] - 1]
        group.require_precision(lowest[(counts != LEFT) & (group.members.sizes > 0)].min(initial=np.inf))
    return GroupPatterns(patterns, np.where(counts == LEFT, LEFT, found))


def count_in_group(group: SegmentGroup, request: Request, thread: Runner) -> Counts:
    if request.filters or request.compares_rows or request.include:
        return find_in_group(group, request, thread).counts
    questions = questions_of(group, request, request.question(Scope.of(group.database)))
    if request.by == "utility":
        group.require_precision(min(question.min_score for question in questions))
    return search_group(group, questions, 0, False, thread).counts


def _search(scope: Scope, question: Question, request: Request, limit: int | None, runner: Runner) -> Ordered:
    top = request.top if limit is None or request.top is None else min(request.top, limit + 1)
    listed = None if request.narrows or question.condensed else top
    if listed:
        scope = deciding_baskets(scope, question, listed, runner)
    search = Search.of(scope, for_customers(question, request), runner, listed)
    if not top and not request.narrows:
        return all_in_order(replace(search, limit=limit), runner)
    if limit is not None and request.narrows:  # the limit is on the rows that are left
        limit = max(limit, MOST_PATTERNS)
    if top and request.narrows and request.max_patterns is None and _is_tiny(scope, request, question):
        limit = _MOST_IN_TINY_SEGMENT
    filtered = FilteredSearch(scope, request, search, limit, runner)
    return filtered.best(top) if top else filtered.every()


def _is_tiny(scope: Scope, request: Request, question: Question) -> bool:
    """Whether it is a segment in which a percentage comes to so few baskets that any part of them is frequent."""
    relative = request.min_support is not None and request.min_support.relative
    return relative and question.min_support <= _TINY_SUPPORT and len(scope.data) < len(scope.database)


def _advised(
    error: TooManyPatterns, scope: Scope, question: Question, request: Request, limit: int | None, runner: Runner
) -> Exception:
    from huodist.analyses import hints

    if _is_tiny(scope, request, question):  # thresholds that suit it would not suit the others
        return error
    hint = hints.for_too_many(scope, question, limit or MOST_PATTERNS, runner.local)
    if isinstance(error, TooFewPass):
        return TooManyPatterns(f"{error} Before the filters, {hint}" if hint.startswith("-") else f"{error} {hint}")
    unused = {"--top": not request.top, "--max-length": True, "--closed": not question.condensed}
    narrowing = " or ".join(flag for flag, offered in unused.items() if offered)
    elsewhere = ", write it in parts with -o FOLDER/, or only --count it"
    if request.filters or request.compares_rows:  # then a count needs the patterns too
        elsewhere = "" if request.compares_rows else ", or write it in parts with -o FOLDER/"
    return TooManyPatterns(f"{error} {hint} You can also narrow the search with {narrowing}{elsewhere}.")


# ----------------------------------------------------------------------------------------------------------------------
# Patterns as the rows of a result, for the run.

_TASKS_PER_CORE = 4  # in a job's plan
_FIRST_BUDGET = WORK_PER_SECOND // 10
_LONGEST = 2 * WORK_PER_SECOND  # of a job's task with its writing, which bounds what a lost worker costs
_WORK_PER_ROW = 300  # of writing it


class PatternRowMaker(Frozen, eq=False):
    """Turns a block of one scope's patterns into rows, on the driver or on a worker."""

    catalog: Catalog
    by: str
    members: Members
    details: bool
    filters: Filters
    evaluator: Evaluator | None  # only if it is needed, since it carries the transactions

    def __call__(self, patterns: Patterns, runner: Runner) -> pa.RecordBatch:
        extra = {}
        if self.evaluator:
            patterns = self.filters.applied(self.evaluator, patterns, runner)
        if self.evaluator and self.details:
            extra = self.evaluator.measure(patterns, [name for name in DETAILS if name != self.by], runner)
        segments = self.members.column(self.members.of_patterns(patterns))
        return pattern_batch(self.catalog, patterns, self.by, extra | segments)


class PatternMiner(SearchMiner):
    def __init__(self, request: Request, details: bool = False) -> None:
        self.request, self.details = request, details

    @staticmethod
    def of(details: bool = False, **options: Any) -> "PatternMiner":
        """Make the miner from the keywords of `huodist.mine` that shape the rows."""
        return PatternMiner(Request.of(**options), details)

    @property
    def asked(self) -> About:
        return About("patterns", self.request.ranked_by, self.request.given)

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        return super().prepare(for_measure(data, self.request.by, self.request.negative, runner), runner)

    def searched(self, data: Transactions, runner: Runner) -> Transactions:
        if data.segment_ids is not None or not self.streams(data):
            return data
        return replace(data, done=tallied(scope := Scope.of(data), self.request.question(scope), runner))

    def about(self, data: Transactions, runner: Runner) -> About:
        """Rows that have no utility spare the pass for the value of the data. `explain` gives it to a report."""
        has_utility = self.details or self.request.by == "utility"
        return replace(super().about(data, runner), value=data.value if has_utility else None)

    def schema(self, scope: Scope) -> pa.Schema:
        return self._rows(scope, Filters())(Patterns.join([]), Threads(1)).schema

    def count(self, scope: Scope, limit: int | None, runner: Runner) -> int:
        return count_rows(scope, self.request, limit, runner)

    def find(self, scope: Scope, limit: int, runner: Runner) -> ScopeRows:
        rows, make = find(scope, self.request, limit, runner), self._rows(scope, Filters())

        def batches() -> Iterator[pa.RecordBatch]:
            cuts = [slice(start, start + BATCH_ROWS) for start in range(0, len(rows), BATCH_ROWS)]
            for start in range(0, len(cuts), cores := runner.local.cores):
                with watching(Watcher()):  # whoever takes the rows shows the progress
                    made = runner.local.map("rows", lambda own: make(rows.take(own), runner), cuts[start:][:cores])
                yield from made

        def explain(places: Counts) -> pa.Table:
            evaluator, patterns = Evaluator(scope.for_many_passes(runner)), rows.take(places)
            columns = evaluator.measure(patterns, EXPLAINED, runner) | evaluator.by_item(patterns, runner)
            return pa.table(columns | {"all_value": to_arrow(np.full(len(places), scope.database.value or 0.0))})

        if self.details:  # all the patterns are measured at once, since they then share the most work
            batch = make(rows.take(slice(None)), runner)
            return ScopeRows(len(rows), partial(slices, batch), explain, rows.nbytes + own_bytes(batch))
        return ScopeRows(len(rows), batches, explain, rows.nbytes)

    def find_in_group(self, group: SegmentGroup, thread: Runner) -> GroupRows:
        patterns, counts = find_in_group(group, self.request, thread)
        return GroupRows(counts, self._rows(group, Filters())(patterns, thread))

    def count_in_group(self, group: SegmentGroup, thread: Runner) -> Counts:
        return count_in_group(group, self.request, thread)

    def streams(self, data: Transactions) -> bool:
        """Whether tasks can write their own rows.

        They can't if each would need a pass over stored data to measure them.
        """
        return not (self.request.compares_rows or data.first_pass or (self.measures_rows and data.entries_to_load))

    def tasks(self, scope: Scope, limit: int, runner: Runner, sizes: Sizes) -> Iterator[TaskSet]:
        question, make = self.request.question(scope), self._rows(scope, self.request.filters)
        if question.by == "utility":
            scope.require_precision(question.min_score)
        search = replace(Search.of(scope, question, runner, sizes=sizes), limit=limit)

        def of_wave(wave: Wave) -> TaskSet:
            return TaskSet(
                wave.name,
                lambda cores: [task.to_json() for task in plan(wave.shards(), _TASKS_PER_CORE * cores, _FIRST_BUDGET)],
                lambda: partial(_run_task, search.within(wave), make),
                lambda task: SearchTask.from_json(task).part,
            )

        return map(of_wave, search.waves)

    def hint(self, scope: Scope, runner: Runner) -> str:
        from huodist.analyses import hints

        question = self.request.question(scope)
        if self.request.filters and len(next(bands(Search.of(scope, question, runner), 1, runner))):
            return self.request.filters.none_pass("patterns")
        if self.request.by_excess and question.max_length < 2:
            return "A single item has no excess. Raise --max-length, or leave out --by excess."
        return hints.for_empty(scope, question, runner)

    def too_many(self, limit: int) -> TooManyPatterns:
        return too_many(limit)

    def _rows(self, scope: Scope, filters: Filters) -> PatternRowMaker:
        evaluator = Evaluator(scope) if self.details or filters else None
        return PatternRowMaker(scope.catalog, self.request.ranked_by, scope.members, self.details, filters, evaluator)


def _run_task(search: Search, make: PatternRowMaker, text: str, emit: Emit, stop: Stop) -> tuple[int, list[str]]:
    """Run one task of a job. Budgets double, so that the work spreads quickly and a long search has few parts."""
    task, thread = SearchTask.from_json(text), Threads(1)
    walked = walk(search, task, stop, lambda block: None if stop[0] else emit(make(block, thread)))
    longest = _LONGEST * walked.work // max(walked.work + _WORK_PER_ROW * walked.found, 1)
    return walked.found, [each.to_json() for each in followers(task, walked.left, min(2 * task.budget, longest))]
