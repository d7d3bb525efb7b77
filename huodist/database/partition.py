"""A partition: whole transactions as flat arrays, in memory or loaded when they are needed."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import field, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pyarrow as pa

from huodist._kernels.database import copying, summing
from huodist.model.arrays import Codes, Counts, Flags, Floats, narrowed, offsets_of, to_arrow
from huodist.model.frozen import Frozen

if TYPE_CHECKING:
    from huodist.runtime.storage.scratch import Scratch


# ----------------------------------------------------------------------------------------------------------------------
# The facts about a partition that are known without loading it.


class Amounts(Frozen):
    """The exact sums and the extreme sizes of some values, in the database's units."""

    positive: Fraction = Fraction(0)
    negative: Fraction = Fraction(0)
    smallest: float = math.inf  # the least absolute value that is not 0
    largest: float = 0.0

    @staticmethod
    def of(values: Floats) -> "Amounts":
        return Amounts(*summing.amounts(np.ascontiguousarray(values)))

    @property
    def total(self) -> Fraction:
        return self.positive + self.negative

    def __mul__(self, factor: int) -> "Amounts":
        return Amounts(self.positive * factor, self.negative * factor, self.smallest * factor, self.largest * factor)

    def __add__(self, other: "Amounts") -> "Amounts":
        return Amounts(
            self.positive + other.positive,
            self.negative + other.negative,
            min(self.smallest, other.smallest),
            max(self.largest, other.largest),
        )


class Summary(Frozen):
    """The facts that a stored partition records. A partition in memory computes each one when it is asked for."""

    transactions: int
    entries: int
    signed: bool
    amounts: Amounts
    digest: int | None  # only a job needs it, so a partition that stays in its files can lack it
    segment_range: range


# ----------------------------------------------------------------------------------------------------------------------
# A partition: some whole transactions, as flat arrays.

# With levels, a partition has these columns: how many of a transaction's entries are products, and the sums of their
# positive and of their negative values. The other entries repeat those values.
_PRODUCTS = "products"
OWN_SUMS = _GAINS, _LOSSES = "gains", "losses"

# A step treats each transaction on its own. It can change or drop one, but keeps its id and their order.
Step = Callable[["Partition"], "Partition"]


class AnyPartition(Protocol):
    """A partition, wherever its arrays are: a `Partition` has them in memory, and a `StoredPartition` loads them.

    Its length and its properties are known without loading it.
    """

    def __len__(self) -> int: ...

    @property
    def entries(self) -> int: ...

    @property
    def entries_to_load(self) -> int:
        """How many entries `load` has to fetch."""

    @property
    def signed(self) -> bool: ...

    @property
    def amounts(self) -> Amounts: ...

    @property
    def digest(self) -> int | None: ...

    @property
    def segment_range(self) -> range: ...

    def load(self) -> "Partition": ...

    def through(self, step: Step) -> "AnyPartition":
        """The partition with the step applied. Until it is `summarized`, its properties can be those of before."""

    def summarized(self) -> "AnyPartition": ...

    def cut(self, count: int) -> Sequence["AnyPartition"]:
        """The same transactions in at most `count` pieces, for several threads."""

    def split(self, spans: Sequence[range]) -> Iterable["AnyPartition"]:
        """One piece for each range of segments, with this partition's transactions in that range."""


