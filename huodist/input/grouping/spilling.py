"""Lines that don't fit in memory, or that workers read, on their way into the scratch space."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.input.numbering import count_below
from huodist._kernels.input.spelling import integers
from huodist.errors import InputError
from huodist.input.cells.amounts import settle_marks
from huodist.input.cells.arrow import TEXT, distinct, rank, strings, text_buffers
from huodist.input.cells.ids import as_keys, has_fractions, unify
from huodist.input.lines.block import BlockPlace, Lines, Survey, SurveySum
from huodist.input.lines.encoding import SourceBatch, known_rows, read_batch
from huodist.input.options import Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.frames import DaskFrame
from huodist.input.readers.source import Source
from huodist.model.arrays import Counts, is_text, narrowed, offsets_of, short_offsets, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.runtime.memory import FIXED_MEMORY, release_memory
from huodist.runtime.runner import Runner, Value
from huodist.runtime.storage.listing import expand
from huodist.runtime.storage.location import locate
from huodist.runtime.storage.scratch import Scratch
from huodist.runtime.storage.stored import Stored
from huodist.runtime.storage.writing import map_where_visible
from huodist.version import __version__

# ----------------------------------------------------------------------------------------------------------------------
# How many lines fit in memory.

BYTES_A_LINE = 32  # the memory for a line at the peak of a run in memory, if the lines are sorted
TEXT_BYTES = 25  # the bytes that a line takes in a text file
MANY_LINES = 2**24  # from this size on, workers group the lines sooner than the driver could

_BYTES_A_RUN = 24  # the memory to find the transaction of a run of lines, beside its keys and tags
_BYTES_IN_A_TASK = 150  # for each line of a range, if they are shuffled and have text for ids
# The fewest and the most. Larger ranges miss the caches more often, and their arrays are too large for malloc to reuse.
_RANGE_LINES = (2**17, 1_750_000)
_TASKS_A_CORE, _MOST_RANGES = 4, 16
_COMPRESSED_BYTES = 5  # the bytes that a line takes in a compressed file
_FILES_SIZED = 32  # the most files whose sizes are asked for
_BYTES_A_TRADE = 250  # for a return or a sale, while they are matched


def room(runner: Runner) -> int:
    """The bytes that the driver has for lines. It is capped, since lines in memory are numbered in 32 bits."""
    return min(runner.local.memory - FIXED_MEMORY, BYTES_A_LINE * (2**31 - 1))


def most_lines(runner: Runner) -> int:
    """How many lines the driver reads into its memory, if it knows their number beforehand."""
    lines = room(runner) // BYTES_A_LINE
    return min(lines, MANY_LINES) if runner.client else lines


def bytes_needed(block: Lines) -> int:
    """What a block adds to the peak of a run in memory."""
    runs = sum(part.nbytes for part in (*block.keys, *block.tags.values(), *block.ids.values()))
    return BYTES_A_LINE * len(block) + _BYTES_A_RUN * block.runs + 2 * runs


def range_lines(runner: Runner) -> int:
    """How many lines one task can group, while the other threads of its process do the same."""
    fewest, most = _RANGE_LINES
    return min(max((runner.memory - FIXED_MEMORY) // runner.threads // _BYTES_IN_A_TASK, fewest), most)


def ranges_a_task(count: int, runner: Runner) -> int:
    """How many ranges one task takes. On a cluster it is several, as sending a task costs a tenth of a range's work."""
    return min(-(-count // (_TASKS_A_CORE * runner.cores)), _MOST_RANGES) if runner.client and count else 1


def most_trades(runner: Runner) -> int:
    """How many returns, or sales, the driver can match at once."""
    return max(room(runner) // _BYTES_A_TRADE, 2**16)


def lines_by_size(sources: Sequence[Source]) -> int:
    """A guess at the number of lines, from the sizes of some files. In a bucket, each size takes a request."""
    files = [(it.location, it.streams) for it in sources if it.location and it.location.stored is it.location]
    lines = [
        (file.info.size or 0) // (TEXT_BYTES if streams and not _is_compressed(file.name) else _COMPRESSED_BYTES)
        for file, streams in files[:: 1 + len(files) // _FILES_SIZED]
    ]
    return sum(lines) * len(files) // max(len(lines), 1)


def is_divisible(source: Source) -> bool:
    """Whether several tasks can share a file. Only the threads of one process can share a stream."""
    return not source.streams or bool(source.location and not _is_compressed(source.location.name))


def _is_compressed(name: str) -> bool:
    from huodist.input.readers.text import COMPRESSIONS

    return name.lower().endswith(tuple(COMPRESSIONS))


# ----------------------------------------------------------------------------------------------------------------------
# The scratch space of one read.

_FEWEST_LINES = 2**19  # ranges are not cut smaller than this just to keep every core busy


class ReadSpace(Frozen):
    """One read's subfolder of the scratch space. A resumed job finds the same one if its input is unchanged."""

    scratch: Scratch
    folder: str
    range_lines: int  # the most lines that one task can hold
    memory: int  # the bytes that a process which runs its tasks may use
    in_focus: bool  # whether the items of its lines have the marks of --focus

    @classmethod
    def of(cls, scratch: Scratch, sources: Sequence[Source], options: Options, runner: Runner) -> "ReadSpace":
        identity = identity_of(sources, options) if scratch.kept else None
        return cls(
            scratch, f"read-{identity or os.urandom(8).hex()}", range_lines(runner), runner.memory, bool(options.focus)
        )

    def name(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def remove(self, name: str) -> None:
        self.scratch.remove(self.name(name))

    def once(self, name: str, function: Callable[[], Value]) -> Value:
        return self.scratch.once(self.name(name), function)

    def recall(self, name: str) -> Any:
        return self.scratch.recall(self.name(name))

    def range_lines_of(self, total: int, cores: int) -> int:
        return min(self.range_lines, max(total // (2 * cores), _FEWEST_LINES))


def identity_of(sources: Sequence[Source], options: Options) -> str | None:
    """A hash that is the same for unchanged files that are read in the same way. Data in memory has none."""
    tables = [join.table for join in options.joins]
    if not all(source.location for source in sources) or not all(isinstance(it, str | os.PathLike) for it in tables):
        return None
    files = [*(source.location for source in sources), *(file for table in tables for file in expand(locate(table)))]
    states = [
        (str(file), sorted(file.secrets), file.stored.info.size, file.stored.info.mtime_ns) for file in files if file
    ]
    if not all(state[-1] for state in states):
        return None
    return hashlib.sha256(ascii((__version__, states, replace(options, command=()))).encode()).hexdigest()[:32]


# ----------------------------------------------------------------------------------------------------------------------
# The ids of transactions that are too many to gather: settling their type, and finding the range of each.


def edges(ids: pa.Array) -> pa.Array:
    """The lowest and the highest id. There are none if text such as 12.0 may yet turn out to mean another id."""
    if not len(ids) or (is_text(ids.type) and not as_keys(ids).equals(ids)):
        return ids[:0]
    return pa.concat_arrays([pa.repeat(end, 1) for end in pc.min_max(ids).values()])


def type_examples(ids: pa.Array) -> pa.Array:
    """A few ids that can stand in for all of these when the type of the whole column is settled.

    One word among numbers makes the column text, and one fraction keeps 1.0 apart from 1.
    """
    if not len(ids) or not is_text(ids.type):
        fraction = [to_arrow(np.array([0.5])).cast(ids.type)] if len(ids) and pa.types.is_floating(ids.type) else []
        return pa.concat_arrays([edges(ids), *fraction])
    bare = as_keys(ids)
    traits = {"word": integers(*text_buffers(bare)) is None, "0.5": has_fractions(ids), "0.0": not bare.equals(ids)}
    return pa.concat_arrays([ids[:1], strings([text for text, shown in traits.items() if shown])])


class KeyType(Frozen):
    """The type that one column of the transaction's id has in the whole input."""

    kind: pa.DataType
    examples: list[pa.Array]  # a range's text is read together with these, so that it means the same everywhere
    fractions: bool  # whether some id is text such as 1.5, so that 1.0 and 1 are different ids

    @classmethod
    def of(cls, parts: Sequence[pa.Array], column: str) -> "KeyType":
        ids = unify(parts, column)[0]
        if not is_text(ids.type):
            return cls(ids.type, [], False)
        texts = distinct(*(part.cast(TEXT) for part in parts)).values
        traits = pa.concat_arrays(
            [type_examples(texts), *[strings(["word"])] * (len({part.type for part in parts}) > 1)]
        )
        return cls(TEXT, [traits], has_fractions(texts))

    def converted(self, ids: pa.Array) -> pa.Array:
        return (as_keys(ids) if is_text(ids.type) and pa.types.is_integer(self.kind) else ids).cast(self.kind)

    def sortable(self, ids: pa.Array) -> pa.Array:
        """Converted ids in a form for sorting, in which spellings that can mean one id are equal."""
        return as_keys(ids) if self.kind == TEXT and not self.fractions else ids

    def keeps_order(self, kind: pa.DataType) -> bool:
        return is_text(kind) == is_text(self.kind)


class Splitters(Frozen):
    """The keys at which one range ends and the next begins, as in a sample sort. There is an array for each column."""

    columns: tuple[pa.Array, ...]

    @classmethod
    def of(cls, sample: Sequence[pa.Array], weights: np.ndarray, count: int) -> "Splitters":
        """Splitters for at most `count` ranges of about equal weight, each of which holds a key of the sample."""
        keys = np.zeros(len(weights), np.int64)
        for column in sample:
            keys = np.unique(keys * len(keys) + rank(column)[1], return_inverse=True)[1]
        totals = np.cumsum(np.bincount(keys, weights))
        firsts = np.unique(np.searchsorted(totals, np.arange(1, count) * totals[-1] / count) + 1)
        rows = np.unique(keys, return_index=True)[1][firsts[firsts < len(totals)]]
        return cls(tuple(column.take(to_arrow(rows)) for column in sample))

    def __len__(self) -> int:
        return len(self.columns[0]) + 1

    def ranges_of(self, columns: Sequence[pa.Array]) -> Counts:
        if len(self) == 1:
            return np.zeros(len(columns[0]), np.int64)
        own = keys = np.zeros(1, np.int64)
        for at, (bounds, cells) in enumerate(zip(self.columns, columns, strict=True)):
            if at > 1:  # rank the combined keys so far, or they would overflow
                own, keys = (_places_among(np.unique(own), each) for each in (own, keys))
            ids, codes = rank(bounds)
            own, keys = own * (2 * len(self)) + 2 * codes + 1, keys * (2 * len(self)) + _places(ids, cells)
        return (keys + 1) // 2 if len(columns) == 1 else np.searchsorted(own, keys, "right")


def _places(bounds: pa.Array, cells: pa.Array) -> np.ndarray:
    """Twice the number of the ascending bounds below each cell, plus 1 if it equals the next."""
    if bounds.type == TEXT:
        return count_below(*text_buffers(cells), *text_buffers(bounds))
    if pa.types.is_integer(bounds.type) or pa.types.is_temporal(bounds.type):
        return _places_among(to_numpy(bounds), to_numpy(cells))
    return _places_among(*np.split(rank(bounds, cells)[1], [len(bounds)]))


def _places_among(bounds: np.ndarray, numbers: np.ndarray) -> Counts:
    below = np.searchsorted(bounds, numbers)
    return 2 * below + (bounds.take(below, mode="clip") == numbers)


# ----------------------------------------------------------------------------------------------------------------------
# Storing blocks of lines in scratch space. A stored block is a chunk, of which the driver keeps only statistics.

_SAMPLES = 256  # keys that are sampled for each range, so that the sizes of the ranges differ by about 6%
_MOST_SERIES = 4  # ids with more different first letters than this are taken to be in no order


class KeyStats(Frozen):
    """What the driver needs of a block's keys in order to choose the ranges. A tuple has an array for each column."""

    size: int  # its lines, and its empty baskets
    rows: int  # how many rows of the source were read to make it
    segments: pa.Array | None  # the lowest and the highest, and then those of the sample
    edges: tuple[pa.Array, ...]  # the lowest and the highest, or empty if the order of the ids is not yet known
    sample: tuple[pa.Array, ...]
    examples: tuple[pa.Array, ...]  # see `type_examples`

    @classmethod
    def of(cls, block: Lines, range_lines: int) -> "KeyStats":
        size = max(len(block), block.runs)
        count = min(-(-size * _SAMPLES // range_lines), block.runs)
        runs = np.random.default_rng(size).integers(0, block.runs or 1, count)
        segments = None
        if "per" in block.ids and count:
            ids = block.ids["per"]
            order = to_arrow(np.roll(to_numpy(pc.sort_indices(ids)), ids.null_count))  # null first, as its code is -1
            segments = pa.concat_arrays(
                [ids.take(part) for part in (order[:1], order[-1:], to_arrow(block.tags["per"][runs]))]
            )
        sample = tuple(column.take(to_arrow(runs)) for column in block.keys)
        return cls(
            size, block.rows, segments, tuple(map(edges, block.keys)), sample, tuple(map(type_examples, block.keys))
        )


class Chunk(Frozen):
    """A stored block."""

    name: str  # the name of its file, which it can share with its neighbours
    stored: Stored
    stats: KeyStats


def store(blocks: Iterable[Lines], space: ReadSpace, place: BlockPlace) -> list[Chunk]:
    """Store the blocks in one file, with only one of them in memory at a time."""
    name, all_stats = "lines/" + "-".join(map(str, place)), []

    def noted(block: Lines) -> Lines:
        all_stats.append(KeyStats.of(block, space.range_lines))
        return packed(block)

    sections = space.scratch.put_each(
        space.name(name), (noted(part) for it in blocks for part in _by_series(it, space))
    )
    return [Chunk(name, *pair) for pair in zip(sections, all_stats, strict=True)]


def _by_series(block: Lines, space: ReadSpace) -> Iterator[Lines]:
    """The block, or a part of it for each series of ids, such as receipts from R1 and credit notes from C1.

    Each series can then be in order, which spares sorting the lines. A transaction is in only one of them.
    """
    initials = np.empty(0, np.uint8)
    if is_text(block.keys[0].type):  # no id is empty
        offsets, text = text_buffers(block.keys[0])
        initials = np.maximum(text[offsets[:-1]], ord("9"))  # all numbers are one series
    if not 1 < len(letters := np.flatnonzero(np.bincount(initials))) <= _MOST_SERIES:
        yield block
        return
    for letter in letters:
        part = block.where(initials == letter)
        yield _with_own_ids(part, space.in_focus) if 2 * part.runs < block.runs else part


def _with_own_ids(block: Lines, in_focus: bool) -> Lines:
    """The block without the ids that none of its lines has. Under --focus, the items keep their marks."""
    positions, marks = np.divmod(block.items, 1 + in_focus)
    used, items = np.unique(positions, return_inverse=True)
    ids = {role: block.ids[role].take(to_arrow(used)) for role in block.ids.keys() - block.tags.keys()}
    tags = dict(block.tags)
    for tag in block.ids.keys() & block.tags.keys():
        used, own = np.unique(tags[tag], return_inverse=True)
        ids[tag], tags[tag] = block.ids[tag].take(to_arrow(used)), own.astype(tags[tag].dtype)
    return replace(block, ids=ids, tags=tags, items=(items * (1 + in_focus) + marks).astype(block.items.dtype))


def packed(block: Lines) -> Lines:
    """The block in fewer bytes, for storing. `starts` then holds the lengths of the runs."""
    keys = (
        column.cast(pa.string()) if column.type == TEXT and column.nbytes < 2**31 else column for column in block.keys
    )
    return replace(block, starts=narrowed(np.diff(block.starts)), keys=tuple(keys))


def unpacked(block: Lines) -> Lines:
    keys = (column.cast(TEXT) if column.type == pa.string() else column for column in block.keys)
    return replace(block, starts=short_offsets(offsets_of(block.starts)), keys=tuple(keys))


# ----------------------------------------------------------------------------------------------------------------------
# Workers that read lines into scratch space. The driver only learns where the lines are stored.

_FAN_IN = 8  # surveys that one task adds up
_FEW_BYTES = 2**24  # the driver adds up the surveys itself if they take no more than this

_PlacedBatch = tuple[BlockPlace, SourceBatch]


def store_files(
    batches: dict[int, SourceBatch], plan: ReadPlan, space: ReadSpace, runner: Runner
) -> tuple[dict[BlockPlace, Chunk], Survey]:
    """Have the workers store the files' lines. Returns each chunk by its place in the input, and their survey.

    A large text file is cut at line breaks. If a cut falls within quotes, the piece before it fails to parse.
    After any error the files are read again uncut, which also lets the error name the right row.
    """
    sources = [source for batch in batches.values() for _, source in batch]
    total = known_rows(list(batches.values())) or lines_by_size(sources)
    lines = space.range_lines_of(total // 2, runner.cores) * ranges_a_task(total // space.range_lines, runner)
    whole = _joined(batches, lines)
    cut = [piece for task in whole for piece in _cut(task, plan, TEXT_BYTES * lines)]

    def run(tasks: list[_PlacedBatch]) -> tuple[dict[BlockPlace, Chunk], Survey]:
        work = partial(_store_once, plan, space, f"{len(batches)}-{lines}-{len(tasks)}")
        return _combined(map_where_visible(runner, "read", work, tasks, lambda it: it[1][0][1].location), space, runner)

    if len(cut) > len(whole):
        with suppress(InputError):
            chunks, survey = run(cut)
            settle_marks(survey.spellings)
            return chunks, survey
    return run(whole)


def store_frame(
    frame: DaskFrame, number: int, position: int, plan: ReadPlan, space: ReadSpace, runner: Runner
) -> tuple[dict[BlockPlace, Chunk], Survey]:
    return _combined(frame.map(plan, partial(_store_partition, plan, space, number, position), runner), space, runner)


def _joined(batches: dict[int, SourceBatch], size: int) -> list[_PlacedBatch]:
    """Join neighbouring pieces of one file into tasks of up to `size` rows."""
    tasks: list[_PlacedBatch] = []
    for number, batch in batches.items():
        joined = [*tasks[-1][1], *batch] if tasks else []
        alike = len({position for position, _ in joined}) == 1 and all(piece.size for _, piece in joined)
        if alike and known_rows([joined]) <= size:
            tasks[-1] = tasks[-1][0], joined
        else:
            tasks.append(((number, 0), batch))
    return tasks


def _cut(task: _PlacedBatch, plan: ReadPlan, size: int) -> list[_PlacedBatch]:
    (number, _), batch = task
    if len(batch) > 1:
        return [task]
    [(position, source)] = batch
    return [((number, at), [(position, piece)]) for at, piece in enumerate(source.cut(plan, size))]


def _store_partition(
    plan: ReadPlan, space: ReadSpace, number: int, position: int, at: int, piece: Source
) -> tuple[dict[BlockPlace, Chunk], Stored]:
    return _store(plan, space, ((number, at), [(position, piece)]))


def _store_once(
    plan: ReadPlan, space: ReadSpace, cutting: str, task: _PlacedBatch
) -> tuple[dict[BlockPlace, Chunk], Stored]:
    """Store a task's lines, unless an earlier run of the job has. Its record is removed with its lines.

    `cutting` tells apart the different ways to cut the input into tasks.
    """
    place, batch = task
    digest = hashlib.sha256(f"{cutting} {place} {batch[0][0]} {len(batch)} {plan.marks} {plan.has_returns}".encode())
    name = space.name(f"lines/task-{digest.hexdigest()[:24]}")
    return space.scratch.once(name, partial(_store, plan, space, task), removable=True)


def _store(plan: ReadPlan, space: ReadSpace, task: _PlacedBatch) -> tuple[dict[BlockPlace, Chunk], Stored]:
    (place, batch), surveys, chunks = task, SurveySum(), list[Chunk]()

    def surveyed() -> Iterator[Lines]:
        for at, (block, survey) in enumerate(read_batch(plan, batch)):
            surveys.add((at,), survey)
            yield block

    blocks = surveyed()
    for first in blocks:  # each scratch file gets about one range's lines, since it can only be freed as a whole
        chunks += store(_first_lines(space.range_lines, chain([first], blocks)), space, (*place, len(chunks)))
    stored = space.scratch.put(space.name("lines/surveys"), surveys.total())
    release_memory()
    return {(*place, at): chunk for at, chunk in enumerate(chunks)}, stored


def _first_lines(lines: int, blocks: Iterable[Lines]) -> Iterator[Lines]:
    """Yield the first blocks, until they have this many lines."""
    for block in blocks:
        yield block
        if (lines := lines - len(block)) <= 0:
            return


def _combined(
    values: Sequence[tuple[dict[BlockPlace, Chunk], Stored]], space: ReadSpace, runner: Runner
) -> tuple[dict[BlockPlace, Chunk], Survey]:
    """The chunks of all tasks, and the sum of their surveys. Workers add up large surveys in a tree."""
    surveys = [survey for _, survey in values]
    while len(surveys) > 1 and sum(survey.nbytes for survey in surveys) > _FEW_BYTES:
        groups = [surveys[start : start + _FAN_IN] for start in range(0, len(surveys), _FAN_IN)]
        surveys = runner.map("read", partial(_store_sum, space), groups)
    return {place: chunk for chunks, _ in values for place, chunk in chunks.items()}, _sum(surveys)


def _sum(surveys: Sequence[Stored]) -> Survey:
    total = SurveySum()
    for number, survey in enumerate(surveys):
        total.add((number,), survey.load())
    return total.total()


def _store_sum(space: ReadSpace, surveys: Sequence[Stored]) -> Stored:
    return space.scratch.put(space.name("lines/surveys"), _sum(surveys))
