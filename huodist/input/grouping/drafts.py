"""A range of whole transactions on its way to a partition: grouped into a draft, and then finished."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pyarrow as pa

from huodist._kernels.database.summing import count_items
from huodist._kernels.input.returns import keep_sold
from huodist.database.partition import AnyPartition, Partition
from huodist.input.cells.ids import value_hashes
from huodist.input.columns import Layout
from huodist.input.grouping.codes import (
    ArrayTable,
    Codebook,
    DecimalPlaces,
    Entries,
    Mapper,
    TransactionIndex,
    id_hashes,
)
from huodist.input.grouping.overlaps import FileComparison, LastFiles, is_copy, keep_latest, last_files, repeated_lines
from huodist.input.lines.block import EMPTY, NO_ITEM, NO_QUANTITY, NO_TIME, REPEATED, SUBTOTALS, UNLISTED, Lines, Packed
from huodist.model.about import LeftOut
from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of
from huodist.model.frozen import Frozen
from huodist.runtime.runner import Runner, Value

if TYPE_CHECKING:
    from huodist.runtime.storage.scratch import Scratch


# ----------------------------------------------------------------------------------------------------------------------
# Lines with no item: parts of a transaction's total that no item has, or else subtotals.

_HALF_A_CENT = 0.00501


class Unlisted(ArrayTable, Frozen):
    """A row for each transaction that has lines with no item."""

    rows: Counts  # the transaction's position in its draft
    lines: Counts  # how many of its lines have no item
    values: Floats  # the sum of those lines
    repeats: Counts  # how many of them repeat the sum of its other lines
    repeated: Floats  # the sum of those that do
    telling: Flags  # whether it has items and also a valued line with no item, and so shows what such lines are
    above: Flags  # whether its lines with no item are worth more than the items

    @classmethod
    def of(cls, entries: Entries, first: int, levels: Codes | None, unit: float) -> "Unlisted":
        """The table for entries that are not summed yet, whose first transaction is row `first` of the draft.

        Under `levels`, a line whose product has no level has no item either, but it is never a subtotal.
        """
        items = entries.items if levels is None else np.append(levels, np.int32(-1))[entries.items]
        lines = np.flatnonzero(items < 0)
        rows, owners = np.unique(entries.owners(lines), return_inverse=True)

        def total(amounts: np.ndarray) -> np.ndarray:
            return np.bincount(owners, amounts, len(rows))

        def repeat(sums: Floats) -> Flags:
            slack = np.maximum(np.minimum(_HALF_A_CENT * unit, 1e-3 * abs(bare)), 1e-9 * abs(bare))
            return (bare != 0) & (abs(bare - sums) <= slack)

        values = entries.values[lines]
        bare = values * (entries.items[lines] < 0)
        ends = np.column_stack([entries.offsets[rows], entries.offsets[rows + 1]]).ravel()
        whole = np.add.reduceat(np.append(entries.values, 0), ends)[::2]
        listed = whole - total(bare)
        subtotals = repeat(listed[owners])
        subtotals |= repeat((whole - total(bare * subtotals))[owners] - bare)  # a total, with the tax or the postage
        counts = np.bincount(owners, minlength=len(rows))
        telling = (np.diff(ends)[::2] > counts) & (total(bare != 0) > 0)
        repeats = total(subtotals).astype(np.int64)
        above = abs(total(bare)) > abs(listed)
        return cls(rows + first, counts, total(values), repeats, total(bare * subtotals), telling, above)

    def evidence(self) -> Counts:
        """Count the transactions whose lines with no item repeat the items' sum, exceed it, or do neither."""
        kinds = np.where(self.repeats > 0, 0, 2 - self.above)
        return np.bincount(kinds[self.telling], minlength=3)

    def subtotals(self) -> tuple[Counts, Floats]:
        """By transaction: how many of its lines are subtotals and their sum, given that the input has subtotals."""
        cut = self.above & (self.repeats == 0)
        return np.where(cut, self.lines, self.repeats), np.where(cut, self.values, self.repeated)


def are_subtotals(evidence: Counts, cut: bool) -> bool:
    """Whether the lines with no item are subtotals. Where lines were `cut` from baskets, one can exceed the rest."""
    repeating, above, neither = evidence.tolist()
    return bool(repeating and not neither and (cut or not above))


