"""Every measure of given patterns and rules, and the filters that keep a row by one of them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from huodist._kernels.measures.measures import occupancies
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.measures import chance
from huodist.measures.chance import Wanted
from huodist.measures.scanner import Extras, PatternSums, Scanner, Tree
from huodist.model.arrays import Codes, Counts, Flags, Floats, Runs, lists_of, offsets_of, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.measures import measures_of
from huodist.model.options import flag_of
from huodist.model.patterns import Patterns
from huodist.model.text import listed
from huodist.runtime.runner import Runner

# ----------------------------------------------------------------------------------------------------------------------
# Every measure of given patterns: what `evaluate`, `--details` and the filters after a search share.

DETAILS = tuple(measure.name for measure in measures_of("patterns") if measure.name != "support")
EXPLAINED = (*DETAILS, "largest_transaction", "largest_customer")  # for the rows that a person sees
_LONGEST_BY_ITEM = 10  # items, which is as many as a report's card shows
CHANCE = ("adjusted_lift", "p_value")


class Evaluator(Scanner):
    """Measures patterns in a scope's transactions."""

    def transactions(self, patterns: Patterns) -> Counts:
        """For each pattern, the number of transactions in its segment, which its lift is relative to."""
        members = self.scope.members
        return np.broadcast_to(members.sizes_of(members.of_patterns(patterns)), len(patterns))

    def values(self, patterns: Patterns, columns: Sequence[str], runner: Runner) -> dict[str, np.ndarray]:
        """The patterns' values in each of these columns that the data can give. NaN stands for null."""
        columns = [name for name in columns if can_give(self.scope.data, name)]
        measured = Measured(self, patterns, columns, runner)
        return {name: measured[name] for name in columns}

    def measure(self, patterns: Patterns, columns: Sequence[str], runner: Runner) -> dict[str, pa.Array]:
        """The columns of `values`, as Arrow arrays."""
        return {name: as_column(name, values) for name, values in self.values(patterns, columns, runner).items()}

    def by_item(self, patterns: Patterns, runner: Runner) -> dict[str, pa.Array]:
        """What a report says of each item of the patterns, as columns of lists.

        `lacking` counts the transactions that hold all the other items and not this one. It is empty for a single item
        and for a long pattern. With levels, `covers` has the first and the end of each item's range of products.
        """
        lengths = patterns.lengths * ((patterns.lengths > 1) & (patterns.lengths <= _LONGEST_BY_ITEM))
        owners = np.repeat(np.arange(len(patterns)), lengths)
        wholes, starts = patterns.take(owners), offsets_of(lengths)
        left_out = wholes.offsets[:-1] + np.arange(len(owners)) - starts[owners]
        rests = replace(wholes, offsets=offsets_of(wholes.lengths - 1), items=np.delete(wholes.items, left_out))
        together, apart = (self.values(each, ["support"], runner)["support"] for each in (patterns, rests))
        columns = {"lacking": lists_of(starts, to_arrow(apart - together[owners]))}
        if (extents := self.scope.data.items.extents) is not None:
            columns["covers"] = lists_of(2 * patterns.offsets, to_arrow(extents[patterns.items, :2].ravel()))
        return columns