class Partition(Frozen, eq=False):
    """Transaction `t` has the entries from `offsets[t]` to `offsets[t + 1]`, which can be none.

    Its item codes are distinct and ascend. Values are signed. If the input is decimal, they are whole
    numbers below 2^53 that count the database's units, so their sums are exact.

    `columns` has a number for each transaction, under the option that named the column, such as "customer".
    A column can have any name, and stays in step with the transactions in all the methods here.
    """

    offsets: Counts
    items: Codes
    values: Floats
    ids: pa.Array  # of the transactions; a struct array where several columns make the id
    unlisted: Floats | None = None  # the part of the total that belongs to no item
    columns: dict[str, np.ndarray] = field(default_factory=dict)

    entries_to_load = 0

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def load(self) -> "Partition":
        return self

    def through(self, step: Step) -> "Partition":
        return step(self)

    def summarized(self) -> "Partition":
        return self

    @property
    def customers(self) -> Codes | None:
        """Positions in the database's `customer_ids`, with -1 for an unknown customer."""
        return self.columns.get("customer")

    @property
    def segments(self) -> Codes | None:
        """Positions in the database's `segment_ids`, which ascend."""
        return self.columns.get("per")

    @property
    def times(self) -> Counts | None:
        """Microseconds since 1970."""
        return self.columns.get("time")

    @property
    def entries(self) -> int:
        return len(self.items)

    @property
    def lengths(self) -> Counts:
        return np.diff(self.offsets)

    @property
    def sizes(self) -> Counts:
        """The number of products in each basket. It counts those that --focus took out, and doesn't count levels."""
        lengths = self.columns.get(_PRODUCTS, self.lengths)
        return lengths + self.columns["unfocused"] if "unfocused" in self.columns else lengths

    @cached_property
    def signed(self) -> bool:
        """Whether any value is negative."""
        return any(part is not None and part.min(initial=0) < 0 for part in (self.values, self.unlisted))

    @cached_property
    def amounts(self) -> Amounts:
        """The sums and extremes of the values. The sums count each line once, however many levels repeat it."""
        amounts = Amounts.of(self.values)
        if _GAINS not in self.columns:
            return amounts
        own = Amounts.of(np.append(self.columns[_GAINS], self.columns[_LOSSES]))
        return replace(amounts, positive=own.positive, negative=own.negative)

    @cached_property
    def digest(self) -> int:
        """A hash of everything that decides a pattern's measures. The ids of the transactions are not part of it."""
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
        for name, column in [("", self.unlisted), *sorted(self.columns.items())]:
            seeds *= 0x9E3779B97F4A7C15
            if column is not None:  # a partition without unlisted values must hash like one whose unlisted values are 0
                bits = column.view(f"u{column.itemsize}")
                seeds += (bits ^ bits >> 31) + np.uint64(zlib.crc32(name.encode()))
        return summing.digest(self.offsets, self.items, self.values, seeds)

    @property
    def segment_range(self) -> range:
        """The segment codes from the first transaction's to the last transaction's."""
        return range(0) if self.segments is None or not len(self) else range(self.segments[0], self.segments[-1] + 1)

    def totals(self) -> Floats:
        """What each transaction is worth."""
        gains = self.columns.get(_GAINS)
        listed = self.per_transaction(np.add, self.values) if gains is None else gains + self.columns[_LOSSES]
        return listed + (0 if self.unlisted is None else self.unlisted)

    @property
    def stated_totals(self) -> Floats:
        """The transactions' totals for the kernels, or an empty array if they can add up the entries themselves.

        They can't if the partition has levels, whose entries repeat the values of the products.
        """
        return self.totals() if _GAINS in self.columns else np.empty(0)

    def counting_only(self, entries: Flags) -> "Partition":
        """The same partition, with only the flagged entries counted in its sizes, totals and amounts.

        The other entries are levels, which repeat the values of those.
        """
        values, offsets = self.values[entries], offsets_of(self.per_transaction(np.add, entries))
        own = Partition(offsets, self.items[entries], values, self.ids)
        gains, losses = (own.per_transaction(np.add, part(values, 0)) for part in (np.maximum, np.minimum))
        return replace(self, columns=self.columns | {_PRODUCTS: own.lengths, _GAINS: gains, _LOSSES: losses})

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
        """The transactions from `first` up to `end`. Their entries are not copied."""
        if end - first == len(self):
            return self
        offsets = self.offsets[first : end + 1]
        entries = slice(offsets[0], offsets[-1])
        return self.rebuilt(slice(first, end), offsets - offsets[0], self.items[entries], self.values[entries])

    def cut(self, count: int) -> list["Partition"]:
        """Cut the partition into at most `count` pieces with about equal numbers of entries. There is at least one."""
        cuts = np.searchsorted(self.offsets, np.arange(1, count) * self.entries // count).tolist()
        return [self.between(*ends) for ends in pairwise(sorted({0, *cuts, len(self)}))] or [self]

    def take(self, rows: Counts) -> "Partition":
        """The transactions at these positions, in this order."""
        return self.rebuilt(rows, *copying.take(self.offsets, self.items, self.values, rows))

    def keep(self, entries: Flags) -> "Partition":
        """The partition with only the flagged entries. A transaction that loses all its entries is dropped."""
        lengths = self.per_transaction(np.add, entries)
        left = np.flatnonzero((lengths > 0) | (self.lengths == 0))
        return self.rebuilt(left, offsets_of(lengths[left]), self.items[entries], self.values[entries])

    def rebuilt(self, rows: slice | Counts, offsets: Counts, items: Codes, values: Floats) -> "Partition":
        """The transactions at `rows`, which keep their ids and columns and get the given entries."""
        ids = self.ids[rows] if isinstance(rows, slice) else self.ids.take(to_arrow(rows))
        unlisted = None if self.unlisted is None else self.unlisted[rows]
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Partition(offsets, items, values, ids, unlisted, columns)

    def with_column(self, name: str, column: np.ndarray) -> "Partition":
        return replace(self, columns=self.columns | {name: column})

    def holding(self, items: Sequence[int]) -> "Partition":
        """Only the transactions that hold all these items."""
        for item in items:
            self = self.take(np.searchsorted(self.offsets, np.flatnonzero(self.items == item), side="right") - 1)
        return self

    def in_segments(self, span: range) -> "Partition":
        assert self.segments is not None
        return self.between(*self.segments.searchsorted(np.array([span.start, span.stop], np.int32)).tolist())

    def split(self, spans: Sequence[range]) -> Iterator["Partition"]:
        return map(self.in_segments, spans)

    @staticmethod
    def join(parts: Sequence["Partition"]) -> "Partition":
        """Concatenate the partitions."""
        if len(parts) == 1:
            return parts[0]
        unlisted = None
        if any(part.unlisted is not None for part in parts):
            unlisted = np.concatenate([np.zeros(len(p)) if p.unlisted is None else p.unlisted for p in parts])
        return Partition(
            offsets_of(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.items for part in parts]),
            np.concatenate([part.values for part in parts]),
            pa.concat_arrays([part.ids for part in parts]),
            unlisted,
            {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns},
        )


