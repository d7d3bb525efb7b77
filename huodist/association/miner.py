"""Rules as the rows of a result, for the run."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from huodist._kernels.rules.rules import sides
from huodist.association import derivation as deriving
from huodist.association.against_chance import AgainstChance
from huodist.association.derivation import Derivation
from huodist.association.in_groups import rules_in_group
from huodist.association.itemsets import lattices
from huodist.association.lattice import Lattice
from huodist.association.request import ZERO, RuleQuestion, RuleRequest
from huodist.association.side_conditions import SIDES, within_conditions
from huodist.database.groups import SegmentGroup
from huodist.database.scope import Scope
from huodist.database.transactions import Transactions
from huodist.errors import TooManyPatterns
from huodist.measures.evaluator import Evaluator, with_nulls
from huodist.measures.filters import flag_of
from huodist.measures.sides import of_supports
from huodist.model.arrays import Counts, to_arrow
from huodist.model.columns import Catalog
from huodist.model.frozen import Frozen
from huodist.model.patterns import Patterns
from huodist.model.text import listed
from huodist.pipeline.miner import BATCH_ROWS, Emit, Findings, GroupRows, Miner, Stage
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.accumulator import Accumulator
from huodist.search.merge import result_order
from huodist.search.request import options_set
from huodist.search.sizes import Sizes

_FIRST_BAND = 1 << 12  # itemsets
_MOST_WORK = 1 << 25  # possible rules in a job's task, which bounds what a lost worker costs
_FEWER_ITEMSETS = "Raise --min-support, or narrow the search with --max-length, --consequent or --exclude."
_EXPLAINED = ("customers", "largest_customer")


class RuleRows(Frozen, eq=False):
    """Turns a block of one scope's rules, as `kernels/rules/rules.pyx` encodes them, into rows."""

    catalog: Catalog
    segment: pa.Scalar | None
    lattice: Lattice
    details: AgainstChance | None
    transactions: Counts | None = None  # by rule, if they are not those of the lattice

    def __call__(self, rules: Patterns, runner: Runner) -> pa.RecordBatch:
        antecedents, consequents = sides(rules.offsets, rules.items)
        supports = self.lattice.itemsets.support
        left, right = (supports[self.lattice.rows_of(side)] for side in (antecedents, consequents))
        total = self.lattice.transactions if self.transactions is None else self.transactions
        measures = of_supports(rules.support, left, right, total)
        columns = self.catalog.lists(*antecedents, "antecedent") | self.catalog.lists(*consequents, "consequent")
        columns |= {name: to_arrow(values) for name, values in measures.items()}
        if self.details:
            columns |= {name: with_nulls(values) for name, values in self.details.measure(rules, runner).items()}
        if self.segment is not None:
            columns["segment"] = pa.repeat(self.segment, len(rules))
        return pa.record_batch(columns)