class Measured:
    """The measures of some patterns, computed on demand. One pass serves all the `columns`.

    Patterns that were `searched` for in this scope have their support with them, which can save that pass.
    If only the `filters` will look at the measures of chance, those that fail early are not measured in full.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        patterns: Patterns,
        columns: Collection[str],
        runner: Runner,
        searched: bool = False,
        filters: "Filters | None" = None,
    ) -> None:
        self._searched = searched
        self._wanted = filters.wanted if filters else Wanted("p_value" in columns)
        self.evaluator, self.scope, self.patterns, self.runner = evaluator, evaluator.scope, patterns, runner
        needs = {need for name in columns for need in FORMULAS[name].needs}
        weighs = not self.scope.data.origin.unnamed_values and not needs.isdisjoint(("values", "largest"))
        if "largest" in needs and self.scope.data.customer_ids is not None:  # the largest customer comes with it
            needs.add("customers")
        self._extras = Extras(
            self.scope.scale if weighs else None, *(n in needs for n in ("rests", "customers", "largest"))
        )

    def __getitem__(self, column: str) -> np.ndarray:
        """NaN stands for a measure that a pattern doesn't have."""
        return self.patterns.support if column == "support" and self._searched else FORMULAS[column].of(self)

    @cached_property
    def labels(self) -> Codes:
        """The patterns' items as labels, ascending within each pattern."""
        return self.evaluator.labels(self.patterns.offsets, self.patterns.items, self.runner)

    @cached_property
    def found(self) -> PatternSums:
        return self._sums(np.arange(len(self.patterns)), 0, self._extras)

    @cached_property
    def expected(self) -> Counts:
        """What lift compares with: the highest product of an item's support and the rest's. It is 0 for one item.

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
    def by_chance(self) -> dict[str, Floats]:
        """The columns `adjusted_lift` and, if it was asked for, `p_value`."""
        offsets = self.patterns.offsets
        return chance.of_patterns(self.evaluator, offsets, self.labels, self["support"], self._wanted, self.runner)

    def _sums(self, rows: Counts, skip: int, extras: Extras) -> PatternSums:
        tree = Tree(self.patterns.offsets, self.labels if len(rows) else self.patterns.items, rows, skip)
        return self.evaluator.sums(tree, extras, self.runner) if len(rows) else tree.empty(extras)


class Formula(Frozen):
    of: Callable[[Measured], np.ndarray]
    needs: tuple[str, ...] = ()  # any of "values", "rests", "customers" and "largest", as in `Extras`, and "times"


def _ratio(numerators: Counts | int, denominators: np.ndarray) -> Floats:
    return numerators / np.where(denominators > 0, denominators, np.nan)


def _largest(part: str, measured: Measured) -> Floats:
    return _ratio(measured.found.largest[part], measured.found.largest["total"])


def excess_of(utility: Floats, adjusted_lift: Floats) -> Floats:
    return utility * (1 - _ratio(1, adjusted_lift))


def _last_day(measured: Measured) -> Floats:
    """The day of each pattern's last transaction, in days since 1970."""
    times = measured.evaluator.last_times(measured.patterns.offsets, measured.labels, measured.runner)
    return np.where(np.isnat(times), np.nan, times.astype("datetime64[D]").view(np.int64))


# How each measure of `model/measures.py` is found. The last two are the parts of a pattern's utility that come
# from one transaction and from one customer.
FORMULAS = {
    "support": Formula(lambda m: m.found.sums["support"]),
    "occupancy": Formula(lambda m: occupancies(m.found.sums), ("values",)),
    "utility": Formula(lambda m: m.found.sums["utility"] / m.scope.unit, ("values",)),
    "lift": Formula(lambda m: _ratio(m["support"] * m.evaluator.transactions(m.patterns), m.expected), ("rests",)),
    "adjusted_lift": Formula(lambda m: m.by_chance["adjusted_lift"]),
    "excess": Formula(lambda m: excess_of(m["utility"], m["adjusted_lift"]), ("values",)),
    "p_value": Formula(lambda m: m.by_chance["p_value"]),
    "customers": Formula(lambda m: m.found.sums["customers"], ("customers",)),
    "last_sold": Formula(_last_day, ("times",)),
    "largest_transaction": Formula(partial(_largest, "transaction"), ("values", "largest")),
    "largest_customer": Formula(partial(_largest, "customer"), ("customers", "largest")),
}


def can_give(data: Transactions, column: str) -> bool:
    lacks = {"values": bool(data.origin.unnamed_values), "customers": data.customer_ids is None}
    lacks["times"] = "time" not in data.origin.columns
    return not any(lacks.get(need) for need in FORMULAS[column].needs)


def as_column(name: str, values: np.ndarray) -> pa.Array:
    """A measure's values in the type that a result has for it."""
    column = with_nulls(values)
    return column.cast(pa.int32()).view(pa.date32()) if name == "last_sold" else column


def with_nulls(values: np.ndarray) -> pa.Array:
    known = values == values
    return to_arrow(values, None if known.all() else known)


# ----------------------------------------------------------------------------------------------------------------------
# The measures of rules, from their two sides.


