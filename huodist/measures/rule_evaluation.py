"""Given rules with their measures on other data, beside those that they came with."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from huodist._kernels.common import ragged
from huodist.database.scope import Scope, scopes
from huodist.database.transactions import Transactions
from huodist.measures.evaluation import about_given, evaluated, in_scopes, pair_up, segments_of
from huodist.measures.evaluator import Evaluator, with_nulls
from huodist.measures.given_patterns import match
from huodist.measures.given_rules import GivenRules
from huodist.measures.sides import of_sides, of_supports
from huodist.model.arrays import Counts, to_arrow, to_numpy
from huodist.model.measures import measures_in
from huodist.results.result import Result
from huodist.runtime.runner import Runner

_EARLIER = ("support", "confidence", "lift")
_TELLING_RULES = 200


def rule_evaluation(data: Transactions, rules: GivenRules, runner: Runner) -> Result:
    """A row for each rule, in the given order. With segments, one for each segment that it is for."""
    rows = _RuleRows(data, rules, runner)
    columns = rows.measures(with_chance=True)
    places = to_arrow(rows.rules)
    columns |= {f"earlier_{name}": rules.measures[name].take(places) for name in _EARLIER if name in rules.measures}
    columns = {each.name: columns[each.name] for each in measures_in(columns)}
    columns |= segments_of(rules.sides, data, rows.rules, rows.owners)
    sides = {"antecedent": rows.rules, "consequent": rows.rules + len(rules)}
    return evaluated(rows.matched, sides, columns, about_given("rules", rules.about.by, data, runner))


def reproduces(data: Transactions, rules: GivenRules, runner: Runner) -> bool:
    """Whether the rules have in this data the very figures that they came with, which tells that it is theirs.

    Unlike a digest, this holds for rules from a file of any kind, and however the data is read.
    """
    if not len(rules) or "confidence" not in rules.measures:
        return False
    some = rules.take(np.arange(0, len(rules), 1 + len(rules) // _TELLING_RULES))
    now = _RuleRows(data if some.sides.segments is not None else data.with_ids("per", None), some, runner)
    measures = now.measures(with_chance=False)
    return all(
        not measures[name].null_count and np.allclose(to_numpy(measures[name]), to_numpy(some.measures[name]), 1e-9, 0)
        for name in _EARLIER
        if name in some.measures
    )


class _RuleRows:
    def __init__(self, data: Transactions, rules: GivenRules, runner: Runner) -> None:
        self._scopes, self._runner, self._count = list(scopes(data, runner)), runner, len(rules)
        self.rules, self.owners = pair_up(len(rules), rules.sides.segments, data, len(self._scopes))
        sides = rules.sides
        both = ragged.take(sides.offsets, sides.entries, np.arange(len(sides)).reshape(2, -1).T.ravel())
        offsets = np.concatenate([sides.offsets, both[0][2::2] + sides.offsets[-1]])
        # The antecedents, the consequents, and each rule's items together.
        self.matched = match(replace(sides, offsets=offsets, entries=np.concatenate([sides.entries, both[1]])), data)

    def measures(self, with_chance: bool) -> dict[str, pa.Array]:
        """A rule whose antecedent is in no transaction has a support of 0, and no confidence."""

        def measure(scope: Scope, rows: Counts) -> dict[str, pa.Array]:
            evaluator, rules = Evaluator(scope), self.rules[rows]
            runs = np.concatenate([rules + part * self._count for part in range(3)])
            supports, known = np.zeros(len(runs), np.int64), self.matched.known[runs]
            found = evaluator.measure(self.matched.in_data(runs[known]), ["support"], self._runner)
            supports[known] = to_numpy(found["support"])
            left, right, both = supports.reshape(3, -1)
            columns = of_supports(both, left, right, len(scope.data))
            if with_chance:
                columns |= self._against_chance(evaluator, rules, both, (left > 0) & (right > 0))
            return {name: with_nulls(values) for name, values in columns.items()}

        return in_scopes(self._scopes, self.owners, measure)

    def _against_chance(self, evaluator: Evaluator, rules: Counts, support: Counts, possible: np.ndarray) -> dict:
        sides = [self.matched.in_data(rules[possible] + part * self._count) for part in range(2)]
        left, right = ((side.offsets, side.items) for side in sides)
        columns = {}
        for name, values in of_sides(evaluator, left, right, support[possible], self._runner).items():
            columns[name] = np.full(len(rules), np.nan)
            columns[name][possible] = values
        return columns
