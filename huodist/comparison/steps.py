"""A comparison, from top to bottom: find candidates, count them in all segments, test, choose and measure."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from huodist._kernels.measure import poisson
from huodist._kernels.select import overlap
from huodist.comparison.candidates import Candidates, brought, searched
from huodist.comparison.coverage import partial_periods
from huodist.comparison.segment_rows import ComparedRowMaker, ComparedRows, by_segment
from huodist.comparison.surprise import Series
from huodist.comparison.terms import CompareRequest
from huodist.database.scope import Scope
from huodist.database.segments import segment_sizes, without_small_segments
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.calendar import period_of_segments
from huodist.measures.scanner import Scanner
from huodist.model.about import About
from huodist.model.arrays import Counts, Floats
from huodist.model.patterns import Patterns
from huodist.model.text import counted
from huodist.pipeline.miner import BATCH_ROWS, Analysis
from huodist.results.result import Result
from huodist.runtime.memory import require_memory
from huodist.runtime.progress import phase
from huodist.runtime.runner import Runner
from huodist.search.merge import result_order
from huodist.search.request import Request

NO_SEGMENTS = "compare needs segments. Name their column with --per, such as --per Store or --per Time:month."

_SUPPORT_BYTES = 4
_SUMS_BYTES = 100  # with the copies that windows take
_ROW_BYTES = 40
_ENTRIES = 2_000_000  # in a partition, whose items then stay in the processor's cache
_MOST_BYTES = 1 << 29  # for the cells of one pass
_PART_OF_MEMORY = 12  # the cells are copied a few times, on their way from a worker and into a test


class Comparison(Analysis):
    def __init__(self, request: CompareRequest) -> None:
        self._request = request

    @property
    def asked(self) -> About:
        return About("comparisons", "p_value", self._request.shared.given)

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        if "per" not in data.origin.columns or data.segment_ids is None:
            raise InputError(NO_SEGMENTS)
        request = self._request
        if request.given is None:
            return request.miner.prepare(data, runner)
        data, least = request.given.counted(data, request.shared.negative, runner), request.shared.min_segment
        return without_small_segments(data, least, runner) if least else data

    def result(self, data: Transactions, runner: Runner) -> Result:
        request, sizes, period = self._request, segment_sizes(data, runner), period_of_segments(data)
        filled = _filled(data, sizes)
        series, scanner = Series(sizes[filled], period is not None), Scanner(Scope(data.in_pieces(_ENTRIES), data))
        if request.given is None:
            candidates = searched(data, request, scanner.supports(runner), runner)
        else:
            candidates = brought(data, request.given, scanner.supports(runner))

        with phase("compare"):
            log_p, totals = _tested(candidates, scanner, series, filled, runner)
            p_values = poisson.exp(np.minimum(log_p, 0))
            passed = np.flatnonzero(p_values <= request.significance)
            rows = _chosen(candidates, passed, log_p, totals, request.shared, runner)
            maker = ComparedRowMaker(scanner, sizes, series, request.level)
            count = len(rows) * maker.width
            require_memory(count * _ROW_BYTES, f"The {count:,} rows", "Keep fewer patterns, with --top.")
            parts = (rows[own] for own in _passes(len(rows), len(sizes) * _SUMS_BYTES, runner))
            blocks = [maker.rows(candidates.take(part).patterns, p_values[part], runner) for part in parts]

        first, last = (data.segment_ids[int(place)].as_py() for place in filled[[0, -1]])  # type: ignore[index]
        about = replace(
            self.about(data, runner),
            notes=(*(partial_periods(period, first, last, data.origin) if period else ()), *candidates.notes),
            find_hint=None if count else lambda: _hint(len(candidates), request),
        )
        return Result(blocks[0].batch(0, 0).schema, count, lambda: _batches(blocks, maker.width), about)


def _passes(count: int, bytes_each: int, runner: Runner) -> Iterator[Counts]:
    """So many patterns, in runs whose tables fit in memory. There is at least one run."""
    room = min(runner.memory // runner.threads, runner.local.memory) // _PART_OF_MEMORY
    step = max(min(room, _MOST_BYTES) // (bytes_each + 100), 1)
    return (np.arange(start, min(start + step, count)) for start in range(0, max(count, 1), step))


def _filled(data: Transactions, sizes: Counts) -> Counts:
    if len(filled := np.flatnonzero(sizes)) < 2:
        raise InputError(
            f"compare needs two segments or more, and --per {data.origin.columns['per']} leaves {len(filled)}. "
            "Name a shorter period or another column, or leave out less of the data."
        )
    return filled


def _tested(
    candidates: Candidates, scanner: Scanner, series: Series, filled: Counts, runner: Runner
) -> tuple[Floats, Counts]:
    """The logarithm of each candidate's corrected p-value, which can be above 0, and its support in all."""
    log_p, totals = candidates.log_tests.copy(), np.zeros(len(candidates), np.int64)
    for rows in _passes(len(candidates), len(scanner.scope.data.segment_ids or ()) * _SUPPORT_BYTES, runner):
        table = by_segment(scanner, candidates.take(rows).patterns, False, runner)
        table = table if len(filled) == table.shape[1] else table[:, filled]
        pieces = np.array_split(table, min(runner.local.cores, 1 + table.size // BATCH_ROWS))
        log_p[rows] += np.concatenate(runner.local.map("compare", series.log_p_values, pieces))
        totals[rows] = table.sum(axis=1)
    return log_p, totals


def _chosen(
    candidates: Candidates, rows: Counts, log_p: Floats, totals: Counts, request: Request, runner: Runner
) -> Counts:
    """The candidates among `rows` that the result keeps, with the strongest evidence first."""
    own = candidates.take(rows).patterns
    rows = rows[result_order(Patterns(own.offsets, own.entries, totals[rows], -log_p[rows]), runner.local)]
    if (most := request.max_overlap) is not None:
        own, count = candidates.take(rows).patterns, request.top or len(rows)
        rows = rows[overlap.distinct(own.offsets, own.entries, *most.as_integer_ratio(), count, request.max_repeats)]
    return rows[: request.top]


def _batches(blocks: list[ComparedRows], width: int) -> Iterator[pa.RecordBatch]:
    step = max(BATCH_ROWS // max(width, 1), 1)
    for block in blocks:
        yield from (block.batch(first, first + step) for first in range(0, len(block.patterns.offsets) - 1, step))


def _hint(candidates: int, request: CompareRequest) -> str:
    if not candidates:
        lower = "No pattern reaches the thresholds in any segment. Lower them."
        return lower if request.given is None else "No patterns were given."
    return (
        f"Of {counted(candidates, 'candidates')}, none differs by more than chance would give. --significance 1 "
        "shows them all the same. Longer periods, or categories with --level, have higher counts and can show more."
    )
