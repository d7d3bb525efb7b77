"""From a draft to its partition, once the rules that need the whole input are decided."""

from dataclasses import replace

import numpy as np

from huodist._kernels.database.summing import count_items
from huodist._kernels.group.returns import keep_sold
from huodist.database.partition import Partition
from huodist.input.group.entries import DecimalPlaces, Entries
from huodist.input.group.grouping import Draft
from huodist.input.group.tables import ArrayTable
from huodist.input.group.unlisted import Unlisted
from huodist.input.lines.block import NO_TIME
from huodist.input.lines.reasons import EMPTY, NO_ITEM, NO_QUANTITY, SUBTOTALS, UNLISTED
from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of
from huodist.model.frozen import Frozen
from huodist.model.origin import LeftOut


class Cancelled(ArrayTable, Frozen):
    """The sales of a draft that returns cancel, with what is left of each."""

    entries: Counts
    quantities: Floats
    values: Floats


class PartitionStats(Frozen):
    """What the driver needs to know of a finished partition."""

    counted: tuple[LeftOut, ...]  # what was left out, and what is odd and was kept
    items: np.ndarray | None  # packed bits for the codes that are left. None if no entry can have been lost.
    segments: Codes | None
    period: tuple[int, int] | None


class Finishing(Frozen):
    places: DecimalPlaces  # of the finished partitions
    item_count: int
    least_items: int | None
    levels: Codes | None = None  # by article, if the drafts have those
    marks_focus: bool = False  # see `Codebook.marks_focus`
    subtotals: bool = False
    scale: float = 1.0  # the factor from the drafts' units of value to those of the partitions
    loses_lines: bool = False  # whether grouping can have dropped all the lines of an item

    def finish(self, draft: Draft, cancelled: Cancelled | None = None) -> tuple[Partition, PartitionStats]:
        """Make the partition. It takes over the draft's arrays, and changes them."""
        partition, counted = draft.partition, []
        for amounts in (partition.values, partition.unlisted) if self.scale != 1 else ():
            if amounts is not None:
                amounts *= self.scale
        if draft.unlisted and self.subtotals:
            counted.append(self._without_subtotals(partition, draft.unlisted))
        if len(draft.quantities):
            nothing = draft.quantities == 0
            nothing &= True if draft.aside is None else ~partition.per_entry(draft.aside)
            counted.append(self._worth(NO_QUANTITY, partition.values[nothing]))
            partition = self._sold(draft, cancelled)
        if self.levels is not None:
            partition = self._by_level(partition, self.levels)

        lengths = _distinct_items(partition) if self.marks_focus else partition.lengths
        staying = (lengths > 0) | draft.empty_baskets
        if draft.aside is not None:
            staying &= ~draft.aside
        if self.least_items and (small := staying & (lengths < self.least_items)).any():
            value = float(partition.values[partition.per_entry(small)].sum()) / self.places.unit
            counted.append(LeftOut(f"transactions with fewer than {self.least_items} items", int(small.sum()), value))
            staying &= ~small
        if draft.unlisted:
            counted += self._count_unlisted(partition, draft.unlisted, staying)
        counted.append(LeftOut(EMPTY, int((staying & draft.empty_baskets).sum())))
        partition = _only(partition, staying)

        lossy = len(draft.quantities) or self.least_items or self.levels is not None or self.loses_lines
        summary = PartitionStats(tuple(counted), *self._used(partition, bool(lossy)), _period(partition))
        return _in_focus(partition, lengths[staying]) if self.marks_focus else partition, summary

    def _worth(self, reason: str, values: Floats) -> LeftOut:
        return LeftOut(reason, len(values), float(values.sum()) / self.places.unit)

    def _without_subtotals(self, partition: Partition, unlisted: Unlisted) -> LeftOut:
        assert partition.unlisted is not None
        lines, values = unlisted.subtotals()
        before = partition.unlisted[unlisted.rows]
        partition.unlisted[unlisted.rows] = np.where(
            (lines == unlisted.lines) | (before == 0), 0, before - values * self.scale
        )
        return LeftOut(SUBTOTALS, int(lines.sum()), float(values.sum()) * self.scale / self.places.unit)

    def _sold(self, draft: Draft, cancelled: Cancelled | None) -> Partition:
        partition = draft.partition
        if cancelled:
            values = cancelled.values * self.scale
            draft.quantities[cancelled.entries] = cancelled.quantities
            partition.values[cancelled.entries] = (
                values if self.places.values is None else values.round() + 0.0
            )  # adding 0 turns -0 into 0
        keep_sold(partition.offsets, partition.items, partition.values, draft.quantities)
        end = partition.offsets[-1]
        return replace(partition, items=partition.items[:end], values=partition.values[:end])

    def _by_level(self, partition: Partition, levels: Codes) -> Partition:
        none = np.empty(0)
        items = levels[partition.items]
        if self.marks_focus:
            items = np.where(items < 0, items, 2 * items + partition.items % 2)
        entries = Entries(partition.offsets, items, partition.values, none, none.astype(np.int32))
        lengths, unlisted = (
            np.empty(len(partition), np.int32),
            none if partition.unlisted is None else partition.unlisted,
        )
        summed = entries.summed(lengths, unlisted, self.places.exact)
        return replace(partition, offsets=offsets_of(lengths), items=summed.items, values=summed.values)

    def _count_unlisted(self, partition: Partition, unlisted: Unlisted, staying: Flags) -> tuple[LeftOut, LeftOut]:
        """The lines with no item that are left out, and those that stay in a total."""
        assert partition.unlisted is not None
        lines, values = unlisted.subtotals() if self.subtotals else (0, 0)
        lines, values = unlisted.lines - lines, (unlisted.values - values) * self.scale
        totals = partition.unlisted[unlisted.rows]
        there = staying[unlisted.rows] & (totals != 0)
        return (
            LeftOut(NO_ITEM, int(lines[~there].sum()), float(values[~there].sum()) / self.places.unit),
            LeftOut(UNLISTED, int(lines[there].sum()), float(totals[there].sum()) / self.places.unit),
        )

    def _used(self, partition: Partition, lossy: bool) -> tuple[np.ndarray | None, Codes | None]:
        segments = partition.segments
        codes = partition.items // 2 if self.marks_focus else partition.items
        items = np.packbits(count_items(codes, self.item_count) > 0) if lossy else None
        return items, None if segments is None else segments[np.flatnonzero(np.diff(segments, prepend=-1))]


