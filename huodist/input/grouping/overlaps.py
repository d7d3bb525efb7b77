"""Files that repeat each other's transactions, as two exports of overlapping periods do.

A file's version of a transaction is all the lines that it has of it. Two versions match if they have the same
items, whatever their values. Where files overlap, most versions match. Where lines are only spread over files,
a few match by chance, and most transactions are split: their versions have different items. Rows that are
transactions have no id to compare, so there only a copy of a whole file can be found.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from huodist._kernels.input.repeats import compare_versions, mix_in
from huodist.errors import InputError
from huodist.input.grouping.codes import ArrayTable, Entries, TransactionIndex, id_hashes
from huodist.input.lines.block import REPLACED, Lines
from huodist.model.about import LeftOut
from huodist.model.arrays import Codes, Counts, Flags
from huodist.model.frozen import Frozen
from huodist.model.text import counted

_FEW = 2  # a file can have this many matches by chance

# A table of pairs has two files in its first columns. Then come the transactions in which they match, the lines
# of those, how many of those transactions are split, and in how many the two files have other values.
_COUNT, _LINES, _SPLIT, _CHANGED = range(2, 6)

_SUM = "--duplicates sum if they are separate sales"
_LATEST = "--duplicates latest to take each transaction from the last file that has it"


class FileComparison(Frozen):
    """How alike the files are in some transactions. The comparisons of several ranges add up with `join`."""

    pairs: Counts  # a row for each pair of files that match in some transaction
    split: Counts  # by file: the split transactions that it has a version of
    contents: np.ndarray  # by file, where rows are transactions: their number, and the sum of their hashes

    @classmethod
    def of_versions(cls, entries: Entries, files: int) -> "FileComparison":
        split = np.zeros(files, np.int64)
        matches = compare_versions(entries.offsets, entries.files, _item_hashes(entries), _line_hashes(entries), split)
        pairs = _by_pair(np.insert(matches.astype(np.int64), _COUNT, 1, axis=1))
        return cls(pairs, split, np.zeros((files, 2), np.uint64))

    @classmethod
    def of_rows(cls, entries: Entries, files: int) -> "FileComparison":
        starts = entries.offsets[:-1][np.diff(entries.offsets) > 0]
        hashes = np.add.reduceat(_line_hashes(entries), starts)
        mix_in(hashes, np.zeros(len(hashes)))  # a plain sum would be the same if lines moved between baskets
        contents = np.zeros((files, 2), np.uint64)
        contents[:, 0] = np.bincount(entries.files[starts], minlength=files)
        np.add.at(contents[:, 1], entries.files[starts], hashes)
        return cls(np.empty((0, _CHANGED + 1), np.int64), np.zeros(files, np.int64), contents)

    @classmethod
    def join(cls, parts: Sequence["FileComparison"]) -> "FileComparison":
        pairs = _by_pair(np.concatenate([part.pairs for part in parts]))
        return cls(pairs, np.sum([it.split for it in parts], 0), np.sum([it.contents for it in parts], 0))

    def overlaps(self, least_lines: int) -> Counts:
        """The table of the pairs of files that overlap in at least so many lines."""
        others = self.split[self.pairs[:, :2]] - self.pairs[:, [_SPLIT]]
        by_chance = np.minimum(others.max(axis=1), others.min(axis=1) + _FEW)
        shared = self.pairs[(self.pairs[:, _COUNT] > by_chance) & (self.pairs[:, _LINES] >= least_lines)]
        files = np.flatnonzero(self.contents[:, 0] >= least_lines)
        _, firsts, kinds = np.unique(self.contents[files], axis=0, return_index=True, return_inverse=True)
        copies = np.zeros((len(files), _CHANGED + 1), np.int64)
        copies[:, 0], copies[:, 1], copies[:, _COUNT] = files[firsts[kinds.ravel()]], files, self.contents[files, 0]
        return np.concatenate([shared, copies[copies[:, 0] != copies[:, 1]]])

    def refuse_overlaps(self, files: pa.Array, lines: int, spread: bool) -> None:
        """Raise an error that names two files which overlap, and the values of `--duplicates` that fit them.

        A single common line can be a repeated line of a basket that is cut between two files. So it is an
        overlap only where the files have no other lines. `spread` says that --per or --where may hide split baskets.
        """
        found = self.overlaps(least_lines=1 if len(self.pairs) and lines == len(files) else 2)
        if not len(found):
            return
        pair = found[np.lexsort((-found[:, _COUNT], -found[:, _CHANGED]))[0]]
        shared = counted(int(pair[_COUNT]), "transactions")
        others = f", as do {counted(len(found) - 1, 'more pairs')} of files" if len(found) > 1 else ""
        if pair[_CHANGED]:
            advice = _advice_on_versions(files, pair, spread or bool(self.split.any()))
            raise InputError(
                f"{_both(files, pair)} hold the same items for {shared}{others}, so those would count twice. Their "
                f"values differ in {pair[_CHANGED]:,}. {advice}"
            )
        advice = f"Give --duplicates drop to count them once, or {_SUM}."
        if self.split[found[:, :2]].all(axis=1).any():
            advice = (
                "Other transactions have different lines in different files. Give --duplicates drop if an export only "
                f"cuts those short. If a later file corrects them and holds them whole, give {_LATEST}. Give {_SUM}."
            )
        raise InputError(
            f"{_both(files, pair)} hold the same lines for {shared}{others}, so those would count twice. {advice}"
        )

    def groups(self, by_last: bool) -> Codes:
        """By file: the first or last of all that it overlaps, directly or through others. -1 if it overlaps none."""
        pairs = self.overlaps(least_lines=1)[:, :2]
        files = np.arange(len(self.split), dtype=np.int32)
        firsts, lasts = files.copy(), files.copy()
        while ((ends := firsts[pairs])[:, 0] != ends[:, 1]).any():
            np.minimum.at(firsts, ends.max(axis=1), ends.min(axis=1))
            while (firsts[firsts] != firsts).any():
                firsts = firsts[firsts]
        np.maximum.at(lasts, firsts, files)
        return np.where(np.isin(files, pairs), lasts[firsts] if by_last else firsts, -1).astype(np.int32)


class LastFiles(ArrayTable, Frozen):
    """The last file that has each of some transactions, which are known by the hashes of their ids."""

    hashes: np.ndarray
    files: Codes

    def disputed(self) -> "LastFiles":
        """The transactions for which the rows name different files, with the last of those, by ascending hash."""
        rows = self[np.lexsort((self.files, self.hashes))]
        _, firsts, counts = np.unique(rows.hashes, return_index=True, return_counts=True)
        lasts = firsts + counts - 1
        return rows[lasts[rows.files[firsts] != rows.files[lasts]]]


def last_files(blocks: Sequence[Lines], baskets: TransactionIndex) -> Codes:
    """By basket: the last file that has it in these blocks."""
    files = np.zeros(len(baskets.ids), np.int32)
    for block, runs in zip(blocks, baskets.runs, strict=True):
        np.maximum.at(files, runs, block.tags["file"])
    return files


def keep_latest(blocks: list[Lines], baskets: TransactionIndex, disputed: LastFiles) -> list[LeftOut]:
    """Leave in `blocks` only the last file's version of each basket. For the `disputed`, another range may have it."""
    files, replaced = last_files(blocks, baskets), []
    if len(disputed.hashes):
        hashes = id_hashes(baskets.ids)
        places = disputed.hashes.searchsorted(hashes).clip(max=len(disputed.hashes) - 1)
        files = np.where(disputed.hashes[places] == hashes, disputed.files[places], files)
    for at, (block, runs) in enumerate(zip(blocks, baskets.runs, strict=True)):
        if (earlier := block.tags["file"] != files[runs]).any():
            old, blocks[at] = block.take(np.flatnonzero(earlier)), block.take(np.flatnonzero(~earlier))
            if "aside" in old.tags:  # the summary has counted those lines already
                old = old.take(np.flatnonzero(old.tags["aside"] == 0))
            replaced.append(LeftOut(REPLACED, len(old), float(old.values.floats().sum())))
    return replaced


