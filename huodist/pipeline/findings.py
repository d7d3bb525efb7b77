"""From a request to its rows: the search, and then the filters in the order that users are promised."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from huodist._kernels.select import overlap
from huodist.advice import hints
from huodist.database.scope import Scope, scopes
from huodist.database.transactions import Transactions
from huodist.errors import TooManyPatterns
from huodist.measures.evaluator import Evaluator
from huodist.model.arrays import Counts
from huodist.model.patterns import Patterns
from huodist.model.question import Question
from huodist.model.request import MOST_PATTERNS, Request
from huodist.runtime.runner import Runner
from huodist.search.driver import count_patterns
from huodist.search.gather import all_patterns, bands
from huodist.search.lists import build_lists
from huodist.search.merge import result_order
from huodist.search.task import Search, too_many

_FILTERED_BAND = 2048  # patterns that are looked at first, where a filter may turn most of them down
_MINOR_ENTRIES = 100_000


@dataclass(frozen=True, eq=False)
class Findings:
    """The rows of one search. They are put in order a batch at a time, which saves a copy of them all."""

    scope: Scope
    question: Question
    patterns: Patterns
    rows: Counts  # positions in `patterns`, best first


def prepare(
    scope: Scope, question: Question, limit: int | None, threads: Runner, top: int | None = None
) -> Search | None:
    """The search with its lists built, or None if too few transactions could hold a pattern."""
    scope = scope.holding(question.include)
    if len(scope.chosen) < question.min_support:
        return None
    minor = scope.segment is not None and scope.entries < _MINOR_ENTRIES
    return Search(build_lists(scope, question, threads, top), question, limit, minor=minor)


def find(scope: Scope, request: Request, limit: int | None, runner: Runner) -> Findings:
    """The result's rows, of which there may be at most `limit`."""
    question = request.question(scope.transactions, scope.chosen)
    try:
        patterns, rows = _search(scope, question, request, limit, runner)
        if limit is not None and len(rows) > limit:
            raise too_many(limit)
    except TooManyPatterns as error:
        raise _advised(error, scope, question, request, limit, runner) from None
    if question.by == "utility":
        scope.require_precision(patterns.score[rows[-1]] if len(rows) == request.top else question.min_score)
    return Findings(scope, question, patterns, rows)


def count_rows(scope: Scope, request: Request, limit: int | None, runner: Runner) -> int:
    """The number of rows that `find` gives, without listing them where no option needs that."""
    if request.filters_rows or request.compares_rows:
        return len(find(scope, request, limit, runner).rows)
    question = request.question(scope.transactions, scope.chosen)
    if question.by == "utility":
        scope.require_precision(question.min_score)
    search = prepare(scope, question, limit, runner.local)
    try:
        return count_patterns(search, runner) if search else 0
    except TooManyPatterns as error:
        raise _advised(error, scope, question, request, limit, runner) from None


def why_empty(data: Transactions, request: Request, threads: Runner) -> str:
    """What to try after a result with no rows, judged by the largest segment."""
    scope = max(scopes(data, request.by), key=lambda each: len(each.chosen))
    question = request.question(data, scope.chosen)
    search = request.filters_rows and prepare(scope, question, None, threads)
    if search and len(next(bands(search, 1, threads))):
        return "There are patterns, but none reaches --min-lift or --min-customers. Lower them."
    return hints.for_empty(scope, question, threads)


def _search(
    scope: Scope, question: Question, request: Request, limit: int | None, runner: Runner
) -> tuple[Patterns, Counts]:
    narrows = request.filters_rows or request.max_overlap is not None
    top = request.top if limit is None or request.top is None else min(request.top, limit + 1)
    if limit is not None and narrows:  # the limit is on the rows that are left
        limit = max(limit, MOST_PATTERNS)
    search = prepare(scope, question, limit, runner.local, None if narrows or question.condensed else top)
    found: Iterable[Patterns] = []
    if search and top:
        found = bands(search, max(top, _FILTERED_BAND * narrows), runner)
    elif search:
        found = [all_patterns(search, runner)]

    evaluator = Evaluator(scope)
    patterns, rows = Patterns.join([]), np.empty(0, np.int64)
    seen = 0
    for band in found:
        seen += len(band)
        if request.filters_rows:
            band = band.take(evaluator.passing(band, request.min_lift, request.min_customers, runner.local))
        patterns = Patterns.join([patterns.take(rows), band]) if len(rows) else band
        rows = result_order(patterns, runner.local)
        if request.max_overlap is not None:
            rows = _distinct(patterns, rows, request.max_overlap, top or len(rows))
        if top and len(rows) >= top:
            break
        if top and limit is not None and seen > limit:
            raise TooManyPatterns(
                f"The filters leave {len(rows):,} of the best {seen:,} patterns, too few for --top {top:,}. "
                "Loosen them, or raise --max-patterns to look further."
            )
    return patterns, rows[:top]


def _distinct(patterns: Patterns, rows: Counts, most: Fraction, count: int) -> Counts:
    ordered = patterns.take(rows)
    return rows[overlap.distinct(ordered.offsets, ordered.items, most.numerator, most.denominator, count)]


def _advised(
    error: TooManyPatterns, scope: Scope, question: Question, request: Request, limit: int | None, runner: Runner
) -> Exception:
    hint = hints.for_too_many(scope, question, limit or MOST_PATTERNS, runner.local)
    unused = {"--top": not request.top, "--max-length": True, "--closed": not question.condensed}
    narrowing = " or ".join(flag for flag, offered in unused.items() if offered)
    elsewhere = "" if request.compares_rows else ", write it in parts with -o FOLDER/, or only --count it"
    return TooManyPatterns(f"{error} {hint} You can also narrow the search with {narrowing}{elsewhere}.")
