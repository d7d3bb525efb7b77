"""The reading of the sources, as Dask tasks that give encoded lines."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby, islice

from huodist.input.batching import Bundle, bundles_of, known_rows, of_input, read_bundle
from huodist.input.intake import Intake
from huodist.input.lines.block import Lines
from huodist.input.lines.encoding import to_lines
from huodist.input.lines.survey import Place, Survey
from huodist.input.parse.rows import BLOCK_ROWS
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.frames import DaskFrame
from huodist.input.readers.parquet import ParquetFile
from huodist.input.readers.source import Block, Source
from huodist.input.spill import capacity
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop
from huodist.storage import map_where_visible

Job = tuple[int, Callable[[Stop], None]]  # the number of its bundle, and its work


def read_lines(sources: Sequence[Source], plan: ReadPlan, intake: Intake, runner: Runner) -> None:
    """Give the intake the lines of all the sources."""
    bundles = bundles_of(sources, plan, runner.cores)
    _choose_place(sources, known_rows(bundles), plan, intake, runner)
    away, here = {}, {}
    for number, bundle in enumerate(bundles):
        position, first = bundle[0]
        if isinstance(first, DaskFrame) and len(bundle) == 1:
            _read_frame(first, number, position, plan, intake, runner)
        elif runner.client and first.location and (intake.spills or _comes_back(bundle, len(bundles), runner)):
            away[number] = bundle
        else:
            here[number] = bundle
    if away:
        _read_away(away, plan, intake, runner)
    if here:
        _read_here(_jobs(here, plan, known_rows(bundles), intake, runner.local), len(bundles), intake, runner.local)


def _choose_place(sources: Sequence[Source], rows: int, plan: ReadPlan, intake: Intake, runner: Runner) -> None:
    """Store the lines from the start if they won't fit, or if workers would be done with them sooner."""
    expected = max(rows, capacity.lines_by_size(sources)) if runner.client else rows
    beyond = expected * capacity.BYTES_A_LINE > capacity.room(runner)
    if beyond and not plan.options.where:
        intake.spill(required=True)
    elif runner.client and (
        beyond or expected >= capacity.MANY_LINES or any(isinstance(it, DaskFrame) for it in sources)
    ):
        intake.spill(required=False)


def _comes_back(bundle: Bundle, bundles: int, runner: Runner) -> bool:
    """Whether a worker should read it for the driver, which gets all its lines at once."""
    return (not bundle[0][1].streams or bundles >= runner.cores) and _most_bytes(bundle) <= capacity.room(runner)


def _most_bytes(bundle: Bundle) -> int:
    return capacity.BYTES_A_LINE * (known_rows([bundle]) or capacity.lines_by_size([source for _, source in bundle]))


def _read_away(bundles: dict[int, Bundle], plan: ReadPlan, intake: Intake, runner: Runner) -> None:
    if intake.spills and intake.space:
        from huodist.input.spill.workers import store_files

        intake.add_stored(*store_files(bundles, plan, intake.space, runner))
        return
    # In rounds that the driver can hold, so that it knows when the lines don't fit before it runs out of memory.
    ends = dict(zip(bundles, accumulate(map(_most_bytes, bundles.values())), strict=True))
    for _, numbers in groupby(bundles, lambda number: ends[number] // max(capacity.room(runner) // 2, 1)):
        own = {number: bundles[number] for number in numbers}
        values = map_where_visible(runner, "read", partial(_listed, plan), own.values(), lambda it: it[0][1].location)
        for number in own:
            intake.add_all((number, 0), values.pop(0))


def _read_frame(frame: DaskFrame, number: int, position: int, plan: ReadPlan, intake: Intake, runner: Runner) -> None:
    """Each partition is read in the task that computes it."""
    if runner.client and intake.spills and intake.space:
        from huodist.input.spill.workers import store_frame

        intake.add_stored(*store_frame(frame, number, position, plan, intake.space, runner))
    elif runner.client or not frame.computes_here:
        for at, blocks in enumerate(frame.map(plan, partial(_listed_part, plan, position), runner)):
            intake.add_all((number, at), blocks)
    else:
        frame.map(plan, lambda at, part: intake.add_all((number, at), read_bundle(plan, [(position, part)])), runner)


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
        large = piece.size > fair_share
        if isinstance(piece, ParquetFile) and large and 4 * piece.size * capacity.BYTES_A_LINE < capacity.room(threads):
            piece = piece.load(plan, threads)
        if len(bundle) == 1 and (piece.streams or large):
            for at, block in enumerate(piece.blocks(plan)):
                yield number, partial(_read_block, plan, intake, (number, 0, at), position, block)
        else:
            yield number, partial(_read_bundle, plan, intake, number, bundle)


def _run(shared: None, job: Job, stop: Stop) -> None:
    job[1](stop)


def _read_block(plan: ReadPlan, intake: Intake, place: Place, position: int, block: Block, stop: Stop) -> None:
    intake.add(place, *to_lines(plan, of_input(block(), position)))


def _read_bundle(plan: ReadPlan, intake: Intake, number: int, bundle: Bundle, stop: Stop) -> None:
    intake.add_all((number, 0), read_bundle(plan, bundle, stop))


def _listed(plan: ReadPlan, bundle: Bundle) -> list[tuple[Lines, Survey]]:
    return list(read_bundle(plan, bundle))


def _listed_part(plan: ReadPlan, position: int, at: int, part: Source) -> list[tuple[Lines, Survey]]:
    return _listed(plan, [(position, part)])
