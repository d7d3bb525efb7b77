"""Searches that finish in the driver's memory."""

from collections.abc import Iterator
from dataclasses import replace

from dask.utils import format_bytes

from huodist.errors import TooManyPatterns
from huodist.model.arrays import Counts
from huodist.model.patterns import Patterns
from huodist.model.question import MOST_PATTERNS, Condensed
from huodist.runtime.memory import memory_limit
from huodist.runtime.runner import Runner, Stop
from huodist.search.driver import explore
from huodist.search.merge import condense
from huodist.search.pile import Pile
from huodist.search.plan import Rank, Task
from huodist.search.task import Search, Walked, too_many, too_many_ties, walk

_COPIES = 3  # of the patterns that exist at once, while they are joined and sorted
_BAND_GROWTH = 8
_LARGEST_BAND = 1 << 21


class _BoundedPile(Pile):
    """It refuses more than the driver could join and sort."""

    def __init__(self, search: Search) -> None:
        super().__init__(search.top, by_length=not search.question.condensed)
        self._most_bytes = memory_limit() // _COPIES

    def add(self, block: Patterns) -> Rank | None:
        last = super().add(block)
        if self.ties > MOST_PATTERNS:
            raise too_many_ties(MOST_PATTERNS)
        if self.nbytes > self._most_bytes:
            raise TooManyPatterns(f"The patterns take over {format_bytes(self._most_bytes)}, too much for memory.")
        return last


def all_patterns(search: Search, runner: Runner) -> Patterns:
    """Every pattern of the search, unsorted."""
    patterns, _ = _gather(search, runner)
    if search.question.condensed:
        patterns = patterns.take(_condensed_rows(patterns, search.question.condensed, runner))
        if search.limit is not None and len(patterns) > search.limit:
            raise too_many(search.limit)
    return patterns


def bands(search: Search, size: int, runner: Runner) -> Iterator[Patterns]:
    """The patterns in growing bands, best first, so that a reader can stop when it has enough.

    The first band has the best `size` and their ties, unless some of those are not closed.
    A band's rows are unsorted.
    """
    question = search.question
    # A superset can rank below its subset, but not if it has the same support and no negative item.
    if question.condensed == "maximal" or (question.condensed and search.signed):
        yield all_patterns(replace(search, limit=None), runner)
        return
    closed = Patterns.join([])
    search = replace(search, top=min(size, _LARGEST_BAND), limit=MOST_PATTERNS)
    while True:
        band, last = _gather(search, runner)
        if question.condensed:
            rows = _condensed_rows(Patterns.join([closed, band]), "closed", runner) - len(closed)
            band = band.take(rows[rows >= 0])
            closed = Patterns.join([closed, band])
        yield band
        if last is None:
            return
        search = replace(search, top=min(search.top * _BAND_GROWTH, _LARGEST_BAND), ceiling=last)


def _gather(search: Search, runner: Runner) -> tuple[Patterns, Rank | None]:
    pile = _BoundedPile(search)
    explore(search, runner, _list_patterns, pile.extend)
    return pile.settle(), pile.last


def _list_patterns(search: Search, task: Task, stop: Stop) -> tuple[Walked, list[Patterns]]:
    pile = _BoundedPile(search)
    kind = None if search.top else search.question.condensed

    def sink(block: Patterns) -> None:
        pile.add(block.take(condense(block, kind, stop)) if kind else block)

    return walk(search, task, stop, sink), pile.blocks


def _condensed_rows(patterns: Patterns, kind: Condensed, runner: Runner) -> Counts:
    found: list[Counts] = []

    def collect(task: Condensed, rows: Counts) -> list[Condensed]:
        found.append(rows)
        return []

    runner.local.unfold("condense", condense, patterns, [kind], collect)  # as a task, so that Ctrl-C stops it
    return found[0]
