"""What the run needs from an algorithm, and the one way in which every algorithm goes through the segments."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from huodist.database.segments import (
    Scope,
    SegmentGroup,
    largest_scope,
    recorded_sizes,
    scope_sizes,
    scopes,
    small_groups,
    without_small_segments,
)
from huodist.database.transactions import PartWork, Transactions
from huodist.errors import TooManyPatterns
from huodist.input.options import Use
from huodist.model.about import About
from huodist.model.arrays import Counts, Flags, is_list, offsets_of, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.numbers import Threshold
from huodist.model.patterns import MOST_PATTERNS, Question
from huodist.model.text import counted, shortened
from huodist.results.result import Result
from huodist.runtime.memory import require_memory
from huodist.runtime.progress import Watcher, phase, watching
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.grouped import LEFT
from huodist.search.lists import Sizes
from huodist.search.request import Request
from huodist.search.tally import PartSearch

# ----------------------------------------------------------------------------------------------------------------------
# Going through the segments of `--per`.
#
# Small segments go first, in groups, as tasks on the threads or workers. The others follow one at a time, each with
# all the threads or workers. They go from the largest down, so a refusal can name a `--min-segment` that has been
# seen to work. Data without segments is a single scope.

Value = TypeVar("Value")
# Computes the value of a group of small segments, and flags the segments that the value covers. It runs on one thread,
# which can be a worker's.
InGroup = Callable[[SegmentGroup, Stop], tuple[Value, Flags]]

_PHASE = "segments"


class Segments:
    """The segments of some transactions, which can be visited any number of times.

    A segment's "place" is its position in `Transactions.segment_ids`.
    """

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
    """Shows one progress bar for all the segments, instead of a bar for each phase of each segment."""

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


# ----------------------------------------------------------------------------------------------------------------------
# What `run` needs from a command.
#
# An `Analysis` turns transactions into a result. Most are a `Miner`, whose result is the rows of one segment after
# another, so they can also be counted or written to a folder by the workers.

BATCH_ROWS = 1 << 17

Emit = Callable[[pa.RecordBatch], None]
# Runs a task, and passes its rows to `emit`. It returns the number of rows found before any filter, and the task's
# followers: the tasks that finish what it has left undone.
RunTask = Callable[[str, Emit, Stop], tuple[int, list[str]]]


class ScopeRows(Frozen):
    """The rows of one scope, best first. They are built a batch at a time, which saves a copy of them all."""

    count: int
    batches: Callable[[], Iterator[pa.RecordBatch]]
    explain: Callable[[Counts], pa.Table] | None  # computes the further measures of the rows at given positions
    nbytes: int  # that the driver holds until the rows are written


class GroupRows(NamedTuple):
    """The rows of a group of small segments."""

    counts: Counts  # each segment's number of rows, or `LEFT` for a segment that must be mined alone
    batch: pa.RecordBatch  # the rows, sorted by segment and then best first


class TaskSet(Frozen):
    """Tasks that write rows in no fixed order.

    A task is described by a string, and gives the same rows and followers wherever it runs.
    """

    name: str
    plan: Callable[[int], list[str]]  # makes the first tasks, given the number of cores
    function: Callable[[], RunTask]  # makes the function that is sent to the workers, if any task is left to run
    weight: Callable[[str], float] = lambda task: 1.0  # the work of a task and its followers, for the progress bar
    runner: Runner | None = None  # where the tasks must run. None leaves the choice to the run.


class Analysis(ABC):
    """What a command does with the transactions, once they are read."""

    @property
    @abstractmethod
    def asked(self) -> About:
        """The kind of the rows, the column that sorts them, and the options as the user gave them."""

    def part_work(self, runner: Runner) -> PartWork | None:
        """What to do with each part of an input that is beyond memory, while it is read."""
        return None

    @property
    def use(self) -> Use:
        """What the analysis needs from the transactions to find its rows."""
        return Use()

    @abstractmethod
    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        """The transactions as this analysis counts them.

        `result`, `about` and a miner's methods get what it returns.
        """

    @abstractmethod
    def result(self, data: Transactions, runner: Runner) -> Result: ...

    def about(self, data: Transactions, runner: Runner) -> About:
        return replace(self.asked, transactions=len(data), items=data.items.products, origin=data.origin)


class Miner(Analysis):
    """An analysis that finds the rows of one scope at a time. In its methods, `limit` is the most rows allowed."""

    @property
    def max_rows(self) -> int | None:
        """The user's limit on the number of rows, or None for the default limit."""
        return None

    @property
    def min_support(self) -> Threshold | None:
        return None

    @abstractmethod
    def identify(self, data: Transactions, runner: Runner) -> dict[str, str]:
        """Everything that decides a job's rows, under the names that the user knows.

        A job resumes only if these are unchanged, so equal values such as 30% and 0.3 must give the same text.
        """

    @abstractmethod
    def schema(self, scope: Scope) -> pa.Schema: ...

    @abstractmethod
    def count(self, scope: Scope, limit: int | None, runner: Runner) -> int:
        """The number of rows that `find` gives, without listing them where no option needs that."""

    @abstractmethod
    def find(self, scope: Scope, limit: int, runner: Runner) -> ScopeRows: ...

    def searched(self, data: Transactions, runner: Runner) -> Transactions:
        """The transactions for a job, with the search's `first_pass` done if that pass leaves no work for tasks."""
        return data

    @abstractmethod
    def streams(self, data: Transactions) -> bool:
        """Whether a task can tell that a row is in the result, without the driver."""

    @abstractmethod
    def tasks(self, scope: Scope, limit: int, runner: Runner, sizes: Sizes) -> Iterator[TaskSet]:
        """The rows as sets of tasks that run one after another, if the miner `streams`."""

    @abstractmethod
    def hint(self, scope: Scope, runner: Runner) -> str:
        """Advice on what to try when there are no rows."""

    def too_many(self, limit: int) -> TooManyPatterns:
        return TooManyPatterns(f"There are more than {limit:,} {self.asked.kind}.")

    def sizes(self, data: Transactions, runner: Runner) -> Sizes:
        """How large the pieces of a job's search may be, for the memory that the runner has."""
        return Sizes.of(data, "support", runner)

    def about(self, data: Transactions, runner: Runner) -> About:
        least = self.min_support.count_of(len(data)) if self.min_support else 1
        return replace(super().about(data, runner), min_support=least, segment_sizes=recorded_sizes(data, runner))

    def with_hint(self, about: About, data: Transactions, runner: Runner) -> About:
        """Add the hint to the `About` of a result with no rows. The hint is worked out on the largest segment."""
        return replace(about, find_hint=lambda: self.hint(largest_scope(data, runner), runner.local))

    def count_all(self, data: Transactions, runner: Runner) -> int:
        """The number of rows in all the segments."""
        limit, total = self.max_rows, 0

        def keep(places: Counts, count: int) -> None:
            nonlocal total
            total = self._within(limit, total + count)

        in_group = partial(_count_in_group, self) if isinstance(self, SearchMiner) else None
        Segments(data, runner, self.min_support).visit(lambda scope: self.count(scope, limit, runner), in_group, keep)
        return total

    def result(self, data: Transactions, runner: Runner) -> Result:
        """Find the rows of all the segments, and put them in the order of the segments."""
        limit, found = self.max_rows or MOST_PATTERNS, dict[int, ScopeRows]()
        total = held = done = 0

        def keep(places: Counts, rows: ScopeRows | GroupRows) -> None:
            nonlocal total, held, done
            runs = (
                {int(places[0]): rows} if isinstance(rows, ScopeRows) else self._runs(data, limit, runner, places, rows)
            )
            total = self._within(limit, total + sum(run.count for run in runs.values()))
            held, done = held + sum(run.nbytes for run in runs.values()), done + len(places)
            if segments := len(data.segment_ids or ()):  # each search has only checked that its own rows fit
                what = f"The {total:,} {self.asked.kind} of {done:,} of the {segments:,} segments"
                fix = "Write them to a folder, with -o FOLDER/." if self.streams(data) else "Ask for fewer."
                require_memory(held, what, fix, segments / max(done, 1))
            found.update(runs)

        in_group = partial(_find_in_group, self) if isinstance(self, SearchMiner) else None
        Segments(data, runner, self.min_support).visit(lambda scope: self.find(scope, limit, runner), in_group, keep)
        runs, about = [found[place] for place in sorted(found)], self.about(data, runner)
        explain = partial(_explained, np.array([run.count for run in runs]), lambda at: [runs[n].explain for n in at])
        return Result(
            self.schema(next(scopes(data, runner, [0]))),
            total,
            lambda: (batch for run in runs for batch in run.batches()),
            about if total else self.with_hint(about, data, runner),
            explain if runs[0].explain else None,
        )

    def _runs(
        self, data: Transactions, limit: int, runner: Runner, places: Counts, rows: GroupRows
    ) -> dict[int, ScopeRows]:
        """Cut a group's rows into runs of consecutive segments. A run's key is the place of its first segment."""

        def explainers(own: Counts, members: list[int]) -> list:
            # Only the few rows that are shown need explaining, so their segments are mined again, each alone.
            alone = scopes(data, runner.local, own[members].tolist())
            return [self.find(scope, limit, runner.local).explain for scope in alone]

        counts, runs = rows.counts[rows.counts != LEFT], {}
        starts = offsets_of(counts)
        for first, end in pairwise(np.flatnonzero(np.diff(places, prepend=-2, append=-2) != 1)):
            batch = rows.batch[starts[first] : starts[end]]
            explain = partial(_explained, counts[first:end], partial(explainers, places[first:end]))
            runs[int(places[first])] = ScopeRows(len(batch), partial(slices, batch), explain, own_bytes(batch))
        return runs

    def _within(self, limit: int | None, count: int) -> int:
        if limit is not None and count > limit:
            raise self.too_many(limit)
        return count


