"""Which rows of a result a person gets to see, on the terminal and in a report."""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.select import overlap
from huodist.display.showable import ResultLike, first_rows, with_details
from huodist.display.wording import Row, rows_of, segment_label
from huodist.model.arrays import Codes, Counts, offsets_of, to_arrow, to_numpy
from huodist.model.columns import sides_of
from huodist.model.result_rows import best_first, item_codes, list_codes, row_by_row, value_codes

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
        """Those of the places that `--max-overlap` would keep: in each segment, or as if all were in one."""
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