def of_supports(both: Counts, left: Counts, right: Counts, total: int | Counts) -> dict[str, np.ndarray]:
    """The textbook's measures, or NaN. Each is a ratio of whole numbers, so that it is rounded once."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "support": both,
            "confidence": both / left,
            "lift": both * total / (left * right),
            "leverage": (both * total - left * right) / total**2,
            "conviction": np.where(
                (both == left) & (left > 0), np.inf, left * (total - right) / (total * (left - both))
            ),
        }


def of_sides(
    scanner: Scanner,
    antecedents: Runs,
    consequents: Runs,
    support: Counts,
    runner: Runner,
    filters: "Filters | None" = None,
) -> dict[str, Floats]:
    """The columns `adjusted_lift` and `p_value` of the rules with these sides, as runs of item codes, or NaN.

    With `filters`, the columns serve only to tell which rules pass them.
    """
    return chance.of_rules(scanner, antecedents, consequents, support, filters.wanted if filters else Wanted(), runner)


# ----------------------------------------------------------------------------------------------------------------------
# The filters that keep a pattern by one of its measures. Each has a row in `FILTERS`, beside that of its option.


class Filter(Frozen):
    column: str
    passes: Callable[[Any, Any], Flags]  # takes a `Measured`, or a mapping of columns if that is enough
    lacking: str = ""  # completes an error that starts with the flag, if the data can't give the column


def _reaches_lift(measured: Measured, least: Fraction) -> Flags:
    """Flag the patterns that reach this lift. A single item has no lift, and so reaches none.

    Where floats are too close to tell, whole numbers decide.
    """
    lift = measured["lift"]
    reaches = lift >= float(least)
    close = np.flatnonzero(np.abs(lift - float(least)) <= 1e-12 * float(least))
    counts = measured["support"], measured.evaluator.transactions(measured.patterns), measured.expected
    support, transactions, expected = (each[close].astype(object) for each in counts)
    reaches[close] = support * transactions * least.denominator >= expected * least.numerator
    return reaches


FILTERS = {  # by keyword
    "min_customers": Filter(
        "customers",
        lambda measured, least: measured["customers"] >= least,
        "needs to know who bought. Name that column with --customer.",
    ),
    "max_customer_share": Filter(
        "largest_transaction",
        lambda measured, most: ~(np.fmax(measured["largest_customer"], measured["largest_transaction"]) > float(most)),
        "needs the values of the lines. Name their column with --utility, or give --no-values.",
    ),
    "min_lift": Filter("lift", _reaches_lift),
    "min_adjusted_lift": Filter("adjusted_lift", lambda measured, least: measured["adjusted_lift"] >= float(least)),
    "significance": Filter("p_value", lambda measured, most: measured["p_value"] <= float(most)),
}
CHANCE_FILTERS = tuple(name for name, each in FILTERS.items() if each.column in CHANCE)


class Filters(dict[str, Any]):
    """The value of each filter that is set, by keyword."""

    def check(self, data: Transactions) -> None:
        for name in self:
            if not can_give(data, FILTERS[name].column):
                raise InputError(f"{flag_of(name)} {FILTERS[name].lacking}")

    def none_pass(self, rows: str) -> str:
        """The hint for a result that these filters have emptied."""
        flags = list(map(flag_of, self))
        return f"There are {rows}, but none passes {listed(flags)}. Loosen {'them' if flags[1:] else 'it'}."

    def of_chance(self, wanted: bool) -> "Filters":
        """The filters that the model of chance decides if `wanted` is true, and else the other filters."""
        return Filters({name: value for name, value in self.items() if (name in CHANCE_FILTERS) == wanted})

    @property
    def wanted(self) -> Wanted:
        """What these filters need from the model of chance."""
        return Wanted("significance" in self, self.passing_in)

    def passing(self, evaluator: Evaluator, patterns: Patterns, runner: Runner) -> Counts:
        """The ascending rows that pass them all, among patterns that a search found in the evaluator's scope."""
        rows = np.arange(len(patterns))
        for of_chance in (True, False):  # each kind takes a pass, and the second measures only what is left
            group = self.of_chance(of_chance)
            if group and len(rows):
                left = patterns if len(rows) == len(patterns) else patterns.take(rows)
                columns = [FILTERS[name].column for name in group]
                rows = rows[group.passing_in(Measured(evaluator, left, columns, runner, True, group))]
        return rows

    def passing_in(self, columns: Measured | Mapping[str, np.ndarray]) -> Flags:
        """Whether each row of these columns passes them all. There must be a filter."""
        return np.logical_and.reduce([FILTERS[name].passes(columns, value) for name, value in self.items()])

    def applied(self, evaluator: Evaluator, patterns: Patterns, runner: Runner) -> Patterns:
        return patterns.take(self.passing(evaluator, patterns, runner)) if self else patterns
