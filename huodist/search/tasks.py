"""A search as tasks: how it is cut, how a thread or a worker walks one task, and how the driver runs them all."""

import json
import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from itertools import pairwise
from time import monotonic
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from huodist._kernels.common.blocks import Blocks
from huodist._kernels.common.budget import Budget
from huodist._kernels.search.enumerator import WIDEST, Enumerator
from huodist._kernels.search.lists import HAS_AVX2
from huodist._kernels.search.stack import Stack
from huodist._kernels.search.threshold import RisingThreshold
from huodist._kernels.search.writers import ItemWriter, Writer
from huodist.database.segments import Scope
from huodist.errors import RunError, TooManyPatterns
from huodist.model.frozen import Frozen
from huodist.model.patterns import Patterns, Question
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.lists import MINOR_ENTRIES, IndexedLists, Sizes
from huodist.search.pruning import CustomerLists, KeptRows
from huodist.search.waves import Shard, Wave, Waves

# ----------------------------------------------------------------------------------------------------------------------
# The main speed ideas of the search. Each can be switched off, to measure what it gains. None changes a result.


class Techniques(NamedTuple):
    """A switch for each speed idea. docs/research/algorithm.md explains them."""

    dropping_infrequent: bool = True
    lubuo: bool = True
    ubuo: bool = True
    merged_rows: bool = True
    perfect_items: bool = True
    uncopied_leaves: bool = True
    avx2: bool = True
    shared_levels: bool = True
    packed_keys: bool = True
    pair_table: bool = True


ALL_TECHNIQUES = Techniques()


# ----------------------------------------------------------------------------------------------------------------------
# The walkers of this process, which share one budget of memory and are used for one task after another.

_WALK = "huodist._kernels.search.walk"

# Fresh memory costs more than a short task does, so walkers are reused for as long as their lists live.
_idle: WeakKeyDictionary[IndexedLists, dict[bool, list[Any]]] = WeakKeyDictionary()
_budgets: dict[int, Budget] = {}  # by the memory of the process


@contextmanager
def walker_of(lists: IndexedLists, memory: int, avx2: bool) -> Iterator[Any]:
    """Lend an idle walker of these lists, or a new one. `memory` is the bytes that the whole process may use."""
    idle = _idle.setdefault(lists, {}).setdefault(avx2, [])
    try:
        walker = idle.pop()
    except IndexError:
        arrays = lists.cells.view(np.uint8), lists.entries, lists.starts, lists.reach, lists.items
        walker = _walker_type(avx2 and HAS_AVX2)(*arrays, lists.first, lists.prefix, _budget(memory))
        if lists.merged:
            walker.start_from(*lists.merged)
    yield walker
    idle.append(walker)


@cache
def _walker_type(avx2: bool) -> Any:
    """The walk is compiled twice from one source, and the processor that runs the task picks."""
    if not avx2:
        return import_module(_WALK).Walker
    module = import_module(f"{_WALK}_avx2")
    if sys.modules.get(_WALK) is module:  # Cython also registers the AVX2 module under the name of its source
        sys.modules.pop(_WALK, None)
    return module.Walker


