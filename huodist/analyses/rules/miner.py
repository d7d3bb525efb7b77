"""The miner of association rules, which the run asks for the rows of a result."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from huodist._kernels.analyses.rules import sides
from huodist.analyses.rules import derivation as deriving
from huodist.analyses.rules.derivation import AgainstChance, Derivation, Lattice, lattices
from huodist.analyses.rules.request import ZERO, RuleQuestion, RuleRequest, within_conditions
from huodist.database.segments import Members, Scope, SegmentGroup, by_member
from huodist.database.transactions import Transactions
from huodist.errors import TooManyPatterns
from huodist.measures.chance import prepare_strata
from huodist.measures.evaluator import Evaluator, of_supports, with_nulls
from huodist.model.about import About
from huodist.model.arrays import Counts, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.options import SIDES, flag_of
from huodist.model.patterns import Patterns
from huodist.model.rows import Catalog
from huodist.pipeline.miner import BATCH_ROWS, Emit, GroupRows, ScopeRows, SearchMiner, TaskSet, own_bytes
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.gather import Accumulator, result_order
from huodist.search.grouped import LEFT, questions_of, search_group
from huodist.search.lists import Sizes
from huodist.search.request import options_set

_FIRST_BAND = 1 << 12  # itemsets
_MOST_WORK = 1 << 25  # possible rules in a job's task, which bounds what a lost worker costs
_MOST_IN_MEMBER = 20_000  # possible rules of one segment in a group. A segment with more is mined alone.
_MOST_IN_GROUP = 4_000_000
_FEWER_ITEMSETS = "Raise --min-support, or narrow the search with --max-length, --consequent or --exclude."
_EXPLAINED = ("customers", "largest_customer")


class RuleRowMaker(Frozen, eq=False):
    """Turns a block of one scope's rules, as `kernels/analyses/rules.pyx` encodes them, into rows."""

    catalog: Catalog
    members: Members
    lattice: Lattice
    details: AgainstChance | None

    def __call__(self, rules: Patterns, runner: Runner) -> pa.RecordBatch:
        antecedents, consequents = sides(rules.offsets, rules.items)
        supports = self.lattice.itemsets.support
        left, right = (supports[self.lattice.rows_of(side)] for side in (antecedents, consequents))
        members = self.members.of_runs(*antecedents)
        measures = of_supports(rules.support, left, right, self.members.sizes_of(members))
        columns = self.catalog.lists(*antecedents, "antecedent") | self.catalog.lists(*consequents, "consequent")
        columns |= {name: to_arrow(values) for name, values in measures.items()}
        if self.details:
            columns |= {name: with_nulls(values) for name, values in self.details.measure(rules, runner).items()}
        return pa.record_batch(columns | self.members.column(members))


