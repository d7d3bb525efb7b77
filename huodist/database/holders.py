"""Which transactions of a partition hold which item."""

import threading

import numpy as np

from huodist._kernels.database.summing import count_items
from huodist._kernels.measures.holders import list_holders, sum_transactions
from huodist._kernels.measures.table import HolderTable
from huodist.database.partition import Partition
from huodist.model.arrays import Counts, Flags, Floats, offsets_of


class Holders:
    """For each item, the list of the transactions that hold it. Threads can share it.

    The lists are indexed by label, and `items` gives the item code of each label.
    """

    def __init__(self, partition: Partition, items: Counts) -> None:
        self.partition, self._items = partition, items
        self.supports: Counts = count_items(partition.items, len(items))[items]
        self._listed: Flags = np.zeros(len(items), np.bool_)
        self._lists = np.zeros(len(items) + 1, np.int64), np.empty(0, np.uint32)
        self._totals: Floats = np.empty(0)
        self._lock = threading.Lock()

    def lists(self, wanted: Flags) -> tuple[Counts, np.ndarray]:
        """The offsets of each label's list, and the lists end to end. At least the wanted labels are filled in.

        The first call lists only the wanted labels. If a later call wants others, one more scan lists them all.
        """
        with self._lock:
            if (wanted & ~self._listed).any():
                listed = wanted | self._listed.any()
                starts = offsets_of(self.supports * listed)
                lists, places = np.empty(starts[-1], np.uint32), np.empty(len(listed), np.int64)
                places[self._items] = np.where(listed, starts[:-1], -1)
                list_holders(self.partition.offsets, self.partition.items, places, lists)
                self._listed, self._lists = listed, (starts, lists)
            return self._lists

    def table(self, scale: float | None, customers: bool) -> HolderTable:
        """An empty `HolderTable` for one thread. With a scale, the table also works out its rows' weights."""
        rows, nothing = self.partition, np.empty(0)
        buyers = rows.customers if customers and rows.customers is not None else np.empty(0, np.int32)
        values, unlisted = rows.values if scale else nothing, nothing if rows.unlisted is None else rows.unlisted
        signed = bool(scale) and rows.signed
        with self._lock:
            if scale and not len(self._totals):
                stated = rows.stated_totals
                self._totals = stated if len(stated) else sum_transactions(rows.offsets, values, unlisted)
        amounts = values, unlisted, self._totals
        return HolderTable(rows.offsets, rows.items, *amounts, signed, buyers, self._items, scale or 1.0)
