"""How a search is cut into tasks.

The plan deals out the first-level prefixes. Subtrees differ in cost by orders of magnitude, and no
estimate is good enough, so each task has a budget of work. When that is spent, it hands back the
prefixes that it has not reached, at whatever depth, and they become further tasks.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from huodist._kernels.search.stack import Stack
from huodist.search.lists import IndexedLists
from huodist.search.shards import Shard

WORK_PER_SECOND = 10**9  # roughly, on one core
ANY_SLACK = 2**60
_NARROW = 64  # with this many candidates or fewer, the highest has a large part of the work


class Frame(NamedTuple):
    """A level of the walk's stack: a prefix, and the labels of its children that a task walks."""

    label: int  # in the level above
    score: float  # the threshold that the level was built under, which fixes its labels
    first: int
    end: int
    low: int  # the task has the children from `low` up to `high`, of those from `first` up to `end`
    high: int

    def part(self, low: int, high: int) -> float:
        """A guess at the fraction of the level's work that is in these children."""
        first, width = self.first, self.end - self.first
        power = 4 if width <= _NARROW else 1
        return ((high - first) ** power - (low - first) ** power) / (width or 1) ** power

    def only(self, low: int, high: int) -> "Frame":
        return Frame(*self[:4], low, high)


class Rank(NamedTuple):
    """The keys by which a result is sorted, before ties are broken by the items."""

    score: float
    support: int
    length: int


@dataclass(frozen=True, slots=True)
class SearchTask:
    """A list of prefixes whose subtrees are to be walked, as a stack. It is a plain value."""

    frames: tuple[Frame, ...]
    budget: int
    slack: int = ANY_SLACK  # how far it may exceed the budget, to spare a follower building its levels again
    with_root: bool = False  # whether it also has the patterns that are in all the transactions
    last: Rank | None = None  # in a search for the top K: the K-th best that is known
    shard: int = 0
    stack: Stack | None = field(default=None, compare=False)  # the frames' CUO-ILs; without them, it builds them

    @property
    def part(self) -> float:
        """A guess at the fraction of the search that this task and its followers are."""
        part, whole = 0.0, 1.0
        for frame, below in pairwise((*self.frames, self.frames[0])):
            part += whole * frame.part(frame.low, frame.high)
            whole *= frame.part(below.label, below.label + 1)
        return part

    def to_json(self) -> str:
        return json.dumps([self.frames, self.budget, self.with_root, self.shard])

    @staticmethod
    def from_json(text: str) -> "SearchTask":
        frames, budget, with_root, shard = json.loads(text)
        return SearchTask(tuple(Frame(*frame) for frame in frames), budget, with_root=with_root, shard=shard)


def plan(shards: Sequence[IndexedLists | Shard], count: int, budget: int) -> list[SearchTask]:
    """A task for each shard. Lists that are whole get up to `count`, with about equal numbers of cells to copy."""
    if isinstance(lists := shards[0], Shard):
        first, end = lists.order.first, len(lists.order.items)
        frames = [Frame(0, 0.0, first, end, shard.labels.start, shard.labels.stop) for shard in shards]
        return [
            SearchTask((frame,), max(budget, shard.least_budget), with_root=frame.high == end, shard=number)
            for number, (shard, frame) in enumerate(zip(shards, frames, strict=True))
            if shard.labels or frame.high == end
        ]
    root = Frame(0, 0.0, lists.first, len(lists.items), lists.first, len(lists.items))
    supports = np.diff(lists.starts)[lists.first :].astype(np.float64)
    cells = np.cumsum(supports * (4 + np.cumsum(supports) / lists.transactions))
    cuts = root.first + np.searchsorted(cells, np.arange(1, count) / count * cells[-1:].sum())
    ranges = list(pairwise(sorted({root.first, *cuts.tolist(), root.end}))) or [(root.first, root.end)]
    # The rarest items come first: they have the most candidates, and so the deepest subtrees.
    return [SearchTask((root.only(low, high),), budget, with_root=high == root.end) for low, high in reversed(ranges)]


def followers(
    task: SearchTask,
    left: tuple[Frame, ...],
    budget: int,
    slack: int = ANY_SLACK,
    splits: int = 3,
    last: Rank | None = None,
    built: Stack | None = None,
) -> list[SearchTask]:
    """Tasks for the prefixes that a task did not reach. The first of them is halved `splits` times."""
    stacks = [left] if any(frame.low < frame.high for frame in left) else []
    for _ in range(splits):
        stacks[:1] = [half for stack in stacks[:1] for half in _halves(stack)]
    return [SearchTask(stack, budget, slack, last=last, shard=task.shard, stack=built) for stack in stacks]


def _halves(stack: tuple[Frame, ...]) -> list[tuple[Frame, ...]]:
    """Split a stack in two at the shallowest level that has children left, unless there is only one such child."""
    depths = [depth for depth, frame in enumerate(stack) if frame.low < frame.high]
    above, top, below = stack[: depths[0]], stack[depths[0]], stack[depths[0] + 1 : depths[-1] + 1]
    if top.high - top.low > 1 and top.end - top.first > _NARROW:
        middle = (top.low + top.high) // 2
    else:  # the child that is under way, or else the next one, is worth about as much as all the later ones
        middle = top.high if below else top.high - 1
    if middle == top.low:
        return [stack]
    return [(*above, top.only(middle, top.high), *below), (*above, top.only(top.low, middle))]
