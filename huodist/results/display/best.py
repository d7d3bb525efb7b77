"""The best rows of a result of any size, which a person gets to see, and what could mislead in them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace
from datetime import date, timedelta
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.search import overlap
from huodist.model.about import About
from huodist.model.arrays import Codes, Counts, offsets_of, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.measures import SIGNIFICANCE
from huodist.model.rows import best_first, item_codes, list_codes, row_by_row, sides_of, value_codes
from huodist.model.text import listed, shell_word
from huodist.results.display.wording import ResultLike, Row, first_rows, rows_of, segment_label, with_details

# ----------------------------------------------------------------------------------------------------------------------
# Which rows of a result a person gets to see, on the terminal and in a report.

OVERLAP = Fraction(1, 2)  # rows that share more than this of the shorter one are near-copies

_POSITION = "position"  # a column with each row's position in the result, which `explain` needs


class Room(NamedTuple):
    """How many rows a table or a section of cards can show."""

    bundles: int  # the most rows with several items
    singles: int  # single items get this many rows even if the bundles fill the room
    rows: int  # if the bundles are fewer than this, single items fill the rest


TERMINAL = Room(bundles=20, singles=5, rows=20)
TERMINAL_WITH_TOP = Room(bundles=200, singles=5, rows=200)  # the user has asked for these rows


def choose(
    bundles: Counts, singles: Counts, room: Room, distinct: Callable[[Counts, int], Counts] | None = None
) -> tuple[Counts, Counts]:
    """The bundles and the single items to show, from the places of each, best first.

    `distinct(places, limit)` gives the first bundles that are no near-copies. Without it, none is passed over.
    """
    shown = distinct(bundles, room.bundles) if distinct else bundles[: room.bundles]
    return shown, singles[: max(room.singles, room.rows - len(shown))]


class BestRows:
    """At most `count` rows of the result, best first or else as they were given. A place is a position among them.

    Segments take turns, so that a small one, whose few baskets make high scores, can't crowd out the rest.
    """

    def __init__(self, result: ResultLike, count: int) -> None:
        self._result = result
        self.table = _best(result, count)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def lengths(self) -> Counts:
        sides = (self.table[side] for side in sides_of(self.table.schema))
        return np.sum([to_numpy(pc.list_value_length(side)) for side in sides], axis=0, dtype=np.int64)

    @property
    def bundles(self) -> Counts:
        """The places of the rows with several items."""
        return np.flatnonzero(self.lengths > 1)

    @property
    def singles(self) -> Counts:
        return np.flatnonzero(self.lengths == 1)

    def in_result_order(self, places: Counts) -> Counts:
        """The same places, with each segment's rows together if the result has them so."""
        return places[np.argsort(to_numpy(self.table[_POSITION])[places])] if self._result.ordered else places

    def distinct(self, places: Counts, limit: int, across_segments: bool = False) -> Counts:
        """The places that `--max-overlap` would keep: in each segment, or as if all were in one."""
        if not len(places):
            return places
        offsets, codes = _item_sets(self.table.take(to_arrow(places)), across_segments)
        return places[overlap.distinct(offsets, codes, OVERLAP.numerator, OVERLAP.denominator, limit)]

    def other_segments(self, place: int) -> list[str]:
        """The other segments that have a row with the same items as this one."""
        if "segment" not in self.table.column_names:
            return []
        alike = np.flatnonzero((self._identities == self._identities[place]).all(axis=1))
        segments = self.table["segment"].take(to_arrow(alike[alike != place]))
        return list(map(segment_label, segments.sort().to_pylist()))

    @cached_property
    def _identities(self) -> Codes:
        """For each row, a code for the items of each side."""
        return np.column_stack([list_codes(self.table[side]) for side in sides_of(self.table.schema)])

    def rows(self, places: Counts | None = None, details: bool = True) -> list[Row]:
        """The rows at these places, with every detail that the result can give."""
        table = self.table if places is None else self.table.take(to_arrow(places))
        return rows_of(with_details(table, self._result, to_numpy(table[_POSITION])) if details else table)


