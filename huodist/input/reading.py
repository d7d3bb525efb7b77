"""A whole read, from top to bottom: plan it, read the sources as tasks, and group their lines into transactions."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from huodist.database.items import PRODUCT, ItemTable
from huodist.database.partition import Partition
from huodist.database.transactions import PartWork, Transactions
from huodist.errors import InputError
from huodist.input.cells.amounts import Numbers, settle_marks
from huodist.input.cells.arrow import BLOCK_ROWS, TEXT, Rows, decoded, known, strings
from huodist.input.columns import Headings, Layout, Link, find, lay_out
from huodist.input.grouping import spilling
from huodist.input.grouping.assembly import assemble, labelled
from huodist.input.grouping.codes import Codebook
from huodist.input.grouping.drafts import OneRange, Ranges
from huodist.input.grouping.packed_ranges import PackedRanges, range_size
from huodist.input.grouping.spilling import bytes_needed, room
from huodist.input.lines.block import BlockPlace, Lines, Survey, SurveySum
from huodist.input.lines.encoding import SourceBatch, batches_of, known_rows, read_batch, to_lines, with_position
from huodist.input.lines.shapes import TOTAL, reshape
from huodist.input.options import Join, Options, Use
from huodist.input.plan import JoinedTable, ReadPlan
from huodist.input.readers.choice import open_sources
from huodist.input.readers.frames import DaskFrame
from huodist.input.readers.parquet import ParquetFile, without_amounts
from huodist.input.readers.source import Source
from huodist.model.about import Origin
from huodist.model.arrays import to_arrow
from huodist.model.text import shell_word
from huodist.runtime.memory import release_memory, release_memory_above, require_memory
from huodist.runtime.progress import current_watcher, phase
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.storage.location import unchanged

if TYPE_CHECKING:
    from huodist.input.grouping.spilling import Chunk, ReadSpace


# ----------------------------------------------------------------------------------------------------------------------
# What to read, from the first rows of the input and of the tables that are joined to it.

_A_PLAIN_TABLE: dict[str, Any] = {  # these options are about the input alone
    "format": "lines",
    "ignore": (),
    "item_separator": None,
    "no_header": False,
    "fill_down": False,
    "sheet": (),
    "separator": None,
}
_LARGE = 2**25  # bytes of Parquet, which take about as long to read as pandas takes to import
_A_FILE = 2**15  # bytes that take as long as opening a file
_BYTES_A_KEY = 40  # its text, and its slots in the index


def plan_reading(sources: Sequence[Source], options: Options) -> tuple[ReadPlan, list[str]]:
    """The plan, and the paths of the joined tables. If all sources are empty, the plan has no layout."""
    tables = [_Table(join, options) for join in options.joins]
    paths = [path for table in tables for path in table.paths]
    options = replace(options, joins=tuple(Join(join.column) for join in options.joins))  # tasks get the index
    if (sample := _sample(sources, options)) is None:
        return ReadPlan(options), paths
    sample = reshape(sample, options, Numbers(options.decimal, {}))
    layout = lay_out(sample, [table.sample for table in tables], options)
    joined = tuple(tables[link.table].indexed(link) for link in layout.links)
    return ReadPlan(options, layout, joined, large=bool(layout.where) and _is_large(sources)), paths


def _is_large(sources: Sequence[Source]) -> bool:
    sizes = (source.location.info.size or 0 for source in sources if isinstance(source, ParquetFile))
    return any(size > _LARGE for size in accumulate(size + _A_FILE for size in sizes))


def with_joined_columns(rows: Rows, options: Options, items: Sequence[str]) -> Rows:
    """The rows with all that the joined tables add. `--products` is joined on the first of `items` that it has."""
    tables = [_Table(join, options) for join in options.joins]
    item = next((name for name in items if find(name, list(tables[0].sample.columns)) is not None), items[0])
    for link in Headings(rows, [it.sample for it in tables], options.joins, item).links:
        rows = tables[link.table].indexed(link).join(rows)[0] if rows.columns.keys() >= set(link.on) else rows
    return rows


def _sample(sources: Sequence[Source], options: Options) -> Rows | None:
    """The first rows of the first source that isn't empty."""
    return next((rows for source in sources if (rows := source.sample(ReadPlan(options))) is not None), None)