def _budget(memory: int) -> Budget:
    """The budget that all walkers of the process share. `setdefault` is atomic, so no two threads make their own."""
    return _budgets.setdefault(memory, Budget(memory * 3 // 4))


# ----------------------------------------------------------------------------------------------------------------------
# How a search is cut into tasks.
#
# The plan deals out the first-level prefixes. Subtrees differ in cost by orders of magnitude, and no estimate is good
# enough, so each task has a budget of work. When that is spent, it hands back the prefixes that it has not reached,
# at whatever depth, and they become further tasks.

WORK_PER_SECOND = 10**9  # roughly, on one core
ANY_SLACK = 2**60
_NARROW = 64  # with this many candidates or fewer, the highest has a large part of the work


class Frame(NamedTuple):
    """A level of the walk's stack: a prefix, and the labels of its children that a task walks."""

    label: int  # the label that the prefix's last item has in the level above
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
    slack: int = ANY_SLACK  # how far it may exceed the budget, to save a follower from building its levels again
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
    """The first tasks: one for each shard, or up to `count` for whole lists, with about equal numbers of cells."""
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


# ----------------------------------------------------------------------------------------------------------------------
# One task of a search, as it runs on a thread or a worker.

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
    scope: Scope | None = None  # on the driver, where `search/tally.py` may find the patterns without the waves
    limit: int | None = None  # --max-patterns; with `top`, of the ties for its last place
    top: int = 0  # if set, patterns below the best `top` can be passed over
    ceiling: Rank | None = None  # with `top`: patterns that rank at or above this are passed over
    kept: KeptRows | None = None  # with `top`: near-copies of these rows are passed over
    customers: CustomerLists | None = None  # patterns that too few customers bought are passed over
    summing: bool = False  # whether a pattern's score is its summed weight, which adds up over parts of the data
    minor: bool = False  # whether it is one of many small searches, which mostly end before tasks could start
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
        question = replace(question, extents=scope.data.items.extents)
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
            scope=scope,
            minor=minor,
            techniques=techniques,
        )

    def within(self, wave: Wave) -> "Search":
        return replace(self, waves=(), scope=None, shards=wave.shards())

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
    left: tuple[Frame, ...]  # the prefixes that the budget did not reach. `followers` makes tasks of them.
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
    ranks = search.top, task.last, search.ceiling
    threshold = RisingThreshold(*asked, bool(question.condensed), search.unit, *ranks, search.summing)
    longest, limit = _longest(lists), math.inf if search.limit is None else search.limit
    overlap = search.kept.kernel(longest) if search.kept else None
    customers = search.customers.kernel(longest) if search.customers else None
    enumerator = Enumerator(threshold, writer, longest, limit, stop, overlap, customers)
    with walker_of(lists, search.memory, techniques.avx2) as walker:
        if task.with_root:
            walker.add_root(enumerator, lists.transactions, lists.root)
        pace = task.budget, task.slack, search.sharing, question.extents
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


# ----------------------------------------------------------------------------------------------------------------------
# Running the tasks of a search until none is left.

Output = TypeVar("Output")

_TASKS_PER_CORE = 4  # at the start of a search
_FEW_TASKS = 32  # past these, planning more than one for each core only delays the start
_MOST_SPLITS = 6
_SHARING_CORES = 4  # on fewer cores, building a task's levels again costs less than keeping them
# A budget is at most this part of each core's work so far, which bounds the idle time at the end.
_GROWTH = 24
_LONGEST = 1.0  # seconds in a task, which bounds what it holds and what a lost worker costs
_REPORT_EVERY = 0.2  # seconds; guessing the progress would be half of the driver's time for each task


def count_patterns(search: Search, runner: Runner) -> int:
    return explore(search, runner, _count, lambda rows: None)


def explore(
    search: Search,
    runner: Runner,
    function: Callable[[Search, SearchTask, Stop], tuple[WalkOutcome, Output]],
    keep: Callable[[Output], Rank | None],
) -> int:
    """Run `function` on every task, give its output to `keep`, and return the number of patterns found.

    In a search for the top K, `keep` returns the K-th best so far, and later tasks start from it.
    """
    found, last = 0, None

    def tally(value: tuple[WalkOutcome, Output]) -> tuple[int, Rank | None]:
        nonlocal found, last
        found += value[0].found
        limited = search.kept or not (search.top or search.question.condensed)
        if limited and search.limit is not None and found > search.limit:
            raise too_many(search.limit)
        return found, (last := keep(value[1]))

    for wave in search.waves:
        _explore_wave(search.within(wave), wave.progress, last, runner, function, tally)
    return found


def _explore_wave(
    search: Search,
    progress: tuple[float, float],
    last: Rank | None,
    runner: Runner,
    function: Callable[[Search, SearchTask, Stop], tuple[WalkOutcome, Output]],
    tally: Callable[[tuple[WalkOutcome, Output]], tuple[int, Rank | None]],
) -> None:
    starter = runner.local if search.minor else runner
    cores = starter.cores
    whole_lists = all(isinstance(shard, IndexedLists) for shard in search.shards)
    sharing = search.techniques.shared_levels and whole_lists and runner.cores >= _SHARING_CORES and not runner.client
    search = replace(search, sharing=sharing)
    # A search for the top starts as one task, or as one shard for each core, so that the others know what to beat.
    planned = 1 if cores == 1 or search.top or search.minor else min(_TASKS_PER_CORE * cores, max(cores, _FEW_TASKS))
    tasks = plan(search.shards, planned, _shortest_task(starter, cores))
    tasks = [replace(task, slack=ANY_SLACK if cores == 1 else 0, last=last) for task in tasks]
    watcher, whole = current_watcher(), sum(task.part for task in tasks) or 1
    tasks, later = (tasks[:cores], tasks[cores:]) if search.top else (tasks, [])
    work, reported = 0, 0.0
    unfinished = {id(task): task for task in tasks}

    def collect(task: SearchTask, value: tuple[WalkOutcome, Output]) -> list[SearchTask]:
        nonlocal work, reported
        (found, last), walked, more = tally(value), value[0], []
        work += walked.work
        if walked.left:
            pace = _pace(runner, len(unfinished) + len(later), work, search.shards[task.shard].least_budget)
            more = followers(task, walked.left, *pace, last, walked.stack)
        if later and not more:
            more = [replace(later.pop(0), last=last)]
        del unfinished[id(task)]
        unfinished.update({id(follower): follower for follower in more})
        if (now := monotonic()) > reported + _REPORT_EVERY:
            reported, left = now, sum(each.part for each in (*unfinished.values(), *later)) / whole
            done = progress[1] - left * (progress[1] - progress[0])
            watcher.advance("search", done, f"{found:,} patterns" if found < 10**30 else "")
        return more

    if search.minor:
        opening, tasks = tasks, []

        def hold_back(task: SearchTask, value: tuple[WalkOutcome, Output]) -> list[SearchTask]:
            tasks.extend(collect(task, value))
            return []

        Threads(1).unfold("search", function, search, opening, hold_back)
    if tasks:
        runner.unfold("search", function, search, tasks, collect)


def _pace(runner: Runner, unfinished: int, work: int, least: int) -> tuple[int, int, int]:
    """The budget and the slack of a task's followers, and how many times its remaining prefixes are split.

    Every task costs time, so work is split only when cores could run out of it. Once cores are idle, that cost no
    longer matters, and tasks are made short and small.
    """
    cores = runner.cores
    shortest = _shortest_task(runner, cores)
    fair = work // (cores * _GROWTH)
    budget = max(int(min(max(shortest, fair), _LONGEST * WORK_PER_SECOND)), least)
    if cores == 1:
        return budget, ANY_SLACK, 0
    if unfinished < cores:  # with few tasks running, the driver has time to split each more often
        budget = max(shortest * unfinished // cores, budget // 4, least)
        return budget, 0, min(cores - unfinished + 1, 3 if runner.client else _MOST_SPLITS)
    return budget, fair, int(unfinished <= cores + 1 + cores // 4 and not least)


def _shortest_task(runner: Runner, cores: int) -> int:
    """The least budget of a task: well above the cost of starting it, and small enough to spread the work soon."""
    seconds = 0.25 if cores == 1 else 0.05 if runner.client else max(0.003, cores / 8000)
    return int(seconds * WORK_PER_SECOND)


def _count(search: Search, task: SearchTask, stop: Stop) -> tuple[WalkOutcome, None]:
    return walk(search, task, stop, None), None
