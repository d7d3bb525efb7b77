"""Merging the equal transactions of dense data.

With few frequent items there are few distinct rows. They are quicker to walk than the transactions, and they can
fit in memory when the transactions don't.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from huodist._kernels.search.merger import Merger
from huodist.database.partition import AnyPartition
from huodist.model.arrays import offsets_of
from huodist.runtime.folding import fold
from huodist.runtime.runner import Runner
from huodist.search.lists import IndexedLists, MergedRows, allocate
from huodist.search.order import BASE, ItemOrder
from huodist.search.projected import StoredTails, scan_of

MOST_CANDIDATES = 64  # the bits of a mask
_FEWEST = 256  # with fewer transactions, merging costs more than it saves
_FEW_ROWS = 1 << 14
_FILL = 4  # merging pays if the average row has at least one in this many of the items

Distinct = tuple[np.ndarray, np.ndarray, np.ndarray]  # as `Merger.rows` gives them


def distinct_rows(
    order: ItemOrder, parts: Sequence[AnyPartition | StoredTails], room: int, runner: Runner
) -> Distinct | None:
    """The rows by ascending mask, or None if they would take more bytes than this."""
    most = min(room // _row_bytes(order), order.transactions)
    shares = [parts[at :: runner.cores] for at in range(min(runner.cores, len(parts)))]
    rows = fold(runner, "merge", partial(_merged, order, most), shares, partial(_both, order, most))
    if rows is None:
        return None
    ascending = np.argsort(rows[0])
    return rows[0][ascending], rows[1][ascending], rows[2][ascending]


def distinct_in_memory(
    order: ItemOrder, parts: Sequence[AnyPartition | StoredTails], threads: Runner
) -> Distinct | None:
    """The distinct rows, or None if they would slow the walk. Each child reads them all, so they must be few."""
    if order.transactions < _FEWEST or order.cells * _FILL < order.transactions * len(order.items):
        return None
    return distinct_rows(order, parts, max(_FEW_ROWS, order.transactions // 8) * _row_bytes(order), threads)


def merged_lists(order: ItemOrder, rows: Distinct) -> IndexedLists:
    masks, counts, weights = rows
    if order.by == "support":
        weights = np.zeros((len(masks), 1), np.int64)
    bases, columns = weights[:, BASE].copy(), weights[:, 1:].copy()
    merged = MergedRows(masks, counts, bases, bases + columns.sum(axis=1, where=columns > 0), columns)
    root = np.resize(weights[:, : order.first].sum(axis=0), order.first)
    arrays = *allocate(order.by, 0, 0), offsets_of(order.supports).astype(np.uint32), order.supports, root
    labels = range(order.first, len(order.items))
    return IndexedLists(order.items, order.first, order.prefix, order.transactions, labels, *arrays, merged)


def _row_bytes(order: ItemOrder) -> int:
    return 8 * _columns(order) + 32


def _columns(order: ItemOrder) -> int:
    """The weights in a row: the base, and the labels padded to a multiple of 4, since the walk adds 4 at a time."""
    return 0 if order.by == "support" else 1 + (len(order.items) + 2) // 4 * 4


def _merged(order: ItemOrder, most: int, parts: Sequence[AnyPartition | StoredTails]) -> Distinct | None:
    merger = Merger(most, order.first, _columns(order))
    for part in parts:
        scan = scan_of(part, order.scale)
        count = int(scan.supports(len(order.labels))[order.codes].sum()) + len(scan)
        cells, _ = allocate(order.by, count, 0)
        scan.revise(order.by, order.labels, len(order.items), cells)
        if not merger.add_cells(order.by, cells, count):
            return None
    return merger.rows()


def _both(order: ItemOrder, most: int, first: Distinct | None, second: Distinct | None) -> Distinct | None:
    merger = Merger(most, order.first, _columns(order))
    return merger.rows() if first and second and merger.add_rows(*first) and merger.add_rows(*second) else None
