"""A comparison, from top to bottom: find candidates, count them in all segments, test, choose and measure."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from huodist._kernels.measure import poisson
from huodist._kernels.select import overlap
from huodist.comparison.candidates import Candidates, brought, searched
from huodist.comparison.contingency import Contingency
from huodist.comparison.coverage import partial_periods
from huodist.comparison.segment_rows import Block, BlockMaker
from huodist.comparison.surprise import Series
from huodist.comparison.terms import Terms
from huodist.database.segments import segment_sizes, without_small_segments
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.calendar import period_of_segments
from huodist.model.about import About
from huodist.model.arrays import Counts, Floats
from huodist.model.patterns import Patterns
from huodist.model.text import counted
from huodist.pipeline.miner import BATCH_ROWS
from huodist.results.result import Result
from huodist.runtime.memory import require_memory
from huodist.runtime.progress import phase
from huodist.runtime.runner import Runner
from huodist.search.merge import result_order

NO_SEGMENTS = "compare needs segments. Name their column with --per, such as --per Store or --per Time:month."

_SUPPORT_BYTES = 4
_SUMS_BYTES = 100  # with the copies that windows take
_ROW_BYTES = 40


def comparison(data: Transactions, terms: Terms, runner: Runner) -> Result:
    if "per" not in data.origin.columns or data.segment_ids is None:
        raise InputError(NO_SEGMENTS)
    data = _prepared(data, terms, runner)
    sizes, period = segment_sizes(data, runner), period_of_segments(data)
    filled = _filled(data, sizes)
    series, tally = Series(sizes[filled], period is not None), Contingency(data, runner)
    if terms.given is None:
        candidates = searched(data, terms, tally.item_totals, runner)
    else:
        candidates = brought(data, terms.given, tally.item_totals)

    with phase("compare"):
        log_p, totals = _tested(candidates, tally, series, filled, runner)
        p_values = poisson.exp(np.minimum(log_p, 0))
        rows = _chosen(candidates, np.flatnonzero(p_values <= terms.significance), log_p, totals, terms, runner)
        maker = BlockMaker(data, sizes, series, tally, terms.level)
        count = len(rows) * maker.width
        require_memory(count * _ROW_BYTES, f"The {count:,} rows", "Keep fewer patterns, with --top.")
        parts = (rows[own] for own in tally.batches(len(rows), _SUMS_BYTES))
        blocks = [maker.block(candidates.take(part).patterns, p_values[part]) for part in parts]

    first, last = (data.segment_ids[int(place)].as_py() for place in filled[[0, -1]])  # type: ignore[index]
    about = About(
        kind="comparisons",
        by="p_value",
        options=terms.request.given,
        transactions=len(data),
        items=len(data.item_ids),
        origin=data.origin,
        notes=(*(partial_periods(period, first, last, data.origin) if period else ()), *candidates.notes),
        find_hint=None if count else lambda: _hint(len(candidates), terms),
    )
    return Result(blocks[0].batch(0, 0).schema, count, lambda: _batches(blocks, maker.width), about)


def _prepared(data: Transactions, terms: Terms, runner: Runner) -> Transactions:
    if terms.given is None:
        return terms.miner.prepare(data, runner)
    data, least = terms.given.counted(data, terms.request.negative, runner), terms.request.min_segment
    return without_small_segments(data, least, runner) if least else data


def _filled(data: Transactions, sizes: Counts) -> Counts:
    if len(filled := np.flatnonzero(sizes)) < 2:
        raise InputError(
            f"compare needs two segments or more, and --per {data.origin.columns['per']} leaves {len(filled)}. "
            "Name a shorter period or another column, or leave out less of the data."
        )
    return filled


def _tested(
    candidates: Candidates, tally: Contingency, series: Series, filled: Counts, runner: Runner
) -> tuple[Floats, Counts]:
    """The logarithm of each candidate's corrected p-value, which can be above 0, and its support in all."""
    log_p, totals = candidates.log_tests.copy(), np.zeros(len(candidates), np.int64)
    for rows in tally.batches(len(candidates), _SUPPORT_BYTES):
        table = tally.supports(candidates.take(rows).patterns)
        table = table if len(filled) == table.shape[1] else table[:, filled]
        pieces = np.array_split(table, min(runner.local.cores, 1 + table.size // BATCH_ROWS))
        log_p[rows] += np.concatenate(runner.local.map("compare", series.log_p_values, pieces))
        totals[rows] = table.sum(axis=1)
    return log_p, totals


def _chosen(
    candidates: Candidates, rows: Counts, log_p: Floats, totals: Counts, terms: Terms, runner: Runner
) -> Counts:
    """Those of the rows that the result has, in the order of their evidence."""
    own, request = candidates.take(rows).patterns, terms.request
    rows = rows[result_order(Patterns(own.offsets, own.entries, totals[rows], -log_p[rows]), runner.local)]
    if (most := request.max_overlap) is not None:
        own, count = candidates.take(rows).patterns, request.top or len(rows)
        rows = rows[overlap.distinct(own.offsets, own.entries, *most.as_integer_ratio(), count, request.max_repeats)]
    return rows[: request.top]


def _batches(blocks: list[Block], width: int) -> Iterator[pa.RecordBatch]:
    step = max(BATCH_ROWS // max(width, 1), 1)
    for block in blocks:
        yield from (block.batch(first, first + step) for first in range(0, len(block.patterns.offsets) - 1, step))


def _hint(candidates: int, terms: Terms) -> str:
    if not candidates:
        lower = "No pattern reaches the thresholds in any segment. Lower them."
        return lower if terms.given is None else "No patterns were given."
    return (
        f"Of {counted(candidates, 'candidates')}, none differs by more than chance would give. --significance 1 "
        "shows them all the same. Longer periods, or categories with --level, have higher counts and can show more."
    )
