"""What was read, and what was left out of it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class LeftOut:
    """Something in the input that the patterns don't count, such as 9,000 returns."""

    reason: str  # a plural noun phrase that follows the count
    count: int
    value: float | None = None


@dataclass(frozen=True)
class Origin:
    """What was read, for the summary."""

    sources: tuple[str, ...] = ()  # as shown to the user, without secrets
    lines: int = 0
    columns: dict[str, str] = field(default_factory=dict)  # the column that served each role
    one_item_each: bool = False  # whether no transaction has more, which hints at a wrong column
    left_out: tuple[LeftOut, ...] = ()
    has_values: bool = True  # false if each mention of an item counts as 1
    unnamed_values: str | None = None  # the error for a measure that needs values, if their column is in doubt
    renamed: dict[int, tuple[str, ...]] = field(default_factory=dict)  # item code: its names, if several
