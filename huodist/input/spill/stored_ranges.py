"""Ranges of lines in scratch space, each of which is a task on a thread or a worker."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, takewhile
from typing import Any

import numpy as np

from huodist.database import stored_partition
from huodist.database.partition import AnyPartition, Partition
from huodist.input.group.catalogue import Codebook
from huodist.input.group.entries import Mapper
from huodist.input.group.grouping import Draft
from huodist.input.group.ranges import HeldDraft, Ranges
from huodist.input.lines.block import Lines
from huodist.input.spill.capacity import most_trades, ranges_a_task
from huodist.input.spill.chunks import Chunk
from huodist.input.spill.dealing import RangePiece, RangeSorter
from huodist.input.spill.read_space import ReadSpace
from huodist.model.arrays import narrowed
from huodist.model.frozen import Frozen
from huodist.runtime.memory import release_memory
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop, Value
from huodist.storage.scratch import Stored


class StoredDraft(Frozen):
    stored: Stored

    def load(self) -> Draft:
        """The draft with writable arrays, since finishing works in place."""
        draft = self.stored.load()
        partition = stored_partition.unpacked(draft.partition)
        arrays = {name: getattr(partition, name) for name in ("offsets", "items", "values", "unlisted")}
        writable = {name: np.require(array, requirements="W") for name, array in arrays.items() if array is not None}
        return replace(draft, partition=replace(partition, **writable), quantities=draft.quantities.astype(np.float64))


class StoredRanges(Ranges):
    """Making it sorts the chunks into ranges. `names` are the columns of the transaction's id."""

    def __init__(
        self, chunks: Sequence[Chunk], names: Sequence[str], codebook: Codebook, space: ReadSpace, runner: Runner
    ) -> None:
        self.codebook, self.scratch, self._space, self._runner = codebook, space.scratch, space, runner
        rows = accumulate((chunk.stats.rows for chunk in chunks), initial=0)
        before = [None if names else count for chunk, count in zip(chunks, rows, strict=False) if chunk.stats.size]
        chunks = [chunk for chunk in chunks if chunk.stats.size]
        self.lines = total = sum(chunk.stats.size for chunk in chunks)
        self.most_trades = most_trades(runner)
        size = space.once("size", partial(space.range_lines_of, total, runner.cores))  # a resumed job keeps it
        self._sorter, spans = RangeSorter.of(chunks, before, names, codebook, -(-total // size))
        self.id_examples = tuple(key_type.examples for key_type in self._sorter.key_types)

        self._pieces: list[list[RangePiece]] = [[] for _ in range(len(self._sorter.splitters))]
        self._names: list[set[str]] = [set() for _ in self._pieces]  # of the files that each range loads
        self._lines = np.zeros(len(self._pieces), np.int64)  # an upper bound for each range
        pieces = [RangePiece(chunk.stored, count) for chunk, count in zip(chunks, before, strict=True)]
        release_memory()
        self._place(chunks, pieces, spans, size)
        self.most_lines = int(self._lines.max())

    def once(self, name: str, function: Callable[[], Value]) -> Value:
        return self._space.once(name, function)

    def of_lines(self, name: str, function: Callable[[list[Lines], Mapper], Value]) -> list[Value]:
        return self._run(name, partial(_of_lines, self._sorter, function), self._pieces)

    def group(
        self, function: Callable[[list[Lines], Mapper], tuple[Draft | Partition, Value]]
    ) -> list[tuple[Any, Value]]:
        work = partial(_storing, self._space, partial(_of_lines, self._sorter, function))
        values = self._run("group", work, self._pieces, self._names)
        self._space.remove("lines")
        return values

    def of_drafts(self, function: Callable[[Draft], Value], drafts: Sequence[HeldDraft]) -> list[Value]:
        return self._runner.map("returns", partial(_of_draft, function, 0), [(draft,) for draft in drafts])

    def finish(
        self, function: Callable[[Draft, Any], tuple[Partition, Value]], drafts: Sequence[HeldDraft], extras: Sequence
    ) -> list[tuple[AnyPartition, Value]]:
        work = partial(_storing, self._space, partial(_of_draft, function))
        names = [{f"drafts/{number}"} for number in range(len(drafts))]
        return self._run("finish", work, list(zip(drafts, extras, strict=True)), names)

    def _place(self, chunks: Sequence[Chunk], pieces: Sequence[RangePiece], spans: np.ndarray, size: int) -> None:
        """Give each range its pieces in the order of the input, after sorting the chunks that need it."""
        direct = spans[:, 1] - spans[:, 0] < 2
        groups = _neighbours([chunk.stats.size for chunk in chunks], ~direct | (direct.mean() < 0.5), size)
        grouped = {at for group in groups for at in group}
        still_needed = {chunk.name for at, chunk in enumerate(chunks) if at not in grouped}
        used = [{chunks[at].name for at in group} - still_needed for group in groups]
        tasks = [[pieces[at] for at in group] for group in groups]
        results = self._run("sort", partial(_sort, self._sorter, self._space), tasks, used) if groups else []
        firsts = {group[0]: number for number, group in enumerate(groups)}
        for at, (chunk, (low, high)) in enumerate(zip(chunks, spans.tolist(), strict=True)):
            if at in firsts:
                sections, ranges = results[firsts[at]]
                for section, (number, lines) in zip(sections, ranges.tolist(), strict=True):
                    self._give(number, RangePiece(section), f"lines/sorted-{firsts[at]}", lines)
            elif at not in grouped:
                for number in range(low, high + 1):
                    self._give(number, replace(pieces[at], shared=low < high), chunk.name, chunk.stats.size)

    def _give(self, number: int, piece: RangePiece, name: str, lines: int) -> None:
        self._pieces[number].append(piece)
        self._names[number].add(name)
        self._lines[number] += lines

    def _run(
        self, name: str, function: Callable[[int, Any], Value], tasks: Sequence[Any], used: Sequence[set[str]] = ()
    ) -> list[Value]:
        """Run the tasks and give their values, which are stored so that a resumed job finds them again.

        `used` has the files that each task loads. A file is removed when the last task that needs it ends.
        """
        users, watcher = Counter(each for names in used for each in names), current_watcher()
        values: dict[int, Value] = {}

        def collect(batch: list[tuple[int, Any]], done: list[Value]) -> list[list[tuple[int, Any]]]:
            for (number, _), value in zip(batch, done, strict=True):
                values[number] = value
                users.subtract(names := used[number] if used else ())
                for unused in (each for each in names if not users[each]):
                    self._space.remove(unused)
            watcher.advance(name, len(values) / len(tasks))
            return []

        numbered, size = list(enumerate(tasks)), ranges_a_task(len(tasks), self._runner)
        batches = [numbered[start : start + size] for start in range(0, len(tasks), size)]
        self._runner.unfold(name, _once, (self._space, name, function), batches, collect)
        return [values[number] for number in range(len(tasks))]


def _neighbours(sizes: Sequence[int], wanted: np.ndarray, size: int) -> list[list[int]]:
    """Groups of neighbouring wanted chunks, with about `size` lines each. Joining only neighbours keeps the order."""
    groups: list[list[int]] = []
    lines = 0
    for at in np.flatnonzero(wanted).tolist():
        if not groups or groups[-1][-1] != at - 1 or lines + sizes[at] > size:
            groups.append([])
            lines = 0
        groups[-1].append(at)
        lines += sizes[at]
    return groups


def _once(
    shared: tuple[ReadSpace, str, Callable[[int, Any], Value]], batch: list[tuple[int, Any]], stop: Stop
) -> list[Value]:
    (space, name, function), values = shared, []
    for number, task in takewhile(lambda _: not stop[0], batch):
        values.append(space.once(f"{name}/{number}", partial(function, number, task)))
        release_memory()
    return values


def _sort(sorter: RangeSorter, space: ReadSpace, number: int, pieces: Sequence[RangePiece]) -> Any:
    return sorter.sort(pieces, space.scratch, space.name(f"lines/sorted-{number}"))


def _of_lines(
    sorter: RangeSorter, function: Callable[[list[Lines], Mapper], Value], number: int, pieces: list[RangePiece]
) -> Value:
    return function(sorter.lines_of(number, pieces), _in_turn)


def _of_draft(function: Callable[..., Value], number: int, task: tuple[Any, ...]) -> Value:
    return function(task[0].load(), *task[1:])


def _storing(
    space: ReadSpace, function: Callable[[int, Any], tuple[Draft | Partition, Value]], number: int, task: Any
) -> Any:
    """Run the function, and store the partition or draft that it makes."""
    made, value = function(number, task)
    if isinstance(made, Partition):
        return stored_partition.StoredPartition.of(made, space.scratch, space.name("partitions")), value
    made = replace(made, partition=stored_partition.packed(made.partition), quantities=narrowed(made.quantities))
    return StoredDraft(space.scratch.put(space.name(f"drafts/{number}"), made)), value


def _in_turn(function: Callable[[Any], Value], tasks: Iterable[Any]) -> list[Value]:
    return list(map(function, tasks))
