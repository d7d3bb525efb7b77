"""The rows of a group of small segments: the steps of `findings`, each taken for all the members at once."""

import numpy as np

from huodist.database.groups import SegmentGroup
from huodist.itemsets.sifting import distinct
from huodist.measures.evaluator import GroupEvaluator
from huodist.measures.filters import CHANCE_FILTERS
from huodist.model.arrays import Counts
from huodist.model.patterns import Patterns
from huodist.runtime.runner import Runner
from huodist.search.grouped import LEFT, GroupPatterns, questions_of, search_group
from huodist.search.merge import condense, result_order
from huodist.search.request import Request


def find_in_group(group: SegmentGroup, request: Request, details: bool, thread: Runner) -> GroupPatterns:
    """By member, and best first. Chance goes by a segment's own baskets, so members that need it are left."""
    questions = questions_of(group, request, request.question(group.whole))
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
    questions = questions_of(group, request, request.question(group.whole))
    if request.by == "utility":
        group.scope.require_precision(min(question.min_score for question in questions))
    return search_group(group, questions, 0, False, thread).counts
