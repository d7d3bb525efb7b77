"""From a request to its rows: the search, and then the filters in the order that users are promised."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from huodist._kernels.select import overlap
from huodist.database.scope import Scope
from huodist.errors import TooManyPatterns
from huodist.measures.evaluator import Evaluator
from huodist.model.arrays import Counts
from huodist.model.patterns import Patterns
from huodist.model.question import MOST_PATTERNS, Question
from huodist.runtime.runner import Runner
from huodist.search.driver import count_patterns
from huodist.search.gather import Ordered, all_in_order, all_patterns, bands
from huodist.search.merge import OrderedPatterns, result_order
from huodist.search.request import Request
from huodist.search.task import Search, too_many

_FILTERED_BAND = 2048  # patterns that are looked at first, where a filter may turn most of them down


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
        return count_patterns(replace(Search.of(scope, question, runner), limit=limit), runner)
    except TooManyPatterns as error:
        raise _advised(error, scope, question, request, limit, runner) from None


def _search(scope: Scope, question: Question, request: Request, limit: int | None, runner: Runner) -> Ordered:
    narrows = bool(request.filters) or request.max_overlap is not None
    top = request.top if limit is None or request.top is None else min(request.top, limit + 1)
    if limit is not None and narrows:  # the limit is on the rows that are left
        limit = max(limit, MOST_PATTERNS)
    search = replace(Search.of(scope, question, runner, None if narrows or question.condensed else top), limit=limit)
    if not top and not narrows:
        return all_in_order(search, runner)
    found = bands(search, max(top, _FILTERED_BAND * narrows), runner) if top else [all_patterns(search, runner)]

    evaluator = Evaluator(scope)
    patterns, rows = Patterns.join([]), np.empty(0, np.int64)
    seen = 0
    for band in found:
        seen += len(band)
        band = request.filters.applied(evaluator, band, runner)
        patterns = Patterns.join([patterns.take(rows), band]) if len(rows) else band
        rows = result_order(patterns, runner.local)
        if request.max_overlap is not None:
            rows = _distinct(patterns, rows, request.max_overlap, request.max_repeats, top or len(rows))
        if top and len(rows) >= top:
            break
        if top and limit is not None and seen > limit:
            raise TooManyPatterns(
                f"The filters leave {len(rows):,} of the best {seen:,} patterns, too few for --top {top:,}. "
                "Loosen them, or raise --max-patterns to look further."
            )
    return OrderedPatterns(patterns, rows[:top])


def _distinct(patterns: Patterns, rows: Counts, most: Fraction, repeats: int | None, count: int) -> Counts:
    ordered = patterns.take(rows)
    return rows[overlap.distinct(ordered.offsets, ordered.items, most.numerator, most.denominator, count, repeats)]


def _advised(
    error: TooManyPatterns, scope: Scope, question: Question, request: Request, limit: int | None, runner: Runner
) -> Exception:
    from huodist.advice import hints

    hint = hints.for_too_many(scope, question, limit or MOST_PATTERNS, runner.local)
    unused = {"--top": not request.top, "--max-length": True, "--closed": not question.condensed}
    narrowing = " or ".join(flag for flag, offered in unused.items() if offered)
    elsewhere = "" if request.compares_rows else ", write it in parts with -o FOLDER/, or only --count it"
    return TooManyPatterns(f"{error} {hint} You can also narrow the search with {narrowing}{elsewhere}.")