# ----------------------------------------------------------------------------------------------------------------------
# From the blocks of lines of some transactions to a draft of their partition.

_MANY_LINES = 2**22  # with fewer lines, getting pages back from the system costs more than keeping them


class Draft(Frozen):
    """Summed transactions, before the rules that need the whole input. Returns are still among the entries."""

    partition: Partition
    quantities: Floats  # per entry, or empty if neither returns nor --bulk need them
    empty_baskets: Flags
    unlisted: Unlisted | None
    aside: Flags | None = None  # flags the transactions that are set aside, if any. They only serve to match returns.
    branches: Sequence[Codes] = ()  # see `TransactionIndex.branches`. Only data with returns needs them.

    def load(self) -> "Draft":
        return self


class DraftFacts(Frozen):
    """What a draft's lines showed, for the rules that need the whole input."""

    longest: int  # the most lines of a transaction
    comparison: FileComparison | None
    subtotals: Counts  # see `Unlisted.evidence`
    repeated: tuple[LeftOut, ...]
    conflicts: tuple[Counts, ...]  # see `repeated_lines`


class _Stretch(Frozen):
    """Some neighbouring transactions after summing, and what their lines showed before it."""

    entries: Entries
    comparison: FileComparison | None
    unlisted: Unlisted | None
    repeated: LeftOut | None
    conflicts: Counts | None


