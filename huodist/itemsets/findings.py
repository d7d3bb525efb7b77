"""From a request to its patterns: the search, and then the filters in the order that users are promised.

A group of small segments takes the same steps, each for all its members at once.
"""

from dataclasses import replace

import numpy as np

from huodist.database.groups import SegmentGroup, by_member
from huodist.database.scope import Scope
from huodist.errors import TooManyPatterns
from huodist.itemsets.sifting import FilteredSearch, TooFewPass, distinct
from huodist.measures.evaluator import Evaluator
from huodist.model.arrays import Counts
from huodist.model.question import MOST_PATTERNS, Question
from huodist.runtime.runner import Runner
from huodist.search.driver import count_patterns
from huodist.search.gather import Ordered, all_in_order
from huodist.search.grouped import LEFT, GroupPatterns, questions_of, search_group
from huodist.search.merge import condense, result_order
from huodist.search.pruning import for_customers
from huodist.search.request import Request
from huodist.search.task import Search, too_many
from huodist.search.whole_baskets import deciding_baskets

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
        return count_patterns(replace(Search.of(scope, question, runner), limit=limit), runner)
    except TooManyPatterns as error:
        raise _advised(error, scope, question, request, limit, runner) from None


def find_in_group(group: SegmentGroup, request: Request, thread: Runner) -> GroupPatterns:
    """The patterns that `find` gives for each member, one member after another."""
    questions = questions_of(group, request, request.question(Scope.of(group.database)))
    top = 0 if request.narrows or request.condensed else request.top or 0
    patterns, counts = search_group(group, questions, top, True, thread)
    if request.condensed:
        patterns = patterns.take(condense(patterns, request.condensed, bytearray(1)))
    patterns = request.filters.applied(Evaluator(group), patterns, thread)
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
    from huodist.advice import hints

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
