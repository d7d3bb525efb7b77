"""From the blocks of lines of some transactions to a draft of their partition."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from huodist.database.partition import Partition
from huodist.input.group.catalogue import Codebook
from huodist.input.group.entries import DecimalPlaces, Entries, Mapper
from huodist.input.group.identity import TransactionIndex, id_hashes
from huodist.input.group.overlaps import FileComparison, LastFiles, is_copy, keep_latest, last_files, repeated_lines
from huodist.input.group.unlisted import Unlisted
from huodist.input.lines.block import Lines
from huodist.input.lines.reasons import REPEATED
from huodist.model.arrays import Codes, Counts, Flags, Floats
from huodist.model.frozen import Frozen
from huodist.model.origin import LeftOut


class Draft(Frozen):
    """Summed transactions, before the rules that need the whole input. Returns are still among the entries."""

    partition: Partition
    quantities: Floats  # per entry, or empty if no line is a return
    empty_baskets: Flags
    unlisted: Unlisted | None
    aside: Flags | None = None  # by transaction, if any is set aside: it only serves to match returns

    def load(self) -> "Draft":
        return self


class Evidence(Frozen):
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

    names: tuple[str, ...]  # of the columns of a transaction's id
    codebook: Codebook
    places: DecimalPlaces
    has_returns: bool
    has_unlisted: bool
    id_examples: tuple[list[pa.Array], ...] = ()  # see `TransactionIndex.of`
    file_groups: Codes | None = None  # by file, if repeated lines are dropped. See `FileComparison.groups`.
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

    def draft(self, blocks: list[Lines], each: Mapper) -> tuple[Draft, Evidence]:
        """Sum the lines of each item in each transaction. `blocks` is emptied, to free them early."""
        replaced = keep_latest(blocks, self._baskets(blocks), self.latest) if self.latest is not None else []
        owners = TransactionIndex.of(blocks, self.names, self.id_examples)
        known = self.codebook.ids_of("customer")
        customers = None if known is None else owners.customers(blocks, known)
        times = owners.times(blocks) if "time" in blocks[0].tags else None
        empty, longest = owners.empty_baskets(), int(owners.lengths.max(initial=0))
        if self.file_groups is not None and not self.names:
            empty &= ~is_copy(owners.files(blocks)[0], self.file_groups)
        entries = self._lay_out(blocks, owners, self._files_matter(owners, blocks), each)
        unlisted = np.zeros(len(owners.ids) if self.has_unlisted else 0)
        done = each(partial(self._sum, entries, owners.lengths, owners.aside, unlisted), entries.stretches())
        lone = [it.unlisted for it in done if it.unlisted]
        entries = entries.gathered([it.entries for it in done], owners.lengths)

        columns = {"customer": customers, "per": owners.segments, "time": times}
        partition = Partition(
            entries.offsets,
            entries.items,
            entries.values,
            owners.ids,
            unlisted if self.has_unlisted else None,
            {name: column for name, column in columns.items() if column is not None},
        )
        draft = Draft(partition, entries.quantities, empty, Unlisted.join(lone) if lone else None, owners.aside)
        subtotals = draft.unlisted.evidence() if draft.unlisted else np.zeros(3, np.int64)
        comparisons = tuple(it.comparison for it in done if it.comparison)
        repeated = (*replaced, *(it.repeated for it in done if it.repeated))
        conflicts = tuple(it.conflicts for it in done if it.conflicts is not None)
        return draft, Evidence(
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
        pa.default_memory_pool().release_unused()  # Arrow would keep it for itself, and NumPy needs it now
        wanted = ["items", "values", *["quantities"] * self.has_returns, *["files"] * files]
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
