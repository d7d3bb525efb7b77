"""The chosen patterns as rows: one for each pattern in each segment."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.common import ragged
from huodist._kernels.measure.measures import SUMS, occupancies
from huodist.comparison.causes import reasons_for
from huodist.comparison.shapes_of_change import STEADY, shapes_of
from huodist.comparison.surprise import Rates, Series, Stretches
from huodist.database.scope import Scope, segment_spans
from huodist.measures.evaluator import can_give, with_nulls
from huodist.measures.given_patterns import Matched
from huodist.measures.scanner import Scanner, whole_numbers
from huodist.model.arrays import Counts, Floats, offsets_of, strings, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.verdicts import THROUGH, VERDICTS
from huodist.runtime.runner import Runner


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
    """The rows are of the windows, if there are any. A verdict is of the periods, which share no transaction."""

    def __init__(self, scanner: Scanner, sizes: Counts, series: Series, level: float) -> None:
        data = scanner.scope.database
        assert data.segment_ids is not None
        self._data, self._series, self._scanner, self._level = data, series, scanner, level
        self._filled = np.flatnonzero(sizes)
        self._labels = data.segment_ids.take(to_arrow(self._filled)).cast(pa.string())
        firsts, ends = np.array([(span.start, span.stop) for span in segment_spans(data)]).T
        sizes = offsets_of(sizes)[ends] - offsets_of(sizes)[firsts]
        shown = np.flatnonzero(sizes)
        self._spans, self._sizes = Stretches(firsts[shown], ends[shown]), sizes[shown]
        self._by_segment = {"segment": data.segment_ids.take(to_arrow(shown)), "transactions": to_arrow(self._sizes)}

    @property
    def width(self) -> int:
        """The rows of a pattern."""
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
        shapes, changes = shapes_of(supports, self._series), p_values <= self._level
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