class Grouping(Frozen):
    """The settings of the whole input that a task needs in order to group the lines of any range."""

    names: tuple[str, ...]  # the columns that make a transaction's id
    codebook: Codebook
    places: DecimalPlaces
    has_returns: bool
    has_quantities: bool  # whether the entries need them, for returns or for --bulk
    has_unlisted: bool
    id_examples: tuple[list[pa.Array], ...] = ()  # see `TransactionIndex.of`
    file_groups: Codes | None = None  # by file, if repeated lines are dropped. See `FileComparison.groups`.
    aside_groups: Codes | None = None  # like `file_groups`, if only the lines that are set aside are dropped
    has_split: bool = False  # whether a pass found a transaction that has different items in two files
    latest: LastFiles | None = None  # if only the last file's version of a transaction counts. See `keep_latest`.

    def longest(self, blocks: list[Lines], each: Mapper) -> int:
        """The most lines that a transaction has."""
        return int(TransactionIndex.of(blocks, self.names, self.id_examples).lengths.max(initial=0))

    def compare_files(self, blocks: list[Lines], each: Mapper) -> FileComparison | None:
        """How alike the files are in these lines. None if no transaction is in two of them."""
        owners = TransactionIndex.of(blocks, self.names, self.id_examples)
        if not self._files_matter(owners, blocks):
            return None
        entries = self._lay_out(blocks, owners, True, each)
        parts = each(lambda rows: self._compare(entries.of_transactions(rows)), entries.stretches())
        return FileComparison.join(parts) if parts else None

    def last_files(self, remainder: int, modulus: int, blocks: list[Lines], each: Mapper) -> LastFiles:
        """The last file of each basket whose hash leaves this remainder."""
        baskets = self._baskets(blocks)
        found = LastFiles(id_hashes(baskets.ids), last_files(blocks, baskets))
        return found[np.flatnonzero(found.hashes % modulus == remainder)]

    def draft(self, blocks: list[Lines], each: Mapper) -> tuple[Draft, DraftFacts]:
        """Sum the lines of each item in each transaction. `blocks` is emptied, to free them early."""
        replaced = keep_latest(blocks, self._baskets(blocks), self.latest) if self.latest is not None else []
        owners = TransactionIndex.of(blocks, self.names, self.id_examples)
        known = self.codebook.ids_of("customer")
        customers = None if known is None else owners.customers(blocks, known)
        times = owners.times(blocks) if "time" in blocks[0].tags else None
        within = owners.within(blocks) if "within" in blocks[0].tags else None
        branches = list(owners.branches(blocks)) if self.has_returns else []
        if self.has_returns and not branches and owners.segments is not None:
            branches = [np.append(value_hashes(self.codebook.tags["per"].ids), np.int32(0))[owners.segments]]
        empty, longest = owners.empty_baskets(), int(owners.lengths.max(initial=0))
        if self.file_groups is not None and not self.names:
            empty &= ~is_copy(owners.files(blocks)[0], self.file_groups)
        entries = self._lay_out(blocks, owners, self._files_matter(owners, blocks), each)
        unlisted = np.zeros(len(owners.ids) if self.has_unlisted else 0)
        done = each(partial(self._sum, entries, owners.lengths, owners.aside, unlisted), entries.stretches())
        lone = [it.unlisted for it in done if it.unlisted]
        entries = entries.gathered([it.entries for it in done], owners.lengths)

        columns = {"customer": customers, "per": owners.segments, "time": times, "within": within}
        partition = Partition(
            entries.offsets,
            entries.items,
            entries.values,
            owners.ids,
            unlisted if self.has_unlisted else None,
            {name: column for name, column in columns.items() if column is not None},
        )
        draft = Draft(
            partition, entries.quantities, empty, Unlisted.join(lone) if lone else None, owners.aside, branches
        )
        subtotals = draft.unlisted.evidence() if draft.unlisted else np.zeros(3, np.int64)
        comparisons = tuple(it.comparison for it in done if it.comparison)
        repeated = (*replaced, *(it.repeated for it in done if it.repeated))
        conflicts = tuple(it.conflicts for it in done if it.conflicts is not None)
        return draft, DraftFacts(
            longest, FileComparison.join(comparisons) if comparisons else None, subtotals, repeated, conflicts
        )

    def _baskets(self, blocks: list[Lines]) -> TransactionIndex:
        """The transactions by their ids alone, before `--per` and `--where` cut them into parts."""
        return TransactionIndex.of([replace(block, tags={}) for block in blocks], self.names, self.id_examples)

    def _files_matter(self, owners: TransactionIndex, blocks: list[Lines]) -> bool:
        """Whether files could overlap here: some transaction is in two of them, or there are no ids to tell."""
        return "file" in self.codebook.tags and (not self.names or owners.files(blocks)[1])

    def _lay_out(self, blocks: list[Lines], owners: TransactionIndex, files: bool, each: Mapper) -> Entries:
        blocks[:] = [replace(block, keys=(), tags={"file": block.tags["file"]} if files else {}) for block in blocks]
        if sum(map(len, blocks)) > _MANY_LINES:  # Arrow would keep what it has freed, and NumPy needs that now
            pa.default_memory_pool().release_unused()
        wanted = ["items", "values", *["quantities"] * self.has_quantities, *["files"] * files]
        return Entries.of(blocks, owners.runs, owners.lengths, self.places, wanted, each)

    def _compare(self, lines: Entries) -> FileComparison:
        return (FileComparison.of_versions if self.names else FileComparison.of_rows)(
            lines, len(self.codebook.tags["file"].ids)
        )

    def _sum(self, entries: Entries, lengths: Codes, aside: Flags | None, unlisted: Floats, rows: slice) -> _Stretch:
        """Sum one stretch of transactions, after comparing its files or dropping the lines that they repeat."""
        lines = entries.of_transactions(rows)
        comparison = lone = repeated = conflicts = None
        # Lines that are set aside are no cause to refuse files, and the summary has counted them already.
        ignored = np.zeros(len(lines.files), np.bool_)
        if aside is not None and len(lines.files):
            ignored = np.repeat(aside[rows], np.diff(lines.offsets))
        if len(lines.files) and self.file_groups is None:
            comparison = self._compare(lines.without(ignored) if ignored.any() else lines)
            if (groups := self.aside_groups) is not None:  # a return cancels once, even if its price was corrected
                unpriced = replace(lines, values=np.empty(0))
                again = repeated_lines(unpriced, groups)[0] if self.names else is_copy(lines.files, groups)
                lines = lines.without(again & ignored)
        elif len(lines.files) and self.file_groups is not None:
            if self.names:
                again, conflicts = repeated_lines(lines, self.file_groups)
                conflicts = repeated_lines(lines.without(ignored), self.file_groups)[1] if ignored.any() else conflicts
            else:
                again = is_copy(lines.files, self.file_groups)
            counted = again & ~ignored
            repeated = LeftOut(REPEATED, int(counted.sum()), float(lines.values[counted].sum()) / self.places.unit)
            lines = lines.without(again)
        if self.has_unlisted:
            lone = Unlisted.of(lines, rows.start, self.codebook.levels, self.places.unit)
            lone = lone if aside is None else lone[np.flatnonzero(~aside[lone.rows])]
        summed = lines.summed(lengths[rows], unlisted[rows], self.places.exact)
        return _Stretch(summed, comparison, lone, repeated, conflicts)