class _Table:
    """A table to join. Only the columns that serve an option are read."""

    def __init__(self, join: Join, options: Options) -> None:
        self.flag = join.flag
        key = {"item": (join.column,) if join.column else options.asked("item")}  # by which readers know a header
        self.options = replace(options, columns=options.columns | key, **_A_PLAIN_TABLE)
        self.sources, self.paths = open_sources(join.table, self.options, threads=1)
        if (sample := _sample(self.sources, self.options)) is None:
            raise InputError(f"{self.flag} is empty. Give a table with a row for each {join.column or 'item'}.")
        self.sample = sample

    def indexed(self, link: Link) -> JoinedTable:
        with unchanged(source.location for source in self.sources):
            rows = self._read(Layout(own=tuple(dict.fromkeys([*link.keys, *link.columns.values()]))))
        columns = {name: rows.columns[own] for name, own in link.columns.items()}
        untyped = frozenset(name for name, own in link.columns.items() if own in rows.untyped)
        wanted = replace(rows, columns=columns, untyped=untyped)
        return JoinedTable.of(self.flag, link.on, [rows.columns[key] for key in link.keys], wanted)

    def _read(self, layout: Layout) -> Rows:
        blocks, size = [], 0
        for block in (block for source in self.sources for block in source.blocks(ReadPlan(self.options, layout))):
            rows = block()
            blocks.append(rows := rows.adding({name: decoded(cells) for name, cells in rows.columns.items()}))
            size += 2 * sum(cells.nbytes for cells in rows.columns.values()) + _BYTES_A_KEY * len(rows)
            require_memory(size, f"The table of {self.flag}", "Give a smaller table, or join it beforehand.")
        blocks = blocks or [self.sample]
        columns = {name: _concatenated([rows.columns[name] for rows in blocks]) for name in layout.own}
        return replace(blocks[0], columns=columns, spans=tuple(span for rows in blocks for span in rows.spans))


def _concatenated(parts: list[pa.Array]) -> pa.Array:
    alike = len({part.type for part in parts}) == 1 and parts[0].type != pa.string()  # which holds only 2 GB
    return pa.concat_arrays(parts if alike else [part.cast(TEXT) for part in parts])


# ----------------------------------------------------------------------------------------------------------------------
# Where blocks of lines go as they are read: into memory while they fit, and then into scratch space.