# ----------------------------------------------------------------------------------------------------------------------
# A partition that is not in memory, and that any thread or worker loads when it needs it.


class Loadable(Protocol):
    """Something small enough to send to a worker, which gives the same transactions each time it is loaded."""

    def load(self) -> Partition: ...


class StoredPartition(Summary):
    """A partition's summary, its source, and the steps that are applied to it each time it is loaded."""

    source: Loadable  # such as a file in scratch space. Its arrays can be `packed`.
    steps: tuple[Step, ...] = ()
    rows: tuple[int, int] | None = None  # the range of the source's rows to load, before the steps. None means all.

    @staticmethod
    def of(partition: Partition, scratch: "Scratch", name: str) -> "StoredPartition":
        return StoredPartition(**vars(summary_of(partition)), source=scratch.put(name, packed(partition)))

    def __len__(self) -> int:
        return self.transactions

    @property
    def entries_to_load(self) -> int:
        return self.entries

    def load(self) -> Partition:
        return self._after_steps(unpacked(self.source.load(), self.rows))

    def through(self, step: Step) -> "StoredPartition":
        return replace(self, steps=(*self.steps, step))

    def summarized(self) -> "StoredPartition":
        return replace(self, **vars(summary_of(self.load())))

    def cut(self, count: int) -> list["StoredPartition"]:
        """A stored partition stays whole, since it was sized to be the work of one task."""
        return [self]

    def split(self, spans: Sequence[range]) -> list["StoredPartition"]:
        """One piece for each range of segments. Loading a piece unpacks only its own transactions."""
        # Steps can drop transactions and renumber segments. So the segments are looked for after the steps,
        # and the ids are replaced by row numbers, which say where each transaction is in the source.
        stored = unpacked(self.source.load(), self.rows)
        numbers = np.arange(len(stored)) + (self.rows[0] if self.rows else 0)
        pieces = []
        for piece in self._after_steps(replace(stored, ids=to_arrow(numbers))).split(spans):
            rows = (piece.ids[0].as_py(), piece.ids[-1].as_py() + 1) if len(piece) else (0, 0)
            pieces.append(replace(self, **vars(summary_of(piece)), rows=rows))
        return pieces

    def _after_steps(self, partition: Partition) -> Partition:
        for step in self.steps:
            partition = step(partition)
        return partition


class PackedPartition(StoredPartition):
    """A partition whose source is in memory and `packed`, so that loading it only widens the arrays."""

    @staticmethod
    def packing(part: AnyPartition) -> "PackedPartition":
        if isinstance(part, PackedPartition):
            return part
        return PackedPartition(**vars(summary_of(rows := part.load(), with_digest=False)), source=packed(rows))

    @property
    def entries_to_load(self) -> int:
        return 0

    def through(self, step: Step) -> "PackedPartition":
        return PackedPartition.packing(step(self.load()))

    def summarized(self) -> "PackedPartition":
        return self


def packed(partition: Partition) -> Partition:
    """The partition with its arrays in the narrowest types that hold them, which most often takes 5 bytes a line."""
    return replace(
        partition,
        offsets=narrowed(partition.offsets),
        items=narrowed(partition.items),
        values=narrowed(partition.values),
    )


def unpacked(partition: Partition, rows: tuple[int, int] | None = None) -> Partition:
    partition = partition.between(*rows) if rows else partition
    return replace(
        partition,
        offsets=partition.offsets.astype(np.int64, copy=False),
        items=partition.items.astype(np.int32, copy=False),
        values=partition.values.astype(np.float64, copy=False),
    )


def summary_of(partition: Partition, with_digest: bool = True) -> Summary:
    digest = partition.digest if with_digest else None
    return Summary(
        len(partition), partition.entries, partition.signed, partition.amounts, digest, partition.segment_range
    )
