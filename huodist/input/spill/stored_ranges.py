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
from huodist.input.group.catalogue import Catalogue
from huodist.input.group.entries import Mapper
from huodist.input.group.grouping import Draft
from huodist.input.group.ranges import HeldDraft, Ranges
from huodist.input.lines.block import Lines
from huodist.input.spill.capacity import most_trades, ranges_a_task
from huodist.input.spill.chunks import Chunk
from huodist.input.spill.dealing import Dealer, StoredLines
from huodist.input.spill.read_space import Space
from huodist.model.arrays import narrowed
from huodist.model.frozen import Frozen
from huodist.runtime.memory import release_memory
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop, Value
from huodist.storage.scratch import Stored


class StoredDraft(Frozen):
    stored: Stored

    def load(self) -> Draft:
        """With arrays of its own, since finishing works in place."""
        draft = self.stored.load()
        partition = stored_partition.unpacked(draft.partition)
        arrays = {name: getattr(partition, name) for name in ("offsets", "items", "values", "unlisted")}
        writable = {name: np.require(array, requirements="W") for name, array in arrays.items() if array is not None}
        return replace(draft, partition=replace(partition, **writable), quantities=draft.quantities.astype(np.float64))


class StoredRanges(Ranges):
    def __init__(
        self, chunks: Sequence[Chunk], names: Sequence[str], catalogue: Catalogue, space: Space, runner: Runner
    ) -> None:
        self.catalogue, self.scratch, self._space, self._runner = catalogue, space.scratch, space, runner
        rows = accumulate((chunk.outline.rows for chunk in chunks), initial=0)
        before = [None if names else count for chunk, count in zip(chunks, rows, strict=False) if chunk.outline.size]
        chunks = [chunk for chunk in chunks if chunk.outline.size]
        self.lines = total = sum(chunk.outline.size for chunk in chunks)
        self.most_trades = most_trades(runner)
        size = space.once("size", partial(space.range_lines_of, total, runner.cores))  # a resumed job keeps it
        self._dealer, spans = Dealer.of(chunks, before, names, catalogue, -(-total // size))
        self.elsewhere = tuple(form.witnesses for form in self._dealer.forms)

        self._pieces: list[list[StoredLines]] = [[] for _ in range(len(self._dealer.splitters))]
        self._names: list[set[str]] = [set() for _ in self._pieces]  # of what each range loads
        self._lines = np.zeros(len(self._pieces), np.int64)  # at most
        pieces = [StoredLines(chunk.stored, count) for chunk, count in zip(chunks, before, strict=True)]
        release_memory()
        self._place(chunks, pieces, spans, size)
        self.most_lines = int(self._lines.max())

    def once(self, name: str, function: Callable[[], Value]) -> Value:
        return self._space.once(name, function)

    def of_lines(self, name: str, function: Callable[[list[Lines], Mapper], Value]) -> list[Value]:
        return self._run(name, partial(_of_lines, self._dealer, function), self._pieces)

    def group(
        self, function: Callable[[list[Lines], Mapper], tuple[Draft | Partition, Value]]
    ) -> list[tuple[Any, Value]]:
        work = partial(_keeping, self._space, partial(_of_lines, self._dealer, function))
        values = self._run("group", work, self._pieces, self._names)
        self._space.remove("lines")
        return values

    def of_drafts(self, function: Callable[[Draft], Value], drafts: Sequence[HeldDraft]) -> list[Value]:
        return self._runner.map("returns", partial(_of_draft, function, 0), [(draft,) for draft in drafts])

    def finish(
        self, function: Callable[[Draft, Any], tuple[Partition, Value]], drafts: Sequence[HeldDraft], extras: Sequence
    ) -> list[tuple[AnyPartition, Value]]:
        work = partial(_keeping, self._space, partial(_of_draft, function))
        names = [{f"drafts/{number}"} for number in range(len(drafts))]
        return self._run("finish", work, list(zip(drafts, extras, strict=True)), names)

    def _place(self, chunks: Sequence[Chunk], pieces: Sequence[StoredLines], spans: np.ndarray, size: int) -> None:
        """Give each range its pieces in the order of the input, after dealing the chunks that need it."""
        direct = spans[:, 1] - spans[:, 0] < 2
        hands = _hands([chunk.outline.size for chunk in chunks], ~direct | (direct.mean() < 0.5), size)
        dealt = {at for hand in hands for at in hand}
        still_needed = {chunk.name for at, chunk in enumerate(chunks) if at not in dealt}
        used = [{chunks[at].name for at in hand} - still_needed for hand in hands]
        tasks = [[pieces[at] for at in hand] for hand in hands]
        results = self._run("sort", partial(_deal, self._dealer, self._space), tasks, used) if hands else []
        firsts = {hand[0]: number for number, hand in enumerate(hands)}
        for at, (chunk, (low, high)) in enumerate(zip(chunks, spans.tolist(), strict=True)):
            if at in firsts:
                sections, ranges = results[firsts[at]]
                for section, (number, lines) in zip(sections, ranges.tolist(), strict=True):
                    self._give(number, StoredLines(section), f"lines/sorted-{firsts[at]}", lines)
            elif at not in dealt:
                for number in range(low, high + 1):
                    self._give(number, replace(pieces[at], shared=low < high), chunk.name, chunk.outline.size)

    def _give(self, number: int, piece: StoredLines, name: str, lines: int) -> None:
        self._pieces[number].append(piece)
        self._names[number].add(name)
        self._lines[number] += lines

    def _run(
        self, name: str, function: Callable[[int, Any], Value], tasks: Sequence[Any], used: Sequence[set[str]] = ()
    ) -> list[Value]:
        """Each task's value, which a resumed job finds again. What they have `used` goes when the last of them ends."""
        users, watcher = Counter(each for names in used for each in names), current_watcher()
        values: dict[int, Value] = {}

        def collect(bundle: list[tuple[int, Any]], done: list[Value]) -> list[list[tuple[int, Any]]]:
            for (number, _), value in zip(bundle, done, strict=True):
                values[number] = value
                users.subtract(names := used[number] if used else ())
                for unused in (each for each in names if not users[each]):
                    self._space.remove(unused)
            watcher.advance(name, len(values) / len(tasks))
            return []

        numbered, size = list(enumerate(tasks)), ranges_a_task(len(tasks), self._runner)
        bundles = [numbered[start : start + size] for start in range(0, len(tasks), size)]
        self._runner.unfold(name, _once, (self._space, name, function), bundles, collect)
        return [values[number] for number in range(len(tasks))]


def _hands(sizes: Sequence[int], wanted: np.ndarray, size: int) -> list[list[int]]:
    """The wanted chunks in runs of neighbours with about so many lines. A file's lines then stay together."""
    hands: list[list[int]] = []
    lines = 0
    for at in np.flatnonzero(wanted).tolist():
        if not hands or hands[-1][-1] != at - 1 or lines + sizes[at] > size:
            hands.append([])
            lines = 0
        hands[-1].append(at)
        lines += sizes[at]
    return hands


def _once(
    shared: tuple[Space, str, Callable[[int, Any], Value]], bundle: list[tuple[int, Any]], stop: Stop
) -> list[Value]:
    (space, name, function), values = shared, []
    for number, task in takewhile(lambda _: not stop[0], bundle):
        values.append(space.once(f"{name}/{number}", partial(function, number, task)))
        release_memory()
    return values


def _deal(dealer: Dealer, space: Space, number: int, pieces: Sequence[StoredLines]) -> Any:
    return dealer.deal(pieces, space.scratch, space.name(f"lines/sorted-{number}"))


def _of_lines(
    dealer: Dealer, function: Callable[[list[Lines], Mapper], Value], number: int, pieces: list[StoredLines]
) -> Value:
    return function(dealer.lines_of(number, pieces), _in_turn)


def _of_draft(function: Callable[..., Value], number: int, task: tuple[Any, ...]) -> Value:
    return function(task[0].load(), *task[1:])


def _keeping(
    space: Space, function: Callable[[int, Any], tuple[Draft | Partition, Value]], number: int, task: Any
) -> Any:
    made, value = function(number, task)
    if isinstance(made, Partition):
        return stored_partition.StoredPartition.of(made, space.scratch, space.name("partitions")), value
    made = replace(made, partition=stored_partition.packed(made.partition), quantities=narrowed(made.quantities))
    return StoredDraft(space.scratch.put(space.name(f"drafts/{number}"), made)), value


def _in_turn(function: Callable[[Any], Value], tasks: Iterable[Any]) -> list[Value]:
    return list(map(function, tasks))
