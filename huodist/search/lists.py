"""The GUO-ILs: the paper's first scan and its order of the items, the projected transactions, and their index."""

from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from huodist._kernels.search import lists as kernel
from huodist._kernels.search.lists import Scan
from huodist.database.items import conflict
from huodist.database.partition import AnyPartition
from huodist.database.segments import Scope
from huodist.database.transactions import Transactions
from huodist.errors import RunError
from huodist.model.arrays import Codes, Counts, offsets_of
from huodist.model.frozen import Frozen
from huodist.model.patterns import By, Question
from huodist.runtime.memory import FIXED_MEMORY
from huodist.runtime.runner import Runner

if TYPE_CHECKING:
    from huodist.runtime.storage.stored import Stored


# ----------------------------------------------------------------------------------------------------------------------
# The rows that a search starts from: the transactions that hold its prefix.

_ENTRIES_PER_TASK = 100_000


class Tails(NamedTuple):
    """The projected rows of some items, from one part of the data. `kernels/search/tails.pyx` has the layout."""

    labels: np.ndarray
    weights: np.ndarray  # empty in a search by support


class StoredTails(Frozen):
    """The projected rows of a single item, which is the highest label of each."""

    pieces: Sequence["Stored"]

    def scan(self) -> Scan:
        pieces: list[Tails] = [piece.load() for piece in self.pieces]
        labels = np.concatenate([piece.labels for piece in pieces], dtype=np.int32)
        weights = np.concatenate([piece.weights for piece in pieces], dtype=np.int64)
        offsets = np.append(np.flatnonzero(labels == labels.max(initial=0)), len(labels))
        return Scan(offsets, labels, weights, np.empty(0), 1.0)


