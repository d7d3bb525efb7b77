"""Gathering the tasks' patterns in the driver's memory: sorting them, and keeping the best or the closed ones."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np

from huodist._kernels.common import pool
from huodist._kernels.search import keys as kernel
from huodist._kernels.search import supersets
from huodist.errors import TooManyPatterns
from huodist.model.arrays import Codes, Counts, offsets_of
from huodist.model.frozen import Frozen
from huodist.model.patterns import MOST_PATTERNS, By, Condensed, Patterns
from huodist.runtime.memory import memory_room
from huodist.runtime.runner import Runner, Stop
from huodist.search.lists import IndexedLists
from huodist.search.pair_table import frequent_pairs
from huodist.search.tally import frequent_patterns
from huodist.search.tasks import (
    Rank,
    Search,
    SearchTask,
    WalkOutcome,
    count_patterns,
    explore,
    too_many,
    too_many_ties,
    walk,
    walk_with,
)

# ----------------------------------------------------------------------------------------------------------------------
# Sorting patterns, and choosing the best or the closed ones.

_ROWS_PER_TASK = 200_000


class OrderedPatterns(Frozen, eq=False):
    """Some of the patterns, in the order of the result. They are copied out a batch at a time, when they are needed."""

    patterns: Patterns
    rows: Counts

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        return self.patterns.nbytes + self.rows.nbytes

    def take(self, places: Counts | slice) -> Patterns:
        return self.patterns.take(self.rows[places])


def result_order(patterns: Patterns, threads: Runner) -> Counts:
    """All the rows in the order of `Patterns.best_first`. Each thread sorts a range of scores."""
    if not len(patterns):
        return np.empty(0, np.int64)
    highest_item = int(patterns.items.max())
    tasks = min(threads.cores, 1 + len(patterns) // _ROWS_PER_TASK)
    sample = np.sort(patterns.score[:: 1 + len(patterns) // 4096])
    cuts = [np.inf, *sample[np.arange(tasks - 1, 0, -1) * len(sample) // tasks], -np.inf]

    def sort_between(task: int) -> Counts:
        rows = np.flatnonzero((patterns.score < cuts[task]) & (patterns.score >= cuts[task + 1]))
        return patterns.best_first(rows, highest_item)

    return np.concatenate(threads.map("sort", sort_between, range(tasks)))


def best(patterns: Patterns, count: int, by_length: bool) -> tuple[Patterns, Rank | None]:
    """The best `count` patterns and their ties, unsorted, and the rank of the last one, or None if there are fewer."""
    if len(patterns) < count:
        return patterns, None
    keys = patterns.score, patterns.support, -patterns.lengths * by_length
    kept, tied, last = [], np.arange(len(patterns)), []
    for key in keys:
        values = key[tied]
        last.append(np.partition(values, -count)[-count].item())
        kept.append(tied[values > last[-1]])
        tied, count = tied[values == last[-1]], count - len(kept[-1])
    return patterns.take(np.concatenate([*kept, tied])), Rank(last[0], last[1], -last[2])


def condense(patterns: Patterns, kind: Condensed, stop: Stop) -> Counts:
    """The rows that have no superset among the other rows. For "closed", only supersets of equal support count."""
    if not len(patterns):
        return np.empty(0, np.int64)
    groups = patterns.support if kind == "closed" else np.zeros(len(patterns), np.int64)
    rows = np.argsort((groups << 31) - patterns.lengths)
    return rows[supersets.uncovered(patterns.offsets, patterns.items, rows, groups[rows], stop)]


# ----------------------------------------------------------------------------------------------------------------------
# Patterns that arrive in blocks, of which only the best may be wanted.

# Up to this many patterns, the best are chosen again after each block, which raises the threshold soonest.
_FEW = 1 << 16


class Accumulator:
    """Keeps every block that it is given. With `top`, it keeps only the best `top` patterns and their ties."""

    def __init__(self, top: int = 0, by_length: bool = True) -> None:
        self.blocks: list[Patterns] = []
        self.nbytes = 0
        self.last: Rank | None = None  # at least `top` patterns rank no lower than this
        self.ties = 0  # the patterns past `top` when the best were last chosen
        self.top, self._by_length = top, by_length
        self._held, self._room = 0, top

    def add(self, block: Patterns) -> Rank | None:
        self.blocks.append(block)
        self._held, self.nbytes = self._held + len(block), self.nbytes + block.nbytes
        if self.top and self._held >= self._room:
            self.settle()
        return self.last

    def extend(self, blocks: Iterable[Patterns]) -> Rank | None:
        for block in blocks:
            self.add(block)
        return self.last

    def settle(self) -> Patterns:
        """The patterns in one block, unsorted, and without those that can't be in the top."""
        kept = Patterns.join(self.blocks)
        if self.top:
            kept, self.last = best(kept, self.top, self._by_length)
            self.ties = max(len(kept) - self.top, 0)
            # Choosing again only when half as many more have come keeps the cost for each pattern constant.
            self._room = self.top if len(kept) <= _FEW else len(kept) * 3 // 2
        self.blocks, self._held, self.nbytes = [kept], len(kept), kept.nbytes
        return kept


