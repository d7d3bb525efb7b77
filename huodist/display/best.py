"""The best rows of a result of any size, from which the terminal and the report choose."""

from fractions import Fraction
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.common import ragged
from huodist._kernels.select import overlap
from huodist.display.showable import Showable, with_details
from huodist.display.wording import Row, rows_of, segment_label
from huodist.model.arrays import Codes, Counts, offsets_of, strings, to_arrow, to_numpy
from huodist.model.columns import sides_of

OVERLAP = Fraction(1, 2)  # rows that share more than this of the shorter one are near-copies

_POSITION = "position"  # in the result, which is how `explain` knows a row


class BestRows:
    """At most `count` rows of the result, best first or else as they were given. A place is a position among them.

    Segments take turns, so that a small one, whose few baskets make high scores, can't crowd out the rest.
    """

    def __init__(self, result: Showable, count: int) -> None:
        self._result = result
        self.table = _best(result, count)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def lengths(self) -> Counts:
        return _lengths(self.table)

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
        texts = (self.table[side].cast(pa.list_(pa.string())) for side in sides_of(self.table.schema))
        return np.column_stack([_codes(pc.binary_join(lists, strings(["\0"])[0])) for lists in texts])

    def rows(self, places: Counts | None = None, details: bool = True) -> list[Row]:
        """The rows at these places, with every detail that the result can give."""
        table = self.table if places is None else self.table.take(to_arrow(places))
        return rows_of(with_details(table, self._result, to_numpy(table[_POSITION])) if details else table)


def _best(result: Showable, count: int) -> pa.Table:
    ranked = result.ordered and "segment" not in result.schema.names
    by = result.about.by if result.about.ranked else None
    schema = result.schema.append(pa.field(_POSITION, pa.int64()))
    best, seen = pa.Table.from_batches([], schema), 0
    for batch in result.encoded_batches():
        wanted = batch.slice(0, count - seen) if ranked else batch
        positions = to_arrow(np.arange(seen, seen + len(wanted)))
        arrivals = wanted.cast(result.schema).append_column(_POSITION, positions)
        best = pa.concat_tables([best, pa.Table.from_batches([arrivals])])
        seen += len(batch)
        if ranked and seen >= count:
            break
        if len(best) > 4 * count:  # so that sorting costs a constant for each row
            best = _ranked(best, by, count)
    return best if ranked else _ranked(best, by, count)


def _ranked(table: pa.Table, by: str | None, count: int) -> pa.Table:
    order = np.arange(len(table))
    if by:
        keys = pa.table({"measure": table[by], "support": table["support"], "brevity": to_arrow(-_lengths(table))})
        order = to_numpy(pc.sort_indices(keys, [(name, "descending") for name in keys.column_names]))
    if "segment" in table.column_names:
        order = order[np.argsort(_earlier_equals(_codes(table["segment"])[order]), kind="stable")]
    return table.take(to_arrow(order[:count]))


def _earlier_equals(codes: Codes) -> Counts:
    """For each code, how many times it has come before."""
    grouped = np.argsort(codes, kind="stable")
    earlier = np.empty(len(codes), np.int64)
    earlier[grouped] = np.arange(len(codes)) - offsets_of(np.bincount(codes))[codes[grouped]]
    return earlier


def _lengths(table: pa.Table) -> Counts:
    return np.sum([_side_lengths(table[side]) for side in sides_of(table.schema)], axis=0)


def _side_lengths(lists: pa.ChunkedArray) -> Counts:
    return to_numpy(pc.list_value_length(lists)).astype(np.int64)


def _item_sets(table: pa.Table, across_segments: bool) -> tuple[Counts, Codes]:
    """Each row's items as codes. A rule's sides count together, and segments share codes only if asked to."""
    sides = [table[side] for side in sides_of(table.schema)]
    lists = pa.chunked_array([chunk for side in sides for chunk in side.chunks], sides[0].type)
    # The sides lie one column after the other, and this order brings each row's runs together.
    runs = np.arange(len(lists)).reshape(len(sides), -1).T.ravel()
    offsets, codes = ragged.take(offsets_of(_side_lengths(lists)), _codes(pc.list_flatten(lists)), runs)
    offsets = offsets[:: len(sides)].copy()
    if "segment" in table.column_names and not across_segments:
        segments = np.repeat(_codes(table["segment"]).astype(np.int64), np.diff(offsets))
        codes = _codes(pa.chunked_array([to_arrow(segments << 32 | codes)]))
    return offsets, codes


def _codes(values: pa.ChunkedArray) -> Codes:
    return to_numpy(pc.index_in(values, pc.unique(values)))