class LineBuffer:
    """The blocks of lines that have been read, by their place in the input. Any thread of the driver can add one.

    Once it `spills`, all its blocks are in the scratch `space`, and it holds only a `Chunk` for each.
    """

    def __init__(self, sources: Sequence[Source], options: Options, runner: Runner) -> None:
        self._sources, self._options, self._runner = sources, options, runner
        self._lock = threading.Lock()
        self.space: ReadSpace | None = None
        self.spills = False
        self.clear()

    def clear(self) -> None:
        """Forget all lines, so that the input can be read again."""
        self.lines = self._needed = 0
        self._blocks: dict[BlockPlace, Lines] = {}
        self._chunks: dict[BlockPlace, Chunk] = {}
        self._surveys = SurveySum(partial(spilling.lines_by_size, self._sources))
        if self.space:
            self.space.remove("lines")

    def expect(self, rows: int) -> None:
        """Take this number of rows in place of the guess from the files' sizes."""
        self._surveys.expected = lambda: rows

    def open(self, required: bool = True) -> "ReadSpace | None":
        """Open the scratch space. If a worker doesn't see the default one, and it isn't required, give None."""
        from huodist.input.grouping.spilling import ReadSpace
        from huodist.runtime.storage.scratch import Scratch

        if not self.space and (scratch := (Scratch.open if required else Scratch.open_if_shared)(self._runner)):
            self.space = ReadSpace.of(scratch, self._sources, self._options, self._runner)
        return self.space

    def spill(self, required: bool) -> None:
        """Store every block from now on."""
        self.spills = self.open(required) is not None
        if not self.spills:
            current_watcher().remark(
                "The workers share no scratch folder, so the driver groups all the lines in its memory. "
                "Give --scratch a shared folder or a bucket to have the workers do it."
            )

    def close(self) -> None:
        if self.space:
            self.space.scratch.close()

    def add(self, place: BlockPlace, block: Lines, survey: Survey) -> None:
        with self._lock:
            self._surveys.add(place, survey)
            self._blocks[place] = block
            self.lines += len(block)
            self._needed += bytes_needed(block) * self._options.entries_a_line
            self.spills = self.spills or self._needed > room(self._runner)
            if not self.spills or not (space := self.open()):
                return
            leaving, self._blocks = self._blocks, {}
        from huodist.input.grouping.spilling import store

        while leaving:
            place, block = leaving.popitem()
            self._chunks.update({(*place, at): chunk for at, chunk in enumerate(store([block], space, place))})
        release_memory_above(self._runner.local.memory // 2)

    def add_all(self, place: BlockPlace, blocks: Iterable[tuple[Lines, Survey]]) -> None:
        for at, block in enumerate(blocks):
            self.add((*place, at), *block)

    def add_stored(self, chunks: dict[BlockPlace, "Chunk"], survey: Survey) -> None:
        self._chunks.update(chunks)
        self._surveys.add(min(chunks, default=()), survey)

    def survey(self) -> Survey:
        return self._surveys.total()

    def blocks(self) -> Iterator[Lines]:
        """The blocks in memory, in the order of the input. The buffer lets go of each as it gives it."""
        return (self._blocks.pop(place) for place in sorted(self._blocks))

    def chunks(self) -> list["Chunk"]:
        return [self._chunks[place] for place in sorted(self._chunks)]


# ----------------------------------------------------------------------------------------------------------------------
# Reading the sources into lines: on the driver's threads, or on workers that share a scratch folder.

_ReadStep = tuple[int, Callable[[Stop], None]]  # the number of a batch, and a call that reads it or one of its blocks


def read_lines(sources: Sequence[Source], plan: ReadPlan, buffer: LineBuffer, runner: Runner) -> None:
    """Put the lines of all the sources into the buffer. Workers read files only if the lines go to scratch space.

    The threads of a job then read as workers do, in tasks that a resumed job doesn't repeat.
    """
    batches = batches_of(sources, plan, runner.cores)
    if rows := known_rows(batches):
        buffer.expect(rows)
    _spill_if_large(sources, rows, plan, buffer, runner)
    on_workers, on_driver = {}, {}
    for number, batch in enumerate(batches):
        position, first = batch[0]
        if isinstance(first, DaskFrame) and len(batch) == 1:
            _read_frame(first, number, position, plan, buffer, runner)
        elif buffer.spills and first.location and (runner.client or (runner.job and spilling.is_divisible(first))):
            on_workers[number] = batch
        else:
            on_driver[number] = batch
    if on_workers and buffer.space:
        from huodist.input.grouping.spilling import store_files

        buffer.add_stored(*store_files(on_workers, plan, buffer.space, runner))
    if on_driver:
        _read_on_threads(_steps(on_driver, plan, rows, buffer, runner.local), len(batches), buffer, runner.local)


def _spill_if_large(sources: Sequence[Source], rows: int, plan: ReadPlan, buffer: LineBuffer, runner: Runner) -> None:
    """Store the lines from the start if they won't fit in memory, or if workers would group them sooner."""
    expected = max(rows, spilling.lines_by_size(sources)) if runner.client else rows
    if runner.job:  # only a task that stores its lines is recorded. The guess allows for long lines, which may fit.
        expected = max(expected, spilling.lines_by_size(sources) // 4)
    too_many = expected * plan.options.entries_a_line * spilling.BYTES_A_LINE > spilling.room(runner)
    if too_many and not plan.options.where:
        buffer.spill(required=True)
    elif runner.client and (
        too_many or expected >= spilling.MANY_LINES or any(isinstance(it, DaskFrame) for it in sources)
    ):
        buffer.spill(required=False)


def _read_frame(
    frame: DaskFrame, number: int, position: int, plan: ReadPlan, buffer: LineBuffer, runner: Runner
) -> None:
    """Read each partition of a Dask frame in the task that computes it."""
    if runner.client and buffer.spills and buffer.space:
        from huodist.input.grouping.spilling import store_frame

        buffer.add_stored(*store_frame(frame, number, position, plan, buffer.space, runner))
    elif runner.client or not frame.computes_here:  # other processes compute it, and have no way but to send the lines
        for at, blocks in enumerate(frame.map(plan, lambda _, it: list(read_batch(plan, [(position, it)])), runner)):
            buffer.add_all((number, at), blocks)
    else:
        frame.map(plan, lambda at, it: buffer.add_all((number, at), read_batch(plan, [(position, it)])), runner)


def _read_on_threads(steps: Iterator[_ReadStep], batches: int, buffer: LineBuffer, threads: Runner) -> None:
    """A step is drawn only when another ends, so a stream has just one block of rows in memory for each thread."""
    watcher = current_watcher()

    def collect(step: _ReadStep, value: None) -> list[_ReadStep]:
        watcher.advance("read", step[0] / batches, f"{buffer.lines:,} lines")
        return list(islice(steps, 1))

    threads.unfold("read", lambda _, step, stop: step[1](stop), None, list(islice(steps, threads.cores)), collect)


def _steps(
    batches: dict[int, SourceBatch], plan: ReadPlan, rows: int, buffer: LineBuffer, threads: Runner
) -> Iterator[_ReadStep]:
    """A step for each batch, or for each block of a stream or of a piece that is more than one thread's share.

    All threads decode such a piece of Parquet at once, if it fits in memory.
    """

    def read_block(place: BlockPlace, position: int, load: Callable[[], Rows], stop: Stop) -> None:
        buffer.add(place, *to_lines(plan, with_position(load(), position)))

    def read_whole(number: int, stop: Stop) -> None:
        buffer.add_all((number, 0), read_batch(plan, batches[number], stop))

    fair_share = max(1.25 * rows / threads.cores, BLOCK_ROWS / 2)
    for number, batch in batches.items():
        position, piece = batch[0]
        large = piece.size > fair_share
        if isinstance(piece, ParquetFile) and large and 4 * piece.size * spilling.BYTES_A_LINE < spilling.room(threads):
            piece = piece.load(plan, threads)
        if len(batch) == 1 and (piece.streams or large):
            for at, load in enumerate(piece.blocks(plan)):
                yield number, partial(read_block, (number, 0, at), position, load)
        else:
            yield number, partial(read_whole, number)


# ----------------------------------------------------------------------------------------------------------------------
# A whole read, from top to bottom.

_MANY_LINES = 10**6
_MOST_PACKED = 8  # times as many lines as the size of a file suggests


def read_transactions(given: Any, options: Options, runner: Runner, work: PartWork | None = None) -> Transactions:
    """Read the input. If it is read in place, `work` is done on the way, and its files must not change afterwards."""
    with phase("read"), ExitStack() as cleanup:
        sources, paths = open_sources(given, options, runner.local.cores)
        cleanup.callback((buffer := LineBuffer(sources, options, runner)).close)
        with unchanged(source.location for source in sources):
            plan, joined = plan_reading(sources, options)
            origin = Origin(sources=(*paths, *joined), chosen=options.chosen)
            if plan.layout is None:
                return _nothing(origin)
            if not options.use.values:
                plan = without_amounts(sources, plan, runner.local)
            if runner.job and (space := buffer.open(required=False)) and (data := space.recall("transactions")):
                cleanup.pop_all()
                return replace(data, scratch=space.scratch)
            if work and _may_be_large(sources, runner):
                from huodist.input.in_place import read_in_place

                if (data := read_in_place(sources, plan, work, origin, runner)) is not None:
                    return data
                release_memory()
            survey, chunks = _read(sources, plan, buffer, runner)
        assert plan.layout is not None
        ranges = _ranges(survey, chunks, plan.layout, options.use, buffer, runner)
        try:
            data = labelled(assemble(ranges, survey, plan.layout, options), ranges, survey, plan.layout, origin, runner)
        except InputError:
            if not plan.layout.unread:
                raise
            return read_transactions(given, replace(options, use=Use()), runner)  # advice on overlaps needs the values
        data = ranges.packed(data) if isinstance(ranges, PackedRanges) else data
        if data.scratch and buffer.space:
            buffer.space.once("transactions", lambda: replace(data, scratch=None))
            cleanup.pop_all()
        if survey.lines > _MANY_LINES:
            release_memory()  # the lines were freed in pieces that the lists could not reuse
        return data


def _may_be_large(sources: Sequence[Source], runner: Runner) -> bool:
    return _MOST_PACKED * spilling.lines_by_size(sources) >= spilling.most_lines(runner)


def _read(
    sources: Sequence[Source], plan: ReadPlan, buffer: LineBuffer, runner: Runner
) -> tuple[Survey, "list[Chunk]"]:
    """The survey of all the lines, and their chunks if they are stored. Otherwise the buffer has them."""
    if buffer.space and (found := buffer.space.recall("read")):
        return found
    read_lines(sources, plan, buffer, runner)
    if marks := settle_marks(buffer.survey().spellings):
        buffer.clear()
        read_lines(sources, plan := replace(plan, marks=marks), buffer, runner)
    if (survey := buffer.survey()).returns_to_match and survey.lacks_lines:  # any line may bear on a return
        buffer.clear()
        read_lines(sources, replace(plan, has_returns=True), buffer, runner)
    return buffer.survey(), buffer.chunks()


def _ranges(
    survey: Survey, chunks: "list[Chunk]", layout: Layout, use: Use, buffer: LineBuffer, runner: Runner
) -> Ranges:
    codebook = Codebook.of(survey, layout)
    if not buffer.space or not any(chunk.stats.size for chunk in chunks):
        if use.only_search and (size := range_size(survey.lines, codebook)):
            return PackedRanges(buffer.blocks(), layout, codebook, runner.local, size)
        return OneRange(buffer.blocks(), layout, codebook, runner.local)

    from huodist.input.grouping.stored_ranges import StoredRanges

    buffer.space.once("read", lambda: (survey, chunks))
    return StoredRanges(chunks, layout.keys, codebook, buffer.space, runner)


def _nothing(origin: Origin) -> Transactions:
    ids = pa.nulls(0, pa.int64())
    partition = Partition(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0), ids)
    return Transactions((partition,), 0, ItemTable(ids), origin=origin)


# ----------------------------------------------------------------------------------------------------------------------
# Refusing words that were read as items, and that the first baskets show are not items.

_LOOKED_AT = 200  # transactions
_LEAST = 3  # the fewest baskets that must show it


class NotAnItem(InputError):
    """A word such as `Total` would be mined as an item. `condition` is the --where that leaves it out."""

    def __init__(self, message: str, condition: str = "") -> None:
        super().__init__(message)
        self.condition = condition


def first_of(data: Transactions) -> Partition:
    part = data.partitions[0].load()
    first = part.between(0, min(len(part), _LOOKED_AT))
    return first if data.items.depth == 1 else first.keep(data.items.heights[first.items] == PRODUCT)


def refuse_non_items(data: Transactions, first: Partition, options: Options) -> None:
    """Refuse `Total` as the item of each order's last line, and `NA` or `nan` where rows of items end early."""
    owners = np.repeat(np.arange(len(first)), first.lengths)
    totals = np.bincount(owners, first.values, len(first))[owners]
    word = _mostly(data, first, np.isclose(2 * first.values, totals) & (first.values != data.unit))
    if word and TOTAL.fullmatch(word) and "level" not in options.columns:
        raise _not_an_item(word, "is worth as much as the rest of its basket, so it is a subtotal", data)
    if options.format in ("wide", "baskets") and not {"price", "utility"} & data.origin.columns.keys():
        word = _mostly(data, first, first.values > 1, share=0.5)
        if word and not known(strings([word]))[0]:
            raise _not_an_item(word, "fills the empty cells of its rows", data)


def _mostly(data: Transactions, first: Partition, entries: np.ndarray, share: float = 0.9) -> str | None:
    """The item that most of the flagged entries have, if they are at least this share of all its entries."""
    items, counts = np.unique(first.items[entries], return_counts=True)
    if counts.max(initial=0) < _LEAST:
        return None
    item = items[[counts.argmax()]]
    mostly = counts.max() >= share * np.count_nonzero(first.items == item)
    return str(data.item_ids.take(to_arrow(item))[0].as_py()) if mostly else None


def _not_an_item(word: str, evidence: str, data: Transactions) -> NotAnItem:
    condition = f"{data.origin.columns['item']} != {word}"
    advice = f"Leave it out with --where {shell_word(condition)}."
    return NotAnItem(f"{word!r} {evidence}, and would be mined as an item. {advice}", condition)
