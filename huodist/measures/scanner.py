"""The passes over the transactions that measuring given patterns takes."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from huodist._kernels.measures.histograms import SizeCounter, count_by_class, count_pairs
from huodist._kernels.measures.holders import relabel
from huodist._kernels.measures.measures import LARGEST, SUMS, Measurer
from huodist._kernels.measures.strata import StratumCounter
from huodist._kernels.measures.table import HeadWalker
from huodist._kernels.measures.tallies import LastFinder, SegmentCounter
from huodist.database.holders import Holders
from huodist.database.items import PRODUCT
from huodist.database.partition import Partition
from huodist.database.segments import Scope
from huodist.database.strata import CUSTOMERS, Strata, StrataGroup, load, strata_groups
from huodist.database.transactions import Transactions
from huodist.model.arrays import Codes, Counts, Floats, offsets_of
from huodist.model.frozen import Frozen
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.runner import Runner, Stop, fold
from huodist.runtime.threads import Threads

# ----------------------------------------------------------------------------------------------------------------------
# Which baskets count as being of one size, for the model of chance.

SIZES_APART = 8  # up to this size, each has a class of its own
_WIDTH = 15  # above that size, the width of a class in percent


class SizeClasses(Frozen, eq=False):
    """The size classes that have at least one basket. Each table has a row for each member, and a column by class."""

    by_size: np.ndarray
    baskets: Counts
    sizes: Floats  # the mean size of the baskets
    # The part of a basket that is left to chance: 1 minus the mean, over its lines, of how common the line's item is.
    variety: Floats
    lines: Counts  # by member: the sum of its baskets' sizes, and the sum of their squares

    @staticmethod
    def of(scope: Scope, runner: Runner) -> "SizeClasses":
        data, members = scope.data, scope.members
        count, items = len(members.sizes), len(data.item_ids)
        by_item, by_size = data.total("sizes", partial(_sizes, items), runner, _plus)
        sizes, classes = np.arange(len(by_size)), size_classes(len(by_size))
        if count == 1:
            by_size = by_size[None]
        else:
            keys = np.repeat(np.arange(count) * len(sizes), members.sizes) + data.whole().sizes
            by_size = np.bincount(keys, minlength=count * len(sizes)).reshape(count, -1)
        starts = np.flatnonzero(np.diff(classes.astype(np.int64), prepend=-1))
        baskets, lines = (np.add.reduceat(table, starts, axis=1) for table in (by_size, by_size * sizes))
        used = baskets.any(axis=0)
        baskets, lines = np.ascontiguousarray(baskets[:, used]), lines[:, used]

        owners, variety = members.of_items(np.arange(items)), np.empty(baskets.shape)
        is_product = (data.items.heights == PRODUCT).astype(np.float64)  # the levels take no place in a basket
        for at, kind in enumerate(np.flatnonzero(used)):  # lines that --focus left out count as rare items
            squares = np.bincount(owners, (by_item[kind] * is_product) ** 2, count)
            variety[:, at] = 1 - squares / np.maximum(lines[:, at].astype(np.float64) * baskets[:, at], 1)
        if data.origin.chosen.get("format") == "attributes":  # each column has its own place, which no other can take
            variety[:] = np.inf
        return SizeClasses(
            np.maximum(np.cumsum(used) - 1, 0).astype(np.uint8)[classes],
            baskets,
            np.ascontiguousarray(lines / np.maximum(baskets, 1)),
            variety,
            np.column_stack([by_size @ sizes, by_size @ sizes**2]),
        )

    @property
    def count(self) -> int:
        return self.baskets.shape[1]


def size_classes(count: int) -> np.ndarray:
    """The class of each size below the count, among all the classes that there could be."""
    firsts = [0]
    while (first := firsts[-1]) < count:
        firsts.append(first + (1 if first <= SIZES_APART else -(-first * _WIDTH // 100)))
    return np.repeat(np.arange(len(firsts) - 1, dtype=np.uint8), np.diff(firsts))[:count]


def _sizes(items: int, partition: Partition) -> tuple[np.ndarray, Counts]:
    """Count the baskets by size class and item, and by size."""
    by_size = np.bincount(sizes := partition.sizes, minlength=1)
    classes = size_classes(len(by_size))
    by_item = np.zeros((int(classes[-1]) + 1, items), np.uint32)
    count_by_class(partition.offsets, partition.items, classes[sizes], by_item)
    return by_item, by_size


def _plus(first: tuple[np.ndarray, Counts], second: tuple[np.ndarray, Counts]) -> tuple[np.ndarray, Counts]:
    shorter, longer = sorted((first, second), key=lambda tables: len(tables[1]))
    by_item, by_size = longer[0].copy(), longer[1].copy()
    by_item[: len(shorter[0])] += shorter[0]
    by_size[: len(shorter[1])] += shorter[1]
    return by_item, by_size


# ----------------------------------------------------------------------------------------------------------------------
# Given patterns as a tree of prefixes, and their sums in one partition.

_TASKS_PER_CORE = 4
_LEAST_WORK = 200_000  # in a task, in rows of its tables
_PIECES = 8  # the patterns with one first item can be cut into this many pieces, by their second item


class Extras(Frozen):
    """What a pass finds out beside the support. Each part costs time."""

    scale: float | None = None  # to sum shares and utilities
    rests: bool = False
    customers: bool = False
    largest: bool = False


class PatternSums(NamedTuple):
    """The sums of some patterns, as in `kernels/measures/measures.pyx`.

    An extra that wasn't asked for is empty or 0.
    """

    sums: np.ndarray
    rests: Counts
    largest: np.ndarray

    def plus(self, other: "PatternSums") -> "PatternSums":
        """Add the sums of another partition, which must share no customer with this one."""
        sums = (self.sums.view(np.int64) + other.sums.view(np.int64)).view(SUMS)
        largest = np.maximum(self.largest.view(np.int64), other.largest.view(np.int64)).view(LARGEST)
        largest["total"] = self.largest["total"] + other.largest["total"]
        return PatternSums(sums, self.rests + other.rests, largest)


class Tree:
    """Some patterns, grouped by their first label. Their labels ascend, and the first `skip` of each are ignored."""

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

        self.walk(start, holders, threads)
        return found

    def histograms(self, classes: SizeClasses, pairs: Counts, holders: Holders, threads: Runner) -> np.ndarray:
        """Count each pattern's transactions by size class.

        `pairs` are patterns of two labels that are not in the tree. They are counted from their two lists of holders.
        """
        found = np.zeros((len(self._offsets) - 1, classes.count), np.uint32)
        own = classes.by_size[holders.partition.sizes]

        def start(stop: Stop) -> SizeCounter:
            table = holders.table(None, False)
            return SizeCounter(table, self._offsets, self._labels, own, found, stop)

        if len(pairs):
            rarer, commoner = (self._labels[self._offsets[pairs] + at] for at in (0, 1))
            lists = holders.lists(np.bincount(self._labels, minlength=len(holders.supports)) > 0)
            count_pairs(pairs, rarer, commoner, *lists, own, found)
        self.walk(start, holders, threads)
        return found

    def by_stratum(self, strata: Codes, weights: Floats, holders: Holders) -> tuple[StratumCounter, Counts]:
        """A counter that has seen all the patterns, and their supports in stratum 0. It takes one thread."""
        pooled, table = np.zeros(len(self._offsets) - 1, np.int64), holders.table(None, False)
        counter = StratumCounter(table, self._offsets, self._labels, strata, weights, pooled)
        self.walk(counter.until, holders, Threads(1))
        return counter, pooled

    def by_segment(self, scale: float | None, holders: Holders, threads: Runner) -> np.ndarray:
        """By pattern and by segment of the partition's range: the support, or with a scale the sums."""
        span = holders.partition.segment_range
        found = np.zeros((len(self._offsets) - 1, len(span)), SUMS if scale else np.uint32)

        def start(stop: Stop) -> SegmentCounter:
            table, segments = holders.table(scale, False), holders.partition.segments
            return SegmentCounter(table, self._offsets, self._labels, segments, span.start, found, stop)

        self.walk(start, holders, threads)
        return found

    def last_times(self, holders: Holders, threads: Runner) -> np.ndarray:
        """By pattern: the time of its last transaction, or NaT."""
        found = np.full(len(self._offsets) - 1, "NaT", "datetime64[us]")

        def start(stop: Stop) -> LastFinder:
            table, times = holders.table(None, False), holders.partition.times
            return LastFinder(table, self._offsets, self._labels, times, found.view(np.int64), stop)

        self.walk(start, holders, threads)
        return found

    def walk(self, start: Callable[[Stop], HeadWalker], holders: Holders, threads: Runner) -> None:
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