class SearchMiner(Miner):
    """A miner of patterns or rules. It has a search's options, and can search a group of small segments at once."""

    request: Request
    details: bool  # whether the rows get every measure

    @property
    def max_rows(self) -> int | None:
        return self.request.max_patterns

    @property
    def min_support(self) -> Threshold | None:
        return self.request.min_support

    @property
    def measures_rows(self) -> bool:
        """Whether the rows need further passes over the transactions after the search."""
        return self.details or bool(self.request.filters)

    def identify(self, data: Transactions, runner: Runner) -> dict[str, str]:
        return {"the input": data.digest} | self.request.identity | ({"--details": "True"} if self.details else {})

    @property
    def use(self) -> Use:
        if self.measures_rows or self.request.by_excess:
            return Use()
        return Use(only_search=True, values=self.request.by != "support")

    def part_work(self, runner: Runner) -> PartWork | None:
        least = self.request.min_support
        if least is None or (least.value == 1 and not least.relative):  # a part would have to report every subset
            return None
        return PartSearch.of(Question(self.request.by, max_length=self.request.max_length), least, runner)

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        self.request.filters.check(data)
        data = data.for_many_passes(runner) if self.measures_rows else data
        return without_small_segments(data, self.request.min_segment, runner) if self.request.min_segment else data

    def sizes(self, data: Transactions, runner: Runner) -> Sizes:
        return Sizes.of(data, self.request.by, runner)

    @abstractmethod
    def find_in_group(self, group: SegmentGroup, thread: Runner) -> GroupRows:
        """The rows that `find` would give for each segment of the group.

        It must leave the same segments to be mined alone wherever it runs.
        """

    def count_in_group(self, group: SegmentGroup, thread: Runner) -> Counts:
        return self.find_in_group(group, thread).counts


