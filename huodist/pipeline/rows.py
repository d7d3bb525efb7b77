"""Findings as the rows of a result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np
import pyarrow as pa

from huodist.database.scope import Scope
from huodist.measures.evaluator import DETAILS, EXPLAINED, Evaluator
from huodist.model.about import About
from huodist.model.arrays import Counts, offsets_of, to_arrow
from huodist.model.columns import Catalog, pattern_batch
from huodist.model.patterns import Patterns
from huodist.model.question import Measure
from huodist.pipeline.findings import Findings
from huodist.results.result import Result
from huodist.runtime.runner import Runner
from huodist.runtime.threads import Threads

BATCH_ROWS = 1 << 17


@dataclass(frozen=True, eq=False)
class RowMaker:
    """Turns a block of one scope's patterns into rows, on the driver or on a worker."""

    catalog: Catalog
    by: Measure
    segment: pa.Scalar | None
    evaluator: Evaluator | None  # only if it is needed, since it carries the transactions
    details: bool = False
    min_lift: Fraction | None = None
    min_customers: int | None = None

    @staticmethod
    def of(
        scope: Scope, by: Measure, details: bool, min_lift: Fraction | None = None, min_customers: int | None = None
    ) -> "RowMaker":
        data = scope.transactions
        evaluator = Evaluator(scope) if details or min_lift is not None or min_customers is not None else None
        catalog = Catalog(data.item_ids, data.names)
        return RowMaker(catalog, by, scope.segment, evaluator, details, min_lift, min_customers)

    def __call__(self, patterns: Patterns, threads: Runner | None = None) -> pa.RecordBatch:
        threads = threads or Threads(1)
        extra = {}
        if self.evaluator and (self.min_lift is not None or self.min_customers is not None):
            patterns = patterns.take(self.evaluator.passing(patterns, self.min_lift, self.min_customers, threads))
        if self.evaluator and self.details:
            extra = self.evaluator.measure(patterns, [name for name in DETAILS if name != self.by], threads)
        if self.segment is not None:
            extra["segment"] = pa.repeat(self.segment, len(patterns))
        return pattern_batch(self.catalog, patterns, self.by, extra)


def as_result(findings: Sequence[Findings], details: bool, about: About, threads: Runner) -> Result:
    """The rows of each search, one search after another."""
    makers = [RowMaker.of(found.scope, found.question.by, details) for found in findings]
    lengths = [len(found.rows) for found in findings]

    def batches() -> Iterator[pa.RecordBatch]:
        for found, make in zip(findings, makers, strict=True):
            if details:  # the more patterns are measured at once, the more work they share
                rows = make(found.patterns.take(found.rows), threads)
                yield from (rows.slice(start, BATCH_ROWS) for start in range(0, len(rows), BATCH_ROWS))
                continue
            for start in range(0, len(found.rows), BATCH_ROWS):
                yield make(found.patterns.take(found.rows[start : start + BATCH_ROWS]))

    def explain(owner: int, places: Counts) -> pa.Table:
        found = findings[owner]
        return pa.table(Evaluator(found.scope).measure(found.patterns.take(found.rows[places]), EXPLAINED, threads))

    schema = makers[0](Patterns.join([])).schema
    return Result(schema, sum(lengths), batches, about, partial(across, lengths, explain))


def across(lengths: Sequence[int], rows_of: Callable[[int, Counts], pa.Table], positions: Counts) -> pa.Table:
    """The rows at these positions of several searches laid end to end, from `rows_of(search, its positions)`."""
    starts = offsets_of(np.array(lengths))
    owners = np.searchsorted(starts, positions, side="right") - 1
    tables = [rows_of(owner, positions[owners == owner] - starts[owner]) for owner in sorted({*owners.tolist()}) or [0]]
    return pa.concat_tables(tables).take(to_arrow(np.argsort(np.argsort(owners, kind="stable"))))
