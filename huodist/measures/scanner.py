"""The passes over a scope's transactions that measuring takes."""

from functools import cached_property, partial, reduce

import numpy as np

from huodist._kernels.measure.holders import relabel
from huodist.database.customers import CustomerGroup, customer_groups, load
from huodist.database.holders import Holders
from huodist.database.partition import Partition
from huodist.database.scope import Scope
from huodist.measures.size_classes import SizeClasses
from huodist.measures.tree import PatternSums, Tree, Work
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

    def classes(self, runner: Runner) -> SizeClasses:
        if self._classes is None:
            self._classes = SizeClasses.of(self.scope.data, runner)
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

    def sums(self, tree: Tree, work: Work, runner: Runner) -> PatternSums:
        data, items = self.scope.data, self.items(runner)
        if self._is_shared:
            return tree.measure(work, self._holders, runner.local)
        groups = customer_groups(data, runner) if work.customers else [CustomerGroup([p]) for p in data.partitions]
        return fold(data.runner_for(runner), "measure", partial(_sums_in, tree, work, items), groups, PatternSums.plus)

    def histograms(self, offsets: Counts, labels: Codes, runner: Runner) -> np.ndarray:
        """The sizes of the transactions that hold each set of labels, as `kernels/measure/histograms.pyx` says."""
        tree, items = Tree(offsets, labels, np.arange(len(offsets) - 1), 0), self.items(runner)
        if self._is_shared:
            return tree.histograms(self.classes(runner), self._holders, runner.local)
        return self.scope.data.total("measure", partial(_histograms_in, tree, self.classes(runner), items), runner)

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


def _sums_in(tree: Tree, work: Work, items: Counts, group: CustomerGroup) -> PatternSums:
    with watching(Watcher()):
        parts = (tree.measure(work, Holders(load(part), items), Threads(1)) for part in group.partitions())
        found = reduce(PatternSums.plus, parts)
    if group.single:
        found.sums["customers"], found.largest["customer"] = found.sums["support"] > 0, found.largest["total"]
    return found


def _histograms_in(tree: Tree, classes: SizeClasses, items: Counts, partition: Partition) -> np.ndarray:
    with watching(Watcher()):
        return tree.histograms(classes, Holders(partition, items), Threads(1))