# ----------------------------------------------------------------------------------------------------------------------
# Patterns of few different items, packed into keys of a few words (`kernels/search/keys.pyx`).
#
# Dense data gives millions of patterns from a few dozen items. As keys they take a quarter of the memory, and sorting
# them reads nothing else.

_RANGE_KEYS = 1 << 16  # the keys that are sorted at once, few enough to stay in the processor's cache
_MOST_RANGES = 256
_STEP_BITS = 18  # of the number of steps in the table of ranges
_SAMPLE = 16  # the keys that are sampled for each range, to choose the ranges' bounds


class Packing(Frozen, eq=False):
    codes: Codes  # the items that can be in a pattern, ascending
    ranks: Codes  # by code: the place in `codes`
    most_support: int
    scored: bool

    @staticmethod
    def of(lists: IndexedLists, by: By) -> "Packing | None":
        """The packing for the items of these lists, or None if they are too many for a key."""
        codes, scored = np.sort(np.concatenate([lists.prefix, lists.items[1:]])), by != "support"
        if kernel.words_of(len(codes), lists.transactions, scored) > kernel.MOST_WORDS:
            return None
        ranks = np.zeros(codes.max(initial=0) + 1, np.int32)
        ranks[codes] = np.arange(len(codes))
        return Packing(codes, ranks, lists.transactions, scored)

    def writer(self, sink: Callable[[np.ndarray], None]) -> kernel.KeyWriter:
        return kernel.KeyWriter(sink, self.codes, self.ranks, self.most_support, self.scored)

    def in_order(self, blocks: list[np.ndarray], threads: Runner) -> "PackedPatterns":
        """Sort the keys of the blocks. The list is emptied, so that their memory is freed."""
        words = kernel.words_of(len(self.codes), self.most_support, self.scored)
        return PackedPatterns(self, _sorted(blocks, threads) if blocks else np.empty((0, words), np.uint64))


class PackedPatterns(Frozen, eq=False):
    """Patterns as keys, sorted into the order of the result."""

    packing: Packing
    keys: np.ndarray

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes

    def take(self, places: Counts | slice) -> Patterns:
        packing = self.packing
        return Patterns(*kernel.unpack(self.keys[places], packing.codes, packing.most_support, packing.scored))


