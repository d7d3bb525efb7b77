"""The reading of the sources, as Dask tasks that give encoded lines."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile

from huodist.input.intake import Intake, Place
from huodist.input.lines.block import Lines
from huodist.input.lines.encoding import to_lines
from huodist.input.lines.survey import Survey
from huodist.input.parse.rows import BLOCK_ROWS, Rows, merged
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.parquet import ParquetFile
from huodist.input.readers.source import Block, Source
from huodist.input.spill import sizes
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop
from huodist.storage import map_where_visible

_FEW_FILES = 64
_LARGEST_BUNDLE = 256  # files

Bundle = Sequence[tuple[int, Source]]  # sources or their pieces, each with the position of its source
Job = tuple[int, Callable[[Stop], None]]  # the number of its bundle, and its work


def read_lines(sources: Sequence[Source], plan: ReadPlan, intake: Intake, runner: Runner) -> None:
    """Give the intake the lines of all the sources."""
    bundles = _bundles(sources, plan, runner)
    total = sum(piece.size for bundle in bundles for _, piece in bundle)
    expected = max(total, sizes.lines_by_size(sources)) if runner.client else total
    too_many = not plan.options.where and total * sizes.BYTES_A_LINE > sizes.room(runner)
    if too_many or (
        runner.client and (expected >= sizes.MANY_LINES or expected * sizes.BYTES_A_LINE > sizes.room(runner))
    ):
        required = not plan.options.where and expected * sizes.BYTES_A_LINE > sizes.room(runner)
        intake.spills = intake.open(required) is not None
    away = {
        number: bundle
        for number, bundle in enumerate(bundles)
        if runner.client
        and bundle[0][1].location
        and (intake.spills or not bundle[0][1].streams or len(bundles) >= runner.cores)
    }
    if away and intake.spills and intake.space:
        from huodist.input.spill.workers import store_lines

        intake.add_stored(*store_lines(away, partial(_blocks, plan), intake.space, runner))
    elif away:
        values = map_where_visible(runner, "read", partial(_listed, plan), away.values(), lambda it: it[0][1].location)
        for number in away:
            for part, block in enumerate(values.pop(0)):
                intake.add((number, part), *block)
    if here := {number: bundle for number, bundle in enumerate(bundles) if number not in away}:
        _read_here(_jobs(here, plan, total, intake, runner.local), len(bundles), intake, runner.local)


def _bundles(sources: Sequence[Source], plan: ReadPlan, runner: Runner) -> list[Bundle]:
    """Many files are read in bundles, and a few in pieces."""
    numbered = list(enumerate(sources))
    if len(sources) > max(_FEW_FILES, 4 * runner.cores):
        size = min(math.ceil(len(sources) / (8 * runner.cores)), _LARGEST_BUNDLE)
        return [numbered[start : start + size] for start in range(0, len(sources), size)]
    return [[(number, piece)] for number, source in numbered for piece in source.pieces(plan)]


def _read_here(jobs: Iterator[Job], bundles: int, intake: Intake, threads: Runner) -> None:
    """Each task hands back the next, so a stream has only one block in memory for each thread."""
    watcher = current_watcher()

    def collect(job: Job, value: None) -> list[Job]:
        watcher.advance("read", job[0] / bundles, f"{intake.lines:,} lines")
        return list(islice(jobs, 1))

    threads.unfold("read", _run, None, list(islice(jobs, threads.cores)), collect)


def _jobs(bundles: dict[int, Bundle], plan: ReadPlan, total: int, intake: Intake, threads: Runner) -> Iterator[Job]:
    """A piece that is more than a thread's share is decoded at once if it fits, and else streamed."""
    fair_share = max(1.25 * total / threads.cores, BLOCK_ROWS / 2)
    for number, bundle in bundles.items():
        position, piece = bundle[0]
        large = isinstance(piece, ParquetFile) and piece.size > fair_share
        if isinstance(piece, ParquetFile) and large and 4 * piece.size * sizes.BYTES_A_LINE < sizes.room(threads):
            piece = piece.load(plan, threads)
        if len(bundle) == 1 and (piece.streams or large):
            for part, block in enumerate(piece.blocks(plan)):
                yield number, partial(_read_block, plan, intake, (number, part), position, block)
        else:
            yield number, partial(_read_bundle, plan, intake, number, bundle)


def _run(shared: None, job: Job, stop: Stop) -> None:
    job[1](stop)


def _read_block(plan: ReadPlan, intake: Intake, place: Place, position: int, block: Block, stop: Stop) -> None:
    intake.add(place, *to_lines(plan, _of_input(block(), position)))


def _read_bundle(plan: ReadPlan, intake: Intake, number: int, bundle: Bundle, stop: Stop) -> None:
    for part, block in enumerate(_blocks(plan, bundle, stop)):
        intake.add((number, part), *block)


def _blocks(plan: ReadPlan, bundle: Bundle, stop: Stop | None = None) -> Iterator[tuple[Lines, Survey]]:
    blocks = ((position, block) for position, source in bundle for block in source.blocks(plan))
    wanted = takewhile(lambda _: not (stop and stop[0]), blocks)
    return (to_lines(plan, rows) for rows in merged(_of_input(block(), position) for position, block in wanted))


def _listed(plan: ReadPlan, bundle: Bundle) -> list[tuple[Lines, Survey]]:
    return list(_blocks(plan, bundle))


def _of_input(rows: Rows, position: int) -> Rows:
    return replace(rows, spans=tuple(replace(span, input=position) for span in rows.spans)) if position else rows
