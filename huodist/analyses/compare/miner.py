"""A comparison, from top to bottom: find candidates, count them in all segments, test, choose and measure."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.common import ragged
from huodist._kernels.measures import poisson
from huodist._kernels.measures.measures import SUMS, occupancies
from huodist._kernels.search import overlap
from huodist.analyses.compare.allowances import Allowances
from huodist.analyses.compare.candidates import Candidates, CompareRequest, brought, searched
from huodist.analyses.compare.changes import STEADY, Rates, Series, Stretches, reasons_for, shapes_of
from huodist.database.segments import Scope, segment_sizes, segment_spans, without_small_segments
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.cells.times import Period
from huodist.input.given import period_of_segments
from huodist.measures.evaluator import can_give, with_nulls
from huodist.measures.given import Matched
from huodist.measures.scanner import Scanner, whole_numbers
from huodist.model.about import About, Origin
from huodist.model.arrays import Counts, Floats, offsets_of, strings, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.measures import THROUGH, VERDICTS
from huodist.model.patterns import Patterns
from huodist.model.text import counted
from huodist.pipeline.miner import BATCH_ROWS, Analysis
from huodist.results.result import Result
from huodist.runtime.memory import require_memory
from huodist.runtime.progress import phase
from huodist.runtime.runner import Runner
from huodist.search.gather import result_order
from huodist.search.request import Request

# ----------------------------------------------------------------------------------------------------------------------
# A first or last period that the data covers only in part.


def partial_periods(period: Period, first: object, last: object, origin: Origin) -> Iterator[str]:
    """A sentence for each of these two labels whose period has days before the data's first or after its last."""
    try:
        start, end = (date.fromisoformat(moment[:10]) for moment in origin.span or origin.period or ())
    except ValueError:  # no time is known
        return
    for which, label in (("first", first), ("last", last)):
        opens, closes = (moment.date() for moment in period.bounds(label))
        covered, days = (min(closes, end) - max(opens, start)).days + 1, (closes - opens).days + 1
        if 0 < covered < days:
            yield (
                f"The data covers only {covered} of the {days} days of the {which} {period.name}, {label}. "
                f"Its rates are of those days, which can be unlike the whole {period.name}."
            )


# ----------------------------------------------------------------------------------------------------------------------
# The chosen patterns as rows: one for each pattern in each segment.


def by_segment(scanner: Scanner, patterns: Matched, weighs: bool, runner: Runner) -> np.ndarray:
    """The scanner's table of supports or sums. A pattern with an item that the data lacks has only zeros."""
    known = patterns.in_data(np.flatnonzero(patterns.known))
    found = scanner.by_segment(known.offsets, known.items, weighs, runner)
    if patterns.known.all():
        return found
    table = np.zeros((len(patterns.known), found.shape[1]), found.dtype)
    table[patterns.known] = found
    return table


class ComparedRows(Frozen, eq=False):
    """Some patterns with their measures. Their lists of items are repeated only when a batch is asked for."""

    patterns: Matched
    by_segment: dict[str, pa.Array]
    by_row: dict[str, np.ndarray]  # tables with NaN for null
    by_pattern: dict[str, pa.Array]

    def batch(self, first: int, end: int) -> pa.RecordBatch:
        """The rows of these patterns."""
        patterns, width = self.patterns, len(self.by_segment["segment"])
        end = min(end, len(patterns.offsets) - 1)
        owners, segments = np.repeat(np.arange(first, end), width), np.tile(np.arange(width), end - first)
        return pa.record_batch(
            patterns.catalog.lists(*ragged.take(patterns.offsets, patterns.entries, owners))
            | {name: column.take(to_arrow(segments)) for name, column in self.by_segment.items()}
            | {name: with_nulls(table[first:end].ravel()) for name, table in self.by_row.items()}
            | {name: column.take(to_arrow(owners)) for name, column in self.by_pattern.items()}
        )