class RuleMiner(Miner):
    kind, takes_groups = "rules", True

    def __init__(self, request: RuleRequest, details: bool = False) -> None:
        self._rules, self.request, self.given, self._details = request, request.shared, request.given, details
        self.by = request.by
        self.identity = request.shared.identity | options_set(request) | ({"--details": "True"} if details else {})
        self.identity |= {flag_of(name): str(value) for name, value in request.chance.items()}

    @staticmethod
    def of(details: bool = False, **options: Any) -> "RuleMiner":
        """From the keywords of `huodist.rules` that shape the rows."""
        return RuleMiner(RuleRequest.of(**options), details)

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        self.given = self.given | {name: data.origin.chosen[name] for name in SIDES if name in data.origin.chosen}
        return super().prepare(data, runner)

    def schema(self, scope: Scope) -> pa.Schema:
        return self._rows(scope, Lattice.of([], scope))(Patterns.join([]), Threads(1)).schema

    def count(self, scope: Scope, limit: int | None, runner: Runner) -> int:
        limit = limit or deriving.NO_LIMIT
        if self.request.top:
            return self.find(scope, limit, runner).count
        return deriving.count_rules(next(self._derivations(scope, runner)), limit, runner)

    def find(self, scope: Scope, limit: int, runner: Runner) -> Findings:
        if self.request.top is None:
            derivation = next(self._derivations(scope, runner))
            rules = deriving.list_rules(derivation, limit, runner)
        else:
            top = Accumulator(min(self.request.top, limit + 1))
            for derivation in self._derivations(scope, runner):
                rules = deriving.add_best_rules(top, derivation, runner)
                if top.last and top.last.score >= derivation.best_to_come():
                    break
        rows, lattice = result_order(rules, runner.local)[: self.request.top], derivation.lattice
        make = self._rows(scope, lattice)

        def batches() -> Iterator[pa.RecordBatch]:
            starts = range(0, len(rows), BATCH_ROWS)
            return (make(rules.take(rows[start : start + BATCH_ROWS]), runner) for start in starts)

        def explain(places: Counts) -> pa.Table:
            chosen, chance = rules.take(rows[places]), self._chance(scope)
            itemsets = lattice.itemsets.take(lattice.rows_of(*sides(chosen.offsets, chosen.items)).astype(np.int64))
            columns = {name: with_nulls(values) for name, values in chance.measure(chosen, runner).items()}
            return pa.table(columns | chance.evaluator.measure(itemsets, _EXPLAINED, runner))

        if self._details and scope.data.runner_for(runner).client:  # while the workers are there
            return Findings(len(rows), list(batches()).__iter__, explain)
        return Findings(len(rows), batches, explain)

    def find_in_group(self, group: SegmentGroup, thread: Runner) -> GroupRows:
        needs_chance = bool(self._details or self._rules.chance)
        found = rules_in_group(group, self.request, self._question(group.whole), needs_chance, thread)
        batch = RuleRows(group.catalog, None, found.lattice, None, group.sizes[found.owners])(found.rules, thread)
        return GroupRows(found.counts, batch.append_column("segment", group.segments(found.owners)))

    def streams(self, data: Transactions) -> bool:
        measures = self._details or self._rules.chance
        return not (self.request.top or self._rules.representative or (measures and data.entries_to_load))

    def stages(self, scope: Scope, limit: int, runner: Runner, sizes: Sizes) -> Iterator[Stage]:
        derivation = next(self._derivations(scope, runner))
        deriving.count_rules(derivation, limit, runner)  # a small part of the time of writing spares the disk a refusal
        # The search's tasks end in any order, and a stored task must mean the same itemsets in the next run.
        derivation = replace(derivation, rows=derivation.rows[np.argsort(derivation.lattice.keys[derivation.rows])])
        yield Stage(
            "rules",
            lambda cores: [f"{task.start} {task.stop}" for task in derivation.tasks(cores, _MOST_WORK)],
            lambda: partial(_work, derivation, self._rows(scope, derivation.lattice)),
            lambda task: 1.0,
        )

    def hint(self, scope: Scope, runner: Runner) -> str:
        *_, derivation = self._derivations(scope, runner, banded=False)
        question = derivation.question
        if not len(derivation.rows):
            return (
                f"No two or more items reach a support of {question.itemsets.min_support:,} together and fit "
                "the other options. Lower --min-support: `huodist describe` shows supports that suit the data."
            )
        if derivation.chance and deriving.count_rules(replace(derivation, chance=None), deriving.NO_LIMIT, runner):
            flags = [flag_of(name) for name in self._rules.chance]
            return f"There are rules, but none passes {listed(flags)}. Loosen {'them' if flags[1:] else 'it'}."
        top = Accumulator(1)
        relaxed = replace(question, min_confidence=ZERO, representative=False, by="confidence")
        deriving.add_best_rules(top, replace(derivation, question=relaxed, supersets=None, chance=None), runner)
        if top.last is None:
            flags = [flag_of(name) for name in ("min_lift", "min_improvement", *SIDES) if name in self.given]
            return f"No rule fits at any confidence. Loosen {' or '.join([*flags, '--min-support'])}."
        percent = f"{math.floor(top.last.score * 10_000) / 100:g}%"
        return f"The most confident rule has {percent}. Lower --min-confidence to that, or lower --min-support."

    def too_many(self, limit: int) -> TooManyPatterns:
        return deriving.too_many_rules(limit)

    def _derivations(self, scope: Scope, runner: Runner, banded: bool = True) -> Iterator[Derivation]:
        """One derivation, or for a top a series of them, with the most frequent itemsets first."""
        question, request = self._question(scope), self.request
        # A rarer itemset could cover a rule, which then isn't representative. And the rarest have the most lift.
        banded = banded and not question.representative and question.by != "lift"
        first_band = _FIRST_BAND if banded and question.top else None
        found = lattices(
            scope, question.itemsets, request.max_patterns, _FEWER_ITEMSETS, runner, first_band, request.filters
        )
        chance = self._chance(scope) if self._rules.chance else None
        return (Derivation.of(lattice, rows, question, chance) for lattice, rows in found)

    def _question(self, scope: Scope) -> RuleQuestion:
        return within_conditions(self._rules.question(scope), scope.data)

    def _chance(self, scope: Scope) -> AgainstChance:
        return AgainstChance(Evaluator(scope), self._rules.chance)

    def _rows(self, scope: Scope, lattice: Lattice) -> RuleRows:
        catalog = Catalog(scope.data.item_ids, scope.data.names)
        return RuleRows(catalog, scope.segment, lattice, self._chance(scope) if self._details else None)


def _work(derivation: Derivation, make: RuleRows, task: str, emit: Emit, stop: Stop) -> tuple[int, list[str]]:
    counts = []

    def sink(rules: Patterns) -> None:
        counts.append(len(rules))
        emit(make(rules, Threads(1)))

    derivation.derive(slice(*map(int, task.split())), sink, stop)
    return sum(counts), []
