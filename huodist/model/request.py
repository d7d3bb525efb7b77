"""What a user asks of `mine` or `count`, checked before any data is read."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, get_args

from huodist.database.transactions import Transactions
from huodist.errors import InputError, MissingThreshold
from huodist.model import numbers
from huodist.model.arrays import Counts
from huodist.model.lookup import Items, as_texts, find_items
from huodist.model.numbers import Number, Threshold
from huodist.model.question import ANY_LENGTH, Condensed, Measure, Question

MOST_PATTERNS = 20_000_000
MOST_PATTERNS_IN_FOLDER = 10_000_000_000


@dataclass(frozen=True)
class Request:
    by: Measure
    min_support: Threshold | None
    min_occupancy: Fraction | None
    min_utility: Threshold | None
    min_length: int
    max_length: int
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    condensed: Condensed | None
    min_lift: Fraction | None
    min_customers: int | None
    max_overlap: Fraction | None
    top: int | None
    max_patterns: int | None
    given: dict[str, Any]  # the options that shape the result, as the user gave them

    @staticmethod
    def of(
        *,
        min_support: Number | None = None,
        min_occupancy: Number | None = None,
        min_utility: Number | None = None,
        by: str | None = None,
        min_length: Number | None = None,
        max_length: Number | None = None,
        include: Items = None,
        exclude: Items = None,
        closed: bool = False,
        maximal: bool = False,
        min_lift: Number | None = None,
        min_customers: Number | None = None,
        max_overlap: Number | None = None,
        top: Number | None = None,
        negative: str | None = None,
        max_patterns: Number | None = None,
    ) -> "Request":
        """The keywords are those of `huodist.mine`."""
        include, exclude = as_texts(include), as_texts(exclude)
        given = {name: _plain(value) for name, value in locals().items() if _shapes_result(name, value)}
        request = Request(
            by=_measure(by, min_occupancy, min_utility),
            min_support=_optional(numbers.support, "--min-support", min_support),
            min_occupancy=_optional(numbers.fraction, "--min-occupancy", min_occupancy),
            min_utility=_optional(numbers.amount, "--min-utility", min_utility),
            min_length=numbers.whole("--min-length", min_length, most=ANY_LENGTH) or 1,
            max_length=numbers.whole("--max-length", max_length, most=ANY_LENGTH) or ANY_LENGTH,
            include=include,
            exclude=exclude,
            condensed="maximal" if maximal else "closed" if closed else None,
            min_lift=_optional(numbers.ratio, "--min-lift", min_lift),
            min_customers=numbers.whole("--min-customers", min_customers),
            max_overlap=_optional(numbers.fraction, "--max-overlap", max_overlap),
            top=numbers.whole("--top", top),
            max_patterns=numbers.whole("--max-patterns", max_patterns),
            given=given,
        )
        request._check()
        return request

    @property
    def filters_rows(self) -> bool:
        """Whether each pattern is looked up in the data again, to decide if it stays."""
        return self.min_lift is not None or self.min_customers is not None

    @property
    def compares_rows(self) -> bool:
        """Whether a pattern's place in the result depends on the others, so that the driver must see them."""
        return bool(self.condensed or self.top or self.max_overlap is not None)

    def question(self, data: Transactions, chosen: Counts) -> Question:
        """The request in the terms of these transactions."""
        if self.min_customers is not None and data.customers is None:
            raise InputError("--min-customers needs to know who bought. Name that column with --customer.")
        include = find_items("--include", self.include, data)
        exclude = find_items("--exclude", self.exclude, data, namesakes=True)
        if both := set(include) & set(exclude):
            item = data.item_ids[both.pop()].as_py()
            raise InputError(f"The item {item!r} is in both --include and --exclude. Take it out of one.")
        return Question(
            by=self.by,
            min_support=self.min_support.count_of(len(chosen)) if self.min_support else 1,
            min_score=self._min_score(data, chosen),
            min_length=self.min_length,
            max_length=self.max_length,
            include=include,
            exclude=exclude,
            condensed=self.condensed,
        )

    def _min_score(self, data: Transactions, chosen: Counts) -> float:
        if self.min_utility is None:
            return -math.inf if self.min_occupancy is None else float(self.min_occupancy)
        total = Fraction(0)
        if self.min_utility.relative and len(chosen):
            values = data.values[data.offsets[chosen[0]] : data.offsets[chosen[-1] + 1]]
            total = Fraction(values.sum(where=values > 0)) / Fraction(data.unit)
        return float(self.min_utility.of(total))

    def _check(self) -> None:
        if self.min_length > self.max_length:
            raise InputError(f"--min-length {self.min_length} is above --max-length {self.max_length}. Swap them.")
        if self.min_support or self.min_utility or (self.top and self.by != "occupancy"):
            return
        if self.by == "utility":
            raise MissingThreshold(
                "--by utility needs a limit. Add --top 20, or --min-utility such as 1%.", "--top", "20"
            )
        raise MissingThreshold(
            "--min-support is missing. Give a count such as 50, or a fraction such as 0.5%. "
            "`huodist describe` shows thresholds that suit the data.",
            *("--min-support", "1%"),
            *(() if self.top else ("--top", "20")),
        )


def _measure(by: Any, min_occupancy: Number | None, min_utility: Number | None) -> Measure:
    by = by or ("occupancy" if min_utility is None else "utility")
    if by not in get_args(Measure):
        raise InputError(f"--by must be occupancy, utility or support, and is {by!r}.")
    for measure, threshold in (("utility", min_utility), ("occupancy", min_occupancy)):
        if threshold is not None and by != measure:
            raise InputError(
                f"--min-{measure} is for a search by {measure}, and this one is by {by}. "
                f"Leave it out, and add --details to see each pattern's {measure}."
            )
    return by


def _optional(read: Callable[[str, Number], Any], flag: str, given: Number | None) -> Any:
    return None if given is None else read(flag, given)


def _shapes_result(name: str, value: object) -> bool:
    return name != "max_patterns" and value is not None and value is not False and str(value) != "()"


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return list(value)
    return value if type(value) in (bool, int, float, str) else str(value)
