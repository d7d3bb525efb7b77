"""The transactions that one search looks at: all of them, those of one segment or window, or those of a group."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import pyarrow as pa

from huodist.database.partition import AnyPartition
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.arrays import Codes, Counts, to_arrow
from huodist.model.columns import Catalog
from huodist.model.frozen import Frozen
from huodist.model.patterns import Patterns
from huodist.runtime.runner import Runner

_MOST_WEIGHT = 2**62
_PRECISE = 2.0**24  # a weight of this size is right to 7 digits


class Members(Frozen, eq=False):
    """The segments in a scope, numbered from 0. There is only one, unless the scope is a `SegmentGroup`."""

    places: Counts  # in the database's `segment_ids`
    labels: pa.Array | None  # None if the data has no segments
    sizes: Counts  # their numbers of transactions
    by_code: Counts | None = None  # in a group: the member that each item code belongs to

    def of_items(self, codes: np.ndarray) -> Counts:
        return np.broadcast_to(np.int64(0), len(codes)) if self.by_code is None else self.by_code[codes]

    def of_runs(self, offsets: Counts, codes: Codes) -> Counts:
        """The member that each run of item codes belongs to."""
        return self.of_items(offsets[:-1] if self.by_code is None else codes[offsets[:-1]])

    def of_patterns(self, patterns: Patterns) -> Counts:
        return self.of_runs(patterns.offsets, patterns.items)

    def sizes_of(self, members: Counts) -> Counts | int:
        """A lone member's size is one number, which spares large results an array of it."""
        return int(self.sizes[0]) if len(self.sizes) == 1 else self.sizes[members]

    def column(self, members: Counts) -> dict[str, pa.Array]:
        """The column `segment` for rows of these members, if the data has segments."""
        return {} if self.labels is None else {"segment": self.labels.take(to_arrow(np.ascontiguousarray(members)))}


class Scope(Frozen, eq=False):
    data: Transactions
    database: Transactions  # of which `data` is a part. It sets the scale, so that segments round alike.
    segment: pa.Scalar | None = None  # with --per
    place: int = 0  # of that segment in the database's `segment_ids`

    @staticmethod
    def of(data: Transactions) -> "Scope":
        """All the transactions, whatever their segments."""
        return Scope(data, data)

    @cached_property
    def members(self) -> Members:
        labels = None if self.segment is None else pa.repeat(self.segment, 1)
        return Members(np.array([self.place]), labels, np.array([len(self.data)]))

    @property
    def catalog(self) -> Catalog:
        return Catalog(self.data.item_ids, self.data.names)

    def codes_for(self, members: Counts, codes: Codes) -> Codes:
        """The scope's own codes for these items of the database in these members. -1 stands for an absent item."""
        return codes

    @property
    def scale(self) -> float:
        """Values times this, rounded, are whole utilities whose sum fits in 64 bits. It is 1 if they are so."""
        total = self.database.amounts.positive - self.database.amounts.negative
        if self.database.decimals is not None and total < _MOST_WEIGHT:
            return 1.0
        return 2.0 ** min(61 - math.frexp(total)[1], 1000)

    @property
    def unit(self) -> float:
        """The whole utility of an amount of 1."""
        return self.scale * self.data.unit

    def require_exact_sums(self) -> None:
        """A search by utility must not round decimal values."""
        if self.database.decimals is not None and self.scale != 1:
            amounts, unit = self.database.amounts, self.data.unit
            raise InputError(
                f"The utilities add up to {(amounts.positive - amounts.negative) / unit:.3g}, which exact sums "
                f"can't hold: with their decimals, the limit is {_MOST_WEIGHT / unit:.3g}. "
                "Round the values, or give them in a larger unit."
            )

    def require_precision(self, lowest: float) -> None:
        """Refuse a result with utilities this low if rounding the values could have changed it."""
        amounts = self.database.amounts
        if self.database.decimals is None and max(lowest, amounts.smallest) * self.unit < _PRECISE:
            raise InputError(
                f"The utilities run from {amounts.smallest:.3g} to {amounts.largest:.3g}, too wide "
                "for their sums to be right at the low end. "
                f"Give --min-utility {2 * _PRECISE / self.unit:.1g} or more."
            )


def scopes(data: Transactions, runner: Runner, places: Sequence[int] | None = None) -> Iterator[Scope]:
    """One scope for each segment, or for those at these places. Without segments, one has all the transactions."""
    if (ids := data.segment_ids) is None:
        yield Scope.of(data)
    elif not len(ids):  # an empty result has the column too
        yield Scope(data, data, pa.nulls(1, ids.type)[0])
    else:
        places = range(len(ids)) if places is None else places
        spans = [_span(data, place) for place in places]
        for place, parts in zip(places, _segment_parts(data, spans, runner), strict=True):
            yield Scope(replace(data, partitions=tuple(parts)), data, ids[place], place)


def _segment_parts(data: Transactions, spans: list[range], runner: Runner) -> Iterator[list[AnyPartition]]:
    """Each span's pieces of the partitions. A span that has no transaction has one empty piece."""
    parts = [part for part in data.partitions if len(part)]
    starts, stops = [part.segment_range.start for part in parts], [part.segment_range.stop for part in parts]
    # Partitions ascend by segment, so those that a span reaches are neighbours.
    reached = [range(bisect_right(stops, span.start), bisect_left(starts, span.stop)) if span else () for span in spans]
    mixed: dict[int, list[range]] = {}  # for each partition that has several segments: the spans that reach it
    for span, numbers in zip(spans, reached, strict=True):
        for number in numbers:
            if stops[number] - starts[number] > 1:
                mixed.setdefault(number, []).append(span)
    splits = data.map("segments", _split, [(parts[number], own) for number, own in mixed.items()], runner)
    pieces = dict(zip(mixed, map(iter, splits), strict=True))
    nothing = cache(lambda: data.partitions[0].load().between(0, 0))
    for numbers in reached:
        own = [next(pieces[number]) if number in pieces else parts[number] for number in numbers]
        yield list(filter(len, own)) or [nothing()]


def _split(task: tuple[AnyPartition, list[range]]) -> Iterable[AnyPartition]:
    return task[0].split(task[1])


def segment_spans(data: Transactions) -> list[range]:
    """For each segment, those whose transactions its scope has: itself, or its window."""
    return [_span(data, place) for place in range(len(data.segment_ids or ()))]


def _span(data: Transactions, place: int) -> range:
    return range(place if data.windows is None else int(data.windows[place]), place + 1)
