"""What a user asks of `rules`, checked before any data is read, and then put in the data's terms."""

from dataclasses import field, replace
from fractions import Fraction
from typing import Any, NamedTuple

from huodist._kernels.rules.rules import SORTERS
from huodist.database.lookup import Items, as_texts, find_in_focus
from huodist.database.scope import Scope
from huodist.errors import InputError, MissingThreshold
from huodist.measures.filters import Filters
from huodist.model import numbers
from huodist.model.frozen import Frozen
from huodist.model.numbers import Number, Threshold
from huodist.model.question import ANY_LENGTH, Question
from huodist.search.request import Request, as_given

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
    def of(
        *,
        min_support: Number | None = None,
        min_confidence: Number | None = None,
        max_consequent: Number | None = None,
        antecedent: Items = None,
        consequent: Items = None,
        representative: bool = False,
        by: str | None = None,
        min_lift: Number | None = None,
        min_improvement: Number | None = None,
        min_adjusted_lift: Number | None = None,
        significance: Number | None = None,
        min_customers: Number | None = None,
        min_length: Number | None = None,
        max_length: Number | None = None,
        include: Items = None,
        exclude: Items = None,
        top: Number | None = None,
        min_segment: Number | None = None,
        max_patterns: Number | None = None,
    ) -> "RuleRequest":
        """The keywords are those of `huodist.rules`."""
        antecedent, consequent, include, exclude = map(as_texts, (antecedent, consequent, include, exclude))
        given = as_given(locals())
        if min_support is None:
            raise MissingThreshold(
                "--min-support is missing. Give a count such as 50, or a fraction such as 0.5%.",
                *("--min-support", "1%"),
                *(_SOME_CONFIDENCE if min_confidence is None else ()),
            )
        if min_confidence is None:
            raise MissingThreshold(
                "--min-confidence is missing. Give a fraction such as 0.6 or 60%.", *_SOME_CONFIDENCE
            )
        if by not in (None, *SORTERS):
            raise InputError(f"--by must be confidence, lift, leverage or support, and is {by!r}.")
        shared = Request.of(
            by="support",
            min_support=min_support,
            min_customers=min_customers,
            min_length=min_length,
            max_length=numbers.whole("--max-length", max_length, least=2),
            include=include,
            exclude=exclude,
            top=top,
            min_segment=min_segment,
            max_patterns=max_patterns,
        )
        return RuleRequest(
            shared=shared,
            min_support=numbers.support("--min-support", min_support),
            min_confidence=numbers.fraction("--min-confidence", min_confidence),
            min_lift=None if min_lift is None else numbers.ratio("--min-lift", min_lift),
            min_improvement=None if min_improvement is None else numbers.fraction("--min-improvement", min_improvement),
            by=by or "confidence",
            max_consequent=numbers.whole("--max-consequent", max_consequent, most=ANY_LENGTH) or ANY_LENGTH,
            antecedent=antecedent,
            consequent=consequent,
            representative=bool(representative),
            chance=Filters.of({"min_adjusted_lift": min_adjusted_lift, "significance": significance}),
            given=given,
        )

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
