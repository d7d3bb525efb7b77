"""The GUO-ILs: transactions that are projected onto the order, and then indexed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from huodist._kernels.search import lists as kernel
from huodist.model.arrays import Codes, Counts, offsets_of
from huodist.model.frozen import Frozen
from huodist.model.question import By
from huodist.runtime.runner import Runner
from huodist.search.order import BASE, ItemCounts, ItemOrder

MOST_CELLS = 2**32 - 2**20  # an entry holds its cell's position in 32 bits
_SPACING = 16  # entries between the tasks' spare ones, so that no two share a cache line


class MergedRows(NamedTuple):
    """Transactions with the same candidates, merged into one row each. `kernels/search/levels.pxd` has the layout."""

    masks: np.ndarray
    counts: Codes
    bases: Counts
    reach: Counts
    columns: Counts


class IndexedLists(Frozen, eq=False):
    """The paper's GUO-ILs, for all items or for those of a shard. `kernels/search/layout.pxd` has the layout."""

    items: Codes  # by label
    first: int  # the lowest label that is not perfect
    prefix: Codes
    transactions: int
    labels: range  # the labels that have a list here: all that are not perfect, or those of a shard
    cells: np.ndarray
    entries: np.ndarray
    starts: np.ndarray  # by label: where its entries start
    reach: Counts  # by label: sumUO + sumRUO
    root: Counts  # the summed weight of the prefix, and then of each perfect label
    merged: MergedRows | None = None  # in the place of the cells and the entries

    least_budget = 0  # these lists need no loading, so a task of any size is worth running on them

    def load(self) -> "IndexedLists":
        return self


def build_lists(
    order: ItemOrder, scans: Sequence[Callable[[], kernel.Scan]], counts: Sequence[ItemCounts], threads: Runner
) -> IndexedLists:
    """The paper's second scan. Each part writes its own stretch of the cells, and its own stretch of each list."""
    sizes = np.array([np.append(_SPACING, each.supports[order.codes]) for each in counts])
    starts = offsets_of(sizes.sum(axis=0))
    ends = starts[:-1] + np.cumsum(sizes, axis=0)
    ends[:, BASE] -= 1
    cell_starts = offsets_of(sizes[:, 1:].sum(axis=1) + [each.transactions for each in counts]).tolist()
    cells, entries = allocate(order.by, cell_starts[-1], int(starts[-1]))

    def build(part: int) -> tuple[int, Counts]:
        start, stop = cell_starts[part : part + 2]
        prefix_weight = scans[part]().revise(order.by, order.labels, len(order.items), cells[start:])
        return prefix_weight, kernel.index(order.by, cells, start, stop, entries, ends[part].astype(np.uint32))

    prefix_weights, reaches = zip(*threads.map("build", build, range(len(scans))), strict=True)
    root = np.zeros(order.first, np.int64)
    root[BASE] = sum(prefix_weights)
    for label in range(1, order.first) if order.by != "support" else ():
        root[label] = cells["weight"][entries["position"][starts[label] : starts[label + 1]]].sum(dtype=np.int64)
    labels = range(order.first, len(order.items))
    arrays = cells, entries, starts.astype(np.uint32), np.sum(reaches, axis=0), root
    return IndexedLists(order.items, order.first, order.prefix, order.transactions, labels, *arrays)


def bytes_of(by: By, cells: int) -> int:
    """About what lists with so many cells take."""
    return cells * (kernel.CELLS[by].itemsize + kernel.ENTRY.itemsize)


def allocate(by: By, cells: int, entries: int) -> tuple[np.ndarray, np.ndarray]:
    assert cells <= MOST_CELLS
    spare = kernel.SPARE_CELLS
    arrays = np.empty(cells + spare, kernel.CELLS[by]), np.empty(entries + spare, kernel.ENTRY)
    for array in arrays:
        array[-spare:] = 0
    return arrays
