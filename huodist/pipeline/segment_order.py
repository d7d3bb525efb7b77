"""The one way in which a command goes through the segments of `--per`.

Small segments go first, in groups, as tasks on the threads or workers. The others follow one at a time, each with
all the threads or workers. They go from the largest down, so a refusal can name a `--min-segment` that has been seen
to work. Data without segments is a single scope.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TypeVar

import numpy as np

from huodist.database.groups import SegmentGroup, small_groups
from huodist.database.scope import Scope, scopes
from huodist.database.segments import scope_sizes
from huodist.database.transactions import Transactions
from huodist.errors import TooManyPatterns
from huodist.model.arrays import Counts, Flags
from huodist.model.numbers import Threshold
from huodist.model.text import counted, shortened
from huodist.runtime.progress import Watcher, phase, watching
from huodist.runtime.runner import Runner, Stop

Value = TypeVar("Value")
# Gives a group's value and, by member, whether that value covers it. It runs on one thread, perhaps a worker's.
InGroup = Callable[[SegmentGroup, Stop], tuple[Value, Flags]]

_PHASE = "segments"


class Segments:
    """The segments of some transactions. They can be visited any number of times."""

    def __init__(self, data: Transactions, runner: Runner, min_support: Threshold | None = None) -> None:
        """`min_support` only serves to explain a refusal."""
        self._data, self._runner, self._min_support = data, runner, min_support
        self._scopes: dict[int, Scope] = {}  # by place. Stored transactions are split for them only once.

    @cached_property
    def sizes(self) -> Counts:
        return scope_sizes(self._data, self._runner)

    def visit(
        self,
        alone: Callable[[Scope], Value],
        in_group: InGroup[Value] | None,
        keep: Callable[[Counts, Value], object],
        places: Counts | None = None,
    ) -> None:
        """Work out a value for every segment, or for those at these ascending places.

        `keep` gets each value on the driver, in no fixed order, with the places of the segments that it covers.
        A segment goes to `alone` unless the value of a group has covered it.
        """
        data, runner = self._data, self._runner
        waiting = np.zeros(len(data.segment_ids or ()) or 1, np.bool_)
        waiting[slice(None) if places is None else places] = True

        def collect(members: Counts, outcome: tuple[Value, Flags]) -> list[Counts]:
            value, covered = outcome
            waiting[members[covered]] = False
            keep(members[covered], value)
            progress.finish(int(covered.sum()))
            return []

        with _progress(int(waiting.sum())) as progress:
            if in_group and (groups := small_groups(data, np.flatnonzero(waiting), runner)):
                data.runner_with_access(runner).unfold("groups", _in_group, (data, in_group), groups, collect)
            for scope in self._largest_first(np.flatnonzero(waiting).tolist()):
                try:
                    keep(np.array([scope.place]), alone(scope))
                except TooManyPatterns as error:
                    raise self._advised(error, scope) from None
                progress.finish(1)

    def _largest_first(self, places: list[int]) -> list[Scope]:
        if new := [place for place in places if place not in self._scopes]:
            self._scopes.update(zip(new, scopes(self._data, self._runner, new), strict=True))
        return sorted((self._scopes[place] for place in places), key=lambda scope: -len(scope.data))

    def _advised(self, error: TooManyPatterns, scope: Scope) -> TooManyPatterns:
        size, least = len(scope.data), self._min_support
        if size >= self.sizes.max():
            return error
        support = f", where --min-support comes to {least.count_of(size):,}" if least and least.relative else ""
        return TooManyPatterns(
            f"The segment {shortened(str(scope.segment), 40)} has {counted(size, 'transactions')}{support}. "
            f"Add --min-segment {size + 1} to leave out such small segments: all the larger ones have an answer. "
            f"{error}"
        )


def _in_group(shared: tuple[Transactions, InGroup[Value]], places: Counts, stop: Stop) -> tuple[Value, Flags]:
    data, in_group = shared
    with watching(Watcher()):
        return in_group(SegmentGroup.at(data, places), stop)


class _Progress(Watcher):
    """Shows one bar for all the segments, in the place of the phases of each."""

    def __init__(self, bar: Watcher, count: int) -> None:
        self._bar, self._count, self._finished = bar, count, 0

    def finish(self, segments: int) -> None:
        self._finished += segments
        self.advance("search", 0)

    def advance(self, phase: str, done: float, note: str = "") -> None:
        if phase == "search":  # of one segment
            self._bar.advance(_PHASE, (self._finished + done) / self._count, f"{self._finished:,} of {self._count:,}")

    def remark(self, text: str) -> None:
        self._bar.remark(text)

    def task_done(self, phase: str, task: object, seconds: float, followers: list) -> None:
        self._bar.task_done(phase, task, seconds, followers)


@contextmanager
def _progress(count: int) -> Iterator[_Progress]:
    if count <= 1:  # a lone segment shows its own phases
        yield _Progress(Watcher(), 1)
        return
    with phase(_PHASE) as bar, watching(progress := _Progress(bar, count)):
        yield progress