class RuleMiner(SearchMiner):
    def __init__(self, request: RuleRequest, details: bool = False) -> None:
        self._rules, self.request, self._given, self.details = request, request.shared, request.given, details

    @staticmethod
    def of(details: bool = False, **options: Any) -> "RuleMiner":
        """Make the miner from the keywords of `huodist.rules` that shape the rows."""
        return RuleMiner(RuleRequest.of(**options), details)

    @property
    def asked(self) -> About:
        return About("rules", self._rules.by, self._given)

    def identify(self, data: Transactions, runner: Runner) -> dict[str, str]:
        chance = {flag_of(name): str(value) for name, value in self._rules.chance.items()}
        return super().identify(data, runner) | options_set(self._rules) | chance

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        self._given = self._given | {name: data.origin.chosen[name] for name in SIDES if name in data.origin.chosen}
        return super().prepare(data, runner)

    def schema(self, scope: Scope) -> pa.Schema:
        return self._rows(scope, Lattice.of([], scope))(Patterns.join([]), Threads(1)).schema

    def count(self, scope: Scope, limit: int | None, runner: Runner) -> int:
        limit = limit or deriving.NO_LIMIT
        if self.request.top:
            return self.find(scope, limit, runner).count
        return deriving.count_rules(next(self._derivations(scope, runner)), limit, runner)

    def find(self, scope: Scope, limit: int, runner: Runner) -> ScopeRows:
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
            chosen, chance = rules.take(rows[places]), self._chance(scope.for_many_passes(runner))
            itemsets = lattice.itemsets.take(lattice.rows_of(*sides(chosen.offsets, chosen.items)).astype(np.int64))
            columns = {name: with_nulls(values) for name, values in chance.measure(chosen, runner).items()}
            return pa.table(columns | chance.evaluator.measure(itemsets, _EXPLAINED, runner))

        held = rules.nbytes + rows.nbytes + lattice.nbytes
        if self.details:  # measuring takes passes over the data, so it is done now, while the workers are there
            made = list(batches())
            return ScopeRows(len(rows), made.__iter__, explain, held + sum(map(own_bytes, made)))
        return ScopeRows(len(rows), batches, explain, held)

    def find_in_group(self, group: SegmentGroup, thread: Runner) -> GroupRows:
        """One search finds the itemsets of all the segments.

        Segments of equal size then derive their rules together.
        """
        question, members, evaluator = self._question(Scope.of(group.database)), group.members, Evaluator(group)
        asked = question.itemsets
        questions = questions_of(group, self.request, replace(asked, min_length=1, include=()))
        itemsets, counts = search_group(group, questions, 0, True, thread)
        itemsets = self.request.filters.applied(evaluator, itemsets, thread)
        owners = members.of_patterns(itemsets)
        wanted = (itemsets.lengths >= max(2, asked.min_length)) & group.holding(itemsets, asked.include)
        possible = np.bincount(owners, wanted * 2.0**itemsets.lengths, len(counts))
        heavy = possible > _MOST_IN_MEMBER
        counts[heavy | (np.cumsum(possible * ~heavy) > _MOST_IN_GROUP)] = LEFT

        left, right = (np.flatnonzero(group.standing_for(side)) for side in (question.only_left, question.only_right))
        question = replace(question, only_left=tuple(left.tolist()), only_right=tuple(right.tolist()))
        blocks: list[Patterns] = []
        sizes = np.where(counts == LEFT, 0, members.sizes)[owners]
        for size in sorted({*sizes[wanted].tolist()} - {0}):  # a lattice has one number of transactions
            own = np.flatnonzero(sizes == size)
            lattice = Lattice.of([itemsets.take(own)], group.scope_of(owners[own[0]]))
            derivation = Derivation.of(lattice, 1 + np.flatnonzero(wanted[own]), question)
            derivation.derive(slice(None), blocks.append, bytearray(1))
        rules = Patterns.join(blocks)
        if self._rules.chance:
            rules = self._chance(group).passing(rules, thread)

        antecedents, _ = sides(rules.offsets, rules.items)
        rows, owners = result_order(rules, thread), members.of_runs(*antecedents)
        rows = rows[by_member(owners[rows], self.request.top)]
        batch = self._rows(group, Lattice.of([itemsets], group))(rules.take(rows), thread)
        return GroupRows(np.where(counts == LEFT, LEFT, np.bincount(owners[rows], minlength=len(counts))), batch)

    def streams(self, data: Transactions) -> bool:
        measures = self.details or self._rules.chance
        return not (self.request.top or self._rules.representative or (measures and data.entries_to_load))

    @property
    def measures_rows(self) -> bool:
        return bool(self._rules.chance) or super().measures_rows

    def tasks(self, scope: Scope, limit: int, runner: Runner, sizes: Sizes) -> Iterator[TaskSet]:
        derivation = next(self._derivations(scope, runner))
        # Counting is quick, and refuses too many rules before any is written.
        deriving.count_rules(derivation, limit, runner)
        # The search's tasks end in any order, and a stored task must mean the same itemsets in the next run.
        derivation = replace(derivation, rows=derivation.rows[np.argsort(derivation.lattice.keys[derivation.rows])])
        make = self._rows(scope, derivation.lattice)
        if make.details:
            prepare_strata(make.details.evaluator, runner)
        yield TaskSet(
            "rules",
            lambda cores: [f"{task.start} {task.stop}" for task in derivation.tasks(cores, _MOST_WORK)],
            lambda: partial(_run_task, derivation, make),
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
            return self._rules.chance.none_pass("rules")
        top = Accumulator(1)
        relaxed = replace(question, min_confidence=ZERO, representative=False, by="confidence")
        deriving.add_best_rules(top, replace(derivation, question=relaxed, supersets=None, chance=None), runner)
        if top.last is None:
            flags = [flag_of(name) for name in ("min_lift", "min_improvement", *SIDES) if name in self._given]
            return f"No rule fits at any confidence. Loosen {' or '.join([*flags, '--min-support'])}."
        percent = f"{math.floor(top.last.score * 10_000) / 100:g}%"
        return f"The most confident rule has {percent}. Lower --min-confidence to that, or lower --min-support."

    def too_many(self, limit: int) -> TooManyPatterns:
        return deriving.too_many_rules(limit)

    def _derivations(self, scope: Scope, runner: Runner, banded: bool = True) -> Iterator[Derivation]:
        """Yield one derivation, or with --top a series of them that starts with the most frequent itemsets."""
        question, request = self._question(scope), self.request
        # Bands can't stop early here: a rarer itemset could cover a representative rule, and the rarest itemsets have
        # the highest lift.
        banded = banded and not question.representative and question.by != "lift"
        first_band = _FIRST_BAND if banded and question.top else None
        found = lattices(
            scope, question.itemsets, request.max_patterns, _FEWER_ITEMSETS, runner, first_band, request.filters
        )
        chance = self._chance(scope) if self._rules.chance else None
        if chance:
            prepare_strata(chance.evaluator, runner)
        return (Derivation.of(lattice, rows, question, chance) for lattice, rows in found)

    def _question(self, scope: Scope) -> RuleQuestion:
        return within_conditions(self._rules.question(scope), scope.data)

    def _chance(self, scope: Scope) -> AgainstChance:
        return AgainstChance(Evaluator(scope), self._rules.chance)

    def _rows(self, scope: Scope, lattice: Lattice) -> RuleRowMaker:
        return RuleRowMaker(scope.catalog, scope.members, lattice, self._chance(scope) if self.details else None)


def _run_task(derivation: Derivation, make: RuleRowMaker, task: str, emit: Emit, stop: Stop) -> tuple[int, list[str]]:
    counts = []

    def sink(rules: Patterns) -> None:
        counts.append(len(rules))
        emit(make(rules, Threads(1)))

    derivation.derive(slice(*map(int, task.split())), sink, stop)
    return sum(counts), []
