"""The filters that keep a pattern by one of its measures. A new one is a row of `FILTERS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.measures.evaluator import Evaluator, Measured, can_give
from huodist.model import numbers
from huodist.model.arrays import Counts, Flags
from huodist.model.patterns import Patterns
from huodist.runtime.runner import Runner


@dataclass(frozen=True)
class Filter:
    column: str
    read: Callable[[str, Any], Any]  # checks the value that was given for a flag
    passes: Callable[[Measured, Any], Flags]
    lacking: str = ""  # completes an error that starts with the flag, if the data can't give the column


def _reaches_lift(measured: Measured, least: Fraction) -> Flags:
    """In whole numbers where floats are too close to tell. A single item has no lift, and so reaches none."""
    lift = measured["lift"]
    reaches = lift >= float(least)
    close = np.flatnonzero(np.abs(lift - float(least)) <= 1e-12 * float(least))
    support, expected = (counts[close].astype(object) for counts in (measured["support"], measured.expected))
    reaches[close] = support * (len(measured.scope.data) * least.denominator) >= expected * least.numerator
    return reaches


FILTERS = {  # by keyword
    "min_lift": Filter("lift", numbers.ratio, _reaches_lift),
    "min_customers": Filter(
        "customers",
        numbers.whole,
        lambda measured, least: measured["customers"] >= least,
        "needs to know who bought. Name that column with --customer.",
    ),
}


def flag_of(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


class Filters(dict[str, Any]):
    """The value of each filter that is set, by keyword."""

    @staticmethod
    def of(given: Mapping[str, Any]) -> "Filters":
        if unknown := given.keys() - FILTERS.keys():
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        values = {name: given[name] for name in FILTERS if given.get(name) is not None}
        return Filters({name: FILTERS[name].read(flag_of(name), value) for name, value in values.items()})

    def check(self, data: Transactions) -> None:
        for name in self:
            if not can_give(data, FILTERS[name].column):
                raise InputError(f"{flag_of(name)} {FILTERS[name].lacking}")

    def passing(self, evaluator: Evaluator, patterns: Patterns, runner: Runner) -> Counts:
        """The ascending rows that pass them all."""
        measured = Measured(evaluator, patterns, [FILTERS[name].column for name in self], runner)
        passes = np.ones(len(patterns), np.bool_)
        for name, value in self.items():
            passes &= FILTERS[name].passes(measured, value)
        return np.flatnonzero(passes)

    def applied(self, evaluator: Evaluator, patterns: Patterns, runner: Runner) -> Patterns:
        return patterns.take(self.passing(evaluator, patterns, runner)) if self else patterns
