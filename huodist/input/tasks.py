"""Reading the sources into lines: on the driver's threads, or on workers that share a scratch folder."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from huodist.input.batching import SourceBatch, batches_of, known_rows, read_batch, with_position
from huodist.input.intake import LineBuffer
from huodist.input.lines.encoding import to_lines
from huodist.input.lines.survey import Place
from huodist.input.parse.rows import BLOCK_ROWS, Rows
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.frames import DaskFrame
from huodist.input.readers.parquet import ParquetFile
from huodist.input.readers.source import Source
from huodist.input.spill import capacity
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop

_ReadStep = tuple[int, Callable[[Stop], None]]  # the number of a batch, and a call that reads it or one of its blocks


def read_lines(sources: Sequence[Source], plan: ReadPlan, buffer: LineBuffer, runner: Runner) -> None:
    """Put the lines of all the sources into the buffer. Workers read files only if the lines go to scratch space."""
    batches = batches_of(sources, plan, runner.cores)
    rows = known_rows(batches)
    _spill_if_large(sources, rows, plan, buffer, runner)
    on_workers, on_driver = {}, {}
    for number, batch in enumerate(batches):
        position, first = batch[0]
        if isinstance(first, DaskFrame) and len(batch) == 1:
            _read_frame(first, number, position, plan, buffer, runner)
        elif runner.client and buffer.spills and first.location:
            on_workers[number] = batch
        else:
            on_driver[number] = batch
    if on_workers and buffer.space:
        from huodist.input.spill.workers import store_files

        buffer.add_stored(*store_files(on_workers, plan, buffer.space, runner))
    if on_driver:
        _read_on_threads(_steps(on_driver, plan, rows, buffer, runner.local), len(batches), buffer, runner.local)


def _spill_if_large(sources: Sequence[Source], rows: int, plan: ReadPlan, buffer: LineBuffer, runner: Runner) -> None:
    """Store the lines from the start if they won't fit in memory, or if workers would group them sooner."""
    expected = max(rows, capacity.lines_by_size(sources)) if runner.client else rows
    too_many = expected * capacity.BYTES_A_LINE > capacity.room(runner)
    if too_many and not plan.options.where:
        buffer.spill(required=True)
    elif runner.client and (
        too_many or expected >= capacity.MANY_LINES or any(isinstance(it, DaskFrame) for it in sources)
    ):
        buffer.spill(required=False)


def _read_frame(
    frame: DaskFrame, number: int, position: int, plan: ReadPlan, buffer: LineBuffer, runner: Runner
) -> None:
    """Read each partition of a Dask frame in the task that computes it."""
    if runner.client and buffer.spills and buffer.space:
        from huodist.input.spill.workers import store_frame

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

    def read_block(place: Place, position: int, load: Callable[[], Rows], stop: Stop) -> None:
        buffer.add(place, *to_lines(plan, with_position(load(), position)))

    def read_whole(number: int, stop: Stop) -> None:
        buffer.add_all((number, 0), read_batch(plan, batches[number], stop))

    fair_share = max(1.25 * rows / threads.cores, BLOCK_ROWS / 2)
    for number, batch in batches.items():
        position, piece = batch[0]
        large = piece.size > fair_share
        if isinstance(piece, ParquetFile) and large and 4 * piece.size * capacity.BYTES_A_LINE < capacity.room(threads):
            piece = piece.load(plan, threads)
        if len(batch) == 1 and (piece.streams or large):
            for at, load in enumerate(piece.blocks(plan)):
                yield number, partial(read_block, (number, 0, at), position, load)
        else:
            yield number, partial(read_whole, number)