def repeated_lines(entries: Entries, groups: Codes) -> tuple[Flags, Counts]:
    """The lines to drop, so that each counts as often as in the file of its group that has it most.

    That gives a transaction its fullest version, if the others are parts of it. Where no version holds all
    the others, they conflict. The second value has rows of two files and their number of such transactions.
    """
    lines = np.flatnonzero(groups[entries.files] >= 0)
    hashes, files, owners = _line_hashes(entries)[lines], entries.files[lines], entries.owners(lines)
    mix_in(hashes, owners)
    mix_in(hashes, groups[files])
    order = np.argsort(hashes, kind="stable")  # so a file's equal lines stay neighbours
    hashes, places = hashes[order], np.arange(len(order))
    begins = (hashes != np.roll(hashes, 1)) | (files[order] != np.roll(files[order], 1))
    mix_in(hashes, places - np.maximum.accumulate(places * begins))  # a file's second equal line is another line
    kept = np.zeros(len(lines), np.bool_)
    kept[order[np.unique(hashes, return_index=True)[1]]] = True
    repeated = np.zeros(len(entries.items), np.bool_)
    repeated[lines] = ~kept

    starts = np.flatnonzero(np.diff(owners, prepend=-1) | np.diff(files, prepend=-1))  # of the versions
    files = files[starts]
    _, firsts, transactions = np.unique(owners[starts] << 32 | groups[files], return_index=True, return_inverse=True)
    fullest, last_files = np.zeros((2, len(firsts)), np.int64)
    np.maximum.at(fullest, transactions, np.diff(starts, append=len(lines)))
    last_files[transactions] = files
    conflict = np.bincount(transactions, np.add.reduceat(kept, starts, dtype=np.int64)) > fullest
    return repeated, _by_pair(np.column_stack([files[firsts], last_files, np.ones_like(fullest)])[conflict])


