"""Building the lists from the transactions, in shards and waves where they don't fit in memory at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial, reduce
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from huodist._kernels.search import tails as kernel
from huodist._kernels.search.merger import Merger
from huodist.database.partition import AnyPartition
from huodist.database.segments import Scope
from huodist.model.arrays import Counts, Flags, offsets_of
from huodist.model.frozen import Frozen
from huodist.model.patterns import By, Question
from huodist.runtime.memory import release_memory
from huodist.runtime.runner import Runner, add_each, fold
from huodist.runtime.threads import Threads
from huodist.search.lists import (
    BASE,
    IndexedLists,
    ItemCounts,
    ItemOrder,
    MergedRows,
    ProjectedDatabase,
    Sizes,
    StoredTails,
    Tails,
    allocate,
    build_lists,
    bytes_of,
    count_items,
    order_of,
    scan_of,
)

if TYPE_CHECKING:
    from huodist.runtime.storage.scratch import Scratch
    from huodist.runtime.storage.stored import Stored


# ----------------------------------------------------------------------------------------------------------------------
# Merging the equal transactions of dense data.
#
# With few frequent items there are few distinct rows. They are quicker to walk than the transactions, and they can
# fit in memory when the transactions don't.

MOST_CANDIDATES = 64  # the bits of a mask
_FEWEST = 256  # with fewer transactions, merging costs more than it saves
_FEW_ROWS = 1 << 14
_FILL = 4  # merging pays if the average row has at least one in this many of the items

Distinct = tuple[np.ndarray, np.ndarray, np.ndarray]  # as `Merger.rows` gives them


def distinct_rows(
    order: ItemOrder, parts: Sequence[AnyPartition | StoredTails], room: int, runner: Runner
) -> Distinct | None:
    """The distinct rows by ascending mask, or None if they would take more than `room` bytes."""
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


# ----------------------------------------------------------------------------------------------------------------------
# Lists that don't fit in memory, cut into shards: each has the projected rows of a range of labels.
#
# `count_pairs` and `project` are tasks on one part of the database, and a search task loads a `Shard`.

WEIGHTS: dict[By, np.dtype] = {"occupancy": np.dtype("u4"), "utility": np.dtype("i8"), "support": np.dtype("V0")}

_WORK_PER_CELL = 40


class PairCounts(NamedTuple):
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
        """The least work for which a task is worth loading the shard."""
        return _WORK_PER_CELL * self.cells

    def load(self) -> IndexedLists:
        """Load the pieces and index them, which is the last step to the lists."""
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


def count_pairs(order: ItemOrder, slots: int, parts: Sequence[AnyPartition | StoredTails]) -> PairCounts:
    counts, tails = np.zeros(slots, np.uint32), np.zeros(len(order.items), np.int64)
    for part in parts:
        lists = _lists_of(replace(order, by="support"), part)
        tails += kernel.count_pairs(lists.cells, lists.entries, lists.starts, counts)
    return PairCounts(counts, tails)


def add_pairs(first: PairCounts, second: PairCounts) -> PairCounts:
    """Add the counts. One that would overflow 32 bits stays at the highest value."""
    counts = first.counts + second.counts
    return PairCounts(np.where(counts < first.counts, np.uint32(2**32 - 1), counts), first.tails + second.tails)


def projected_cells(order: ItemOrder, pairs: PairCounts, frequent: Flags) -> Counts:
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
    """Store the part's projected rows for each of these neighbouring shards."""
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


# ----------------------------------------------------------------------------------------------------------------------
# From transactions to lists: order, project, index.
#
# Lists that fit are built whole, by the driver. Others are cut into shards, which the workers project into scratch
# space, a wave of shards at a time so that the space is bounded. A label whose rows are too many for a shard becomes
# a projected database of its own, and goes through the same steps.

_SCRATCH_BYTES = 18  # the scratch space of a wave, for each entry of the database. Deeper waves take a third of that.


class Wave(Frozen, eq=False):
    """The shards that are in scratch space at the same time, or else the whole lists."""

    name: str  # the same in every run of a search with the same sizes
    shards: Callable[[], Sequence[IndexedLists | Shard]]  # the first call projects them
    progress: tuple[float, float] = (0.0, 1.0)  # the fraction of the search that is done at its start and at its end