class ComparedRowMaker:
    """Makes the rows of the chosen patterns.

    With --window, a row describes a window. A verdict always describes the periods, which share no transaction.
    """

    def __init__(self, scanner: Scanner, sizes: Counts, series: Series, allowances: Allowances, level: float) -> None:
        data = scanner.scope.database
        assert data.segment_ids is not None
        self._data, self._series, self._scanner, self._level = data, series, scanner, level
        self._filled, self._allowances = np.flatnonzero(sizes), allowances
        self._labels = data.segment_ids.take(to_arrow(self._filled)).cast(pa.string())
        firsts, ends = np.array([(span.start, span.stop) for span in segment_spans(data)]).T
        sizes = offsets_of(sizes)[ends] - offsets_of(sizes)[firsts]
        shown = np.flatnonzero(sizes)
        self._spans, self._sizes = Stretches(firsts[shown], ends[shown]), sizes[shown]
        self._by_segment = {"segment": data.segment_ids.take(to_arrow(shown)), "transactions": to_arrow(self._sizes)}

    @property
    def width(self) -> int:
        """The number of rows that each pattern has."""
        return len(self._sizes)

    def rows(self, patterns: Matched, p_values: Floats, runner: Runner) -> ComparedRows:
        sums = by_segment(self._scanner, patterns, True, runner)
        by_pattern = self._by_pattern(patterns, sums["support"][:, self._filled], p_values, runner)
        return ComparedRows(patterns, self._by_segment, self._by_row(sums), by_pattern)

    def _by_row(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        totals = sums["support"].sum(axis=1, keepdims=True)
        if self._data.windows is not None:
            before = np.pad(whole_numbers(sums), ((0, 0), (1, 0), (0, 0))).cumsum(axis=1)
            spanned = np.ascontiguousarray(before[:, self._spans.ends] - before[:, self._spans.firsts])
            sums = spanned.view(SUMS)[:, :, 0]
        elif self.width < sums.shape[1]:
            sums = sums[:, self._filled]
        tables = {"support": sums["support"].copy()}
        if can_give(self._data, "utility"):
            tables["occupancy"] = occupancies(sums.ravel()).reshape(sums.shape)
            tables["utility"] = sums["utility"] / Scope.of(self._data).unit
        own = Rates(tables["support"], self._sizes)
        return tables | {"change": own.over(Rates(totals, self._series.sizes.sum(keepdims=True)).without(own))}

    def _by_pattern(self, patterns: Matched, supports: Counts, p_values: Floats, runner: Runner) -> dict[str, pa.Array]:
        changes = p_values <= self._level
        expected = self._allowances.expected(patterns.in_data(np.flatnonzero(changes)))
        ways = np.ones((len(changes), *expected.shape[1:]))  # the shape of a steady pattern is never shown
        ways[changes] = expected
        shapes = shapes_of(supports, ways, self._series)
        used, rows = np.unique(np.maximum(patterns.codes[patterns.entries], 0), return_inverse=True)
        items = self._scanner.by_segment(np.arange(len(used) + 1), used, False, runner)[:, self._filled].astype(int)
        findings = {
            "standout": self._named(shapes.standouts),
            "standout_change": with_nulls(shapes.inside.over(shapes.outside)),
            "why": reasons_for(patterns, shapes, items, rows, self._series),
        }
        unless_steady = to_arrow(np.arange(len(changes)), changes)
        return {
            "p_value": to_arrow(p_values),
            "verdict": strings(VERDICTS).take(to_arrow(np.where(changes, shapes.verdicts, STEADY))),
        } | {name: column.take(unless_steady) for name, column in findings.items()}

    def _named(self, stretches: Stretches) -> pa.Array:
        firsts, lasts = stretches.firsts, stretches.ends - 1
        ends = self._labels.take(to_arrow(firsts)), self._labels.take(to_arrow(lasts, lasts > firsts))
        return pc.binary_join_element_wise(*ends, strings([THROUGH])[0], null_handling="skip")


NO_SEGMENTS = "compare needs segments. Name their column with --per, such as --per Store or --per Time:month."

_SUPPORT_BYTES = 4
_SUMS_BYTES = 100  # with the copies that windows take
_ROW_BYTES = 40
_ENTRIES = 2_000_000  # in a partition, whose items then stay in the processor's cache
_MOST_BYTES = 1 << 29  # for the cells of one pass
_PART_OF_MEMORY = 12  # the cells are copied a few times, on their way from a worker and into a test


class Comparison(Analysis):
    def __init__(self, request: CompareRequest) -> None:
        self.request = request  # `prepare` settles it, if it has no threshold
        self.charges: list[str] = []  # the names of the items that were then left out

    @property
    def asked(self) -> About:
        return About("comparisons", "p_value", self.request.shared.given)

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        if "per" not in data.origin.columns or data.segment_ids is None:
            raise InputError(NO_SEGMENTS)
        request = self.request
        if request.given is None:
            data = request.miner.prepare(data, runner)
            if request.unsettled is not None:
                _filled(data, segment_sizes(data, runner))
                self.request, self.charges = request.settled(data, runner)
            return data
        data, least = request.given.counted(data, request.shared.negative, runner), request.shared.min_segment
        return without_small_segments(data, least, runner) if least else data

    def result(self, data: Transactions, runner: Runner) -> Result:
        request, sizes, period = self.request, segment_sizes(data, runner), period_of_segments(data)
        filled = _filled(data, sizes)
        _check_recent(request.recent, period, len(filled))
        series = Series(sizes[filled], period is not None, request.recent)
        scanner = Scanner(Scope(data.in_pieces(_ENTRIES), data))
        if request.given is None:
            candidates = searched(data, request, scanner.supports(runner), runner)
        else:
            candidates = brought(data, request.given, scanner.supports(runner))

        with phase("compare"):
            allowances = Allowances(scanner, filled, series.sizes, runner)
            log_p, totals = _Test(candidates, scanner, series, allowances, filled, runner).run(request.significance)
            p_values = poisson.exp(np.minimum(log_p, 0))
            passed = np.flatnonzero(p_values <= request.significance)
            rows = _chosen(candidates, passed, log_p, totals, request.shared, runner)
            maker = ComparedRowMaker(scanner, sizes, series, allowances, request.level)
            count = len(rows) * maker.width
            require_memory(count * _ROW_BYTES, f"The {count:,} rows", "Keep fewer patterns, with --top.")
            parts = (rows[own] for own in _passes(len(rows), len(sizes) * _SUMS_BYTES + allowances.bytes_each, runner))
            blocks = [maker.rows(candidates.take(part).patterns, p_values[part], runner) for part in parts]

        first, last = (data.segment_ids[int(place)].as_py() for place in filled[[0, -1]])  # type: ignore[index]
        about = replace(
            self.about(data, runner),
            notes=(*(partial_periods(period, first, last, data.origin) if period else ()), *candidates.notes),
            find_hint=None if count else lambda: _hint(len(candidates), request),
        )
        return Result(blocks[0].batch(0, 0).schema, count, lambda: _batches(blocks, maker.width), about)


def _passes(count: int, bytes_each: int, runner: Runner) -> Iterator[Counts]:
    """Cut `count` patterns into runs whose tables fit in memory. There is at least one run."""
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


def _check_recent(recent: int | None, period: Period | None, count: int) -> None:
    if recent and not period:
        raise InputError(
            "--recent takes the last periods, so it needs --per with the date, week, month, quarter or year "
            "of a timestamp, as in --per Time:week."
        )
    if recent and period and recent >= count:
        raise InputError(
            f"--recent {recent} leaves nothing to compare with: the data has {counted(count, period.name + 's')}. "
            f"Give {count - 1} or fewer, or name a shorter period."
        )


class _Test(Frozen, eq=False):
    """The test of some candidates. Its logarithms are those of corrected p-values, and can be above 0."""

    candidates: Candidates
    scanner: Scanner
    series: Series
    allowances: Allowances
    filled: Counts
    runner: Runner

    def run(self, significance: float) -> tuple[Floats, Counts]:
        """Each candidate's logarithm, and its support in all segments.

        Each allowance can only raise a p-value, so it is made only for the candidates that are still in the running.
        """
        corrections = self.candidates.log_tests + self.series.log_tests
        log_p, totals = corrections.copy(), np.zeros(len(corrections), np.int64)

        def running(rows: Counts) -> Counts:
            return np.flatnonzero((log_p[rows] < 0) & (poisson.exp(np.minimum(log_p[rows], 0)) <= significance))

        width, runner = len(self.scanner.scope.data.segment_ids or ()), self.runner
        for rows in _passes(len(log_p), width * _SUPPORT_BYTES, runner):
            table = by_segment(self.scanner, self.candidates.take(rows).patterns, False, runner)
            table = table if len(self.filled) == width else table[:, self.filled]
            pieces = np.array_split(table, min(runner.local.cores, 1 + table.size // BATCH_ROWS))
            log_p[rows] += np.concatenate(runner.local.map("compare", self._plain, pieces))
            totals[rows], left = table.sum(axis=1), running(rows)
            for part in _passes(len(left), self.allowances.bytes_each, runner):
                own, patterns = rows[left[part]], self.candidates.patterns
                expected = self.allowances.expected(patterns.in_data(own))
                found = self.series.strongest(table[left[part]], self.series.tried, expected)
                log_p[own] = corrections[own] + found.log_p
                own, found = own[kept := running(own)], found.take(kept)
                effects = self.allowances.design_effects(patterns.in_data(own), found)
                log_p[own] = corrections[own] + found.log_p / effects
        return log_p, totals

    def _plain(self, supports: np.ndarray) -> Floats:
        return np.where(self.series.is_old_news(supports), 0, self.series.strongest(supports, self.series.tried).log_p)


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
