"""Every measure of given patterns: what `evaluate`, `--details` and the filters after a search share."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from huodist._kernels.measure.measures import occupancies
from huodist.database.transactions import Transactions
from huodist.measures import chance
from huodist.measures.scanner import Scanner
from huodist.measures.tree import Extras, PatternSums, Tree
from huodist.model.arrays import Codes, Counts, Floats, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.measures import measures_of
from huodist.model.patterns import Patterns
from huodist.runtime.runner import Runner

DETAILS = tuple(measure.name for measure in measures_of("patterns") if measure.name != "support")
EXPLAINED = (*DETAILS, "largest_transaction", "largest_customer")  # for the rows that a person sees
CHANCE = ("adjusted_lift", "p_value")


class Evaluator(Scanner):
    """Measures patterns in a scope's transactions."""

    def transactions(self, patterns: Patterns) -> Counts:
        """By pattern: the transactions that its lift is among."""
        members = self.scope.members
        return np.broadcast_to(members.sizes_of(members.of_patterns(patterns)), len(patterns))

    def values(self, patterns: Patterns, columns: Sequence[str], runner: Runner) -> dict[str, np.ndarray]:
        """Those of the columns that the data can give, in step with the patterns. NaN stands for null."""
        columns = [name for name in columns if can_give(self.scope.data, name)]
        measured = Measured(self, patterns, columns, runner)
        return {name: measured[name] for name in columns}

    def measure(self, patterns: Patterns, columns: Sequence[str], runner: Runner) -> dict[str, pa.Array]:
        """The same as Arrow arrays."""
        return {name: with_nulls(values) for name, values in self.values(patterns, columns, runner).items()}


class Measured:
    """Some patterns' measures. One pass serves all the columns that it is told of.

    Patterns that were `searched` for in this scope have their support with them, which can save that pass.
    """

    def __init__(
        self, evaluator: Evaluator, patterns: Patterns, columns: Collection[str], runner: Runner, searched: bool = False
    ) -> None:
        self._searched = searched
        self.evaluator, self.scope, self.patterns, self.runner = evaluator, evaluator.scope, patterns, runner
        needs = {need for name in columns for need in FORMULAS[name].needs}
        weighs = not self.scope.data.origin.unnamed_values and not needs.isdisjoint(("values", "largest"))
        self._extras = Extras(
            self.scope.scale if weighs else None, *(n in needs for n in ("rests", "customers", "largest"))
        )

    def __getitem__(self, column: str) -> np.ndarray:
        """NaN stands for a measure that a pattern doesn't have."""
        return self.patterns.support if column == "support" and self._searched else FORMULAS[column].of(self)

    @cached_property
    def labels(self) -> Codes:
        """In the place of each pattern's items, their ascending labels."""
        return self.evaluator.labels(self.patterns.offsets, self.patterns.items, self.runner)

    @cached_property
    def found(self) -> PatternSums:
        return self._sums(np.arange(len(self.patterns)), 0, self._extras)

    @cached_property
    def expected(self) -> Counts:
        """The highest product of an item's support and that of the rest: what lift compares with. 0 for one item.

        A pass sees only the transactions of the first item, so the rests without it need a pass of their own.
        """
        if not len(self.patterns):
            return np.empty(0, np.int64)
        supports = self.evaluator.supports(self.runner)[self.evaluator.items(self.runner)][self.labels]
        starts, lengths = self.patterns.offsets[:-1], self.patterns.lengths
        known = np.maximum.reduceat(supports * self.found.rests, starts)
        first, second = supports[starts], supports[starts + (lengths > 1)]
        rests = self._sums(np.flatnonzero((lengths > 2) & (first * second > known)), 1, Extras()).sums["support"]
        return np.maximum(known, first * np.where(lengths == 2, second, rests))

    @cached_property
    def by_chance(self) -> Floats:
        """The support that baskets of the same sizes would give."""
        return chance.expected_of_patterns(self.evaluator, self.patterns.offsets, self.labels, self.runner)

    def _sums(self, rows: Counts, skip: int, extras: Extras) -> PatternSums:
        tree = Tree(self.patterns.offsets, self.labels if len(rows) else self.patterns.items, rows, skip)
        return self.evaluator.sums(tree, extras, self.runner) if len(rows) else tree.empty(extras)


class Formula(Frozen):
    of: Callable[[Measured], np.ndarray]
    needs: tuple[str, ...] = ()  # of "values", "rests", "customers" and "largest": see `Extras`


def _ratio(numerators: Counts, denominators: Counts) -> Floats:
    return numerators / np.where(denominators > 0, denominators, np.nan)


def _largest(part: str, measured: Measured) -> Floats:
    return _ratio(measured.found.largest[part], measured.found.largest["total"])


def _p_value(measured: Measured) -> Floats:
    evaluator, patterns = measured.evaluator, measured.patterns
    members = evaluator.scope.members.of_patterns(patterns)
    return chance.p_values(
        measured["support"], measured.by_chance, patterns.lengths, evaluator.item_counts(measured.runner), members
    )


# How each measure of `model/measures.py` is found. The last two are the parts of a pattern's utility that come
# from one transaction and from one customer.
FORMULAS = {
    "support": Formula(lambda m: m.found.sums["support"]),
    "occupancy": Formula(lambda m: occupancies(m.found.sums), ("values",)),
    "utility": Formula(lambda m: m.found.sums["utility"] / m.scope.unit, ("values",)),
    "lift": Formula(lambda m: _ratio(m["support"] * m.evaluator.transactions(m.patterns), m.expected), ("rests",)),
    "adjusted_lift": Formula(lambda m: m["support"] / m.by_chance),
    "p_value": Formula(_p_value),
    "customers": Formula(lambda m: m.found.sums["customers"], ("customers",)),
    "largest_transaction": Formula(partial(_largest, "transaction"), ("values", "largest")),
    "largest_customer": Formula(partial(_largest, "customer"), ("customers", "largest")),
}


def can_give(data: Transactions, column: str) -> bool:
    lacks = {"values": bool(data.origin.unnamed_values), "customers": data.customer_ids is None}
    return not any(lacks.get(need) for need in FORMULAS[column].needs)


def with_nulls(values: np.ndarray) -> pa.Array:
    known = values == values
    return to_arrow(values, None if known.all() else known)
