"""Files that repeat each other's transactions, as two exports of overlapping periods do.

A file's share of a transaction is all the lines that it has of it. Where files overlap, their shares are
twins: equal line for line. Where lines are only spread over files, some are twins by chance, and most
transactions are split: their shares differ. Rows that are transactions have no id to compare, so only
whole files of them can be twins.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from huodist._kernels.group.repeats import compare_shares, mix_in
from huodist.errors import InputError
from huodist.input.group.entries import Entries
from huodist.model.arrays import Codes, Counts, Flags
from huodist.model.frozen import Frozen
from huodist.model.text import counted

_FEW = 2  # twins that a file can have by chance


class Resemblance(Frozen):
    """How alike the files are in some transactions."""

    twins: Counts  # rows of two files, the transactions in which they are twins, their lines, and the split ones
    split: Counts  # by file: the split transactions that it has a share of
    contents: np.ndarray  # by file, where rows are transactions: their number, and the sum of their hashes

    @classmethod
    def of_shares(cls, entries: Entries, files: int) -> "Resemblance":
        split = np.zeros(files, np.int64)
        twins = compare_shares(entries.offsets, entries.files, _hashes(entries), split)
        return cls(_by_pair(np.insert(twins.astype(np.int64), 2, 1, axis=1)), split, np.zeros((files, 2), np.uint64))

    @classmethod
    def of_rows(cls, entries: Entries, files: int) -> "Resemblance":
        starts = entries.offsets[:-1][np.diff(entries.offsets) > 0]
        hashes = np.add.reduceat(_hashes(entries), starts)
        mix_in(hashes, np.zeros(len(hashes)))  # or else lines could move between baskets unseen
        contents = np.zeros((files, 2), np.uint64)
        contents[:, 0] = np.bincount(entries.files[starts], minlength=files)
        np.add.at(contents[:, 1], entries.files[starts], hashes)
        return cls(np.empty((0, 5), np.int64), np.zeros(files, np.int64), contents)

    @classmethod
    def join(cls, parts: Sequence["Resemblance"]) -> "Resemblance":
        twins = _by_pair(np.concatenate([part.twins for part in parts]))
        return cls(twins, np.sum([it.split for it in parts], 0), np.sum([it.contents for it in parts], 0))

    def overlaps(self, least_lines: int) -> Counts:
        """Rows of two files that overlap, and of the transactions that they repeat."""
        others = self.split[self.twins[:, :2]] - self.twins[:, 4:]
        by_chance = np.minimum(others.max(axis=1), others.min(axis=1) + _FEW)
        shared = self.twins[(self.twins[:, 2] > by_chance) & (self.twins[:, 3] >= least_lines), :3]
        files = np.flatnonzero(self.contents[:, 0] >= least_lines)
        _, firsts, kinds = np.unique(self.contents[files], axis=0, return_index=True, return_inverse=True)
        copies = np.column_stack([files[firsts[kinds.ravel()]], files, self.contents[files, 0].astype(np.int64)])
        return np.concatenate([shared, copies[copies[:, 0] != copies[:, 1]]])

    def refuse_overlaps(self, files: pa.Array, lines: int) -> None:
        """One line in two files is as likely a repeated line of a basket that is cut between them, unless it is all."""
        if len(found := self.overlaps(least_lines=1 if len(self.twins) and lines == len(files) else 2)):
            first, second, count = found[found[:, 2].argmax()].tolist()
            names = [_name(files, first), _name(files, second)]
            both = " and ".join(names) if names[0] != names[1] else f"Two of the inputs, both {names[0]},"
            others = f", as do {counted(len(found) - 1, 'more pairs')} of files" if len(found) > 1 else ""
            raise InputError(
                f"{both} hold the same lines for {counted(count, 'transactions')}{others}, so those would count "
                "twice. Give --duplicates drop to count them once, or --duplicates sum if they are separate sales."
            )

    def families(self) -> Codes:
        """By file: the first of all those that it overlaps, directly or through others. -1 if it overlaps none."""
        pairs = self.overlaps(least_lines=1)[:, :2]
        firsts = np.arange(len(self.split), dtype=np.int32)
        while ((ends := firsts[pairs])[:, 0] != ends[:, 1]).any():
            np.minimum.at(firsts, ends.max(axis=1), ends.min(axis=1))
            while (firsts[firsts] != firsts).any():
                firsts = firsts[firsts]
        return np.where(np.isin(np.arange(len(firsts)), pairs), firsts, -1).astype(np.int32)


def repeated_lines(entries: Entries, families: Codes) -> Flags:
    """The lines to drop, so that each counts as often as in the file of its family that has it most."""
    lines = np.flatnonzero(families[entries.files] >= 0)
    hashes, files = _hashes(entries)[lines], entries.files[lines]
    mix_in(hashes, entries.owners(lines))
    mix_in(hashes, families[files])
    order = np.argsort(hashes, kind="stable")  # so a file's equal lines stay neighbours
    hashes, files, places = hashes[order], files[order], np.arange(len(order))
    begins = (hashes != np.roll(hashes, 1)) | (files != np.roll(files, 1))
    mix_in(hashes, places - np.maximum.accumulate(places * begins))
    repeated = np.zeros(len(entries.items), np.bool_)
    repeated[lines] = True
    repeated[lines[order[np.unique(hashes, return_index=True)[1]]]] = False
    return repeated


def is_copy(files: Codes, families: Codes) -> Flags:
    """Whether each file is in the family of an earlier one."""
    return (families[files] >= 0) & (families[files] != files)


def _hashes(entries: Entries) -> np.ndarray:
    hashes = np.zeros(len(entries.items), np.uint64)
    for column in (entries.items, entries.values, entries.quantities):
        mix_in(hashes[: len(column)], column)  # there may be no quantities
    return hashes


def _by_pair(twins: Counts) -> Counts:
    _, firsts, pairs = np.unique(twins[:, 0] << 32 | twins[:, 1], return_index=True, return_inverse=True)
    sums = (np.bincount(pairs, twins[:, column], len(firsts)) for column in (2, 3, 4))
    return np.column_stack([twins[firsts, :2], *sums]).astype(np.int64)


def _name(files: pa.Array, code: int) -> str:
    return files[code].as_py().partition(" ")[2]