def _distinct_items(partition: Partition) -> Counts:
    """By transaction, of entries with marks. An item counts once if it has lines both in and out of focus."""
    items, owners = partition.items // 2, partition.per_entry(np.arange(len(partition)))
    twice = (items[1:] == items[:-1]) & (owners[1:] == owners[:-1])
    return partition.lengths - np.bincount(owners[1:][twice], minlength=len(partition))


def _in_focus(partition: Partition, sizes: Counts) -> Partition:
    """Without the marked entries. Their values go to the part of the total that no item has."""
    kept = partition.items % 2 == 0
    offsets = offsets_of(kept)[partition.offsets]
    unlisted = partition.per_transaction(np.add, np.where(kept, 0, partition.values))
    return replace(
        partition,
        offsets=offsets,
        items=partition.items[kept] // 2,
        values=partition.values[kept],
        unlisted=unlisted if partition.unlisted is None else unlisted + partition.unlisted,
        columns=partition.columns | {"unfocused": (sizes - np.diff(offsets)).astype(np.int32)},
    )


def _only(partition: Partition, staying: Flags) -> Partition:
    if not staying.all():
        rows = np.flatnonzero(staying)
        if partition.lengths[rows].sum() < partition.entries:
            partition = partition.take(rows)
        else:  # no entry has to move
            offsets = np.append(partition.offsets[rows], partition.entries)
            partition = partition.rebuilt(rows, offsets, partition.items, partition.values)
    return partition if partition.unlisted is None or partition.unlisted.any() else replace(partition, unlisted=None)


def _period(partition: Partition) -> tuple[int, int] | None:
    known = () if partition.times is None else partition.times[partition.times != NO_TIME]
    return (int(np.min(known)), int(np.max(known))) if len(known) else None
