"""Frequent itemsets with all their subsets, indexed so that any subset's support is one lookup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from huodist._kernels.rules import lattice as kernel
from huodist.database.scope import Scope
from huodist.model.arrays import Codes, Counts, offsets_of
from huodist.model.patterns import Patterns

Runs = tuple[Counts, Codes]  # offsets, and the runs that lie end to end between them


@dataclass(eq=False)
class Lattice:
    """Row 0 is the empty itemset. `kernels/rules/lattice.pxd` explains the keys."""

    itemsets: Patterns
    item_keys: np.ndarray
    slots: np.ndarray
    keys: np.ndarray  # by row

    @staticmethod
    def of(blocks: Sequence[Patterns], scope: Scope) -> "Lattice":
        """The blocks have no itemset twice, and between them every subset of each."""
        everything = np.array([len(scope.data)])
        empty = Patterns(np.zeros(2, np.int64), np.empty(0, np.int32), everything, np.zeros(1))
        itemsets = Patterns.join([empty, *blocks])
        for seed in count():
            item_keys = np.random.PCG64(seed).random_raw(len(scope.data.item_ids) + 1)
            slots = np.zeros(2 << len(itemsets).bit_length(), kernel.SLOT)
            lattice = Lattice(itemsets, item_keys, slots, kernel.keys(item_keys, itemsets.offsets, itemsets.items))
            if kernel.fill(lattice.arrays):
                break
        return lattice

    @property
    def arrays(self) -> kernel.Itemsets:
        """As the kernels take it."""
        itemsets = self.itemsets
        return kernel.Itemsets(
            itemsets.offsets, itemsets.items, itemsets.support, self.keys, self.item_keys, self.slots
        )

    @property
    def transactions(self) -> int:
        return int(self.itemsets.support[0])

    def flags(self, items: Iterable[int]) -> np.ndarray:
        """By item code: 1 for these items."""
        flags = np.zeros(len(self.item_keys), np.uint8)
        flags[list(items)] = 1
        return flags

    def rows_of(self, *parts: Runs) -> Codes:
        """The row of each itemset, or -1. An itemset has one run of items in each part."""
        return kernel.rows(self.arrays, np.bitwise_xor.reduce([kernel.keys(self.item_keys, *part) for part in parts]))

    def holding_any(self, items: Iterable[int]) -> np.ndarray:
        """By row: whether the itemset has one of these items."""
        return np.diff(offsets_of(self.flags(items)[self.itemsets.items])[self.itemsets.offsets]) > 0

    def supersets(self) -> Runs:
        """By row: the rows with one item more, the most frequent first."""
        order = np.argsort(-self.itemsets.support)
        return kernel.invert(self.itemsets.offsets, kernel.subsets(self.arrays), order, len(order))