# ----------------------------------------------------------------------------------------------------------------------
# From a draft to its partition, once the rules that need the whole input are decided.


class Cancelled(ArrayTable, Frozen):
    """The sales of a draft that returns cancel, with what is left of each."""

    entries: Counts
    quantities: Floats
    values: Floats


class PartitionStats(Frozen):
    """What the driver needs to know of a finished partition."""

    counted: tuple[LeftOut, ...]  # what was left out, and what is odd and was kept
    items: np.ndarray | None  # packed bits for the item codes that still occur. None if no entry can have been lost.
    segments: Codes | None
    period: tuple[int, int] | None


class Finishing(Frozen):
    places: DecimalPlaces  # the decimal places of the finished partitions
    item_count: int
    least_items: int | None
    levels: Codes | None = None  # by article, if the drafts have those
    marks_focus: bool = False  # see `Codebook.marks_focus`
    subtotals: bool = False
    scale: float = 1.0  # the factor from the drafts' units of value to those of the partitions
    loses_lines: bool = False  # whether grouping can have dropped all the lines of an item
    bulk: tuple[int, ...] = ()  # the numbers of --bulk, which change the codes of entries as `with_levels` says

    def finish(self, draft: Draft, cancelled: Cancelled | None = None) -> tuple[Partition, PartitionStats]:
        """Make the partition. It takes over the draft's arrays, and changes them."""
        partition, counted, units = draft.partition, [], np.empty(0)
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
            units = draft.quantities[draft.quantities > 0] if self.bulk else units
        if self.levels is not None:
            partition, units = self._by_level(partition, units, self.levels)

        lengths = _distinct_items(partition) if self.marks_focus else partition.lengths
        if self.bulk:
            partition = self._with_bulk(partition, units)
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

        lossy = len(draft.quantities) or self.least_items or self.levels is not None or self.loses_lines or self.bulk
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
            # Adding 0 turns -0 into 0.
            partition.values[cancelled.entries] = values if self.places.values is None else values.round() + 0.0
        keep_sold(partition.offsets, partition.items, partition.values, draft.quantities)
        end = partition.offsets[-1]
        return replace(partition, items=partition.items[:end], values=partition.values[:end])

    def _with_bulk(self, partition: Partition, units: Floats) -> Partition:
        """Put into each entry's code how many of the numbers of --bulk its units reach, unless it is out of focus."""
        least = np.array(self.bulk) * 10.0 ** (self.places.quantities or 0) * (1 - 1e-12)  # floats can fall short
        items, marks = np.divmod(partition.items, marking := 1 + self.marks_focus)
        items = items * (len(self.bulk) + 1) + least.searchsorted(units, "right") * (marks == 0)
        return replace(partition, items=(items * marking + marks).astype(np.int32))

    def _by_level(self, partition: Partition, units: Floats, levels: Codes) -> tuple[Partition, Floats]:
        none = np.empty(0)
        items = levels[partition.items]
        if self.marks_focus:
            items = np.where(items < 0, items, 2 * items + partition.items % 2)
        entries = Entries(partition.offsets, items, partition.values, units, none.astype(np.int32))
        lengths, unlisted = (
            np.empty(len(partition), np.int32),
            none if partition.unlisted is None else partition.unlisted,
        )
        summed = entries.summed(lengths, unlisted, self.places.exact)
        return replace(
            partition, offsets=offsets_of(lengths), items=summed.items, values=summed.values
        ), summed.quantities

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
        items = np.packbits(count_items(codes, self.item_count * (len(self.bulk) + 1)) > 0) if lossy else None
        return items, None if segments is None else segments[np.flatnonzero(np.diff(segments, prepend=-1))]


def _distinct_items(partition: Partition) -> Counts:
    """The number of distinct items in each transaction, whose entries have the marks of --focus.

    An item counts once if it has lines both in and out of focus.
    """
    items, owners = partition.items // 2, partition.per_entry(np.arange(len(partition)))
    twice = (items[1:] == items[:-1]) & (owners[1:] == owners[:-1])
    return partition.lengths - np.bincount(owners[1:][twice], minlength=len(partition))


