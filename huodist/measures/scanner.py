"""The passes over a scope's transactions that measuring takes."""

from collections.abc import Iterable
from functools import cached_property, partial, reduce

import numpy as np

from huodist._kernels.measure.holders import relabel
from huodist._kernels.measure.measures import SUMS
from huodist.database.customers import CustomerGroup, customer_groups, load
from huodist.database.holders import Holders
from huodist.database.partition import Partition
from huodist.database.scope import Scope
from huodist.measures.size_classes import SizeClasses
from huodist.measures.tree import Extras, PatternSums, Tree
from huodist.model.arrays import Codes, Counts
from huodist.runtime.folding import fold
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.runner import Runner
from huodist.runtime.threads import Threads

_ENTRIES_PER_TASK = 500_000


class Scanner:
    """It keeps what one pass can leave for the next. It can be pickled, and threads can share it."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._supports: Counts | None = None
        self._classes: SizeClasses | None = None

    def __reduce__(self) -> tuple[type, tuple[Scope]]:
        return type(self), (self.scope,)

    def supports(self, runner: Runner) -> Counts:
        """By item code."""
        if self._supports is None:
            self._supports = self.scope.data.supports(runner)
        return self._supports

    def item_counts(self, runner: Runner) -> Counts:
        """By member of the scope: how many different items its transactions hold."""
        members = self.scope.members
        return np.bincount(members.of_items(np.flatnonzero(self.supports(runner))), minlength=len(members.sizes))

    def classes(self, runner: Runner) -> SizeClasses:
        if self._classes is None:
            self._classes = SizeClasses.of(self.scope, runner)
        return self._classes

    def items(self, runner: Runner) -> Counts:
        """By label: the item codes, rarest first."""
        self.supports(runner)
        return self._items

    def labels(self, offsets: Counts, codes: Codes, runner: Runner) -> Codes:
        """In the place of each run of item codes, their ascending labels."""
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
            return tree.measure(extras, self._holders, runner.local)
        groups = customer_groups(data, runner) if extras.customers else [CustomerGroup([p]) for p in data.partitions]
        return fold(
            data.runner_for(runner), "measure", partial(_sums_in, tree, extras, items), groups, PatternSums.plus
        )

    def histograms(self, offsets: Counts, labels: Codes, runner: Runner) -> np.ndarray:
        """The sizes of the transactions that hold each set of labels, as `kernels/measure/histograms.pyx` says."""
        tree, items = Tree(offsets, labels, np.arange(len(offsets) - 1), 0), self.items(runner)
        if self._is_shared:
            return tree.histograms(self.classes(runner), self._holders, runner.local)
        return self.scope.data.total("measure", partial(_histograms_in, tree, self.classes(runner), items), runner)

    def by_segment(self, offsets: Counts, codes: Codes, weighs: bool, runner: Runner) -> np.ndarray:
        """A table with a row for each run of item codes, and a column for each segment without its window.

        A cell has the support, or if it `weighs` the sums of `kernels/measure/table.pxd`.
        """
        data, items, scale = self.scope.data, self.items(runner), self.scope.scale if weighs else None
        table = np.zeros((len(offsets) - 1, len(data.segment_ids or ())), SUMS if weighs else np.uint32)
        if not len(table):
            return table
        tree = Tree(offsets, self.labels(offsets, codes, runner), np.arange(len(table)), 0)
        parts: Iterable[tuple[range, np.ndarray]]
        if self._is_shared:
            parts = [(data.partitions[0].segment_range, tree.by_segment(scale, self._holders, runner.local))]
        else:
            parts = data.each("measure", partial(_by_segment_in, tree, scale, items), runner)
        for span, part in parts:  # partitions ascend by segment, so each has few columns
            if len(data.partitions) == 1 and part.shape == table.shape:
                return part
            whole_numbers(table)[:, span.start : span.stop] += whole_numbers(part)
        return table

    @property
    def _is_shared(self) -> bool:
        """A lone partition in memory is shared by the threads, and keeps its lists."""
        return self.scope.data.shared_partition is not None

    @cached_property
    def _items(self) -> Counts:
        assert self._supports is not None
        return np.argsort(self._supports, kind="stable")

    @cached_property
    def _holders(self) -> Holders:
        return Holders(self.scope.data.whole(), self._items)


def whole_numbers(table: np.ndarray) -> np.ndarray:
    """A view of a table that can be added up. If its cells are sums, their fields are a third axis."""
    return table.view(np.int64).reshape(*table.shape, SUMS.itemsize // 8) if table.dtype == SUMS else table


def _by_segment_in(tree: Tree, scale: float | None, items: Counts, partition: Partition) -> tuple[range, np.ndarray]:
    with watching(Watcher()):
        return partition.segment_range, tree.by_segment(scale, Holders(partition, items), Threads(1))


def _sums_in(tree: Tree, extras: Extras, items: Counts, group: CustomerGroup) -> PatternSums:
    with watching(Watcher()):
        parts = (tree.measure(extras, Holders(load(part), items), Threads(1)) for part in group.partitions())
        found = reduce(PatternSums.plus, parts)
    if group.single:
        found.sums["customers"], found.largest["customer"] = found.sums["support"] > 0, found.largest["total"]
    return found


def _histograms_in(tree: Tree, classes: SizeClasses, items: Counts, partition: Partition) -> np.ndarray:
    with watching(Watcher()):
        return tree.histograms(classes, Holders(partition, items), Threads(1))
