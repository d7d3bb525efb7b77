"""Going through the segments of `--per`: the small ones in groups, and then the others from the largest down.

In that order, a refusal can name a `--min-segment` that has been seen to work.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from huodist.database.groups import SegmentGroup, small_groups
from huodist.database.scope import Scope, scopes
from huodist.database.segments import largest_scope
from huodist.database.transactions import Transactions
from huodist.errors import TooManyPatterns
from huodist.model.arrays import Counts, offsets_of, to_arrow
from huodist.model.text import counted, shortened
from huodist.pipeline.miner import BATCH_ROWS, Emit, Findings, GroupRows, Miner, Stage
from huodist.runtime.progress import Watcher, phase, watching
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.grouped import LEFT

_PHASE = "segments"


class Segments(Watcher):
    """One pass through them, with one bar of progress. There may be at most `limit` rows in all."""

    def __init__(self, miner: Miner, data: Transactions, limit: int | None, runner: Runner) -> None:
        self._miner, self._data, self._limit, self._runner = miner, data, limit, runner
        self.groups, self.rows = small_groups(data, runner) if miner.takes_groups else [], 0
        self._waiting = np.ones(len(data.segment_ids or ()) or 1, np.bool_)
        self._bar, self._finished = Watcher(), 0

    @contextmanager
    def watched(self) -> Iterator[None]:
        if len(self._waiting) == 1:
            yield
            return
        with phase(_PHASE) as self._bar, watching(self):
            yield

    def advance(self, phase: str, done: float, note: str = "") -> None:
        if phase == "search":  # of one segment
            count = len(self._waiting)
            self._bar.advance(_PHASE, (self._finished + done) / count, f"{self._finished:,} of {count:,}")

    def remark(self, text: str) -> None:
        self._bar.remark(text)

    def task_done(self, phase: str, task: object, seconds: float, followers: list) -> None:
        self._bar.task_done(phase, task, seconds, followers)

    def in_groups(self, listing: bool, keep: Callable[[Counts, GroupRows], object] | None = None) -> None:
        """Give each group's members and rows to `keep`. The members that it leaves wait for `one_by_one`."""

        def collect(members: Counts, rows: GroupRows) -> list[Counts]:
            done = rows.counts != LEFT
            self._waiting[members[done]] = False
            self._finish(int(done.sum()), int(rows.counts[done].sum()))
            if keep:
                keep(members, rows)
            return []

        if self.groups:
            shared = self._miner, self._data, listing, bool(keep)
            self._for_groups.unfold("groups", _group_rows, shared, self.groups, collect)

    def stage_of_groups(self) -> Stage:
        """For a job. A first pass tells which members the groups leave, since their receipts don't."""
        self.in_groups(listing=True)
        tasks, work = list(map(str, range(len(self.groups)))), partial(_emit, self._miner, self._data, self.groups)
        return Stage("groups", lambda cores: tasks, lambda: work, lambda task: 1.0, self._for_groups)

    def one_by_one(self, work: Callable[[int, Scope], int]) -> None:
        """`work` gets a segment's place and its scope, and returns its number of rows."""
        places = np.flatnonzero(self._waiting).tolist()
        waiting = sorted(zip(places, scopes(self._data, self._runner, places), strict=True), key=_largest_first)
        for place, scope in waiting:
            try:
                self._finish(1, work(place, scope))
            except TooManyPatterns as error:
                if len(scope.data) == len(waiting[0][1].data) and not self.groups:
                    raise
                raise self._advised(error, scope) from None

    @property
    def _for_groups(self) -> Runner:
        return self._data.runner_with_access(self._runner)

    def _finish(self, segments: int, rows: int) -> None:
        self._finished, self.rows = self._finished + segments, self.rows + rows
        if self._limit is not None and self.rows > self._limit:
            raise self._miner.too_many(self._limit)
        self.advance("search", 0)

    def _advised(self, error: TooManyPatterns, scope: Scope) -> TooManyPatterns:
        size, least = len(scope.data), self._miner.request.min_support
        if size >= len(largest_scope(self._data, self._runner).data):
            return error
        support = f", where --min-support comes to {least.count_of(size):,}" if least and least.relative else ""
        return TooManyPatterns(
            f"The segment {shortened(str(scope.segment), 40)} has {counted(size, 'transactions')}{support}. "
            f"Add --min-segment {size + 1} to leave out such small segments: all the larger ones have an answer. "
            f"{error}"
        )


