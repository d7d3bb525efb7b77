"""The reading of the sources, as Dask tasks that give encoded lines."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, takewhile

from huodist.errors import RunError
from huodist.input.lines.encoding import Lines, to_lines
from huodist.input.parse.rows import BLOCK_ROWS, merged
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.parquet import ParquetFile
from huodist.input.readers.source import Block, Source
from huodist.runtime.memory import require_memory
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop
from huodist.storage import map_where_visible

_BYTES_A_LINE = 36
_MOST_LINES = 2**31 - 1
_FEW_FILES = 64
_LARGEST_BUNDLE = 256  # files

Bundle = Sequence[Source]
Job = tuple[tuple[int, int], Callable[[Stop], list[Lines]]]  # its place in the input, and its work


def read_lines(sources: Sequence[Source], plan: ReadPlan, runner: Runner) -> list[Lines]:
    """The lines of all the sources, in their order."""
    bundles = _plan(sources, plan, runner)
    away = {
        number: bundle
        for number, bundle in enumerate(bundles)
        if runner.client and bundle[0].location and (not bundle[0].streams or len(bundles) >= runner.cores)
    }
    results: dict[tuple[int, int], list[Lines]] = {}
    if away:
        read = partial(_read_bundle, plan, stop=Stop(1))
        values = map_where_visible(runner, "read", read, away.values(), lambda bundle: bundle[0].location)
        results = {(number, 0): lines for number, lines in zip(away, values, strict=True)}
    if here := {number: bundle for number, bundle in enumerate(bundles) if number not in away}:
        results |= _read_here(here, plan, runner.local)
    blocks = [lines for place in sorted(results) for lines in results[place]]
    _refuse_too_many(sum(len(lines.values) for lines in blocks))
    return blocks


def _plan(sources: Sequence[Source], plan: ReadPlan, runner: Runner) -> list[Bundle]:
    """Many files are read in bundles, and a few in pieces."""
    if len(sources) > max(_FEW_FILES, 4 * runner.cores):
        size = min(math.ceil(len(sources) / (8 * runner.cores)), _LARGEST_BUNDLE)
        return [sources[start : start + size] for start in range(0, len(sources), size)]
    pieces = [piece for source in sources for piece in source.pieces(plan)]
    total = sum(piece.size for piece in pieces)
    if not plan.options.where:
        _refuse_too_many(total)
    fair_share = max(1.25 * total / runner.cores, BLOCK_ROWS / 2)
    return [
        [piece.load(plan, runner.local)]
        if isinstance(piece, ParquetFile) and piece.size > fair_share and not runner.client
        else [piece]
        for piece in pieces
    ]


def _read_here(bundles: dict[int, Bundle], plan: ReadPlan, threads: Runner) -> dict[tuple[int, int], list[Lines]]:
    """Each task hands back the next, so a stream has only one block in memory for each thread."""
    jobs, watcher = _jobs(bundles, plan), current_watcher()
    results: dict[tuple[int, int], list[Lines]] = {}
    count = 0

    def collect(job: Job, blocks: list[Lines]) -> list[Job]:
        nonlocal count
        results[job[0]] = blocks
        before, count = count, count + sum(len(lines.values) for lines in blocks)
        if count >> 22 > before >> 22:
            _refuse_too_many(count, "The input's first")
        watcher.advance("read", job[0][0] / (max(bundles) + 1), f"{count:,} lines")
        return list(islice(jobs, 1))

    threads.unfold("read", _run, None, list(islice(jobs, threads.cores)), collect)
    return results


def _jobs(bundles: dict[int, Bundle], plan: ReadPlan) -> Iterator[Job]:
    for number, bundle in bundles.items():
        if len(bundle) == 1 and bundle[0].streams:
            for part, block in enumerate(bundle[0].blocks(plan)):
                yield (number, part), partial(_read_block, plan, block)
        else:
            yield (number, 0), partial(_read_bundle, plan, bundle)


def _run(shared: None, job: Job, stop: Stop) -> list[Lines]:
    return job[1](stop)


def _read_block(plan: ReadPlan, block: Block, stop: Stop) -> list[Lines]:
    return [to_lines(plan, block())]


def _read_bundle(plan: ReadPlan, bundle: Bundle, stop: Stop) -> list[Lines]:
    blocks = takewhile(lambda _: not stop[0], (block for source in bundle for block in source.blocks(plan)))
    return [to_lines(plan, rows) for rows in merged(block() for block in blocks)]


def _refuse_too_many(lines: int, whose: str = "The input's") -> None:
    fix = "Keep fewer with --where, or read fewer files"
    if lines > _MOST_LINES:
        raise RunError(f"{whose} {lines:,} lines are more than the {_MOST_LINES:,} that a run can hold. {fix}.")
    require_memory(lines * _BYTES_A_LINE, f"{whose} {lines:,} lines", f"{fix}, or use a larger machine.")