def _in_focus(partition: Partition, sizes: Counts) -> Partition:
    """The partition without the entries that are out of focus. Their values become part of the unlisted total."""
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


# ----------------------------------------------------------------------------------------------------------------------
# The lines of the input in ranges of whole transactions. In memory there is one range.


class HeldDraft(Protocol):
    """A draft in memory, or in scratch space."""

    def load(self) -> Draft: ...


class Ranges(ABC):
    """The input's lines, in ranges of whole transactions.

    Each method runs a function on every range, and returns the values in the order of the transactions.

    Drafts and partitions stay where the lines were, and only small values reach the driver.
    """

    codebook: Codebook
    lines: int
    most_lines: int  # an upper bound for the lines of one transaction
    most_trades: int = 2**62  # how many returns or sales the driver can match at once
    id_examples: tuple[list[pa.Array], ...] = ()  # see `TransactionIndex.of`
    scratch: "Scratch | None" = None

    def once(self, name: str, function: Callable[[], Value]) -> Value:
        """The function's value. A resumed job finds the one that was stored, and doesn't call it again."""
        return function()

    @abstractmethod
    def of_lines(self, name: str, function: Callable[[list[Lines], Mapper], Value]) -> list[Value]:
        """The function's value for the lines of each range. The lines stay."""

    @abstractmethod
    def group(
        self, function: Callable[[list[Lines], Mapper], tuple[Draft | Partition, Value]]
    ) -> list[tuple[Any, Value]]:
        """Make a draft or a partition of each range, and free the lines.

        Returns each with the function's other value.
        """

    @abstractmethod
    def of_drafts(self, function: Callable[[Draft], Value], drafts: Sequence[HeldDraft]) -> list[Value]:
        """The function's value for each draft. The drafts stay."""

    @abstractmethod
    def finish(
        self, function: Callable[[Draft, Any], tuple[Partition, Value]], drafts: Sequence[HeldDraft], extras: Sequence
    ) -> list[tuple[AnyPartition, Value]]:
        """Make a partition of each draft and its member of `extras`, and free the drafts."""


class OneRange(Ranges):
    """All the lines in the driver's memory, where its threads share the work on them."""

    def __init__(self, blocks: Iterable[Lines], layout: Layout, codebook: Codebook, threads: Runner) -> None:
        numbered, rows = [], 0
        for block in blocks:
            numbered.append(block if layout.keys else block.after(rows))
            rows += block.rows
        self.codebook = codebook
        self.lines = self.most_lines = sum(map(len, numbered))
        self._blocks, self._each = codebook.coded(numbered or [_no_lines(layout)]), partial(threads.map, "group")

    def of_lines(self, name: str, function: Callable[[list[Lines], Mapper], Value]) -> list[Value]:
        return [function(list(self._blocks), self._each)]

    def group(
        self, function: Callable[[list[Lines], Mapper], tuple[Draft | Partition, Value]]
    ) -> list[tuple[Any, Value]]:
        return [function(self._blocks, self._each)]

    def of_drafts(self, function: Callable[[Draft], Value], drafts: Sequence[HeldDraft]) -> list[Value]:
        return [function(draft.load()) for draft in drafts]

    def finish(
        self, function: Callable[[Draft, Any], tuple[Partition, Value]], drafts: Sequence[HeldDraft], extras: Sequence
    ) -> list[tuple[AnyPartition, Value]]:
        return [function(draft.load(), extra) for draft, extra in zip(drafts, extras, strict=True)]


def _no_lines(layout: Layout) -> Lines:
    """An empty block, which stands in for an input that has no lines."""
    none, ids = np.empty(0, np.int32), pa.nulls(0, pa.int64())
    tags = dict.fromkeys([*layout.coded, "file"], none) | dict.fromkeys(
        {"time"} & set(layout.columns), none.astype(np.int64)
    )
    keys = (ids,) * max(len(layout.keys), 1)
    return Lines(np.zeros(1, np.int32), keys, tags, none, Packed.of(none), None, dict.fromkeys(["item", *tags], ids))