def count_all(miner: Miner, data: Transactions, limit: int | None, runner: Runner) -> int:
    segments = Segments(miner, data, limit, runner)
    with segments.watched():
        segments.in_groups(listing=False)
        segments.one_by_one(lambda _, scope: miner.count(scope, limit, runner))
    return segments.rows


def find_all(miner: Miner, data: Transactions, limit: int, runner: Runner) -> list[Findings]:
    """In the order of the segments."""
    segments, found = Segments(miner, data, limit, runner), dict[int, Findings]()

    def keep(members: Counts, rows: GroupRows) -> None:
        members, counts = members[rows.counts != LEFT], rows.counts[rows.counts != LEFT]
        starts, cuts = offsets_of(counts), np.flatnonzero(np.diff(members, prepend=-2, append=-2) != 1)
        for first, end in pairwise(cuts):  # other segments come between these runs
            batch = rows.batch[starts[first] : starts[end]]
            explain = partial(_explain_again, miner, data, limit, runner.local, members[first:end], counts[first:end])
            found[int(members[first])] = Findings(len(batch), partial(_slices, batch), explain)

    def find(place: int, scope: Scope) -> int:
        found[place] = miner.find(scope, limit, runner)
        return found[place].count

    with segments.watched():
        segments.in_groups(True, keep)
        segments.one_by_one(find)
    return [found[place] for place in sorted(found)]


def explained(counts: Counts, explainers: Callable[[list[int]], Sequence[Any]], positions: Counts) -> pa.Table:
    """The further measures of some rows, among runs of so many rows that each have their own explainer."""
    starts = offsets_of(counts)
    owners = np.searchsorted(starts, positions, side="right") - 1
    runs = sorted({*owners.tolist()}) or [0]
    tables = [explain(positions[owners == at] - starts[at]) for at, explain in zip(runs, explainers(runs), strict=True)]
    return pa.concat_tables(tables).take(to_arrow(np.argsort(np.argsort(owners, kind="stable"))))


def _explain_again(
    miner: Miner, data: Transactions, limit: int, threads: Runner, members: Counts, counts: Counts, positions: Counts
) -> pa.Table:
    """People see few rows, so their segments are mined again, each on its own."""

    def explainers(runs: list[int]) -> list:
        return [miner.find(scope, limit, threads).explain for scope in scopes(data, threads, members[runs].tolist())]

    return explained(counts, explainers, positions)


def _group_rows(shared: tuple[Miner, Transactions, bool, bool], members: Counts, stop: Stop) -> GroupRows:
    miner, data, listing, kept = shared
    with watching(Watcher()):
        group = SegmentGroup.of(data, members)
        rows = (miner.find_in_group if listing else miner.count_in_group)(group, Threads(1))
    return rows if kept else GroupRows(rows.counts)


def _emit(
    miner: Miner, data: Transactions, groups: list[Counts], task: str, emit: Emit, stop: Stop
) -> tuple[int, list[str]]:
    batch = _group_rows((miner, data, True, True), groups[int(task)], stop).batch
    for piece in _slices(batch):
        emit(piece)
    return len(batch), []


def _largest_first(entry: tuple[int, Scope]) -> int:
    return -len(entry[1].data)


def _slices(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    return (batch[start : start + BATCH_ROWS] for start in range(0, len(batch), BATCH_ROWS))