class ProjectedDatabase(Frozen, eq=False):
    """The rows that hold a prefix. Their codes are item codes, or in an item's tails the labels of the level above."""

    # Calling it can take a pass, which a resumed job may skip.
    parts: Callable[[], Sequence[AnyPartition | StoredTails]]
    entries: int  # an upper bound
    items: Codes  # by code: the item
    base: tuple[int, ...]  # the codes that are in every row, as they belong to the prefix
    excluded: tuple[int, ...]
    prefix: tuple[int, ...]  # as items
    scale: float  # turns a value into a whole utility

    @staticmethod
    def of(scope: Scope, question: Question, entries_per_part: int) -> "ProjectedDatabase":
        """The scope's rows that hold the included items.

        Partitions in memory are cut to about `entries_per_part` entries, so that several threads can work on one.
        """
        data, include = scope.data, question.include
        parts = [part.through(methodcaller("holding", include)) if include else part for part in data.partitions]
        size = max(entries_per_part, _ENTRIES_PER_TASK)
        parts = [piece for part in parts for piece in part.cut(-(-part.entries // size))]
        items = np.arange(len(data.item_ids), dtype=np.int32)
        scale = scope.scale if question.by == "utility" else 1.0
        entries = sum(part.entries for part in parts)
        return ProjectedDatabase(lambda: parts, entries, items, include, question.exclude, include, scale)


def scan_of(part: AnyPartition | StoredTails, scale: float) -> Scan:
    if isinstance(part, StoredTails):
        return part.scan()
    rows = part.load()
    unlisted = np.empty(0) if rows.unlisted is None else rows.unlisted
    return Scan(rows.offsets, rows.items, rows.values, unlisted, scale, rows.stated_totals)


# ----------------------------------------------------------------------------------------------------------------------
# The first step to the lists: the paper's first scan, and its total order of the items.

MOST_TRANSACTIONS = 2**31 - 1  # the kernels count supports in 32 bits
BASE, _LEFT_OUT = 0, -1


class ItemCounts(NamedTuple):
    """What the first scan finds in some rows. The counts of several parts can be added field by field."""

    transactions: int
    supports: Counts  # by code
    rank: Counts  # by code, the key that orders the items: the TWU in a search by utility, and else the support


class ItemOrder(Frozen, eq=False):
    """The items that can be in a pattern. An item's position here is its label.

    From the label `first` up, the items are in the reverse of the paper's total order, so the most frequent is first.
    """

    by: By
    items: Codes
    first: int  # the labels from 1 up to this are perfect: they are in every transaction
    supports: Counts
    codes: Codes  # each label's code in the rows
    labels: Codes  # by code: its label, BASE if it belongs to the prefix, or -1
    prefix: Codes  # the items that are the base of every row
    transactions: int
    scale: float

    @property
    def cells(self) -> int:
        """The number of cells in the revised transactions: one for each item, and one for each base."""
        return int(self.supports[1:].sum()) + self.transactions


def count_items(by: By, code_count: int, scale: float, part: AnyPartition | StoredTails) -> ItemCounts:
    scan = scan_of(part, scale)
    supports = scan.supports(code_count)
    return ItemCounts(len(scan), supports, scan.weighted_utilities(code_count) if by == "utility" else supports)


def order_of(
    rows: ProjectedDatabase, counts: ItemCounts, question: Question, unit: float, top: int | None
) -> ItemOrder:
    """Choose and label the items. With `top`, those that can't be in the best `top` patterns are left out."""
    transactions, supports, rank = counts
    if transactions > MOST_TRANSACTIONS:
        raise RunError(
            f"A search takes at most {MOST_TRANSACTIONS:,} transactions, and this one has {transactions:,}. "
            "Mine a part of the data with --where, or each part with --per."
        )
    keep = (supports >= question.min_support) & (len(rows.prefix) < question.max_length)
    if question.by == "utility":
        keep &= rank / unit >= question.min_score
    keep[[*rows.base, *rows.excluded]] = False
    if (extents := question.extents) is not None:
        for item in rows.prefix:
            keep &= ~conflict(extents, item, rows.items)
    if question.by == "support" and top and top < keep.sum() and question.min_length <= len(rows.prefix) + 1:
        keep &= supports >= np.partition(supports[keep], -top)[-top]
    codes = np.flatnonzero(keep)[::-1]
    perfect = supports[codes] == transactions
    if extents is not None:  # a family takes any of its perfect items, so they must conflict with no other
        perfect[perfect] = [conflict(extents, it, rows.items[codes]).sum() == 1 for it in rows.items[codes[perfect]]]
    codes = codes[np.argsort(np.where(perfect, np.iinfo(np.int64).min, -rank[codes]), kind="stable")]
    labels = np.full(len(supports), _LEFT_OUT, np.int32)
    labels[codes], labels[list(rows.base)] = np.arange(1, len(codes) + 1), BASE
    return ItemOrder(
        by=question.by,
        items=np.concatenate([[0], rows.items[codes]], dtype=np.int32),
        first=1 + int(perfect.sum()),
        supports=np.concatenate([[0], supports[codes]]),
        codes=codes.astype(np.int32),
        labels=labels,
        prefix=np.array(rows.prefix, np.int32),
        transactions=transactions,
        scale=rows.scale,
    )


# ----------------------------------------------------------------------------------------------------------------------
# The GUO-ILs: transactions that are projected onto the order, and then indexed.

MOST_CELLS = 2**32 - 2**20  # an entry holds its cell's position in 32 bits
_SPACING = 16  # the gap in entries between the tasks' spare entries, so that no two share a cache line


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
    merged: MergedRows | None = None  # on dense data, these replace the cells and the entries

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
    """The approximate number of bytes that lists with this many cells take."""
    return cells * (kernel.CELLS[by].itemsize + kernel.ENTRY.itemsize)


def allocate(by: By, cells: int, entries: int) -> tuple[np.ndarray, np.ndarray]:
    assert cells + kernel.SPARE_CELLS <= 2**32
    spare = kernel.SPARE_CELLS
    arrays = np.empty(cells + spare, kernel.CELLS[by]), np.empty(entries + spare, kernel.ENTRY)
    for array in arrays:
        array[-spare:] = 0
    return arrays


# ----------------------------------------------------------------------------------------------------------------------
# How large the pieces of a search may be, for the memory that it has.

MINOR_ENTRIES = 100_000  # a search with fewer entries ends before its tasks could reach a worker

_BYTES_AN_ENTRY = 16  # of a partition in memory
_SHARD_CELLS = 2**24  # a larger shard saves nothing
_MOST_SLOTS = 2**24
# A label's rows are in the shard, and the walk copies them twice and indexes them again.
_COPIES = 3


class Sizes(Frozen):
    """The limits on the pieces of a search. A job stores them, since its tasks depend on them."""

    whole: int  # the most cells of lists that the driver builds in one piece
    label: int  # the most cells of one label's projected rows. A larger one is split by a second item.
    shard: int  # about the cells in a shard
    slots: int  # the most counters of pairs; a power of two
    part: int  # about the entries that a task projects

    @staticmethod
    def of(data: Transactions, by: By, runner: Runner) -> "Sizes":
        held = (data.entries - data.entries_to_load) * _BYTES_AN_ENTRY
        driver = max(runner.local.memory - FIXED_MEMORY - held, runner.local.memory // 8)
        worker = max(runner.memory - FIXED_MEMORY, runner.memory // 8)
        thread = (worker if runner.client else driver) // runner.threads
        label = min(thread // bytes_of(by, _COPIES), MOST_CELLS // 2)
        # Only a search of stored data must keep within a limit, so only it sets room aside for each thread's CUO-ILs.
        whole = min(driver // bytes_of(by, 1 + runner.local.cores * bool(data.entries_to_load)), MOST_CELLS)
        if data.runner_for(runner).client:  # then no line passes through the driver
            whole = min(whole, MINOR_ENTRIES)
        slots = min(1 << (thread // 32).bit_length() - 1, _MOST_SLOTS)
        cells = data.entries + len(data)
        if whole >= cells:  # then the other sizes are never used, and any machine that holds the lists can resume
            return Sizes(cells, 0, 0, 0, 0)
        return Sizes(whole, label, min(label, _SHARD_CELLS), slots, min(label // 2, 2**21))

    def fit(self, limits: "Sizes") -> bool:
        """Whether pieces of these sizes can be worked on within those limits, which they may exceed by half."""
        return self.whole <= 1.5 * limits.whole and (self.label <= 1.5 * limits.label or not limits.label)
