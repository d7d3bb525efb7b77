"""The searches of a group of small segments, which share one set of lists and one walker.

Each member's items have neighbouring labels, so its search is the walk of those labels under its own threshold.
A member whose search proves long is left out of the group. It is then searched alone, with tasks, limits and advice.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from huodist._kernels.common.blocks import Blocks
from huodist._kernels.search.enumerator import Enumerator
from huodist._kernels.search.threshold import RisingThreshold
from huodist._kernels.search.writers import ItemWriter
from huodist.database.segments import SegmentGroup
from huodist.model.arrays import Counts, offsets_of
from huodist.model.patterns import Patterns, Question
from huodist.runtime.runner import Runner
from huodist.search.lists import IndexedLists, ItemOrder, build_lists, count_items, scan_of
from huodist.search.pruning import for_customers
from huodist.search.request import Request
from huodist.search.tasks import ALL_TECHNIQUES, WORK_PER_SECOND, walker_of

LEFT = -1  # stands for the count of a member that is left out, to be searched alone

_MOST_WORK = WORK_PER_SECOND // 200  # the work that one member's search may take in the group
_MOST_FOUND = 5_000  # the patterns that one member may list in the group
_MOST_HELD = 1_000_000  # the patterns that the whole group may hold


class GroupPatterns(NamedTuple):
    patterns: Patterns  # the patterns of the members that are not `LEFT`, unsorted
    counts: Counts  # by member


def questions_of(group: SegmentGroup, request: Request, shared: Question) -> list[Question]:
    """For each member, the shared question with the member's own thresholds."""
    least = request.min_support

    @cache
    def of_size(size: int) -> Question:
        return for_customers(replace(shared, min_support=least.count_of(size) if least else 1), request)

    questions = list(map(of_size, group.members.sizes.tolist()))
    if not (request.min_utility and request.min_utility.relative):
        return questions
    rows, unit = group.data.whole(), group.data.unit
    spans = pairwise(offsets_of(group.members.sizes).tolist())
    scores = (request.least_utility(rows.between(start, end).amounts, unit) for start, end in spans)
    return [replace(question, min_score=score) for question, score in zip(questions, scores, strict=True)]


def search_group(
    group: SegmentGroup, questions: Sequence[Question], top: int, listing: bool, thread: Runner
) -> GroupPatterns:
    """Search all the members, whose questions differ only in their thresholds.

    Without `listing` the patterns are only counted, and `include` and `top` can't be used. With `top`, each member gets
    at least that many of its best patterns, if it has so many.
    """
    asked = questions[0]
    if asked.by == "utility":
        group.require_exact_sums()
    lists, unit = _lists(group, questions, thread), group.unit if asked.by == "utility" else 1.0
    starts = 1 + group.members.of_items(lists.items[1:]).searchsorted(np.arange(len(questions) + 1))
    longest, end = int(group.data.whole().lengths.max(initial=1)), len(lists.items)
    blocks: list[Patterns] = []
    writer = ItemWriter(Blocks(lambda *arrays: blocks.append(Patterns(*arrays)), longest), longest) if listing else None
    rest = asked.min_length, asked.max_length, bool(asked.condensed), unit, 0 if asked.include else top, None, None
    counts, held, techniques, stop = np.zeros(len(questions), np.int64), 0, ALL_TECHNIQUES._asdict(), bytearray(1)
    most, extents = _MOST_FOUND if listing else 2**40, group.data.items.extents
    with walker_of(lists, thread.memory, True) as walker:
        for member, (low, high) in enumerate(pairwise(starts.tolist())):
            if held > _MOST_HELD:
                counts[member] = LEFT
            elif low < high:
                threshold = RisingThreshold(asked.by, questions[member].min_support, questions[member].min_score, *rest)
                enumerator = Enumerator(threshold, writer, longest, most, stop)
                root = 0, 0.0, 1, end, low, high
                _, left, _ = walker.run(enumerator, techniques, (root,), None, _MOST_WORK, 0, False, extents)
                counts[member] = LEFT if left or enumerator.overflowed or enumerator.found > most else enumerator.found
                held += enumerator.found * listing
    if writer is not None:
        writer.flush()
    patterns = Patterns.join(blocks)
    wanted = counts[group.members.of_patterns(patterns)] != LEFT
    if asked.include:
        wanted &= group.holding(patterns, asked.include)
    return GroupPatterns(patterns.take(np.flatnonzero(wanted)), counts)


def _lists(group: SegmentGroup, questions: Sequence[Question], thread: Runner) -> IndexedLists:
    by, rows = questions[0].by, group.data.whole()
    scale = group.scale if by == "utility" else 1.0
    members = group.members.of_items(np.arange(len(group.pairs)))
    census = count_items(by, len(members), scale, rows)
    least = np.array([question.min_support for question in questions])[members]
    codes = np.flatnonzero((census.supports >= least) & ~group.standing_for(questions[0].exclude))
    codes = codes[np.lexsort((-census.rank[codes], members[codes]))]
    labels = np.full(len(members), -1, np.int32)
    labels[codes] = np.arange(1, len(codes) + 1)
    items, supports = np.concatenate([[0], codes], dtype=np.int32), np.append(0, census.supports[codes])
    order = ItemOrder(by, items, 1, supports, items[1:], labels, np.empty(0, np.int32), len(rows), scale)
    return build_lists(order, [partial(scan_of, rows, scale)], [census], thread)
