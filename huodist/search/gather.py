"""Searches that finish in the driver's memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np

from huodist.errors import TooManyPatterns
from huodist.model.arrays import Counts
from huodist.model.patterns import Patterns
from huodist.model.question import MOST_PATTERNS, Condensed
from huodist.runtime.memory import format_bytes, memory_limit
from huodist.runtime.runner import Runner, Stop
from huodist.search.accumulator import Accumulator
from huodist.search.driver import explore
from huodist.search.lists import IndexedLists
from huodist.search.merge import OrderedPatterns, condense, result_order
from huodist.search.packed import PackedPatterns, Packing
from huodist.search.plan import Rank, SearchTask
from huodist.search.task import Search, WalkOutcome, too_many, too_many_ties, walk, walk_with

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
    waves = iter(search.waves)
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
    patterns, _ = _gather(search, runner)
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
    """The patterns in growing bands, best first, so that a reader can stop when it has enough.

    The first band has the best `size` and their ties, unless some of those are not closed.
    A band's rows are unsorted. `size` patterns are known to score `least`, and `pruned` can change the search
    for each later band.
    """
    question = search.question
    # A superset can rank below its subset, but not if it has the same support and no negative item.
    if question.condensed == "maximal" or (question.condensed and search.signed):
        yield all_patterns(replace(search, limit=None), runner)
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
    if size > (most := memory_limit() // _COPIES):
        raise TooManyPatterns(f"The patterns take over {format_bytes(most)}, too much for memory.")


def _condensed_rows(patterns: Patterns, kind: Condensed, runner: Runner) -> Counts:
    found: list[Counts] = []

    def collect(task: Condensed, rows: Counts) -> list[Condensed]:
        found.append(rows)
        return []

    runner.local.unfold("condense", condense, patterns, [kind], collect)  # as a task, so that Ctrl-C stops it
    return found[0]
