"""Whole transactions as flat arrays."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from huodist._kernels.database import copying, summing
from huodist.database.summary import Amounts
from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of, to_arrow
from huodist.model.frozen import Frozen

# The optional arrays with a number for each transaction. A new one is a field below, and a name here.
COLUMNS = ("unlisted", "customers", "segments", "times")


class Partition(Frozen, eq=False):
    """Transaction `t` has the entries from `offsets[t]` to `offsets[t + 1]`, which can be none.

    Its item codes are distinct and ascend. Values are signed. If the input is decimal, they are whole
    numbers below 2^53 that count the database's units, so their sums are exact.
    """

    offsets: Counts
    items: Codes
    values: Floats
    ids: pa.Array  # of the transactions; a struct array where several columns make the id
    unlisted: Floats | None = None  # the part of the total that belongs to no item
    customers: Codes | None = None  # a position in the database's `customer_ids`, or -1 if unknown
    segments: Codes | None = None  # a position in its `segment_ids`
    times: Counts | None = None  # in microseconds since 1970

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def load(self) -> "Partition":
        return self

    def through(self, step: Callable[["Partition"], "Partition"]) -> "Partition":
        return step(self)

    @property
    def entries(self) -> int:
        return len(self.items)

    @property
    def lengths(self) -> Counts:
        return np.diff(self.offsets)

    @cached_property
    def signed(self) -> bool:
        """Whether any value is negative."""
        return any(part is not None and part.min(initial=0) < 0 for part in (self.values, self.unlisted))

    @cached_property
    def amounts(self) -> Amounts:
        return Amounts.of(self.values)

    @cached_property
    def digest(self) -> int:
        """A hash of all that decides a pattern's measures, which the ids of the transactions don't."""
        return self._digest(np.zeros(len(self), np.uint64))

    def digest_with_ids(self) -> int:
        """A hash that also changes if a transaction gets another id."""
        seeds = np.zeros(len(self), np.uint64)
        for ids in self.ids.flatten() if pa.types.is_struct(self.ids.type) else [self.ids]:
            texts = ids if ids.type == pa.large_binary() else ids.cast(pa.large_string())
            _, offsets, text = texts.buffers()
            summing.mix_texts(np.frombuffer(offsets, np.int64)[texts.offset :], np.frombuffer(text, np.uint8), seeds)
        return self._digest(seeds)

    def _digest(self, seeds: np.ndarray) -> int:
        """The sum of a hash of each transaction, so the digests of partitions add up."""
        for column in (getattr(self, name) for name in COLUMNS):
            seeds *= 0x9E3779B97F4A7C15
            if column is not None:
                bits = column.view(f"u{column.itemsize}")
                seeds += bits ^ bits >> 31
        return summing.digest(self.offsets, self.items, self.values, seeds)

    @property
    def segment_range(self) -> range:
        """From its first segment to its last."""
        return range(0) if self.segments is None or not len(self) else range(self.segments[0], self.segments[-1] + 1)

    def totals(self) -> Floats:
        """What each transaction is worth."""
        return self.per_transaction(np.add, self.values) + (0 if self.unlisted is None else self.unlisted)

    def per_transaction(self, reduce: np.ufunc, entries: np.ndarray) -> np.ndarray:
        """Reduce an array that is in step with the entries to a value for each transaction: 0 if it has none."""
        filled = self.offsets[1:] > self.offsets[:-1]
        reduced = reduce.reduceat(entries, self.offsets[:-1][filled])
        if filled.all():
            return reduced
        spread = np.zeros(len(self), reduced.dtype)
        spread[filled] = reduced
        return spread

    def per_entry(self, values: np.ndarray) -> np.ndarray:
        """Repeat each transaction's value for each of its entries."""
        return np.repeat(values, self.lengths)

    def between(self, first: int, end: int) -> "Partition":
        """These neighbouring transactions, with no copy of their entries."""
        if end - first == len(self):
            return self
        offsets = self.offsets[first : end + 1]
        entries = slice(offsets[0], offsets[-1])
        columns = self._columns(slice(first, end))
        return Partition(
            offsets - offsets[0], self.items[entries], self.values[entries], self.ids[first:end], **columns
        )

    def cut(self, count: int) -> list["Partition"]:
        """At most so many partitions with about equal numbers of entries, and at least one."""
        cuts = np.searchsorted(self.offsets, np.arange(1, count) * self.entries // count).tolist()
        return [self.between(*ends) for ends in pairwise(sorted({0, *cuts, len(self)}))] or [self]

    def take(self, rows: Counts) -> "Partition":
        """The transactions at these positions, in this order."""
        offsets, items, values = copying.take(self.offsets, self.items, self.values, rows)
        return Partition(offsets, items, values, self.ids.take(to_arrow(rows)), **self._columns(rows))

    def keep(self, entries: Flags) -> "Partition":
        """Only these entries, without the transactions that lose all theirs."""
        lengths = self.per_transaction(np.add, entries)
        left = np.flatnonzero((lengths > 0) | (self.lengths == 0))
        ids = self.ids.take(to_arrow(left))
        return Partition(
            offsets_of(lengths[left]), self.items[entries], self.values[entries], ids, **self._columns(left)
        )

    def holding(self, items: Sequence[int]) -> "Partition":
        """Only the transactions that hold all these items."""
        for item in items:
            self = self.take(np.searchsorted(self.offsets, np.flatnonzero(self.items == item), side="right") - 1)
        return self

    def in_segments(self, span: range) -> "Partition":
        assert self.segments is not None
        return self.between(*self.segments.searchsorted(np.array([span.start, span.stop], np.int32)).tolist())

    @staticmethod
    def join(parts: Sequence["Partition"]) -> "Partition":
        """The transactions of one partition after those of another."""
        if len(parts) == 1:
            return parts[0]
        if any(part.unlisted is not None for part in parts):
            parts = [replace(p, unlisted=np.zeros(len(p))) if p.unlisted is None else p for p in parts]
        names = [name for name in ("items", "values", *COLUMNS) if getattr(parts[0], name) is not None]
        arrays: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
        return Partition(offsets, ids=pa.concat_arrays([part.ids for part in parts]), **arrays)

    def _columns(self, rows: slice | Counts) -> dict[str, Any]:
        return {name: column[rows] for name in COLUMNS if (column := getattr(self, name)) is not None}