def refuse_conflicts(parts: Sequence[Counts], files: pa.Array, spread: bool) -> None:
    """Raise an error if `repeated_lines` found conflicts, since `drop` would keep the lines of both versions."""
    if len(found := _by_pair(np.concatenate(parts))):
        pair = found[found[:, _COUNT].argmax()]
        raise InputError(
            f"{_both(files, pair)} hold different versions of {counted(int(pair[_COUNT]), 'transactions')}, and "
            f"--duplicates drop can't choose between them. {_advice_on_versions(files, pair, spread)}"
        )


def is_copy(files: Codes, groups: Codes) -> Flags:
    """Whether each file is in a group that another file stands for."""
    return (groups[files] >= 0) & (groups[files] != files)


def _item_hashes(entries: Entries) -> np.ndarray:
    """A hash of each line's item and sign, so that a file of returns doesn't seem to overlap the file of sales."""
    hashes = np.zeros(len(entries.items), np.uint64)
    mix_in(hashes, entries.items)
    mix_in(hashes[: len(entries.quantities)], (entries.quantities < 0).astype(np.int32))
    return hashes


def _line_hashes(entries: Entries) -> np.ndarray:
    hashes = np.zeros(len(entries.items), np.uint64)
    for column in (entries.items, entries.values, entries.quantities):
        mix_in(hashes[: len(column)], column)  # there may be no quantities
    return hashes


def _by_pair(rows: Counts) -> Counts:
    """One row for each pair of files in the first two columns, with the sums of the other columns."""
    _, firsts, pairs = np.unique(rows[:, 0] << 32 | rows[:, 1], return_index=True, return_inverse=True)
    sums = (np.bincount(pairs, column, len(firsts)) for column in rows.T[2:])
    return np.column_stack([rows[firsts, :2], *sums]).astype(np.int64)


def _advice_on_versions(files: pa.Array, pair: Counts, spread: bool) -> str:
    """Advise on differing versions. If a transaction's lines may be `spread` over files, `latest` could lose some."""
    if spread:
        return (
            f"Leave the outdated lines of {_name(files, pair[0])} out of the input, or give {_SUM}. An id may "
            "have other lines in other files, and --duplicates latest would keep only those of the last file."
        )
    return f"Give {_LATEST}, here {_name(files, pair[1])}, or {_SUM}."


def _both(files: pa.Array, pair: Counts) -> str:
    first, second = _name(files, pair[0]), _name(files, pair[1])
    return f"{first} and {second}" if first != second else f"Two of the inputs, both {first},"


def _name(files: pa.Array, code: int) -> str:
    """A file's id is its position in the input, a space, and its name."""
    return files[int(code)].as_py().partition(" ")[2]
