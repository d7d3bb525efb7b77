"""What a result is the answer to: what was read, what was left out of it, and what was asked."""

import math
from collections.abc import Callable, Iterable
from dataclasses import field
from functools import cached_property
from typing import Any, Literal

from huodist.model.frozen import Frozen

UNMATCHED = "returns with no sale to cancel"  # the one reason that a summary rewords


class LeftOut(Frozen):
    """Something in the input that the patterns don't count as it stands, such as 9,000 returns."""

    reason: str  # a plural noun phrase that follows the count
    count: int
    value: float | None = None


class Origin(Frozen):
    """What was read, for the summary."""

    sources: tuple[str, ...] = ()  # as shown to the user, without secrets
    lines: int = 0
    columns: dict[str, str] = field(default_factory=dict)  # the column that served each role
    one_item_each: bool = False  # whether no transaction has more than one item, which hints at a wrong column
    left_out: tuple[LeftOut, ...] = ()
    has_values: bool = True  # false if each mention of an item counts as 1
    unnamed_values: str | None = None  # the error for a measure that needs values, if their column is in doubt
    renamed: dict[int, tuple[str, ...]] = field(default_factory=dict)  # item code: its names, if several
    kept: tuple[LeftOut, ...] = ()  # oddities of the input that were counted all the same
    chosen: dict[str, Any] = field(default_factory=dict)  # the other options of the read that were given, by keyword
    period: tuple[str, str] | None = None  # the first and the last time of a transaction, as 2024-12-31 18:00:00
    span: tuple[str, str] | None = None  # the same for the timestamp that --per takes a period of
    zone: str = ""  # of the periods and times, if the timestamps are instants
    cut_by_item: bool = False  # whether --where took items out of baskets, where --focus would have kept them whole
    in_focus: int | None = None  # how many items meet --focus
    focus_by_line: bool = False  # whether only some of an item's lines meet --focus, so its other lines have no item
    cut_baskets: int = 0  # how many baskets --where took lines out of, or --per spread over several segments
    partly_unread: bool = False  # whether --where skipped rows unread, which may have cut more baskets


def added_up(parts: Iterable[LeftOut]) -> tuple[LeftOut, ...]:
    """Add up the parts that have the same reason. A total has a value only if all its parts have one."""
    by_reason: dict[str, list[LeftOut]] = {}
    for part in parts:
        if part.count:
            by_reason.setdefault(part.reason, []).append(part)
    return tuple(map(_total, by_reason.values()))


def _total(parts: list[LeftOut]) -> LeftOut:
    values = [part.value for part in parts if part.value is not None]
    value = float(f"{math.fsum(values):.13g}") if len(values) == len(parts) else None
    return LeftOut(parts[0].reason, sum(part.count for part in parts), value)


Kind = Literal["patterns", "rules", "comparisons", "offers", "matches"]  # what the rows are, as a user is told


class About(Frozen):
    """What was asked, and of which data. CSV and JSONL files don't record it, so counts can be None."""

    kind: Kind = "patterns"
    by: str = "occupancy"  # the column that the rows are sorted by
    options: dict[str, Any] = field(default_factory=dict)  # thresholds and constraints, by keyword, as given
    min_support: int | None = None  # as a count
    transactions: int | None = None
    items: int | None = None
    origin: Origin = field(default_factory=Origin)
    picked_from: int | None = None  # how many rows there were, if these are only some of them
    notes: tuple[str, ...] = ()  # sentences on what could mislead a reader of the rows
    ranked: bool = True  # false if the rows are in the order that they were given in
    segment_sizes: dict[str, int] = field(default_factory=dict)  # transactions by segment, unless there are many
    value: float | None = None  # of all the items in the transactions, if the rows are patterns with a utility
    find_hint: Callable[[], str] | None = field(default=None, compare=False, repr=False)

    @cached_property
    def hint(self) -> str | None:
        """What to try, if there are no rows. It takes further searches, so it waits until it is asked for."""
        return self.find_hint() if self.find_hint else None

    def given(self, option: str) -> list[Any]:
        """The values that the user gave for this option. The list is empty if the option wasn't used."""
        value = self.options.get(option)
        if value is None or value is False:
            return []
        return list(value) if isinstance(value, list | tuple) else [value]
