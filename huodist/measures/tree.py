"""Given patterns as a tree of prefixes, and their sums in one partition."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from huodist._kernels.measure.histograms import SizeCounter
from huodist._kernels.measure.measures import LARGEST, SUMS, Measurer
from huodist._kernels.measure.table import HeadWalker
from huodist._kernels.measure.tallies import SegmentCounter
from huodist.database.holders import Holders
from huodist.measures.size_classes import SizeClasses
from huodist.model.arrays import Codes, Counts, offsets_of
from huodist.model.frozen import Frozen
from huodist.runtime.runner import Runner, Stop

_TASKS_PER_CORE = 4
_LEAST_WORK = 200_000  # in a task, in rows of its tables
_PIECES = 8  # that the patterns with one first item can be cut into, by their second


class Extras(Frozen):
    """What a pass finds out beside the support. Each part costs time."""

    scale: float | None = None  # to sum shares and utilities
    rests: bool = False
    customers: bool = False
    largest: bool = False


class PatternSums(NamedTuple):
    """Of some patterns, as `kernels/measure/measures.pyx` says. An extra that wasn't asked for is empty or 0."""

    sums: np.ndarray
    rests: Counts
    largest: np.ndarray

    def plus(self, other: "PatternSums") -> "PatternSums":
        """With those of another partition, which shares no customer."""
        sums = (self.sums.view(np.int64) + other.sums.view(np.int64)).view(SUMS)
        largest = np.maximum(self.largest.view(np.int64), other.largest.view(np.int64)).view(LARGEST)
        largest["total"] = self.largest["total"] + other.largest["total"]
        return PatternSums(sums, self.rests + other.rests, largest)


class Tree:
    """Some of the patterns, as ascending labels without the first `skip` of each, in groups by their first."""

    def __init__(self, offsets: Counts, labels: Codes, rows: Counts, skip: int) -> None:
        self._offsets, self._labels, self._skip = offsets, labels, skip
        starts, lasts = offsets[rows] + skip, offsets[rows + 1] - 1
        keys = labels[starts].astype(np.int64) * _PIECES + labels[np.minimum(starts + 1, lasts)] % _PIECES
        self._rows = rows[np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")]
        sizes = np.bincount(keys)
        pieces = np.flatnonzero(sizes)
        self._heads, self._sizes = pieces // _PIECES, sizes[pieces]

    def empty(self, extras: Extras) -> PatternSums:
        count = len(self._offsets) - 1
        rests = np.zeros(len(self._labels) * extras.rests, np.int64)
        return PatternSums(np.zeros(count, SUMS), rests, np.zeros(count * extras.largest, LARGEST))

    def measure(self, extras: Extras, holders: Holders, threads: Runner) -> PatternSums:
        found = self.empty(extras)

        def start(stop: Stop) -> Measurer:
            table = holders.table(extras.scale, extras.customers)
            return Measurer(table, self._offsets, self._labels, self._skip, *found, stop)

        self._walk(start, holders, threads)
        return found

    def histograms(self, classes: SizeClasses, holders: Holders, threads: Runner) -> np.ndarray:
        found = np.zeros((len(self._offsets) - 1, 2, classes.count), np.uint32)
        sizes = classes.keys(holders.partition).astype(np.int32)

        def start(stop: Stop) -> SizeCounter:
            table = holders.table(None, False)
            return SizeCounter(table, self._offsets, self._labels, sizes, classes.by_key, found, stop)

        self._walk(start, holders, threads)
        return found

    def by_segment(self, scale: float | None, holders: Holders, threads: Runner) -> np.ndarray:
        """By pattern and by segment of the partition's range: the support, or with a scale the sums."""
        span = holders.partition.segment_range
        found = np.zeros((len(self._offsets) - 1, len(span)), SUMS if scale else np.uint32)

        def start(stop: Stop) -> SegmentCounter:
            table, segments = holders.table(scale, False), holders.partition.segments
            return SegmentCounter(table, self._offsets, self._labels, segments, span.start, found, stop)

        self._walk(start, holders, threads)
        return found

    def _walk(self, start: Callable[[Stop], HeadWalker], holders: Holders, threads: Runner) -> None:
        """Have kernels visit the patterns of each head, which is their first label, with the holders of that label."""
        wanted = np.zeros(len(holders.supports), np.bool_)
        wanted[self._heads] = True
        starts, lists = holders.lists(wanted)
        if not len(self._rows):
            return

        # The pieces of one head stay together, unless they fall to different tasks, which have about equal work.
        opens, supports = np.diff(self._heads, prepend=-1) > 0, holders.supports[self._heads]
        work, cores = np.cumsum(supports * opens + self._sizes * (4 + supports / 256)), threads.cores
        tasks = work // max(work[-1] / (_TASKS_PER_CORE * cores), _LEAST_WORK) * (cores > 1)
        cuts = np.flatnonzero(opens | (np.diff(tasks, prepend=-1) > 0))
        bounds, heads = offsets_of(self._sizes)[np.append(cuts, -1)], self._heads[cuts]

        def run(_: None, task: tuple[int, int], stop: Stop) -> None:
            start(stop).run(self._rows, bounds[task[0] :], heads[slice(*task)], starts, lists)

        firsts = np.flatnonzero(np.diff(tasks[cuts], prepend=-1)).tolist()
        threads.unfold("measure", run, None, list(pairwise([*firsts, len(cuts)])), lambda *_: ())
