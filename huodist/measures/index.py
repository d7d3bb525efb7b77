"""Which transactions of a scope hold which item."""

import threading
from functools import cached_property

import numpy as np

from huodist._kernels.measure import holders
from huodist._kernels.search.lists import Scan
from huodist.database.scope import Scope
from huodist.model.arrays import Codes, Counts, Flags, offsets_of
from huodist.model.patterns import Patterns
from huodist.runtime.runner import Runner

_ENTRIES_PER_TASK = 500_000


class Index:
    """The items by label, rarest first, and the lists of their holders. Threads can share it."""

    def __init__(self, scope: Scope) -> None:
        self.transactions, self._chosen = scope.transactions, scope.chosen
        supports = item_supports(scope)
        self.items: Counts = np.argsort(supports, kind="stable")
        self.supports: Counts = supports[self.items]
        self._labels = np.empty(len(supports), np.int32)
        self._labels[self.items] = np.arange(len(supports))
        self._listed: Flags = np.zeros(len(supports), np.bool_)
        self._lists = np.zeros(len(supports) + 1, np.int64), np.empty(0, np.uint32)
        self._lock = threading.Lock()

    @cached_property
    def customers(self) -> int:
        """One more than the highest code of a customer in the scope."""
        customers = self.transactions.customers
        return 0 if customers is None else int(customers[self._chosen].max(initial=-1)) + 1

    def labels_of(self, patterns: Patterns, threads: Runner) -> Codes:
        """In the place of each pattern's items, their ascending labels."""
        labels = np.empty_like(patterns.items)
        count = min(threads.cores, 1 + len(labels) // _ENTRIES_PER_TASK)
        cuts = np.linspace(0, len(patterns.offsets) - 1, count + 1).astype(np.int64)

        def relabel(task: int) -> None:
            offsets = patterns.offsets[cuts[task] : cuts[task + 1] + 1]
            holders.relabel(offsets, patterns.items, self._labels, labels)

        threads.map("measure", relabel, range(count))
        return labels

    def lists(self, wanted: Flags) -> tuple[Counts, np.ndarray]:
        """Where each label's holders start, and the holders, for at least the wanted labels.

        One call lists only what it needs. Calls that go on needing more get all, in one more scan.
        """
        with self._lock:
            if (wanted & ~self._listed).any():
                listed = wanted | self._listed.any()
                starts = offsets_of(self.supports * listed)
                lists = np.empty(starts[-1], np.uint32)
                places = np.where(listed, starts[:-1], -1)[self._labels]
                holders.list_holders(self.transactions, self._chosen, places, lists)
                self._listed, self._lists = listed, (starts, lists)
            return self._lists


def item_supports(scope: Scope) -> Counts:
    """By item code: how many of the scope's transactions hold it."""
    return Scan(scope.transactions, scope.chosen, 1.0).supports(len(scope.transactions.item_ids))