class Waves:
    """The lists of a search, one wave after another. It can be iterated more than once."""

    def __init__(
        self, scope: Scope, question: Question, runner: Runner, top: int | None, sizes: Sizes, merging: bool
    ) -> None:
        self._merging = merging
        self._scope, self._question, self._top, self._sizes = scope, question, top, sizes
        self._searcher, self._runner = runner, scope.data.runner_for(runner)
        self.unit = scope.unit if question.by == "utility" else 1.0
        self._kept: list[Wave] | None = None

    def __iter__(self) -> Iterator[Wave]:
        if self._kept is not None:
            return iter(self._kept)
        data = self._scope.data
        threads, fits = self._runner.local.cores, data.entries + len(data) <= self._sizes.whole
        size = -(-data.entries // threads) if fits else self._sizes.part
        return self._waves(ProjectedDatabase.of(self._scope, self._question, size), _SCRATCH_BYTES, (0.0, 1.0))

    def _waves(self, rows: ProjectedDatabase, bytes_an_entry: float, progress: tuple[float, float]) -> Iterator[Wave]:
        question, outermost = self._question, bytes_an_entry == _SCRATCH_BYTES
        count = partial(count_items, question.by, len(rows.items), rows.scale)
        threads = self._runner.local  # the closures must not refer to `self`, whose cycle would keep the lists alive
        by_part = cache(lambda: threads.map("support", count, rows.parts()))
        if rows.entries <= self._sizes.whole and outermost:
            total = ItemCounts(*reduce(add_each, by_part()))
        else:
            total = ItemCounts(
                *self._once(rows, "census", lambda: fold(self._runner, "support", count, rows.parts(), add_each))
            )
        if total.transactions < question.min_support:
            return
        order = order_of(rows, total, question, self.unit, self._top)
        fits = order.cells <= self._sizes.whole
        if merged := self._merged(rows, order, fits and outermost):
            wave = Wave(f"{rows.prefix} merged", lambda: merged, progress)
            self._kept = [wave] if fits and outermost else None
            yield wave
            return
        if not fits:
            yield from self._sharded(rows, order, bytes_an_entry, progress)
            return

        def whole() -> list[IndexedLists]:
            scans = [partial(scan_of, part, rows.scale) for part in rows.parts()]
            return [build_lists(order, scans, by_part(), threads)]

        wave = Wave(f"{rows.prefix}", cache(whole), progress)
        self._kept = [wave] if outermost else None
        yield wave

    def _merged(self, rows: ProjectedDatabase, order: ItemOrder, in_memory: bool) -> list[IndexedLists]:
        """The lists of the distinct rows, or none if there are too many items or rows."""
        if not self._merging or len(order.items) - order.first > MOST_CANDIDATES:
            return []
        if in_memory:
            distinct = distinct_in_memory(order, rows.parts(), self._runner.local)
        else:
            room = bytes_of(order.by, self._sizes.label) // 2
            distinct = self._once(rows, "merge", lambda: distinct_rows(order, rows.parts(), room, self._runner))
            release_memory()  # merging has freed many small blocks, which the lists could not reuse
        return [merged_lists(order, distinct)] if distinct else []

    def _sharded(
        self, rows: ProjectedDatabase, order: ItemOrder, bytes_an_entry: float, progress: tuple[float, float]
    ) -> Iterator[Wave]:
        frequent, cells = self._once(rows, "pairs", partial(self._frequent_pairs, rows, order))
        cell_bytes = label_type(order).itemsize + WEIGHTS[order.by].itemsize
        room = max(rows.entries * bytes_an_entry // cell_bytes, self._sizes.shard)
        held = cells + order.supports  # in a shard, each row has a base too
        ranges = _cut(range(order.first, len(order.items)), held, self._sizes.shard)
        groups = [ranges[at.start : at.stop] for at in _cut(range(len(ranges)), _sums(cells, ranges), room)]
        done = progress[0] + (progress[1] - progress[0]) * np.append(0, np.cumsum(cells)) / max(cells.sum(), 1)
        for group in groups:
            name = self._name(rows, f"wave {group[0].start}")
            projected = cache(partial(self._project, rows, order, frequent, group, name))
            large = [
                at for at, labels in enumerate(group) if held[labels.start : labels.stop].sum() > self._sizes.label
            ]
            small = partial(_all_but, large, projected)
            yield Wave(f"{rows.prefix} {group[0].start}", small, (done[group[0].start], done[group[-1].stop]))
            for at in large:
                label = group[at].start
                parts = cache(partial(_as_parts, projected, at, self._sizes.part))
                prefix = (*rows.prefix, int(order.items[label]))
                deeper = ProjectedDatabase(parts, int(cells[label]), order.items, (label,), (), prefix, 1.0)
                yield from self._waves(deeper, _SCRATCH_BYTES / 3, (done[group[-1].stop],) * 2)
            self._scratch.remove(name)

    def _frequent_pairs(self, rows: ProjectedDatabase, order: ItemOrder) -> tuple[Flags, Counts]:
        """Which counters of pairs reach the minimum support, and how many cells each label's projected rows have."""
        if len(rows.prefix) + 1 >= self._question.max_length or order.first == len(order.items):
            return np.zeros(1, np.bool_), order.supports
        slots = min(1 << (len(order.items) ** 2 // 2).bit_length(), self._sizes.slots)
        parts, count = rows.parts(), 2 * self._runner.cores
        shares = [parts[at::count] for at in range(min(count, len(parts)))]
        pairs = fold(self._runner, "pairs", partial(count_pairs, order, slots), shares, add_pairs)
        frequent = pairs.counts >= self._question.min_support
        return frequent, projected_cells(order, pairs, frequent)

    def _project(
        self, rows: ProjectedDatabase, order: ItemOrder, frequent: Flags, group: list[range], name: str
    ) -> list[Shard]:
        task = partial(_project_once, partial(project, order, frequent, group), self._scratch, name)
        done = self._runner.map("project", task, enumerate(rows.parts()))
        release_memory()  # the shards are larger than the pieces that projecting leaves free
        cells, root = reduce(add_each, ((each.cells, each.root) for each in done))
        return [
            Shard(order, labels, [each.pieces[at] for each in done if each.cells[at]], int(cells[at]), root)
            for at, labels in enumerate(group)
        ]

    @cached_property
    def _scratch(self) -> "Scratch":
        from huodist.runtime.storage.scratch import Scratch

        return Scratch.open(self._searcher)

    def _once(self, rows: ProjectedDatabase, what: str, function: Callable[[], Any]) -> Any:
        """The function's value. A job stores it, so that it isn't computed again when the job is resumed."""
        return self._scratch.once(self._name(rows, what), function) if self._searcher.job else function()

    def _name(self, rows: ProjectedDatabase, what: str) -> str:
        import hashlib

        digests = [part.digest for part in self._scope.data.partitions]
        key = f"{digests} {self._question} {self._top} {self._sizes} {rows.prefix} {what}"
        return f"search-{hashlib.sha256(key.encode()).hexdigest()[:24]}"


def _cut(places: range, sizes: Counts, most: float) -> list[range]:
    """Cut the places into one or more ranges whose sizes add up to at most `most`. A larger place stands alone."""
    ends, cuts = np.cumsum(sizes), [places.start]
    while (start := cuts[-1]) < places.stop:
        cuts.append(max(int(np.searchsorted(ends, ends[start] - sizes[start] + most, "right")), start + 1))
    return [range(*pair) for pair in pairwise(cuts)] or [places]


def _sums(cells: Counts, ranges: list[range]) -> Counts:
    return np.array([cells[labels.start : labels.stop].sum() for labels in ranges])


def _all_but(large: list[int], projected: Callable[[], list[Shard]]) -> list[Shard]:
    """The shards, with the large ones emptied. They are not removed, since the last shard also reports the root."""
    return [
        replace(shard, labels=range(shard.labels.stop, shard.labels.stop), pieces=(), cells=0) if at in large else shard
        for at, shard in enumerate(projected())
    ]


def _as_parts(projected: Callable[[], list[Shard]], at: int, entries: int) -> list[StoredTails]:
    shard = projected()[at]
    step = max(len(shard.pieces) * entries // shard.cells, 1)
    return [StoredTails(shard.pieces[start : start + step]) for start in range(0, len(shard.pieces), step)]


def _project_once(project: Callable, scratch: "Scratch", name: str, task: tuple[int, Any]) -> Projection:
    number, part = task
    return scratch.once(f"{name}/{number}", partial(project, scratch, f"{name}/{number}", part), removable=True)
