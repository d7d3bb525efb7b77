"""Lines in the scratch space, cut into ranges of whole transactions. Each range is a task on a thread or a worker."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise, takewhile
from typing import Any

import numpy as np
import pyarrow as pa

from huodist._kernels.input.hashing import find_rows, index_rows
from huodist.database import partition as stored_partition
from huodist.database.partition import AnyPartition, Partition
from huodist.input.cells.arrow import TEXT, text_buffers
from huodist.input.grouping.codes import Codebook, Dictionary, Mapper
from huodist.input.grouping.drafts import Draft, HeldDraft, Ranges
from huodist.input.grouping.spilling import (
    Chunk,
    KeyType,
    ReadSpace,
    Splitters,
    most_trades,
    packed,
    ranges_a_task,
    unpacked,
)
from huodist.input.lines.block import Lines, Packed, positions_in
from huodist.model.arrays import Codes, Counts, narrowed, offsets_of, present, short_offsets, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.runtime.memory import release_memory, release_memory_above, require_memory
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop, Value
from huodist.runtime.storage.scratch import Scratch
from huodist.runtime.storage.stored import Sections, Stored

# ----------------------------------------------------------------------------------------------------------------------
# Sorting stored lines into ranges of whole transactions, and loading the lines of one range.
#
# A chunk whose lines are in order lies in one or two ranges, whose tasks load it as it is. Other chunks are sorted
# first: several are joined, and stored again as a file with a section for each range.


class RangePiece(Frozen):
    """A chunk, or a section of sorted chunks, that a task loads."""

    stored: Stored
    rows_before: int | None = None  # the input's rows before it, if rows are transactions and numbered as such
    shared: bool = False  # whether it holds lines of another range too


class IndexedDictionary(Dictionary):
    """A dictionary of text with a hash index, so that a task's time doesn't grow with the ids of the whole input."""

    slots: Codes

    @staticmethod
    def around(dictionary: Dictionary) -> Dictionary:
        if [cells.type for cells, _ in dictionary.written] != [TEXT] or not len(dictionary.ids):
            return dictionary
        cells = dictionary.written[0][0]
        slots = index_rows(*text_buffers(cells), present(cells).view(np.uint8))[0]
        return IndexedDictionary(dictionary.ids, dictionary.written, slots)

    def codes(self, parts: Sequence[pa.Array]) -> list[Codes]:
        [(cells, codes)] = self.written
        rows = (find_rows(self.slots, *text_buffers(cells), *text_buffers(part.cast(TEXT))) for part in parts)
        return [np.where(present(part), codes[found], -1) for part, found in zip(parts, rows, strict=True)]


class RangeSorter(Frozen):
    """All that a task needs in order to tell the range of any line."""

    codebook: Codebook
    key_types: tuple[KeyType, ...]
    splitters: Splitters

    @classmethod
    def of(
        cls,
        chunks: Sequence[Chunk],
        before: Sequence[int | None],
        names: Sequence[str],
        codebook: Codebook,
        count: int,
    ) -> tuple["RangeSorter", Counts]:
        """A sorter for at most `count` ranges, and the first and last range that each chunk can have lines in."""
        all_stats = [chunk.stats for chunk in chunks]
        key_types = [KeyType.of([it.examples[at] for it in all_stats], name) for at, name in enumerate(names)]
        key_types = key_types or [KeyType(pa.int64(), [], False)]
        sample, ends = [], []
        known = np.ones(len(chunks), np.bool_)  # whether a chunk's lowest and highest key can be relied on
        if segments := codebook.tags.get("per"):
            codes = segments.codes([it.segments for it in all_stats])
            sample.append(to_arrow(np.concatenate([own[2:] for own in codes])))
            ends.append(to_arrow(np.concatenate([own[:2] for own in codes])))
            known &= segments.keeps_order
        for at, key_type in enumerate(key_types):
            usable = [len(it.edges[at]) > 0 and key_type.keeps_order(it.edges[at].type) for it in all_stats]
            known &= usable
            edges = [
                it.edges[at] if good else pa.repeat(it.sample[at][0], 2)
                for it, good in zip(all_stats, usable, strict=True)
            ]
            sample.append(_keys([it.sample[at] for it in all_stats], before, key_type))
            ends.append(_keys(edges, before, key_type))
        sizes, counts = np.array([(it.size, len(it.sample[0])) for it in all_stats]).T
        splitters = Splitters.of(sample, np.repeat(sizes / counts, counts), count)
        spans = splitters.ranges_of(ends).reshape(-1, 2)
        spans[~known] = 0, len(splitters) - 1
        tags = {tag: IndexedDictionary.around(known) for tag, known in codebook.tags.items()}
        codebook = replace(codebook, items=IndexedDictionary.around(codebook.items), tags=tags)
        return cls(codebook, tuple(key_types), splitters), spans

    def sort(self, pieces: Sequence[RangePiece], scratch: Scratch, name: str) -> tuple[Sections, Counts]:
        """Store the lines again, in a section for each range.

        Returns the sections, and each one's range and line count.
        """
        lines = self._joined(self._loaded(pieces))
        ranges = self._ranges_of(lines).astype(np.min_scalar_type(len(self.splitters)))
        lines = lines.take(np.argsort(ranges, kind="stable"))
        runs = np.bincount(ranges)
        found = np.flatnonzero(runs)
        cuts = offsets_of(runs[found])
        sections: Iterator[Lines] = (packed(lines.between(*ends)) for ends in pairwise(cuts.tolist()))
        return scratch.put_each(name, sections), np.column_stack([found, np.diff(lines.starts[cuts])])

    def lines_of(self, number: int, pieces: Sequence[RangePiece]) -> list[Lines]:
        blocks = self._loaded(pieces)
        for at in (at for at, piece in enumerate(pieces) if piece.shared):
            blocks[at] = blocks[at].where(self._ranges_of(blocks[at]) == number)
        return blocks

    def _loaded(self, pieces: Sequence[RangePiece]) -> list[Lines]:
        """The blocks with the codes and types of the whole input. Sections got those when they were sorted."""
        blocks = [unpacked(piece.stored.load()) for piece in pieces]
        raw = [at for at, block in enumerate(blocks) if block.ids]
        for at, block in zip(raw, self.codebook.coded([blocks[at] for at in raw]), strict=True):
            block = block if (before := pieces[at].rows_before) is None else block.after(before)
            blocks[at] = replace(block, keys=tuple(map(KeyType.converted, self.key_types, block.keys)))
        codes = np.arange(-1, self.codebook.entry_codes, dtype=np.int32)
        return [block if block.item_codes is not None else _widened(block, codes) for block in blocks]

    def _ranges_of(self, lines: Lines) -> Counts:
        segments = [to_arrow(lines.tags["per"].astype(np.int32))] if "per" in lines.tags else []
        return self.splitters.ranges_of([*segments, *map(KeyType.sortable, self.key_types, lines.keys)])

    def _joined(self, blocks: list[Lines]) -> Lines:
        """The blocks as one. Its items are their codes plus 1, so that 0 can stand for no item."""
        count = self.codebook.entry_codes + 1
        tables = (positions_in(count, block.item_codes + 1) for block in blocks if block.item_codes is not None)
        quantities = [block.quantities for block in blocks if block.quantities]
        return Lines(
            short_offsets(offsets_of(np.concatenate([np.diff(block.starts) for block in blocks]))),
            tuple(map(pa.concat_arrays, zip(*(block.keys for block in blocks), strict=True))),
            {tag: narrowed(np.concatenate([block.tags[tag] for block in blocks])) for tag in blocks[0].tags},
            np.concatenate([table[block.items] for table, block in zip(tables, blocks, strict=True)]),
            Packed.join([block.values for block in blocks]),
            Packed.join(quantities) if quantities else None,
            {},
        )


def _keys(parts: Sequence[pa.Array], before: Sequence[int | None], key_type: KeyType) -> pa.Array:
    """Some keys of each chunk as one array that can be sorted. Row numbers count through all the chunks."""
    if before[0] is None:
        return key_type.sortable(pa.concat_arrays([key_type.converted(part) for part in parts]))
    return to_arrow(
        np.concatenate([to_numpy(part) + np.int64(rows or 0) + 1 for part, rows in zip(parts, before, strict=True)])
    )


def _widened(section: Lines, item_codes: np.ndarray) -> Lines:
    """A section with its tags in the types that the kernels take, after they were narrowed for storing."""
    tags = {
        tag: cells.astype(np.int64 if tag == "time" else np.int32, copy=False) for tag, cells in section.tags.items()
    }
    return replace(section, tags=tags, item_codes=item_codes)


# ----------------------------------------------------------------------------------------------------------------------
# Ranges of lines in scratch space, each of which is a task on a thread or a worker.

_BYTES_A_GROUPED_LINE = 40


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
    """Ranges in scratch space. The constructor sorts the chunks into ranges.

    `names` are the columns of the transaction's id.
    """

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
        # A range is counted with the whole of the two chunks at its ends. Only a huge transaction makes it larger yet.
        if self.most_lines > 2 * (size + max(chunk.stats.size for chunk in chunks)):
            require_memory(
                self.most_lines * _BYTES_A_GROUPED_LINE,
                f"A transaction of up to {self.most_lines:,} lines",
                "Check --transaction, or leave that one out with --where.",
            )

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
        release_memory_above(space.memory * 2 // 3)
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
