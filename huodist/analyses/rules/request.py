"""What a user asks of `rules`, checked before any data is read, and then put in the data's terms."""

from dataclasses import field, fields, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from huodist._kernels.analyses.rules import SORTERS
from huodist.database.lookup import find_in_focus
from huodist.database.segments import Scope
from huodist.database.transactions import Transactions
from huodist.errors import InputError, MissingThreshold
from huodist.input.cells.amounts import Numbers
from huodist.input.cells.arrow import Rows, Span
from huodist.input.cells.times import Clock
from huodist.input.columns import find
from huodist.input.conditions import Condition, Expression
from huodist.input.options import Options
from huodist.measures.evaluator import CHANCE_FILTERS, Filters
from huodist.model import numbers
from huodist.model.arrays import Flags
from huodist.model.frozen import Frozen
from huodist.model.numbers import Threshold
from huodist.model.options import SIDES, flag_of
from huodist.model.patterns import ANY_LENGTH, Question
from huodist.search.request import Request, checked_and_given

_LARGEST = 2**62  # above any product of two supports


class Ratio(NamedTuple):
    """A threshold as a ratio of 64-bit numbers. A ratio of counts reaches it exactly when it reaches the user's own."""

    numerator: int
    denominator: int
    strict: bool  # whether a ratio must be above it

    @staticmethod
    def of(least: Fraction) -> "Ratio":
        # No ratio of counts lies between a number and the closest such ratio.
        least = min(least, Fraction(_LARGEST))
        near = least.limit_denominator(_LARGEST) if least <= 1 else 1 / (1 / least).limit_denominator(_LARGEST)
        return Ratio(near.numerator, near.denominator, near < least)


_SOME_CONFIDENCE = ("--min-confidence", "0.5")
ZERO = Ratio(0, 1, False)


class RuleQuestion(Frozen):
    itemsets: Question  # the search for both sides together. It includes the items that either side must hold.
    min_confidence: Ratio
    min_lift: Ratio = ZERO
    min_improvement: Ratio | None = None
    max_consequent: int = ANY_LENGTH
    only_left: tuple[int, ...] = ()  # the items that a rule can have only on that side
    only_right: tuple[int, ...] = ()
    by: str = "confidence"
    representative: bool = False
    top: int | None = None


class RuleRequest(Frozen):
    shared: Request = field(compare=False)  # the options that `mine` has too
    min_support: Threshold
    min_confidence: Fraction
    min_lift: Fraction | None = None
    min_improvement: Fraction | None = None
    by: str = "confidence"
    max_consequent: int = ANY_LENGTH
    antecedent: tuple[str, ...] = ()
    consequent: tuple[str, ...] = ()
    representative: bool = False
    chance: Filters = field(default_factory=Filters, compare=False)  # the filters that judge a rule, not its itemset
    given: dict[str, Any] = field(default_factory=dict, compare=False)  # the options that shape the result

    @staticmethod
    def of(**options: Any) -> "RuleRequest":
        """The keywords are those of `huodist.rules` that say what to find."""
        numbers.whole("--max-length", options.get("max_length"), least=2)  # a rule has an item on each side
        values, given = checked_and_given(options)
        if "min_support" not in values:
            raise MissingThreshold(
                "--min-support is missing. Give a count such as 50, or a fraction such as 0.5%.",
                *("--min-support", "1%"),
                *(() if "min_confidence" in values else _SOME_CONFIDENCE),
            )
        if "min_confidence" not in values:
            raise MissingThreshold(
                "--min-confidence is missing. Give a fraction such as 0.6 or 60%.", *_SOME_CONFIDENCE
            )
        if (by := values.get("by")) not in (None, *SORTERS):
            raise InputError(f"--by must be confidence, lift, leverage or support, and is {by!r}.")
        chance = Filters({name: values.pop(name) for name in CHANCE_FILTERS if name in values})
        # An option that is not a field of this class belongs to the search for the itemsets.
        own = {each.name for each in fields(RuleRequest)}
        of_itemsets = {name: values.pop(name) for name in list(values) if name not in own}
        shared = Request.of(by="support", min_support=options["min_support"], **of_itemsets)
        return RuleRequest(shared=shared, **values, chance=chance, given=given)

    def question(self, scope: Scope) -> RuleQuestion:
        """The request in the terms of these transactions."""
        data = scope.data
        itemsets = self.shared.question(scope)
        left = find_in_focus("--antecedent", self.antecedent, data)
        right = find_in_focus("--consequent", self.consequent, data)
        for flags, both in {
            "--antecedent and --consequent": set(left) & set(right),
            "--antecedent and --exclude": set(left) & set(itemsets.exclude),
            "--consequent and --exclude": set(right) & set(itemsets.exclude),
        }.items():
            if both:
                item = data.item_ids[min(both)].as_py()
                raise InputError(f"The item {item!r} is in both {flags}. Take it out of one.")
        return RuleQuestion(
            itemsets=replace(itemsets, include=tuple(sorted({*itemsets.include, *left, *right}))),
            min_confidence=Ratio.of(self.min_confidence),
            min_lift=Ratio.of(self.min_lift or Fraction(0)),
            max_consequent=self.max_consequent,
            min_improvement=None if self.min_improvement is None else Ratio.of(self.min_improvement),
            only_left=left,
            only_right=right,
            by=self.by,
            representative=self.representative,
            top=self.shared.top,
        )


