"""The rules of a group of small segments, derived at once for all its members of one size."""

from dataclasses import replace

import numpy as np

from huodist._kernels.rules.rules import sides
from huodist.association.derivation import Derivation
from huodist.association.lattice import Lattice
from huodist.association.request import RuleQuestion
from huodist.database.groups import SegmentGroup
from huodist.measures.evaluator import GroupEvaluator
from huodist.model.arrays import Counts
from huodist.model.frozen import Frozen
from huodist.model.patterns import Patterns
from huodist.runtime.runner import Runner
from huodist.search.grouped import LEFT, questions_of, search_group
from huodist.search.merge import result_order
from huodist.search.request import Request

_MOST_POSSIBLE = 20_000  # rules of a member
_MOST_HELD = 4_000_000  # possible rules of the group


class GroupRules(Frozen, eq=False):
    rules: Patterns  # by member, and best first
    owners: Counts  # by rule
    counts: Counts  # by member
    lattice: Lattice


def rules_in_group(
    group: SegmentGroup, request: Request, question: RuleQuestion, needs_chance: bool, thread: Runner
) -> GroupRules:
    """`question` is of the database. Chance goes by a segment's own baskets, so members that need it are left."""
    asked = question.itemsets
    questions = questions_of(group, request, replace(asked, min_length=1, include=()))
    itemsets, counts = search_group(group, questions, 0, True, thread)
    itemsets = request.filters.applied(GroupEvaluator(group), itemsets, thread)
    owners, lattice = group.owners_of(itemsets), Lattice.of([itemsets], group.scope)
    wanted = (itemsets.lengths >= max(2, asked.min_length)) & group.holding(itemsets, asked.include)
    possible = np.bincount(owners, wanted * 2.0**itemsets.lengths, len(counts))
    heavy = possible > (0 if needs_chance else _MOST_POSSIBLE)
    counts[heavy | (np.cumsum(possible * ~heavy) > _MOST_HELD)] = LEFT

    left, right = (np.flatnonzero(group.codes_of(items)) for items in (question.only_left, question.only_right))
    question = replace(question, only_left=tuple(left.tolist()), only_right=tuple(right.tolist()))
    blocks: list[Patterns] = []
    sizes = np.where(counts == LEFT, 0, group.sizes)[owners]
    for size in sorted({*sizes[wanted].tolist()} - {0}):  # a lattice has one number of transactions
        own = np.flatnonzero(sizes == size)
        alike = Lattice.of([itemsets.take(own)], group.scope_of(owners[own[0]]))
        Derivation.of(alike, 1 + np.flatnonzero(wanted[own]), question).derive(slice(None), blocks.append, bytearray(1))
    rules = Patterns.join(blocks)
    (offsets, antecedents), _ = sides(rules.offsets, rules.items)
    rows, owners = result_order(rules, thread), group.owners[antecedents[offsets[:-1]]]
    rows = rows[group.in_order(owners[rows], request.top)]
    found = np.bincount(owners[rows], minlength=len(counts))
    return GroupRules(rules.take(rows), owners[rows], np.where(counts == LEFT, LEFT, found), lattice)
