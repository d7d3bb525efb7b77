"""Small segments in groups, each of which is searched or measured in one go.

In a group, the same item in two segments counts as two items. So no pattern spans segments, and whatever works
on the patterns of one database works on those of all the segments at once.
"""

from dataclasses import field, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from huodist.database.items import ItemTable
from huodist.database.partition import Partition
from huodist.database.scope import Members, Scope
from huodist.database.transactions import Transactions
from huodist.model.arrays import Codes, Counts, Flags, offsets_of, to_arrow
from huodist.model.columns import Catalog
from huodist.model.patterns import Patterns
from huodist.runtime.runner import Runner

_SMALL = 4_000  # entries and transactions. A larger segment is worth a search of its own.
_GROUP = 50_000  # entries and transactions in a group
_MOST_MEMBERS = 2_000
_MANY = 32  # small segments, from which groups pay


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
        own = Transactions((paired,), data.decimals, ItemTable(pa.nulls(len(pairs))), origin=data.origin)
        return SegmentGroup(own.with_ids("customer", data.customer_ids), data, places=places, pairs=pairs)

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
        """By code: whether it stands for one of these items of the database."""
        return np.isin(self.originals, items)

    def holding(self, patterns: Patterns, items: tuple[int, ...]) -> Flags:
        """By pattern: whether it has all these items of the database."""
        return np.diff(offsets_of(self.standing_for(items)[patterns.items])[patterns.offsets]) == len(items)

    def scope_of(self, member: int) -> Scope:
        """One member's transactions, in the group's codes."""
        place = int(self.places[member])
        rows = self.data.whole().in_segments(range(place, place + 1))
        return Scope(replace(self.data, partitions=(rows,)), self.database)


def by_member(members: Counts, top: int | None) -> Counts:
    """The positions of rows with these members, sorted by member and else as they come. Each keeps at most `top`."""
    order = np.argsort(members, kind="stable")
    ranks = np.arange(len(members)) - offsets_of(np.bincount(members))[members[order]]
    return order[ranks < top] if top else order


def small_groups(data: Transactions, places: Counts, runner: Runner) -> list[Counts]:
    """The small ones of these segments in groups, if there are many. The groups don't depend on the partitions."""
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
