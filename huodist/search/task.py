"""One task of a search, as it runs on a thread or a worker."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

from huodist._kernels.common.blocks import Blocks
from huodist._kernels.search.bar import Bar
from huodist._kernels.search.harvest import WIDEST, Harvest
from huodist._kernels.search.lists import HAS_AVX2
from huodist.database.scope import Scope
from huodist.errors import RunError, TooManyPatterns
from huodist.model.patterns import Patterns
from huodist.model.question import Question
from huodist.runtime.memory import memory_limit
from huodist.runtime.runner import Runner, Stop
from huodist.search.lists import Lists
from huodist.search.plan import Frame, Rank, Task
from huodist.search.shards import Shard
from huodist.search.sizes import MINOR_ENTRIES, Sizes
from huodist.search.waves import Wave, Waves

# The walk is compiled twice from one source, and the processor that runs the task picks.
Walker = import_module("huodist._kernels.search.walk_avx2" if HAS_AVX2 else "huodist._kernels.search.walk").Walker

# Fresh memory costs more than a short task, so a walker's is used again for as long as the lists live.
_idle_walkers: WeakKeyDictionary[Lists, list[Any]] = WeakKeyDictionary()
_loaded: WeakKeyDictionary["Search", threading.local] = WeakKeyDictionary()

Sink = Callable[[Patterns], None]


class TooWide(RunError):
    """A search has met a pattern with more perfect items than it can deal with."""


@dataclass(frozen=True, eq=False)
class Search:
    """The driver has its waves, and the tasks of a wave share it with that wave's shards."""

    question: Question
    unit: float  # the weight of a utility of 1
    signed: bool  # whether a weight can be negative
    waves: Iterable[Wave] = ()
    shards: Sequence[Lists | Shard] = ()
    limit: int | None = None  # --max-patterns; with `top`, of the ties for its last place
    top: int = 0  # if set, patterns below the best `top` can be passed over
    ceiling: Rank | None = None  # with `top`: only the patterns below this count
    minor: bool = False  # one of many small searches, most of which end sooner than their tasks could start

    @staticmethod
    def of(
        scope: Scope, question: Question, runner: Runner, top: int | None = None, sizes: Sizes | None = None
    ) -> "Search":
        """With `top`, its lists need to hold only so many of the best patterns. They are built when first needed."""
        if by_utility := question.by == "utility":
            scope.require_exact_sums()
        waves = Waves(scope, question, runner, top, sizes or Sizes.of(scope.database, question.by, runner))
        minor = scope.segment is not None and scope.data.entries < MINOR_ENTRIES
        return Search(question, waves.unit, by_utility and scope.data.signed, waves, minor=minor)

    def within(self, wave: Wave) -> "Search":
        return replace(self, waves=(), shards=wave.shards())

    def lists_of(self, task: Task) -> Lists:
        """Each thread keeps the shard that it loaded last, for as long as the wave lasts."""
        if isinstance(shard := self.shards[task.shard], Lists):
            return shard
        held = _loaded.setdefault(self, threading.local())
        if getattr(held, "shard", None) is not shard:
            held.shard = held.lists = None  # the memory of the one is needed for the other
            held.lists, held.shard = shard.load(), shard
        return held.lists


@dataclass(frozen=True)
class Walked:
    found: int
    work: int
    left: tuple[Frame, ...]  # what the budget did not reach; `plan.followers` makes tasks of it


def walk(search: Search, task: Task, stop: Stop, sink: Sink | None) -> Walked:
    """Give the task's patterns to the sink in blocks, or with no sink only count them."""
    lists = search.lists_of(task)
    longest = len(lists.items) + len(lists.prefix)
    bar = Bar(search.question, search.unit, search.top, task.last, search.ceiling)
    blocks = None if sink is None else Blocks(lambda *arrays: sink(Patterns(*arrays)), longest)
    harvest = Harvest(bar, blocks, longest, search.limit, stop)
    idle = _idle_walkers.setdefault(lists, [])
    try:
        walker = idle.pop()
    except IndexError:
        walker = Walker(lists, memory_limit() // 2)
    if task.with_root:
        walker.harvest_root(harvest, lists.transactions, lists.root[0], lists.root[1:])
    work, left = walker.run(harvest, task.frames, task.budget, task.slack)
    idle.append(walker)
    if harvest.too_wide:
        raise TooWide(
            f"{harvest.too_wide:,} items always occur together in some transactions, and the limit is {WIDEST:,}. "
            "Raise --min-support above the number of those transactions, or leave them out with --where. "
            "`huodist describe` shows how long the baskets are."
        )
    if harvest.overflowed:
        raise too_many_ties(search.limit) if search.top else too_many(search.limit)
    if blocks is not None:
        blocks.flush()
    return Walked(harvest.found, work, tuple(Frame(*frame) for frame in left))


def too_many(limit: int | None) -> TooManyPatterns:
    return TooManyPatterns(f"There are more than {limit:,} patterns (--max-patterns).")


def too_many_ties(limit: int | None) -> TooManyPatterns:
    return TooManyPatterns(f"Over {limit:,} patterns tie for the last place of --top.")
