"""Small segments in groups, each of which is mined in one go.

In a group, the same item in two segments counts as two items. So no pattern spans segments, and whatever works
on the patterns of one database works on those of all the segments at once.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from huodist.database.items import ItemTable
from huodist.database.partition import Partition
from huodist.database.scope import Scope
from huodist.database.transactions import Transactions
from huodist.model.arrays import Codes, Counts, Flags, offsets_of, to_arrow
from huodist.model.columns import Catalog
from huodist.model.frozen import Frozen
from huodist.model.patterns import Patterns
from huodist.runtime.runner import Runner

_SMALL = 4_000  # entries and transactions. A larger segment is worth a search of its own.
_GROUP = 50_000
_MANY = 32  # small segments, from which groups pay


class SegmentGroup(Frozen, eq=False):
    """Its `members` are numbered from 0, and its item codes ascend by member and then by item."""

    members: Counts  # their places in the database's `segment_ids`
    sizes: Counts  # by member: its transactions
    scope: Scope
    owners: Counts  # by code: the member
    originals: Codes  # by code: the item's code in the database

    @staticmethod
    def of(data: Transactions, members: Counts) -> "SegmentGroup":
        rows = _transactions_of(data, members)
        assert rows.segments is not None
        places, width = members.searchsorted(rows.segments), len(data.item_ids)
        pairs, codes = np.unique(rows.per_entry(places) * width + rows.items, return_inverse=True)
        paired = replace(rows, items=codes.astype(np.int32))
        own = Transactions((paired,), data.decimals, ItemTable(pa.nulls(len(pairs))), origin=data.origin)
        own = own.with_ids("customer", data.customer_ids)
        sizes = np.bincount(places, minlength=len(members))
        return SegmentGroup(members, sizes, Scope(own, data), pairs // width, (pairs % width).astype(np.int32))

    @property
    def whole(self) -> Scope:
        """Of all the database, in which a request's items are looked up."""
        return Scope.of(self.scope.database)

    @property
    def catalog(self) -> Catalog:
        data, originals = self.scope.database, to_arrow(self.originals)
        return Catalog(data.item_ids.take(originals), None if data.names is None else data.names.take(originals))

    def scope_of(self, member: int) -> Scope:
        """One member's transactions, in the group's codes."""
        place, data = int(self.members[member]), self.scope.data
        return replace(self.scope, data=replace(data, partitions=(data.whole().in_segments(range(place, place + 1)),)))

    def owners_of(self, patterns: Patterns) -> Counts:
        return self.owners[patterns.items[patterns.offsets[:-1]]]

    def codes_of(self, items: tuple[int, ...]) -> Flags:
        """By code: whether it stands for one of these items of the database."""
        return np.isin(self.originals, items)

    def holding(self, patterns: Patterns, items: tuple[int, ...]) -> Flags:
        """By pattern: whether it has all these items of the database."""
        return np.diff(offsets_of(self.codes_of(items)[patterns.items])[patterns.offsets]) == len(items)

    def in_order(self, owners: Counts, top: int | None) -> Counts:
        """The places of rows with these owners, by member and else as they come: at most `top` for each."""
        places = np.argsort(owners, kind="stable")
        ranks = np.arange(len(owners)) - offsets_of(np.bincount(owners))[owners[places]]
        return places[ranks < top] if top else places

    def segments(self, owners: Counts) -> pa.Array:
        assert self.scope.database.segment_ids is not None
        return self.scope.database.segment_ids.take(to_arrow(self.members[owners]))


def small_groups(data: Transactions, runner: Runner) -> list[Counts]:
    """Each group's members, if there are many small segments. They don't depend on the partitions."""
    if data.segment_ids is None or data.windows is not None or len(data.segment_ids) < _MANY:
        return []
    cells = data.total("segments", partial(_cells, len(data.segment_ids)), runner)
    if len(small := np.flatnonzero(cells <= _SMALL)) < _MANY:
        return []
    return np.split(small, 1 + np.flatnonzero(np.diff(np.cumsum(cells[small] + 1) // _GROUP)))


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