def _sorted(blocks: list[np.ndarray], threads: Runner) -> np.ndarray:
    """Sort the keys. Each thread first distributes some blocks over ranges of keys, and then sorts some ranges."""
    count, words = sum(map(len, blocks)), blocks[0].shape[1]
    keys = pool.empty(count * words, np.uint64).reshape(-1, words)
    ranges = min(1 << (count // _RANGE_KEYS // 2).bit_length(), _MOST_RANGES)
    tasks = range(min(threads.cores, ranges))
    if ranges == 1:
        np.concatenate(blocks, out=keys)
        starts = np.array([0, count])
    else:
        starts = _deal([blocks[task :: len(tasks)] for task in tasks], ranges, keys, threads)
    blocks.clear()

    def sort(task: int) -> None:
        spare = pool.empty(np.diff(starts)[task :: len(tasks)].max() * words, np.uint64).reshape(-1, words)
        for at in range(task, ranges, len(tasks)):
            kernel.sort(keys[starts[at] : starts[at + 1]], spare)

    threads.map("sort", sort, tasks)
    return keys


def _deal(shares: list[list[np.ndarray]], ranges: int, keys: np.ndarray, threads: Runner) -> Counts:
    """Copy each share of the blocks to its own stretch of each range of `keys`. Gives where the ranges start.

    A table has the range for each of many equal steps between a sample's lowest and highest first word.
    """
    every = len(keys) // (ranges * _SAMPLE)
    sample = np.sort(np.concatenate([block[::every, 0] for block in chain(*shares)]))
    lowest, shift = int(sample[0]), max(int(sample[-1] - sample[0]).bit_length() - _STEP_BITS, 0)
    firsts = (sample[np.arange(ranges) * len(sample) // ranges] - sample[0]) >> np.uint64(shift)
    table = np.repeat(np.arange(ranges, dtype=np.uint8), np.diff(firsts.astype(np.int64), append=1 << _STEP_BITS))

    def deal(cursors: Counts, out: np.ndarray | None, share: int) -> None:
        for block in shares[share]:
            kernel.deal(block, lowest, shift, table, cursors[share], out)

    counts, tasks = np.zeros((len(shares), ranges), np.int64), range(len(shares))
    threads.map("sort", partial(deal, counts, None), tasks)
    starts = offsets_of(counts.sum(axis=0))
    threads.map("sort", partial(deal, starts[:-1] + counts.cumsum(axis=0) - counts, keys), tasks)
    return starts


# ----------------------------------------------------------------------------------------------------------------------
# Searches that finish in the driver's memory.

Ordered = OrderedPatterns | PackedPatterns
Sift = Callable[[Patterns], Patterns]

_COPIES = 3  # of the patterns that exist at once, while they are joined and sorted
_BAND_GROWTH = 8
_LARGEST_BAND = 1 << 21


class _BoundedAccumulator(Accumulator):
    """An accumulator that refuses more patterns than the driver could join and sort."""

    def __init__(self, search: Search) -> None:
        super().__init__(search.top, by_length=not search.question.condensed)

    def add(self, block: Patterns) -> Rank | None:
        last = super().add(block)
        if self.ties > MOST_PATTERNS:
            raise too_many_ties(MOST_PATTERNS)
        _require_room(self.nbytes)
        return last


class _BoundedKeys:
    def __init__(self) -> None:
        self.blocks: list[np.ndarray] = []
        self._bytes = 0

    def extend(self, blocks: list[np.ndarray]) -> None:
        self.blocks += blocks
        self._bytes += sum(block.nbytes for block in blocks)
        _require_room(self._bytes)


def all_in_order(search: Search, runner: Runner) -> Ordered:
    """Every pattern of the search, in the order of the result."""
    if (found := _tallied(search, runner)) is not None:
        return OrderedPatterns(found, result_order(found, runner.local))
    search, waves = replace(search, scope=None), iter(search.waves)
    first = list(islice(waves, 1))
    search, packing = replace(search, waves=chain(first, waves)), None
    if search.techniques.packed_keys and not search.question.condensed:
        whole = [lists for wave in first for lists in wave.shards() if isinstance(lists, IndexedLists)]
        packing = Packing.of(whole[0], search.question.by) if whole else None
    if packing:
        held = _BoundedKeys()
        explore(search, runner, partial(_list_keys, packing), held.extend)
        return packing.in_order(held.blocks, runner.local)
    patterns = all_patterns(search, runner)
    return OrderedPatterns(patterns, result_order(patterns, runner.local))


def all_patterns(search: Search, runner: Runner) -> Patterns:
    """Every pattern of the search, unsorted."""
    found = _tallied(search, runner)
    return _finished(_gather(search, runner)[0], search, runner) if found is None else found


def count_all(search: Search, runner: Runner) -> int:
    """The number of patterns of a search that doesn't condense them."""
    found = _tallied(search, runner)
    return count_patterns(search, runner) if found is None else len(found)


def _tallied(search: Search, runner: Runner) -> Patterns | None:
    """All the search's patterns, if a table of pairs or one pass over stored data can give them, and else None."""
    if search.scope is None:
        return None
    found = frequent_pairs(search.scope, search.question, runner) if search.techniques.pair_table else None
    found = frequent_patterns(search.scope, search.question, runner) if found is None else found
    return None if found is None else _finished(found, search, runner)


def _finished(patterns: Patterns, search: Search, runner: Runner) -> Patterns:
    if search.question.condensed:
        patterns = patterns.take(_condensed_rows(patterns, search.question.condensed, runner))
    if search.limit is not None and len(patterns) > search.limit:
        raise too_many(search.limit)
    return patterns


def sifted_patterns(search: Search, runner: Runner, sift: Sift, least: int) -> tuple[Patterns, Patterns]:
    """The patterns that have passed `sift` in the tasks, and those that have not been sifted yet.

    A task sifts only blocks of at least `least` patterns, and hands smaller ones back as they are.
    """
    sifted, raw = _BoundedAccumulator(search), _BoundedAccumulator(search)

    def keep(blocks: tuple[list[Patterns], list[Patterns]]) -> None:
        sifted.extend(blocks[0])
        raw.extend(blocks[1])

    explore(search, runner, partial(_sift_patterns, sift, least), keep)
    return sifted.settle(), raw.settle()


def bands(
    search: Search, size: int, runner: Runner, least: float = -math.inf, pruned: Callable[[Search], Search] = replace
) -> Iterator[Patterns]:
    """Yield the patterns in growing bands, best first, so that the caller can stop when it has enough.

    The first band has the best `size` and their ties, unless some of those are not closed.
    A band's rows are unsorted. `least` is a score that `size` patterns are known to reach. `pruned` can change the
    search for each later band.
    """
    question = search.question
    # A superset can rank below its subset, but not if it has the same support and no negative item.
    if question.condensed == "maximal" or (question.condensed and search.signed):
        yield all_patterns(replace(search, limit=None), runner)
        return
    if (found := _tallied(replace(search, limit=None), runner)) is not None:
        rows, start = result_order(found, runner.local), 0
        while (end := len(best(found, start + size, by_length=True)[0])) < len(rows):
            yield found.take(rows[start:end])
            start, size = end, size * _BAND_GROWTH
        yield found.take(rows[start:])
        return
    closed = Patterns.join([])
    raised = replace(question, min_score=max(question.min_score, least))
    search = replace(search, question=raised, top=min(size, _LARGEST_BAND), limit=MOST_PATTERNS)
    while True:
        band, last = _gather(search, runner)
        if question.condensed:
            rows = _condensed_rows(Patterns.join([closed, band]), "closed", runner) - len(closed)
            band = band.take(rows[rows >= 0])
            closed = Patterns.join([closed, band])
        yield band
        if last is None:
            return
        size = min(search.top * _BAND_GROWTH, _LARGEST_BAND)
        search = pruned(replace(search, question=question, top=size, ceiling=last))


def _gather(search: Search, runner: Runner) -> tuple[Patterns, Rank | None]:
    held = _BoundedAccumulator(search)
    explore(search, runner, _list_patterns, held.extend)
    return held.settle(), held.last


def _list_patterns(search: Search, task: SearchTask, stop: Stop) -> tuple[WalkOutcome, list[Patterns]]:
    held = _BoundedAccumulator(search)
    kind = None if search.top else search.question.condensed

    def sink(block: Patterns) -> None:
        held.add(block.take(condense(block, kind, stop)) if kind else block)

    return walk(search, task, stop, sink), held.blocks


def _sift_patterns(
    sift: Sift, least: int, search: Search, task: SearchTask, stop: Stop
) -> tuple[WalkOutcome, tuple[list[Patterns], list[Patterns]]]:
    sifted, raw = _BoundedAccumulator(search), _BoundedAccumulator(search)

    def sink(block: Patterns) -> None:
        if len(block) >= least:
            sifted.add(sift(block))
        else:
            raw.add(block)

    return walk(search, task, stop, sink), (sifted.blocks, raw.blocks)


def _list_keys(packing: Packing, search: Search, task: SearchTask, stop: Stop) -> tuple[WalkOutcome, list[np.ndarray]]:
    held = _BoundedKeys()
    return walk_with(search, task, stop, packing.writer(lambda block: held.extend([block]))), held.blocks


def _require_room(size: int) -> None:
    if size > (most := memory_room() // _COPIES):
        raise TooManyPatterns(f"Over {most // 10**6:,} MB of patterns are too much for memory, or for this --memory.")


def _condensed_rows(patterns: Patterns, kind: Condensed, runner: Runner) -> Counts:
    """It runs as a task, so that Ctrl-C stops it."""
    found: list[Counts] = []
    runner.local.run("condense", condense, patterns, [kind], lambda _, rows: found.append(rows))
    return found[0]