def _best(result: ResultLike, count: int) -> pa.Table:
    """The best rows with their positions. Unless they are the first ones, that takes a pass over the result."""
    if result.ordered and "segment" not in result.schema.names:
        return _numbered(first_rows(result, count), 0)
    by = result.about.by if result.about.ranked else None
    best, seen = _numbered(pa.Table.from_batches([], result.schema), 0), 0
    for batch in result.encoded_batches():
        best = pa.concat_tables([best, _numbered(pa.Table.from_batches([batch.cast(result.schema)]), seen)])
        seen += len(batch)
        if len(best) > 4 * count:  # so that sorting costs a constant for each row
            best = _ranked(best, by, count)
    return _ranked(best, by, count)


def _numbered(table: pa.Table, first: int) -> pa.Table:
    return table.append_column(_POSITION, to_arrow(np.arange(first, first + len(table))))


def _ranked(table: pa.Table, by: str | None, count: int) -> pa.Table:
    """The first `count` rows if each segment gives its best, then each its second best, and so on."""
    order = best_first(table, by) if by else np.arange(len(table))
    if "segment" in table.column_names:
        order = order[np.argsort(_earlier_equals(value_codes(table["segment"])[order]), kind="stable")]
    return table.take(to_arrow(order[:count]))


def _earlier_equals(codes: Codes) -> Counts:
    """For each code, how many times it has come before."""
    grouped = np.argsort(codes, kind="stable")
    earlier = np.empty(len(codes), np.int64)
    earlier[grouped] = np.arange(len(codes)) - offsets_of(np.bincount(codes))[codes[grouped]]
    return earlier


def _item_sets(table: pa.Table, across_segments: bool) -> tuple[Counts, Codes]:
    """Each row's items as codes. A rule's sides count together, and segments share codes only if asked to."""
    sides = sides_of(table.schema)
    offsets, codes, _ = item_codes([chunk for side in sides for chunk in table[side].chunks])
    offsets, codes = row_by_row(offsets, codes, len(sides))
    offsets = offsets[:: len(sides)].copy()
    if "segment" in table.column_names and not across_segments:
        segments = np.repeat(value_codes(table["segment"]).astype(np.int64), np.diff(offsets))
        codes = value_codes(to_arrow(segments << 32 | codes))
    return offsets, codes


# ----------------------------------------------------------------------------------------------------------------------
# What would mislead a reader of some rows, and the option that deals with it.

_FEWEST_ROWS = 5  # among fewer rows, a common item or a near-copy is not worth a caution
_QUIET_DAYS, _MISSED = 14, 7  # a bundle has stopped if it went unsold this long, and its pace promised so many baskets


class Caution(Frozen):
    finding: str
    option: str
    effect: str  # completes a sentence that starts with the option
    on_cards: dict[int, str] = field(default_factory=dict)  # by the number of each row that it is about


def cautions_for(rows: Sequence[Row], distinct: int, about: About) -> list[Caution]:
    """The cautions for these rows, which are shown numbered from 1. `distinct` counts their distinct bundles."""
    bundles = [row for row in rows if len(row.items) > 1]
    on_rows = [*_one_transaction(rows, about), *_one_customer(rows, about), *_chance(rows, about)]
    if not about.ranked:  # the user chose these rows, and `evaluate` has none of the options
        command = "rules" if about.kind == "rules" else "mine"
        on_rows = [replace(caution, option=f"{command} {caution.option}") for caution in on_rows]
        return [*on_rows, *_stopped(rows, about)]
    on_all = [*_common_item(bundles, about), *_near_copies(len(bundles), distinct, about)]
    return [*on_all, *on_rows, *_stopped(rows, about)]


def _common_item(bundles: Sequence[Row], about: About) -> Iterator[Caution]:
    asked = {str(item) for key in ("include", "antecedent", "consequent") for item in about.given(key)}
    uses = Counter(item for row in bundles for item in row.items if asked.isdisjoint((item.id, item.label)))
    count = max(uses.values(), default=0)
    if len(bundles) >= _FEWEST_ROWS and count > len(bundles) / 2:
        common = [item for item, used in uses.most_common(3) if used == count]
        verb, them = ("is", "it") if len(common) == 1 else ("are each", "them")
        yield Caution(
            f"{listed([item.label for item in common])} {verb} in {count} of these {len(bundles)} "
            f"{'rules' if about.kind == 'rules' else 'bundles'}.",
            " ".join(f"--exclude {shell_word(item.id)}" for item in common),
            f"shows what goes together without {them}",
        )


