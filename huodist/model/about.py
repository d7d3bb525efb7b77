"""What a result is the answer to."""

from collections.abc import Callable
from dataclasses import field
from functools import cached_property
from typing import Any, Literal

from huodist.model.frozen import Frozen
from huodist.model.origin import Origin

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
    find_hint: Callable[[], str] | None = field(default=None, compare=False, repr=False)

    @cached_property
    def hint(self) -> str | None:
        """What to try, if there are no rows. It takes further searches, so it waits until it is asked for."""
        return self.find_hint() if self.find_hint else None

    def given(self, option: str) -> list[Any]:
        """The values that the option was given, which are none if it wasn't used."""
        value = self.options.get(option)
        if value is None or value is False:
            return []
        return list(value) if isinstance(value, list | tuple) else [value]
