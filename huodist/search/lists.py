"""The GUO-ILs: transactions that are projected onto the order, and then indexed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from huodist._kernels.search import lists as kernel
from huodist.model.arrays import Codes, Counts, offsets_of
from huodist.model.frozen import Frozen
from huodist.model.question import By
from huodist.runtime.runner import Runner
from huodist.search.order import BASE, Census, Order

MOST_CELLS = 2**32 - 2**20  # an entry holds its cell's position in 32 bits
_SPACING = 16  # entries between the tasks' spare ones, so that no two share a cache line


class MergedRows(NamedTuple):
    """As `kernels/search/levels.pxd` says."""

    masks: np.ndarray
    counts: Codes
    bases: Counts
    reach: Counts
    columns: Counts


class Lists(Frozen, eq=False):
    """Rows of cells and the entries of some labels, laid out as `kernels/search/layout.pxd` says."""

    items: Codes  # by label
    first: int  # the lowest label that is not perfect
    prefix: Codes
    transactions: int
    labels: range  # those that have their lists here: all that are not perfect, or the ones of a shard
    cells: np.ndarray
    entries: np.ndarray
    starts: np.ndarray  # by label: where its entries start
    reach: Counts  # by label: sumUO + sumRUO
    root: Counts  # the summed weight of the prefix, and then of each perfect label
    merged: MergedRows | None = None  # in the place of the cells and the entries

    least_budget = 0  # of a task: see `Shard`

    def load(self) -> "Lists":
        return self


def build_lists(
    order: Order, scans: Sequence[Callable[[], kernel.Scan]], censuses: Sequence[Census], threads: Runner
) -> Lists:
    """The paper's second scan. Each part writes its own stretch of the cells, and its own stretch of each list."""
    sizes = np.array([np.append(_SPACING, census.supports[order.codes]) for census in censuses])
    starts = offsets_of(sizes.sum(axis=0))
    ends = starts[:-1] + np.cumsum(sizes, axis=0)
    ends[:, BASE] -= 1
    cell_starts = offsets_of(sizes[:, 1:].sum(axis=1) + [census.transactions for census in censuses]).tolist()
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
    return Lists(order.items, order.first, order.prefix, order.transactions, labels, *arrays)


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
