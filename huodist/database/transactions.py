"""A database of transactions in memory."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of, to_arrow
from huodist.model.origin import LeftOut, Origin


@dataclass(frozen=True, eq=False, repr=False)
class Transactions:
    """Transactions in memory, as `huodist.read` returns them. They can be mined any number of times.

    Transaction `t` has the entries from `offsets[t]` to `offsets[t + 1]`: at least one, with
    distinct and ascending item codes. A code is a position in `item_ids`, which ascend too.
    Transactions ascend by segment and id, so the arrays don't depend on the order of the input.

    Values are signed. If the input is decimal, they are whole numbers below 2^53 that count units
    of 10^-`decimals`, so their sums are exact. Otherwise `decimals` is None, and they are as read.
    """

    offsets: Counts
    items: Codes
    values: Floats
    decimals: int | None
    item_ids: pa.Array
    ids: pa.Array  # of the transactions; a struct array where several columns make the id
    names: pa.Array | None = None  # in step with `item_ids`, without nulls
    unlisted: Floats | None = None  # per transaction: the part of its total that belongs to no item
    customers: Codes | None = None  # per transaction; -1 where the customer is unknown
    customer_ids: pa.Array | None = None  # what `customers` are positions in; None if they are withheld
    segments: Codes | None = None  # per transaction: a position in `segment_ids`
    segment_ids: pa.Array | None = None
    origin: Origin = field(default_factory=Origin)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<{len(self):,} transactions of {len(self.item_ids):,} items, with {len(self.items):,} entries>"

    @property
    def unit(self) -> float:
        """What `values` are divided by to give the input's amounts."""
        return 10.0 ** (self.decimals or 0)

    @cached_property
    def signed(self) -> bool:
        """Whether any value is negative."""
        return any(part is not None and part.min(initial=0) < 0 for part in (self.values, self.unlisted))

    def per_transaction(self, reduce: np.ufunc, entries: np.ndarray) -> np.ndarray:
        """Reduce an array that is in step with the entries to one value for each transaction."""
        return reduce.reduceat(entries, self.offsets[:-1])

    def per_entry(self, values: np.ndarray) -> np.ndarray:
        """Repeat each transaction's value for each of its entries."""
        return np.repeat(values, np.diff(self.offsets))

    def keep(self, entries: Flags) -> "Transactions":
        """Only these entries, without the transactions that have none left. Item codes stay."""
        lengths = np.add.reduceat(entries, self.offsets[:-1], dtype=np.int64)
        left = np.flatnonzero(lengths)
        return replace(
            self,
            offsets=offsets_of(lengths[left]),
            items=self.items[entries],
            values=self.values[entries],
            ids=self.ids.take(to_arrow(left)),
            unlisted=None if self.unlisted is None else self.unlisted[left],
            customers=None if self.customers is None else self.customers[left],
            segments=None if self.segments is None else self.segments[left],
        )

    def noting(self, left_out: LeftOut) -> "Transactions":
        """The same transactions, with one more line in their summary."""
        return replace(self, origin=replace(self.origin, left_out=(*self.origin.left_out, left_out)))
