"""Lists that don't fit in memory, cut into shards: each has the projected rows of a range of labels.

`count_pairs` and `project` are tasks on one part of the database, and a search task loads a `Shard`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from huodist._kernels.search import tails as kernel
from huodist.database.partition import AnyPartition
from huodist.model.arrays import Counts, Flags, offsets_of
from huodist.model.frozen import Frozen
from huodist.model.question import By
from huodist.runtime.threads import Threads
from huodist.search.lists import IndexedLists, allocate, build_lists
from huodist.search.order import ItemCounts, ItemOrder
from huodist.search.projected import StoredTails, Tails, scan_of

if TYPE_CHECKING:
    from huodist.storage.scratch import Scratch, Stored

WEIGHTS: dict[By, np.dtype] = {"occupancy": np.dtype("u4"), "utility": np.dtype("i8"), "support": np.dtype("V0")}

_WORK_PER_CELL = 40


class Pairs(NamedTuple):
    """The counts of pairs of labels in some rows. `add_pairs` adds those of several parts."""

    counts: np.ndarray  # by slot, as `kernels/search/tails.pyx` says
    tails: Counts  # by label: the cells in its tails


class Projection(NamedTuple):
    """The projected rows that one part of the database has stored for some shards."""

    pieces: Sequence["Stored"]  # of `Tails`, by shard
    cells: Counts  # by shard
    root: Counts


class Shard(Frozen, eq=False):
    order: ItemOrder
    labels: range
    pieces: Sequence["Stored"]
    cells: int  # in the pieces
    root: Counts

    @property
    def least_budget(self) -> int:
        """The work of a task that is worth loading the shard for."""
        return _WORK_PER_CELL * self.cells

    def load(self) -> IndexedLists:
        """The third step to the lists: index the pieces."""
        order, supports = self.order, np.zeros_like(self.order.supports)
        supports[self.labels.start : self.labels.stop] = order.supports[self.labels.start : self.labels.stop]
        starts = offsets_of(supports).astype(np.uint32)
        cells, entries = allocate(order.by, self.cells + int(starts[-1]), int(starts[-1]))
        cursors, reach, end = starts.copy(), np.zeros(len(supports), np.int64), 0
        for piece in self.pieces:
            labels, weights = piece.load()
            end = kernel.index(order.by, labels, weights, cells, end, entries, cursors, reach)
        arrays = cells, entries, starts, reach, self.root
        return IndexedLists(order.items, order.first, order.prefix, order.transactions, self.labels, *arrays)


def label_type(order: ItemOrder) -> np.dtype:
    return np.dtype(np.uint16 if len(order.items) <= 2**16 else np.int32)


def count_pairs(order: ItemOrder, slots: int, parts: Sequence[AnyPartition | StoredTails]) -> Pairs:
    counts, tails = np.zeros(slots, np.uint32), np.zeros(len(order.items), np.int64)
    for part in parts:
        lists = _lists_of(replace(order, by="support"), part)
        tails += kernel.count_pairs(lists.cells, lists.entries, lists.starts, counts)
    return Pairs(counts, tails)


def add_pairs(first: Pairs, second: Pairs) -> Pairs:
    """Add the counts. One that would overflow 32 bits stays at the highest value."""
    counts = first.counts + second.counts
    return Pairs(np.where(counts < first.counts, np.uint32(2**32 - 1), counts), first.tails + second.tails)


def projected_cells(order: ItemOrder, pairs: Pairs, frequent: Flags) -> Counts:
    """By label: at most how many cells its projected rows have. It is exact unless slots are shared."""
    labels = np.arange(len(order.items))
    running = np.append(0, np.cumsum(pairs.counts * frequent, dtype=np.float64))
    rounds, slots = np.divmod(labels * (labels - 1) // 2 + np.stack([labels > 0, labels]), len(frequent))
    before, after = rounds * running[-1] + running[slots]
    return order.supports + np.minimum(pairs.tails, after - before).astype(np.int64)


def project(
    order: ItemOrder,
    frequent: Flags,
    shards: Sequence[range],
    scratch: "Scratch",
    name: str,
    part: AnyPartition | StoredTails,
) -> Projection:
    """The second step: store the part's projected rows for each of these neighbouring shards."""
    # No row of these shards has a higher label.
    end = shards[-1].stop
    labels = np.where(order.labels < end, order.labels, np.int32(-1))
    lists = _lists_of(replace(order, items=order.items[:end], codes=order.codes[: end - 1], labels=labels), part)
    sizes = []

    def pieces() -> Iterator[Tails]:
        for shard in shards:
            room = 1 + int(lists.entries["tail"][lists.starts[shard.start] : lists.starts[shard.stop]].sum())
            labels, weights = np.empty(room, label_type(order)), np.empty(room * WEIGHTS[order.by].itemsize, np.uint8)
            rows = lists.cells, lists.entries, lists.starts, shard.start, shard.stop
            sizes.append(kernel.project(order.by, *rows, frequent.view(np.uint8), labels, weights))
            kept = weights[: sizes[-1] * WEIGHTS[order.by].itemsize]
            yield Tails(labels[: sizes[-1]], kept.view(WEIGHTS[order.by]) if len(kept) else kept)

    return Projection(scratch.put_each(name, pieces()), np.array(sizes), lists.root)


def _lists_of(order: ItemOrder, part: AnyPartition | StoredTails) -> IndexedLists:
    scan = scan_of(part, order.scale)
    supports = scan.supports(len(order.labels))
    return build_lists(order, [lambda: scan], [ItemCounts(len(scan), supports, supports)], Threads(1))