def _near_copies(bundles: int, distinct: int, about: About) -> Iterator[Caution]:
    unfiltered = about.kind == "patterns" and not about.given("max_overlap")
    if unfiltered and bundles >= _FEWEST_ROWS and distinct <= bundles / 2:
        yield Caution(
            f"{bundles - distinct} of these {bundles} bundles are near-copies of a better one.",
            f"--max-overlap {float(OVERLAP)}",
            "keeps the distinct ones",
        )


def _one_transaction(rows: Sequence[Row], about: About) -> Iterator[Caution]:
    if about.origin.has_values and about.transactions != 1 and (numbers := _above_half(rows, "largest_transaction")):
        yield Caution(
            f"One transaction supplies over half of the utility of {_rows(numbers)}.",
            "--max-customer-share 0.5",
            "leaves such rows out",
            dict.fromkeys(numbers, "One basket supplies over half of its value."),
        )


def _one_customer(rows: Sequence[Row], about: About) -> Iterator[Caution]:
    columns = about.origin.columns
    if columns.get("per", "") == columns.get("customer"):
        return
    if habits := _above_half(rows, "largest_customer"):
        yield Caution(
            f"One customer supplies over half of {_rows(habits)}.",
            "--min-customers 2" if about.origin.unnamed_values else "--max-customer-share 0.5",
            "asks for more customers",
            dict.fromkeys(habits, "One customer supplies over half of it."),
        )
    few = [at for at, row in enumerate(rows, 1) if row.values.get("customers") in (0, 1) and row.values["support"]]
    if numbers := [number for number in few if number not in habits]:
        yield Caution(
            f"At most one known customer bought {_rows(numbers)}.",
            "--min-customers 2",
            "asks for more customers",
            dict.fromkeys(numbers, "At most one known customer bought it."),
        )


def _chance(rows: Sequence[Row], about: About) -> Iterator[Caution]:
    doubts = [row.values.get("p_value") if row.values["support"] else None for row in rows]
    numbers = [number for number, doubt in enumerate(doubts, 1) if doubt is not None and doubt > SIGNIFICANCE]
    if numbers and not about.given("significance"):
        yield Caution(
            f"{_rows(numbers).capitalize()} could be chance.",
            f"--significance {SIGNIFICANCE}",
            "keeps what beats chance",
            dict.fromkeys(numbers, "This could be chance."),
        )


def _stopped(rows: Sequence[Row], about: About) -> Iterator[Caution]:
    """The rows that no longer sell. A segment can be a period that ends earlier than the data, so it is not judged."""
    period = about.origin.period
    sold = {at: row for at, row in enumerate(rows, 1) if isinstance(row.values.get("last_sold"), date)}
    if not (period and sold) or rows[0].segment is not None:
        return
    first, end = (np.datetime64(moment.partition(" ")[0]) for moment in period)
    stopped: dict[int, str] = {}
    for number, row in sold.items():
        last = row.values["last_sold"]
        before, since = np.diff([first, np.datetime64(last), end]).astype(int).tolist()
        if since >= _QUIET_DAYS and row.values["support"] * since >= _MISSED * (before + 1):
            stopped[number] = f"No longer selling: not once in the last {since:,} days of the data."
    if stopped:
        after = max(sold[number].values["last_sold"] for number in stopped) + timedelta(1)
        yield Caution(
            f"{_rows(list(stopped)).capitalize()} stopped selling before {after}, and the data runs to {end}.",
            "--where " + shell_word(f"{about.origin.columns['time']} >= {after}"),
            "looks at what has sold since",
            stopped,
        )


def _above_half(rows: Sequence[Row], share: str) -> list[int]:
    return [number for number, row in enumerate(rows, 1) if (row.values.get(share) or 0) > 0.5]


def _rows(numbers: list[int]) -> str:
    return f"{'no.' if len(numbers) == 1 else 'nos.'} {listed(list(map(str, numbers)), 8)}"