# ----------------------------------------------------------------------------------------------------------------------
# `--antecedent-in` and `--consequent-in`. Items are tested against them during the read, which has their columns.


def with_conditions(data: Transactions, conditions: dict[str, Any]) -> Transactions:
    """Record which items meet the conditions, for transactions that are read already. The keys are keywords."""
    options = Options.of(**conditions)
    return _judged(data, options) if options.on_items else data


def within_conditions(question: RuleQuestion, data: Transactions) -> RuleQuestion:
    """The question, with each item kept to the sides that it may be on."""
    not_left, not_right = (set(data.items.failing(flag_of(name))) for name in SIDES)
    only_left, only_right = not_right.union(question.only_left), not_left.union(question.only_right)
    nowhere, itemsets = only_left & only_right, question.itemsets
    if needed := nowhere.intersection(itemsets.include):
        flags = [
            flag_of(name) for name, barred in zip(SIDES, (not_left, not_right), strict=True) if min(needed) in barred
        ]
        item = data.item_ids[min(needed)].as_py()
        raise InputError(f"The rules must have the item {item!r}, and it doesn't meet {' or '.join(flags)}.")
    return replace(
        question,
        itemsets=replace(itemsets, exclude=tuple(sorted(nowhere.union(itemsets.exclude)))),
        only_left=tuple(only_left - nowhere),
        only_right=tuple(only_right - nowhere),
    )


def _judged(data: Transactions, options: Options) -> Transactions:
    """Test the items of transactions that are read already, where only their ids and names are left to test."""
    asked = {name: value for name, value in options.chosen.items() if name in SIDES}
    if not (new := {name: getattr(options, name) for name in asked if asked[name] != data.origin.chosen.get(name)}):
        return data
    columns = data.origin.columns
    known = {columns.get("level") or columns.get("item", "item"): data.items.ids}
    known |= {} if data.names is None else {columns.get("name", "name"): data.names}
    rows = Rows(known, (Span("the items", 1, len(data.items)),))
    try:
        meeting = {
            flag_of(name): np.logical_and.reduce([_holds(condition, rows) for condition in conditions])
            for name, conditions in new.items()
        }
    except InputError as error:
        raise InputError(
            f"These transactions are read already, and know only {' and '.join(known)} of their items. "
            f"For a condition on another column, give {'= and '.join(new)}= to `read`."
        ) from error
    origin = replace(data.origin, chosen=data.origin.chosen | asked)
    return replace(data, items=data.items.with_conditions(meeting), origin=origin)


def _holds(condition: Condition | Expression, items: Rows) -> Flags:
    """Whether each item meets the condition. Its column can be named in any letter case."""
    if isinstance(condition, Condition):
        if (at := find(condition.column, names := list(items.columns))) is None:
            raise InputError(f"The items have no column {condition.column}.")
        condition = replace(condition, column=names[at])
    return condition.holds(items, Numbers(None, {}), Clock())
