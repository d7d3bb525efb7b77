"""The rows of a group of small segments: the steps of `findings`, each taken for all the members at once."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from huodist.database.groups import SegmentGroup
from huodist.database.scope import Scope
from huodist.database.summary import Amounts
from huodist.itemsets.sifting import distinct, for_customers
from huodist.measures.evaluator import Evaluator
from huodist.measures.filters import CHANCE_FILTERS
from huodist.model.arrays import Counts, offsets_of
from huodist.model.patterns import Patterns
from huodist.model.question import Question
from huodist.runtime.runner import Runner
from huodist.search.grouped import LEFT, GroupPatterns, search_group
from huodist.search.merge import condense, result_order
from huodist.search.request import Request


class GroupEvaluator(Evaluator):
    """Of all measures but those of chance."""

    def __init__(self, group: SegmentGroup) -> None:
        super().__init__(group.scope)
        self._group = group

    def transactions(self, patterns: Patterns) -> Counts:
        return self._group.sizes[self._group.owners_of(patterns)]


def find_in_group(group: SegmentGroup, request: Request, details: bool, thread: Runner) -> GroupPatterns:
    """By member, and best first. Chance goes by a segment's own baskets, so members that need it are left."""
    questions = questions_of(group, request)
    top = 0 if request.narrows or request.condensed else request.top or 0
    patterns, counts = search_group(group, questions, top, True, thread)
    if request.condensed:
        patterns = patterns.take(condense(patterns, request.condensed, bytearray(1)))
    if details or request.filters.keys() & CHANCE_FILTERS:
        counts[group.owners_of(patterns)], patterns = LEFT, Patterns.join([])
    patterns = request.filters.applied(GroupEvaluator(group), patterns, thread)
    rows = distinct(patterns, result_order(patterns, thread), request, None)
    patterns = patterns.take(rows[group.in_order(group.owners_of(patterns)[rows], request.top)])
    found = np.bincount(group.owners_of(patterns), minlength=len(counts))
    if request.by == "utility":
        lowest = np.array([question.min_score for question in questions])
        lowest[found == request.top] = patterns.score[np.cumsum(found)[found == request.top] - 1]
        group.scope.require_precision(lowest[(counts != LEFT) & (group.sizes > 0)].min(initial=np.inf))
    return GroupPatterns(patterns, np.where(counts == LEFT, LEFT, found))


def count_in_group(group: SegmentGroup, request: Request, thread: Runner) -> Counts:
    if request.filters or request.compares_rows or request.include:
        return find_in_group(group, request, False, thread).counts
    questions = questions_of(group, request)
    if request.by == "utility":
        group.scope.require_precision(min(question.min_score for question in questions))
    return search_group(group, questions, 0, False, thread).counts


def questions_of(group: SegmentGroup, request: Request) -> list[Question]:
    """By member. Their items have the codes of the database."""
    shared, least = request.question(Scope.of(group.scope.database)), request.min_support

    @cache
    def of_size(size: int) -> Question:
        return for_customers(replace(shared, min_support=least.count_of(size) if least else 1), request)

    questions = list(map(of_size, group.sizes.tolist()))
    if not (request.min_utility and request.min_utility.relative):
        return questions
    rows, unit = group.scope.data.whole(), group.scope.data.unit
    spans = pairwise(rows.offsets[offsets_of(group.sizes)].tolist())
    scores = (request.least_utility(Amounts.of(rows.values[start:end]), unit) for start, end in spans)
    return [replace(question, min_score=score) for question, score in zip(questions, scores, strict=True)]
