"""Rules as the rows of a result, in memory or in the parts of a folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from huodist._kernels.rules.rules import sides
from huodist.association.derivation import Derivation
from huodist.association.findings import Findings
from huodist.association.lattice import Lattice
from huodist.database.scope import Scope
from huodist.measures.evaluator import Evaluator
from huodist.model.about import About
from huodist.model.arrays import Counts, to_arrow
from huodist.model.columns import Catalog
from huodist.model.patterns import Patterns
from huodist.pipeline.rows import BATCH_ROWS, across
from huodist.results.parts import Part, PartWriter
from huodist.results.result import Result
from huodist.runtime.runner import Runner, Stop
from huodist.storage import Location

_EXPLAINED = ("customers", "largest_customer")


@dataclass(frozen=True, eq=False)
class RowMaker:
    """Turns a block of one scope's rules into rows, on the driver or on a worker."""

    catalog: Catalog
    segment: pa.Scalar | None

    @staticmethod
    def of(scope: Scope) -> "RowMaker":
        return RowMaker(Catalog(scope.transactions.item_ids, scope.transactions.names), scope.segment)

    def __call__(self, lattice: Lattice, rules: Patterns) -> pa.RecordBatch:
        antecedents, consequents = sides(rules.offsets, rules.items)
        left, right = (lattice.itemsets.support[lattice.rows_of(side)] for side in (antecedents, consequents))
        both, total = rules.support, lattice.transactions
        # Each measure is a ratio of whole numbers, so that it is rounded once.
        against = total * (left - both)
        measures = {
            "support": both,
            "confidence": rules.score,
            "lift": both * total / (left * right),
            "leverage": (both * total - left * right) / total**2,
            "conviction": np.divide(left * (total - right), against, np.full(len(both), np.inf), where=against > 0),
        }
        columns = self.catalog.lists(*antecedents, "antecedent") | self.catalog.lists(*consequents, "consequent")
        columns |= {name: to_arrow(values) for name, values in measures.items()}
        if self.segment is not None:
            columns["segment"] = pa.repeat(self.segment, len(rules))
        return pa.record_batch(columns)

    def schema(self, lattice: Lattice) -> pa.Schema:
        return self(lattice, Patterns.join([])).schema


def as_result(findings: Sequence[Findings], about: About, threads: Runner) -> Result:
    """The rows of each scope, one scope after another."""
    lengths = [len(found.rows) for found in findings]

    def batches() -> Iterator[pa.RecordBatch]:
        for found in findings:
            make = partial(RowMaker.of(found.scope), found.derivation.lattice)
            for start in range(0, len(found.rows), BATCH_ROWS):
                yield make(found.rules.take(found.rows[start : start + BATCH_ROWS]))

    first = findings[0]
    schema = RowMaker.of(first.scope).schema(first.derivation.lattice)
    explain = partial(across, lengths, lambda owner, places: _explain(findings[owner], places, threads))
    return Result(schema, sum(lengths), batches, about, None if first.scope.transactions.customers is None else explain)


def write_parts(
    folder: Location, number: int, derivation: Derivation, make: RowMaker, about: About, runner: Runner
) -> list[Part]:
    """Have the tasks write the rules of the scope with this number straight to the folder, unsorted."""
    parts: list[Part] = []
    derivation.run(partial(_write_task, folder, number, make, about), parts.extend, runner)
    return parts


def _write_task(
    folder: Location, number: int, make: RowMaker, about: About, derivation: Derivation, task: slice, stop: Stop
) -> list[Part]:
    writer = PartWriter(folder, f"{number:x}{task.start:08x}", make.schema(derivation.lattice), about)
    derivation.derive(task, lambda rules: writer.add(make(derivation.lattice, rules)), stop)
    return [] if stop[0] else writer.finish()


def _explain(found: Findings, places: Counts, threads: Runner) -> pa.Table:
    rules, lattice = found.rules.take(found.rows[places]), found.derivation.lattice
    itemsets = lattice.itemsets.take(lattice.rows_of(*sides(rules.offsets, rules.items)).astype(np.int64))
    return pa.table(Evaluator(found.scope).measure(itemsets, _EXPLAINED, threads))
