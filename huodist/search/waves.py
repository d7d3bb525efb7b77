"""From transactions to lists: order, project, index.

Lists that fit are built whole, by the driver. Others are cut into shards, which the workers project into
scratch space, a wave of shards at a time so that the space is bounded. A label whose rows are too many
for a shard becomes a projected database of its own, and goes through the same steps.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial, reduce
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from huodist.database.scope import Scope
from huodist.model.arrays import Counts, Flags
from huodist.model.frozen import Frozen
from huodist.model.question import Question
from huodist.runtime.folding import add_each, fold
from huodist.runtime.memory import release_memory
from huodist.runtime.runner import Runner
from huodist.search import shards
from huodist.search.dense import MOST_CANDIDATES, distinct_in_memory, distinct_rows, merged_lists
from huodist.search.lists import IndexedLists, build_lists, bytes_of
from huodist.search.order import ItemCounts, ItemOrder, count_items, order_of
from huodist.search.projected import ProjectedDatabase, StoredTails, scan_of
from huodist.search.shards import Shard
from huodist.search.sizes import Sizes

if TYPE_CHECKING:
    from huodist.storage.scratch import Scratch

_SCRATCH_BYTES = 18  # of a wave, for each entry of the database. Deeper waves take a third of that.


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
        cell_bytes = shards.label_type(order).itemsize + shards.WEIGHTS[order.by].itemsize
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
        pairs = fold(self._runner, "pairs", partial(shards.count_pairs, order, slots), shares, shards.add_pairs)
        frequent = pairs.counts >= self._question.min_support
        return frequent, shards.projected_cells(order, pairs, frequent)

    def _project(
        self, rows: ProjectedDatabase, order: ItemOrder, frequent: Flags, group: list[range], name: str
    ) -> list[Shard]:
        task = partial(_project_once, partial(shards.project, order, frequent, group), self._scratch, name)
        done = self._runner.map("project", task, enumerate(rows.parts()))
        release_memory()  # the shards are larger than the pieces that projecting leaves free
        cells, root = reduce(add_each, ((each.cells, each.root) for each in done))
        return [
            Shard(order, labels, [each.pieces[at] for each in done if each.cells[at]], int(cells[at]), root)
            for at, labels in enumerate(group)
        ]

    @cached_property
    def _scratch(self) -> "Scratch":
        from huodist.storage.scratch import Scratch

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


def _project_once(project: Callable, scratch: "Scratch", name: str, task: tuple[int, Any]) -> shards.Projection:
    number, part = task
    return scratch.once(f"{name}/{number}", partial(project, scratch, f"{name}/{number}", part), removable=True)