# ----------------------------------------------------------------------------------------------------------------------
# The passes over a scope's transactions that measuring takes.

_ENTRIES_PER_TASK = 500_000
_classes: WeakKeyDictionary[Transactions, SizeClasses] = WeakKeyDictionary()  # a run has several scanners


class Scanner:
    """Makes passes over a scope's transactions, and keeps what one pass can leave for the next.

    It can be pickled, and threads can share it.
    """

    def __init__(self, scope: Scope, groups: dict[Strata, list[StrataGroup]] | None = None) -> None:
        self.scope, self._groups = scope, groups or {}
        self._supports: Counts | None = None
        self._items: Counts | None = None

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.scope, self._groups)

    def supports(self, runner: Runner) -> Counts:
        """The support of each item, by code."""
        if self._supports is None:
            self._supports = self.scope.data.supports(runner)
        return self._supports

    def item_counts(self, runner: Runner) -> Counts:
        """By member of the scope: how many different items its transactions hold."""
        members = self.scope.members
        return np.bincount(members.of_items(np.flatnonzero(self.supports(runner))), minlength=len(members.sizes))

    def classes(self, runner: Runner) -> SizeClasses:
        if (data := self.scope.data) not in _classes:
            _classes[data] = SizeClasses.of(self.scope, runner)
        return _classes[data]

    def groups(self, strata: Strata, runner: Runner) -> list[StrataGroup]:
        """The transactions in groups of whole strata.

        Groups that are made already travel with a copy of the scanner.
        """
        if strata not in self._groups:
            self._groups[strata] = strata_groups(self.scope.data, strata, runner)
        return self._groups[strata]

    def items(self, runner: Runner) -> Counts:
        """By label: the item codes, rarest first."""
        if self._items is None:
            self._items = np.argsort(self.supports(runner), kind="stable")
        return self._items

    def labels(self, offsets: Counts, codes: Codes, runner: Runner) -> Codes:
        """The runs of item codes as labels, ascending within each run."""
        items = self.items(runner)
        by_item, labels = np.empty(len(items), np.int32), np.empty_like(codes)
        by_item[items] = np.arange(len(items))
        count = min(runner.local.cores, 1 + len(labels) // _ENTRIES_PER_TASK)
        cuts = np.linspace(0, len(offsets) - 1, count + 1).astype(np.int64)
        stretches = [offsets[cuts[task] : cuts[task + 1] + 1] for task in range(count)]
        runner.local.map("measure", lambda stretch: relabel(stretch, codes, by_item, labels), stretches)
        return labels

    def sums(self, tree: Tree, extras: Extras, runner: Runner) -> PatternSums:
        data, items = self.scope.data, self.items(runner)
        if self._is_shared:
            return tree.measure(extras, self.holders, runner.local)
        groups = self.groups(CUSTOMERS, runner) if extras.customers else [StrataGroup([p]) for p in data.partitions]
        return fold(
            data.runner_for(runner), "measure", partial(_sums_in, tree, extras, items), groups, PatternSums.plus
        )

    def histograms(self, offsets: Counts, labels: Codes, runner: Runner, scattered: bool = False) -> np.ndarray:
        """By set of labels and class of size: the transactions that hold the set.

        If the sets are `scattered`, few share their first label. A pair then costs less from its two lists of holders
        than from a look at every item of the first label's transactions.
        """
        apart = (np.diff(offsets) == 2) & scattered
        pairs = np.flatnonzero(apart)[np.argsort(labels[offsets[:-1][apart] + 1])]
        tree = Tree(offsets, labels, np.flatnonzero(~apart), 0)
        return self._pass(partial(tree.histograms, self.classes(runner), pairs), np.add, runner)

    def last_times(self, offsets: Counts, labels: Codes, runner: Runner) -> np.ndarray:
        """For each set of labels: the time of the last transaction that holds it, or NaT."""
        return self._pass(Tree(offsets, labels, np.arange(len(offsets) - 1), 0).last_times, np.fmax, runner)

    def by_segment(self, offsets: Counts, codes: Codes, weighs: bool, runner: Runner) -> np.ndarray:
        """A table with a row for each run of item codes, and a column for each segment without its window.

        A cell has the support, or if it `weighs` the sums of `kernels/measures/table.pxd`.
        """
        data, items, scale = self.scope.data, self.items(runner), self.scope.scale if weighs else None
        table = np.zeros((len(offsets) - 1, len(data.segment_ids or ())), SUMS if weighs else np.uint32)
        if not len(table):
            return table
        tree = Tree(offsets, self.labels(offsets, codes, runner), np.arange(len(table)), 0)
        parts: Iterable[tuple[range, np.ndarray]]
        if self._is_shared:
            parts = [(data.partitions[0].segment_range, tree.by_segment(scale, self.holders, runner.local))]
        else:
            parts = data.each("measure", partial(_by_segment_in, tree, scale, items), runner)
        for span, part in parts:  # partitions ascend by segment, so each has few columns
            if len(data.partitions) == 1 and part.shape == table.shape:
                return part
            whole_numbers(table)[:, span.start : span.stop] += whole_numbers(part)
        return table

    def _pass(self, walk: Callable[[Holders, Runner], np.ndarray], combine: np.ufunc, runner: Runner) -> np.ndarray:
        """What a method of a `Tree` gives for all the transactions."""
        items = self.items(runner)
        if self._is_shared:
            return walk(self.holders, runner.local)
        return self.scope.data.total("measure", partial(_walked, walk, items), runner, combine)

    @property
    def _is_shared(self) -> bool:
        """Whether the data is one partition in memory, which the threads share and whose lists are kept."""
        return self.scope.data.shared_partition is not None

    @cached_property
    def holders(self) -> Holders:
        """The holders of the shared partition. `items` must have been called first."""
        assert self._items is not None
        return Holders(self.scope.data.whole(), self._items)


def whole_numbers(table: np.ndarray) -> np.ndarray:
    """A view of a table that can be added up. If its cells are sums, their fields are a third axis."""
    return table.view(np.int64).reshape(*table.shape, SUMS.itemsize // 8) if table.dtype == SUMS else table


def _walked(walk: Callable[[Holders, Runner], np.ndarray], items: Counts, partition: Partition) -> np.ndarray:
    with watching(Watcher()):
        return walk(Holders(partition, items), Threads(1))


def _by_segment_in(tree: Tree, scale: float | None, items: Counts, partition: Partition) -> tuple[range, np.ndarray]:
    return partition.segment_range, _walked(partial(tree.by_segment, scale), items, partition)


def _sums_in(tree: Tree, extras: Extras, items: Counts, group: StrataGroup) -> PatternSums:
    with watching(Watcher()):
        parts = (tree.measure(extras, Holders(load(part), items), Threads(1)) for part in group.partitions())
        found = reduce(PatternSums.plus, parts)
    if group.single:
        found.sums["customers"], found.largest["customer"] = found.sums["support"] > 0, found.largest["total"]
    return found
