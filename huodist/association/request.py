"""What a user asks of `rules`, checked before any data is read, and then put in the data's terms."""

from dataclasses import field, fields, replace
from fractions import Fraction
from typing import Any, NamedTuple

from huodist._kernels.rules.rules import SORTERS
from huodist.database.lookup import find_in_focus
from huodist.database.scope import Scope
from huodist.errors import InputError, MissingThreshold
from huodist.measures.filters import CHANCE_FILTERS, Filters
from huodist.model import numbers
from huodist.model.frozen import Frozen
from huodist.model.numbers import Threshold
from huodist.model.question import ANY_LENGTH, Question
from huodist.search.request import Request, checked_and_given

_LARGEST = 2**62  # above any product of two supports


class Ratio(NamedTuple):
    """A threshold in 64 bits that ratios of counts reach just when they reach the user's own."""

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
    itemsets: Question  # of both sides together. It includes the items that either side must hold.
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
    chance: Filters = field(default_factory=Filters, compare=False)  # those of a rule, and not of its itemset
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
        # An option that is no field of this class is one of the search for the itemsets.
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
