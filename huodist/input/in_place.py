"""Input beyond memory that needs no scratch space: each piece of the files is a partition as it is.

A task reads a piece as if it were the whole input, with codes of its own, and hands it to the run's `PartWork`.
The driver gets only summaries, and checks that the pieces were right to go it alone: no transaction is in two of them,
no line needs another piece, as a return does, and they all agree on how to read the cells. If not, it stops the pass,
and the input goes through the scratch space. A later pass reads a piece again, with the codes of the whole input.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from huodist.database.partition import Partition, StoredPartition, Summary, summary_of
from huodist.database.transactions import FirstPass, PartWork, Transactions
from huodist.errors import InputError
from huodist.input.cells.amounts import settle_marks
from huodist.input.cells.arrow import Rows, merged
from huodist.input.cells.ids import as_keys
from huodist.input.columns import Layout
from huodist.input.grouping import spilling
from huodist.input.grouping.assembly import Assembled, assemble, labelled
from huodist.input.grouping.codes import Codebook, TransactionIndex
from huodist.input.grouping.drafts import OneRange
from huodist.input.lines.block import Lines, Precision, Survey
from huodist.input.lines.encoding import SourceBatch, rows_of, run_starts, to_lines
from huodist.input.plan import ReadPlan
from huodist.input.readers.parquet import ParquetFile
from huodist.input.readers.source import Source
from huodist.input.readers.text import TextFile
from huodist.model.about import Origin
from huodist.model.arrays import is_text, offsets_of, to_numpy
from huodist.model.frozen import Frozen
from huodist.runtime.adding import add_up
from huodist.runtime.memory import FIXED_MEMORY
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.storage.location import Location
from huodist.runtime.storage.writing import fingerprint
from huodist.runtime.threads import Threads

# ----------------------------------------------------------------------------------------------------------------------
# Cutting the files into pieces.

# Only these roles and options can be read in place. The others need the whole input to settle something, or later
# passes regroup it.
_ROLES = {"transaction", "item", "name", "utility", "quantity", "price", "level"}
_OPTIONS = {
    *("where", "antecedent_in", "consequent_in", "products", "join", "returns", "format", "ignore", "item_separator"),
    *("no_header", "no_values", "skip_invalid", "separator", "decimal", "encoding", "date_format", "timezone"),
}


class Piece(Frozen):
    """Neighbouring row groups, files or parts of text files.

    A file can end in the middle of a transaction, and so can a row group. So the rows of a piece's first transaction
    belong to the piece before it, which reads on until they end.
    """

    sources: SourceBatch
    is_first: bool
    following: SourceBatch  # the first source of the next piece, if there is one
    # The files that it reads, each with the fingerprint that it had on the driver.
    files: tuple[tuple[Location, Any], ...]

    def blocks(self, plan: ReadPlan) -> Iterator[tuple[Lines, Survey]]:
        assert plan.layout is not None
        for file, expected in self.files:
            if fingerprint(file) != expected:
                raise InputError(
                    f"{file} changed after it was first read, or a worker that joined later doesn't see it. "
                    "Run again when nothing writes to it, or read a copy."
                )
        opening = rows_of(self.sources[:1], plan)
        for rows in islice(opening, int(not self.is_first)):
            yield to_lines(plan, rows.take(np.arange(_first_run(rows, plan.layout), len(rows))))
        yield from (to_lines(plan, rows) for rows in merged(chain(opening, rows_of(self.sources[1:], plan))))
        for rows in islice(rows_of(self.following, plan), 1):
            if end := _first_run(rows, plan.layout):
                yield to_lines(plan, rows.take(np.arange(end)))


def _first_run(rows: Rows, layout: Layout) -> int:
    """How many rows at the start have the same transaction."""
    if not len(rows) or not rows.columns.keys() >= set(layout.keys):
        return 0
    return int(run_starts(rows, [rows.columns[name] for name in layout.keys], by_row=False)[1])


def _footers_rule_it_out(files: Sequence[ParquetFile], plan: ReadPlan, size: int, threads: Runner) -> bool:
    """Whether the statistics of row groups show a return, or ids that mingle with more than a piece of other lines.

    The pass would find that out too, but perhaps only at its end.
    """
    layout = plan.layout
    assert layout is not None

    def extremes(name: str | None, footer: pq.FileMetaData | None) -> list[tuple[Any, Any, int]]:
        """The lowest and the highest cell of each row group in this column, and its rows."""
        if footer is None or name not in (names := [column.path for column in footer.schema]):
            return []
        groups = map(footer.row_group, range(footer.num_row_groups))
        known = ((group.column(names.index(name)).statistics, group.num_rows) for group in groups)
        return [(it.min, it.max, rows) for it, rows in known if it and it.has_min_max]

    footers = threads.map("plan", _footer, files)
    quantity = plan.matched_quantity if layout.where else layout.columns.get("quantity")
    if any(isinstance(low, int | float) and low < 0 for it in footers for low, _, _ in extremes(quantity, it)):
        return True
    ids = [group for footer in footers for group in extremes(layout.keys[0], footer)]
    if {type(low) for low, _, _ in ids} not in ({int}, {str}):
        return False
    lows, ends = sorted(low for low, _, _ in ids), offsets_of(np.array([rows for _, _, rows in sorted(ids)], np.int64))
    return any(ends[bisect_left(lows, high)] - ends[bisect_right(lows, low)] > size for low, high, _ in ids)


def _footer(file: ParquetFile) -> pq.FileMetaData | None:
    with file.location.open() as stream:
        return pq.read_metadata(stream) if stream.size() else None


def _pieces(sources: Sequence[Source], plan: ReadPlan, least: int, runner: Runner) -> list[tuple[Piece, float]]:
    """The pieces, each with its share of the input. There are none unless it seems to have at least so many lines."""
    size = 2 * spilling.range_lines(runner)  # lines that are in order take half the memory of shuffled ones

    def parts_of(position: int) -> list[tuple[int, Source, int]]:
        if isinstance(source := sources[position], ParquetFile):
            return [(position, part, part.size) for part in source.pieces(plan)]
        parts = source.cut(plan, spilling.TEXT_BYTES * size // 4)
        return [(position, part, spilling.lines_by_size([source]) // len(parts)) for part in parts]

    parts = [part for each in runner.local.map("plan", parts_of, range(len(sources))) for part in each]
    lines = np.array([count + 1 for _, _, count in parts])
    if (total := int(lines.sum())) < least:
        return []
    if _footers_rule_it_out([it for it in sources if isinstance(it, ParquetFile)], plan, size, runner.local):
        return []
    count = -(-total // (size * runner.cores)) * runner.cores  # so that the last round keeps every core busy
    numbers = (np.cumsum(lines) - lines // 2) * count // (total + 1)
    spans = list(pairwise([*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(parts)]))
    locations = [source.location for source in sources if source.location]
    files = list(zip(locations, runner.local.map("plan", fingerprint, locations), strict=True))
    batch, pieces = [(position, part) for position, part, _ in parts], []
    for start, end in spans:
        own = tuple(files[batch[start][0] : batch[min(end, len(batch) - 1)][0] + 1])
        pieces.append((Piece(batch[start:end], not start, batch[end : end + 1], own), lines[start:end].sum() / total))
    return pieces


# ----------------------------------------------------------------------------------------------------------------------
# The first reading of a piece.


class Report(Frozen):
    """What the driver keeps of a piece."""

    number: int
    edges: tuple[tuple[Any, ...], ...]  # its lowest and its highest id, by column, or none if it is empty
    types: tuple[pa.DataType, pa.DataType]  # the types of its transactions' ids and of its items' ids
    items: int  # how many different ones it has
    lines: int
    summary: Summary
    assembled: Assembled  # without its partition


class Pieces(Frozen):
    """What some pieces have given."""

    reports: list[Report]
    survey: Survey
    value: Any  # the value of the run's `PartWork`

    @staticmethod
    def join(work: PartWork, parts: Sequence["Pieces"]) -> "Pieces | None":
        """Combine the parts, or return None if two of their pieces disagree or could share a transaction."""
        reports = [report for part in parts for report in part.reports]
        filled = [report for report in reports if report.edges]
        if len({(report.types, report.assembled.decimals is None) for report in filled}) > 1:
            return None
        edges = sorted(report.edges for report in filled)
        if any(before[-1] >= after[0] for before, after in pairwise(edges)):
            return None
        value = work.join([part.value for part in parts])
        survey = Survey.join([part.survey for part in parts]) if len(parts) > 1 else parts[0].survey
        return None if value is None else Pieces(reports, survey, value)


class FirstReading(Frozen):
    """Reads a piece and does the run's work on it. It gives None if the input can't be read in place."""

    plan: ReadPlan
    work: PartWork
    count: int  # the number of pieces
    least: int  # with fewer lines than this, the whole input is better read into memory
    room: int  # the bytes that a task may use
    for_job: bool

    def __call__(self, task: tuple[int, Piece, float], stop: Stop) -> Pieces | None:
        try:
            with watching(Watcher()):
                return self._read(*task, stop)
        except InputError:  # either the whole input has no such error, or the usual reading words it better
            return None

    def _read(self, number: int, piece: Piece, share: float, stop: Stop) -> Pieces | None:
        layout, blocks, surveys, needed = self.plan.layout, [], [], 0
        assert layout is not None
        for block, survey in piece.blocks(self.plan):
            blocks.append(block)
            surveys.append(survey)
            needed += spilling.bytes_needed(block)
            ambiguous = any(map(_depends_on_others, (*block.keys, block.ids["item"])))
            if survey.has_returns or survey.has_unlisted or ambiguous or needed > self.room or stop[0]:
                return None
        survey, thread = Survey.join(surveys), Threads(1)
        if 2 * survey.lines < share * self.least or not blocks or settle_marks(survey.spellings):
            return None
        ranges = OneRange(blocks, layout, Codebook.of(survey, layout), thread)
        del blocks, block
        [ids] = ranges.of_lines("ids", partial(_all_ids, layout)) if survey.set_aside else [None]
        assembled = assemble(ranges, survey, layout, self.plan.options)
        data = labelled(assembled, ranges, survey, layout, Origin(), thread)
        partition = data.whole()
        if (value := self.work(data, number, self.count, share, stop)) is None:
            return None
        ids = partition.ids if ids is None else ids
        summary = summary_of(partition, with_digest=self.for_job)
        facts = _edges(ids), (ids.type, data.item_ids.type), len(data.item_ids), survey.lines, summary
        return Pieces([Report(number, *facts, replace(assembled, partitions=[]))], survey, value)


def _depends_on_others(ids: pa.Array) -> bool:
    """Whether some id is text such as 12.0, which is the id 12 or not, depending on the rest of its column."""
    return is_text(ids.type) and not as_keys(ids).equals(ids)


def _all_ids(layout: Layout, blocks: list[Lines], each: object) -> pa.Array:
    """The ids of the transactions, with those that --where rules out."""
    return TransactionIndex.of(blocks, layout.keys, ()).ids


def _edges(ids: pa.Array) -> tuple[tuple[Any, ...], ...]:
    """The first and the last of these ascending ids, as values that Python sorts in the same way."""
    ends = pa.concat_arrays([ids[:1], ids[-1:]])
    columns = ends.flatten() if pa.types.is_struct(ends.type) else [ends]
    plain = (to_numpy(it).tolist() if pa.types.is_temporal(it.type) else it.to_pylist() for it in columns)
    return tuple(zip(*plain, strict=True))


# ----------------------------------------------------------------------------------------------------------------------
# The whole pass, and later ones.


class Rereading(Frozen):
    """The source of a partition that stays in its files."""

    piece: Piece
    plan: ReadPlan
    codebook: Codebook
    values: Precision

    def load(self) -> Partition:
        layout = self.plan.layout
        assert layout is not None
        with watching(Watcher()):
            blocks, surveys = zip(*self.piece.blocks(self.plan), strict=True)
            ranges, survey = OneRange(blocks, layout, self.codebook, Threads(1)), Survey.join(surveys)
            del blocks
            return assemble(ranges, replace(survey, values=self.values), layout, self.plan.options).partitions[0].load()


def read_in_place(
    sources: Sequence[Source], plan: ReadPlan, work: PartWork, origin: Origin, runner: Runner
) -> Transactions | None:
    """The transactions with the work done, or None if they fit in memory or can't be read in place."""
    layout, options = plan.layout, plan.options
    assert layout is not None
    chosen = options.chosen.keys() - {"duplicates"} if options.duplicates == "sum" else options.chosen.keys()
    files = all(isinstance(it, ParquetFile | TextFile) and it.location.stored is it.location for it in sources)
    if not (files and layout.keys and layout.roles.keys() <= _ROLES and chosen <= _OPTIONS):
        return None
    least = spilling.most_lines(runner)
    if len(pieces := _pieces(sources, plan, least, runner)) < 2:
        return None

    room = (runner.memory - FIXED_MEMORY) // runner.threads
    read = FirstReading(plan, work, len(pieces), least, room, runner.job is not None)
    tasks = [(number, piece, float(share)) for number, (piece, share) in enumerate(pieces)]
    identity = runner.job and spilling.identity_of(sources, options)
    key = identity and f"{identity} {work.name} {[share for _, _, share in tasks]}"
    if (done := add_up(runner, "mine", read, tasks, partial(Pieces.join, work), key)) is None:
        return None
    reports, survey = sorted(done.reports, key=lambda report: report.edges), done.survey
    decimals = survey.values.exact_places(max(report.lines for report in reports))
    if settle_marks(survey.spellings) or any((it.assembled.decimals is None) != (decimals is None) for it in reports):
        return None

    codebook = Codebook.of(survey, layout)

    def partition_of(report: Report) -> StoredPartition:
        scale = 10 ** ((decimals or 0) - (report.assembled.decimals or 0))
        source = Rereading(pieces[report.number][0], plan, codebook, survey.values)
        # A digest hashes codes and units, so the piece's own stands only if those were the whole input's.
        digest = report.summary.digest if scale == 1 and report.items == len(codebook.items.ids) else None
        summary = replace(report.summary, amounts=report.summary.amounts * scale, digest=digest)
        return StoredPartition(**vars(summary), source=source)

    partitions = list(map(partition_of, reports))
    if runner.job and (unknown := [(at, part) for at, part in enumerate(partitions) if part.digest is None]):
        digests = dict(add_up(runner, "read", _digest, unknown, _chained, key and f"{key} digests") or ())
        partitions = [replace(part, digest=digests.get(at, part.digest)) for at, part in enumerate(partitions)]
    whole = Assembled(
        list(partitions),
        decimals,
        [stats for report in reports for stats in report.assembled.all_stats],
        [part for report in reports for part in report.assembled.counted],
        sum(report.assembled.cut_baskets for report in reports),
    )
    data = labelled(whole, OneRange([], layout, codebook, runner.local), survey, layout, origin, runner)
    parts = [[part] for _, part in sorted(zip(reports, partitions, strict=True), key=lambda pair: pair[0].number)]
    return replace(data, done=FirstPass(work, done.value, parts, data.partitions))


def _digest(task: tuple[int, StoredPartition], stop: Stop) -> list[tuple[int, int]]:
    return [(task[0], task[1].load().digest)]


def _chained(lists: Sequence[list[Any]]) -> list[Any]:
    return list(chain.from_iterable(lists))
