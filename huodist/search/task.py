"""One task of a search, as it runs on a thread or a worker."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from huodist._kernels.common.blocks import Blocks
from huodist._kernels.search.enumerator import WIDEST, Enumerator
from huodist._kernels.search.stack import Stack
from huodist._kernels.search.threshold import RisingThreshold
from huodist._kernels.search.writers import ItemWriter, Writer
from huodist.database.scope import Scope
from huodist.errors import RunError, TooManyPatterns
from huodist.model.frozen import Frozen
from huodist.model.patterns import Patterns
from huodist.model.question import Question
from huodist.runtime.runner import Runner, Stop
from huodist.search.lists import IndexedLists
from huodist.search.plan import Frame, Rank, SearchTask
from huodist.search.pruning import CustomerLists, KeptRows
from huodist.search.shards import Shard
from huodist.search.sizes import MINOR_ENTRIES, Sizes
from huodist.search.techniques import ALL_TECHNIQUES, Techniques
from huodist.search.walkers import walker_of
from huodist.search.waves import Wave, Waves

_loaded: WeakKeyDictionary["Search", threading.local] = WeakKeyDictionary()


class TooWide(RunError):
    """A search has met a pattern with more perfect items than it can deal with."""


class Search(Frozen, eq=False):
    """All that a search needs: the question, the lists, and the filters that prune it.

    On the driver it has `waves`. The tasks of a wave get a copy that has that wave's `shards` instead.
    """

    question: Question
    unit: float  # the weight of a utility of 1
    signed: bool  # whether a weight can be negative
    memory: int  # the bytes that a process which runs its tasks may use
    waves: Iterable[Wave] = ()
    shards: Sequence[IndexedLists | Shard] = ()
    limit: int | None = None  # --max-patterns; with `top`, of the ties for its last place
    top: int = 0  # if set, patterns below the best `top` can be passed over
    ceiling: Rank | None = None  # with `top`: patterns that rank at or above this are passed over
    kept: KeptRows | None = None  # with `top`: near-copies of these rows are passed over
    customers: CustomerLists | None = None  # patterns that too few customers bought are passed over
    minor: bool = False  # one of many small searches, most of which end sooner than their tasks could start
    sharing: bool = False  # whether a task's followers run in its process, and can use its levels
    techniques: Techniques = ALL_TECHNIQUES

    @staticmethod
    def of(
        scope: Scope,
        question: Question,
        runner: Runner,
        top: int | None = None,
        sizes: Sizes | None = None,
        techniques: Techniques = ALL_TECHNIQUES,
    ) -> "Search":
        """A search of the scope, whose lists are built when first needed. `top` lets them leave out rare items."""
        if by_utility := question.by == "utility":
            scope.require_exact_sums()
        waves = Waves(
            scope, question, runner, top, sizes or Sizes.of(scope.database, question.by, runner), techniques.merged_rows
        )
        minor = scope.segment is not None and scope.data.entries < MINOR_ENTRIES
        return Search(
            question,
            waves.unit,
            by_utility and scope.data.signed,
            runner.memory,
            waves,
            minor=minor,
            techniques=techniques,
        )

    def within(self, wave: Wave) -> "Search":
        return replace(self, waves=(), shards=wave.shards())

    def lists_of(self, task: SearchTask) -> IndexedLists:
        """Each thread keeps the shard that it loaded last, for as long as the wave lasts."""
        if isinstance(shard := self.shards[task.shard], IndexedLists):
            return shard
        held = _loaded.setdefault(self, threading.local())
        if getattr(held, "shard", None) is not shard:
            held.shard = held.lists = None  # free the last shard before the next one is loaded
            held.lists, held.shard = shard.load(), shard
        return held.lists


class WalkOutcome(Frozen):
    found: int
    work: int
    left: tuple[Frame, ...]  # the prefixes that the budget did not reach, of which `plan.followers` makes tasks
    stack: Stack | None = None  # the CUO-ILs of those prefixes, if they are worth sharing


def walk(search: Search, task: SearchTask, stop: Stop, sink: Callable[[Patterns], None] | None) -> WalkOutcome:
    """Give the task's patterns to the sink in blocks, or with no sink only count them."""
    if sink is None:
        return walk_with(search, task, stop, None)
    longest = _longest(search.lists_of(task))
    return walk_with(search, task, stop, ItemWriter(Blocks(lambda *arrays: sink(Patterns(*arrays)), longest), longest))


def walk_with(search: Search, task: SearchTask, stop: Stop, writer: Writer | None) -> WalkOutcome:
    lists, question, techniques = search.lists_of(task), search.question, search.techniques
    asked = question.by, question.min_support, question.min_score, question.min_length, question.max_length
    threshold = RisingThreshold(*asked, bool(question.condensed), search.unit, search.top, task.last, search.ceiling)
    longest, limit = _longest(lists), math.inf if search.limit is None else search.limit
    overlap = search.kept.kernel(longest) if search.kept else None
    customers = search.customers.kernel(longest) if search.customers else None
    enumerator = Enumerator(threshold, writer, longest, limit, stop, overlap, customers)
    with walker_of(lists, search.memory, techniques.avx2) as walker:
        if task.with_root:
            walker.add_root(enumerator, lists.transactions, lists.root)
        pace = task.budget, task.slack, search.sharing
        work, left, stack = walker.run(enumerator, techniques._asdict(), task.frames, task.stack, *pace)
    if enumerator.too_wide:
        raise TooWide(
            f"{enumerator.too_wide:,} items always occur together in some transactions, and the limit is {WIDEST:,}. "
            "Raise --min-support above the number of those transactions, or leave them out with --where. "
            "`huodist describe` shows how long the baskets are."
        )
    if enumerator.overflowed:
        raise too_many_ties(search.limit) if search.top else too_many(search.limit)
    if writer is not None:
        writer.flush()
    return WalkOutcome(enumerator.found, work, tuple(Frame(*frame) for frame in left), stack)


def _longest(lists: IndexedLists) -> int:
    return len(lists.items) + len(lists.prefix)


def too_many(limit: int | None) -> TooManyPatterns:
    return TooManyPatterns(f"There are more than {limit:,} patterns (--max-patterns).")


def too_many_ties(limit: int | None) -> TooManyPatterns:
    return TooManyPatterns(f"Over {limit:,} patterns tie for the last place of --top.")