def own_bytes(batch: pa.RecordBatch) -> int:
    """About the bytes of some rows, without the ids and the names that all rows share."""
    lists = [column for column in batch.columns if is_list(column.type)]
    return 8 * len(batch) * batch.num_columns + 4 * sum(len(column.flatten()) for column in lists)


def slices(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    return (batch[start : start + BATCH_ROWS] for start in range(0, len(batch), BATCH_ROWS))


def _find_in_group(miner: SearchMiner, group: SegmentGroup, stop: Stop) -> tuple[ScopeRows | GroupRows, Flags]:
    rows = miner.find_in_group(group, Threads(1))
    return rows, rows.counts != LEFT


def _count_in_group(miner: SearchMiner, group: SegmentGroup, stop: Stop) -> tuple[int, Flags]:
    counts = miner.count_in_group(group, Threads(1))
    return int(counts[counts != LEFT].sum()), counts != LEFT


def _explained(counts: Counts, explainers: Callable[[list[int]], Sequence[Any]], positions: Counts) -> pa.Table:
    """The further measures of the rows at these positions.

    The rows lie in runs whose lengths are `counts`, and each run has its own explainer.
    """
    starts = offsets_of(counts)
    owners = np.searchsorted(starts, positions, side="right") - 1
    runs = sorted({*owners.tolist()}) or [0]
    tables = [explain(positions[owners == at] - starts[at]) for at, explain in zip(runs, explainers(runs), strict=True)]
    return pa.concat_tables(tables).take(to_arrow(np.argsort(np.argsort(owners, kind="stable"))))
