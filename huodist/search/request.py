"""What a user asks of `mine` or `count`, checked before any data is read."""

import math
from dataclasses import field, fields
from fractions import Fraction
from typing import Any, get_args

from huodist.database.lookup import find_in_focus, find_items
from huodist.database.partition import Amounts
from huodist.database.segments import Scope
from huodist.database.signs import Negative
from huodist.database.transactions import Transactions
from huodist.errors import InputError, MissingThreshold
from huodist.measures.evaluator import FILTERS, Filters
from huodist.model.frozen import Frozen
from huodist.model.numbers import Number, Threshold
from huodist.model.options import OPTIONS, checked, flag_of
from huodist.model.patterns import ANY_LENGTH, By, Condensed, Question


class Request(Frozen):
    by: By = "occupancy"
    min_support: Threshold | None = None
    min_occupancy: Fraction | None = None
    min_utility: Threshold | None = None
    min_length: int = 1
    max_length: int = ANY_LENGTH
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    condensed: Condensed | None = None
    max_overlap: Fraction | None = None
    max_repeats: int | None = None
    top: int | None = None
    min_segment: int | None = None
    # `options_set` leaves the fields below out of a job's identity, and `identity` adds the filters and the order.
    by_excess: bool = field(default=False, compare=False)  # then the search is by utility, which bounds the excess
    filters: Filters = field(default_factory=Filters, compare=False)
    negative: Negative | None = field(default=None, compare=False)  # it changes the input
    max_patterns: int | None = field(default=None, compare=False)
    given: dict[str, Any] = field(default_factory=dict, compare=False)  # what shapes the result, as it was given

    @staticmethod
    def of(**options: Any) -> "Request":
        """The keywords are those of `huodist.mine` that say what to find."""
        values, given = checked_and_given(options)
        values["by_excess"] = values.get("by") == "excess"
        values["by"] = _measure(values.get("by"), values.get("min_occupancy"), values.get("min_utility"))
        if "max_repeats" in values:
            values.setdefault("max_overlap", Fraction(1))
        closed, maximal = values.pop("closed", False), values.pop("maximal", False)
        condensed: Condensed | None = "maximal" if maximal else "closed" if closed else None
        filters = Filters({name: values.pop(name) for name in FILTERS if name in values})
        request = Request(**values, condensed=condensed, filters=filters, given=given)
        request._check()
        return request

    @property
    def identity(self) -> dict[str, str]:
        order = {"--by": "excess"} if self.by_excess else {}
        return options_set(self) | order | {flag_of(name): str(value) for name, value in self.filters.items()}

    @property
    def ranked_by(self) -> str:
        return "excess" if self.by_excess else self.by

    @property
    def narrows(self) -> bool:
        """Whether a filter can turn down patterns that reach the thresholds. A single item has no excess."""
        return bool(self.filters) or self.by_excess or self.max_overlap is not None

    @property
    def prefers_wholes(self) -> bool:
        """Whether --max-overlap also drops the parts of longer patterns, as it does in a ranking by excess."""
        lengths_differ = self.max_length > max(self.min_length, 2)
        return self.by_excess and lengths_differ and self.max_overlap is not None and self.max_overlap < 1

    @property
    def compares_rows(self) -> bool:
        """Whether a pattern's place in the result depends on the others, so that the driver must see them."""
        return bool(self.condensed or self.top or self.by_excess or self.max_overlap is not None)

    def question(self, scope: Scope) -> Question:
        """The request in the terms of these transactions."""
        data = scope.data
        include = find_in_focus("--include", self.include, data)
        exclude = find_items("--exclude", self.exclude, data, namesakes=True)
        if both := set(include) & set(exclude):
            item = data.item_ids[both.pop()].as_py()
            raise InputError(f"The item {item!r} is in both --include and --exclude. Take it out of one.")
        return Question(
            by=self.by,
            min_support=self.min_support.count_of(len(data)) if self.min_support else 1,
            min_score=self._min_score(data),
            min_length=min(max(self.min_length, 1 + self.by_excess), self.max_length),
            max_length=self.max_length,
            include=include,
            exclude=tuple(sorted({*exclude, *data.out_of_focus})),
            condensed=self.condensed,
        )

    def least_utility(self, amounts: Amounts, unit: float) -> float:
        """What --min-utility comes to, in transactions that have these amounts."""
        assert self.min_utility is not None
        return float(self.min_utility.of(amounts.positive / Fraction(unit)))

    def _min_score(self, data: Transactions) -> float:
        if self.min_utility is None:
            return -math.inf if self.min_occupancy is None else float(self.min_occupancy)
        return self.least_utility(data.amounts, data.unit)

    def _check(self) -> None:
        if self.min_length > self.max_length:
            raise InputError(f"--min-length {self.min_length} is above --max-length {self.max_length}. Swap them.")
        if self.min_support or self.min_utility or (self.top and self.ranked_by in ("utility", "support")):
            return
        if self.ranked_by == "utility":
            raise MissingThreshold(
                "--by utility needs a limit. Add --top 20, or --min-utility such as 1%.", "--top", "20"
            )
        raise MissingThreshold(
            "--min-support is missing. Give a count such as 50, or a fraction such as 0.5%. "
            "`huodist describe` shows thresholds that suit the data.",
            *("--min-support", "1%"),
            *(() if self.top else ("--top", "20")),
        )


def _measure(by: Any, min_occupancy: Number | None, min_utility: Number | None) -> By:
    by = by or ("occupancy" if min_utility is None else "utility")
    if by not in (*get_args(By), "excess"):
        raise InputError(f"--by must be occupancy, utility, excess or support, and is {by!r}.")
    searched: Any = "utility" if by == "excess" else by
    for measure, threshold in (("utility", min_utility), ("occupancy", min_occupancy)):
        if threshold is not None and searched != measure:
            raise InputError(
                f"--min-{measure} is for a search by {measure}, and this one is by {by}. "
                f"Leave it out, and add --details to see each pattern's {measure}."
            )
    return searched


def checked_and_given(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The checked values of the options that are set, and the record of them that a result keeps."""
    values = checked(options)
    return values, as_given({name: value if OPTIONS[name].repeats else options[name] for name, value in values.items()})


def as_given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that are set and that shape a result, in types that JSON can hold."""
    is_set = {name: value for name, value in options.items() if value is not None and value is not False}
    return {name: _plain(value) for name, value in is_set.items() if name != "max_patterns"}


def options_set(request: Any) -> dict[str, str]:
    """The fields that decide the rows and are not at their defaults, by flag. So a new option changes no identity."""
    values = {each.name: getattr(request, each.name) for each in fields(request) if each.compare}
    return {
        "--closed or --maximal" if name == "condensed" else flag_of(name): str(
            sorted(value) if isinstance(value, tuple) else value
        )
        for name, value in values.items()
        if value != getattr(type(request), name, None)
    }


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return list(value)
    return value if type(value) in (bool, int, float, str) else str(value)
