"""The filters that keep a pattern by one of its measures. Each has a row in `FILTERS`, beside that of its option."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.measures.evaluator import CHANCE, Evaluator, Measured, can_give
from huodist.model.arrays import Counts, Flags
from huodist.model.frozen import Frozen
from huodist.model.options import flag_of
from huodist.model.patterns import Patterns
from huodist.runtime.runner import Runner


class Filter(Frozen):
    column: str
    passes: Callable[[Any, Any], Flags]  # of a `Measured`, or of a mapping of columns if it needs no more
    lacking: str = ""  # completes an error that starts with the flag, if the data can't give the column


def _reaches_lift(measured: Measured, least: Fraction) -> Flags:
    """In whole numbers where floats are too close to tell. A single item has no lift, and so reaches none."""
    lift = measured["lift"]
    reaches = lift >= float(least)
    close = np.flatnonzero(np.abs(lift - float(least)) <= 1e-12 * float(least))
    counts = measured["support"], measured.evaluator.transactions(measured.patterns), measured.expected
    support, transactions, expected = (each[close].astype(object) for each in counts)
    reaches[close] = support * transactions * least.denominator >= expected * least.numerator
    return reaches


FILTERS = {  # by keyword.
    "min_customers": Filter(
        "customers",
        lambda measured, least: measured["customers"] >= least,
        "needs to know who bought. Name that column with --customer.",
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

    def passing(self, evaluator: Evaluator, patterns: Patterns, runner: Runner) -> Counts:
        """The ascending rows that pass them all, among patterns that a search found in the evaluator's scope."""
        rows = np.arange(len(patterns))
        for of_chance in (True, False):  # each kind takes a pass, and the second measures only what is left
            group = Filters({name: value for name, value in self.items() if (name in CHANCE_FILTERS) == of_chance})
            if group and len(rows):
                left = patterns if len(rows) == len(patterns) else patterns.take(rows)
                columns = [FILTERS[name].column for name in group]
                rows = rows[group.passing_in(Measured(evaluator, left, columns, runner, searched=True))]
        return rows

    def passing_in(self, columns: Measured | Mapping[str, np.ndarray]) -> Flags:
        """Whether each row of these columns passes them all. There must be a filter."""
        return np.logical_and.reduce([FILTERS[name].passes(columns, value) for name, value in self.items()])

    def applied(self, evaluator: Evaluator, patterns: Patterns, runner: Runner) -> Patterns:
        return patterns.take(self.passing(evaluator, patterns, runner)) if self else patterns
