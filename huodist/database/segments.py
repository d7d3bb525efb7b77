"""Segments: the parts of the transactions that `--per` mines apart, one by one or in groups of small ones."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field, replace
from functools import cache, cached_property, partial

import numpy as np
import pyarrow as pa

from huodist.database.partition import AnyPartition, Partition
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.about import LeftOut
from huodist.model.arrays import Codes, Counts, Flags, offsets_of, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.patterns import Patterns
from huodist.model.rows import Catalog
from huodist.runtime.runner import Runner

# ----------------------------------------------------------------------------------------------------------------------
# Scopes. A scope is the transactions that one search looks at: all, one segment or window, or a group of segments.

_MOST_WEIGHT = 2**62
_PRECISE = 2.0**24  # a weight of this size is right to 7 digits


class Members(Frozen, eq=False):
    """The segments in a scope, which are its members, numbered from 0. Only a `SegmentGroup` has more than one."""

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
        """The size of each of these members. With a lone member it is one number, which saves a large array."""
        return int(self.sizes[0]) if len(self.sizes) == 1 else self.sizes[members]

    def column(self, members: Counts) -> dict[str, pa.Array]:
        """The column `segment` for rows of these members, if the data has segments."""
        return {} if self.labels is None else {"segment": self.labels.take(to_arrow(np.ascontiguousarray(members)))}


class Scope(Frozen, eq=False):
    data: Transactions
    database: Transactions  # the whole that `data` is a part of. It sets the scale, so that segments round alike.
    segment: pa.Scalar | None = None  # with --per
    place: int = 0  # the segment's position in the database's `segment_ids`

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

    def for_many_passes(self, runner: Runner) -> "Scope":
        return replace(self, data=self.data.for_many_passes(runner))

    def codes_for(self, members: Counts, codes: Codes) -> Codes:
        """The scope's own codes for these items of the database in these members. -1 stands for an absent item."""
        return codes

    @property
    def scale(self) -> float:
        """The factor that turns values into whole utilities whose sum fits in 64 bits. It is 1 if they already are."""
        total = (self.database.amounts.positive - self.database.amounts.negative) * self.database.items.depth
        if self.database.decimals is not None and total < _MOST_WEIGHT:
            return 1.0
        return 2.0 ** min(61 - math.frexp(total)[1], 1000)

    @property
    def unit(self) -> float:
        """The whole utility of an amount of 1."""
        return self.scale * self.data.unit

    def require_exact_sums(self) -> None:
        """Refuse a search by utility that would have to round decimal values."""
        if self.database.decimals is not None and self.scale != 1:
            amounts, unit = self.database.amounts, self.data.unit
            raise InputError(
                f"The utilities add up to {(amounts.positive - amounts.negative) / unit:.3g}, which exact sums "
                f"can't hold: with their decimals, the limit is {_MOST_WEIGHT / unit / self.database.items.depth:.3g}. "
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
    """For each segment, the range of segments that its scope covers: itself alone, or its window."""
    return [_span(data, place) for place in range(len(data.segment_ids or ()))]


def _span(data: Transactions, place: int) -> range:
    return range(place if data.windows is None else int(data.windows[place]), place + 1)


# ----------------------------------------------------------------------------------------------------------------------
# The sizes of the segments, and `--min-segment`, which leaves out those that are too small to tell anything.

_PHASE = "segments"
_MOST_RECORDED = 1000  # segments, whose sizes every part of a result carries


def without_small_segments(data: Transactions, least: int, runner: Runner) -> Transactions:
    """Leave out the segments that have fewer than `least` transactions, and count them in the summary."""
    if data.segment_ids is None:
        raise InputError("--min-segment leaves out small segments, and there are none. Name their column with --per.")
    sizes = scope_sizes(data, runner)[: len(data.segment_ids)]
    data, small = replace(data, small_segments=sizes < least), (sizes > 0) & (sizes < least)
    if not small.any():
        return data
    if data.windows is not None:  # their transactions stay, for the other windows that hold them
        data = replace(data, windows=np.where(small, np.arange(len(small)) + 1, data.windows))
        return data.noting(LeftOut(f"windows of under {least:,} transactions", int(small.sum())))
    reason = f"segments of under {least:,} transactions ({int(sizes[small].sum()):,} in all)"
    return data.through(_PHASE, partial(_outside, small), runner).noting(LeftOut(reason, int(small.sum())))


def segment_sizes(data: Transactions, runner: Runner) -> Counts:
    """The number of transactions in each segment itself, without the rest of its window."""
    return data.total(_PHASE, partial(_sizes, len(data.segment_ids or ())), runner)


def recorded_sizes(data: Transactions, runner: Runner) -> dict[str, int]:
    """The number of transactions in each segment or window, by its label, for the record of a result."""
    if not data.segment_ids or len(data.segment_ids) > _MOST_RECORDED:
        return {}
    sizes = zip(data.segment_ids.to_pylist(), scope_sizes(data, runner).tolist(), strict=True)
    return {str(label): size for label, size in sizes if size and label is not None}


def largest_scope(data: Transactions, runner: Runner) -> Scope:
    return next(scopes(data, runner, [int(scope_sizes(data, runner).argmax())]))


def scope_sizes(data: Transactions, runner: Runner) -> Counts:
    """The number of transactions in each scope that `scopes` gives."""
    if not data.segment_ids:
        return np.array([len(data)])
    sizes = segment_sizes(data, runner)
    return sizes if data.windows is None else (ends := offsets_of(sizes))[1:] - ends[data.windows]


def _sizes(count: int, partition: Partition) -> Counts:
    assert partition.segments is not None
    return np.bincount(partition.segments, minlength=count)


def _outside(segments: Flags, partition: Partition) -> Partition:
    return partition.take(np.flatnonzero(~segments[partition.segments]))


# ----------------------------------------------------------------------------------------------------------------------
# Small segments in groups, each of which is searched or measured in one go.
#
# In a group, the same item in two segments counts as two items. So no pattern spans segments, and whatever works on
# the patterns of one database works on those of all the segments at once.

_SMALL = 4_000  # entries and transactions. A larger segment is worth a search of its own.
_GROUP = 50_000  # entries and transactions in a group
_MOST_MEMBERS = 2_000
_MANY = 32  # groups pay off from this many small segments on


class SegmentGroup(Scope, eq=False):
    """Some small segments as one scope. Its item codes ascend by member, and then by the database's code."""

    places: Counts = field(kw_only=True)  # of its members, in the database's `segment_ids`
    pairs: Counts = field(kw_only=True)  # by code: the member times the database's items, plus the database's code

    @staticmethod
    def at(data: Transactions, places: Counts) -> "SegmentGroup":
        rows = _transactions_of(data, places)
        assert rows.segments is not None
        members = rows.per_entry(places.searchsorted(rows.segments))
        pairs, codes = np.unique(members * len(data.item_ids) + rows.items, return_inverse=True)
        paired = replace(rows, items=codes.astype(np.int32))
        own = Transactions((paired,), data.decimals, data.items.by_segment(pairs), origin=data.origin)
        own = replace(own, column_ids=data.column_ids).with_ids("per", None)
        return SegmentGroup(own, data, places=places, pairs=pairs)

    @cached_property
    def members(self) -> Members:
        ids, segments = self.database.segment_ids, self.data.whole().segments
        assert ids is not None and segments is not None
        sizes = segments.searchsorted(self.places, "right") - segments.searchsorted(self.places)
        return Members(self.places, ids.take(to_arrow(self.places)), sizes, self.pairs // len(self.database.item_ids))

    @cached_property
    def originals(self) -> Counts:
        """By code: the item's code in the database."""
        return self.pairs % len(self.database.item_ids)

    @property
    def catalog(self) -> Catalog:
        data, originals = self.database, to_arrow(self.originals)
        return Catalog(data.item_ids.take(originals), None if data.names is None else data.names.take(originals))

    def codes_for(self, members: Counts, codes: Codes) -> Codes:
        wanted = members * len(self.database.item_ids) + codes
        found = self.pairs.searchsorted(wanted)
        return np.where((np.append(self.pairs, -1)[found] == wanted) & (codes >= 0), found, -1).astype(np.int32)

    def standing_for(self, items: tuple[int, ...]) -> Flags:
        """Flag the group's item codes that stand for one of these items of the database."""
        return np.isin(self.originals, items)

    def holding(self, patterns: Patterns, items: tuple[int, ...]) -> Flags:
        """Flag the patterns that hold all these items of the database."""
        return np.diff(offsets_of(self.standing_for(items)[patterns.items])[patterns.offsets]) == len(items)

    def scope_of(self, member: int) -> Scope:
        """One member's transactions, in the group's codes."""
        place = int(self.places[member])
        rows = self.data.whole().in_segments(range(place, place + 1))
        return Scope(replace(self.data, partitions=(rows,)), self.database)


def by_member(members: Counts, top: int | None) -> Counts:
    """The order that sorts rows by member, stably. With `top`, only the first `top` rows of each member are kept."""
    order = np.argsort(members, kind="stable")
    ranks = np.arange(len(members)) - offsets_of(np.bincount(members))[members[order]]
    return order[ranks < top] if top else order


def small_groups(data: Transactions, places: Counts, runner: Runner) -> list[Counts]:
    """Put the small segments among `places` in groups, if there are many. The groups don't depend on the partitions."""
    if data.segment_ids is None or data.windows is not None or len(places) < _MANY:
        return []
    cells = data.total("segments", partial(_cells, len(data.segment_ids)), runner)
    if len(small := places[cells[places] <= _SMALL]) < _MANY:
        return []
    room = np.maximum(cells[small], _GROUP // _MOST_MEMBERS) + 1
    return np.split(small, 1 + np.flatnonzero(np.diff(np.cumsum(room) // _GROUP)))


def _cells(count: int, partition: Partition) -> Counts:
    assert partition.segments is not None
    return np.bincount(partition.segments, partition.lengths + 1, count).astype(np.int64)


def _transactions_of(data: Transactions, members: Counts) -> Partition:
    pieces = []
    for part in data.partitions:
        first, end = members.searchsorted([part.segment_range.start, part.segment_range.stop])
        if first < end:
            rows = part.load().in_segments(range(members[first], members[end - 1] + 1))
            pieces.append(rows.take(np.flatnonzero(np.isin(rows.segments, members))))  # type: ignore[arg-type]
    return Partition.join(pieces or [data.partitions[0].load().between(0, 0)])
