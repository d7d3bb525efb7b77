"""The transactions that one search looks at, with their values as its measure needs them."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np
import pyarrow as pa

from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.arrays import Counts
from huodist.model.origin import LeftOut
from huodist.model.question import Measure

Negative = Literal["drop", "zero"]

_MOST_WEIGHT = 2.0**62
_PRECISE = 2.0**24  # a weight of this size is right to 7 digits


@dataclass(frozen=True, eq=False)
class Scope:
    transactions: Transactions
    chosen: Counts  # ascending numbers of transactions
    scale: float = 1.0  # values times this, rounded, are the weights of a search by utility
    segment: pa.Scalar | None = None  # with --per

    @property
    def unit(self) -> float:
        """The weight of a utility of 1."""
        return self.scale * self.transactions.unit

    @property
    def entries(self) -> int:
        """About how many items the chosen transactions have in all."""
        return len(self.transactions.items) * len(self.chosen) // max(len(self.transactions), 1)

    def require_precision(self, lowest: float) -> None:
        """Refuse a result with utilities this low if rounding the values to weights could have changed it."""
        data = self.transactions
        if data.decimals is not None or lowest * self.unit >= _PRECISE:
            return
        smallest = np.abs(data.values).min(where=data.values != 0, initial=np.inf)
        if smallest * self.scale < _PRECISE:
            raise InputError(
                f"The utilities run from {smallest:.3g} to {np.abs(data.values).max():.3g}, too wide "
                "for their sums to be right at the low end. "
                f"Give --min-utility {2 * _PRECISE / self.unit:.1g} or more."
            )

    def holding(self, items: tuple[int, ...]) -> "Scope":
        """Only the transactions that hold all these items."""
        data, chosen = self.transactions, self.chosen
        if not items or not len(chosen):
            return self
        start, stop = data.offsets[chosen[0]], data.offsets[chosen[-1] + 1]
        for item in items:
            entries = start + np.flatnonzero(data.items[start:stop] == item)
            holders = np.searchsorted(data.offsets, entries, side="right") - 1
            chosen = holders[np.isin(holders, chosen, kind="table")]
        return replace(self, chosen=chosen)


def for_measure(transactions: Transactions, by: Measure, negative: Negative | None = None) -> Transactions:
    """The transactions as this measure counts them. The summary gains what that leaves out."""
    if negative not in (None, "drop", "zero"):
        raise InputError(f"--negative must be drop or zero, and is {negative!r}.")
    if by == "support":
        return transactions
    if transactions.origin.unnamed_values:
        raise InputError(transactions.origin.unnamed_values)
    if not transactions.signed or (by == "utility" and negative is None):
        return transactions
    transactions = _without_credit_notes(transactions) if by == "occupancy" else transactions
    return _without_negatives(transactions, negative) if transactions.signed else transactions


def scopes(transactions: Transactions, by: Measure) -> list[Scope]:
    """One scope for each segment, or a single one with all the transactions."""
    scale = utility_scale(transactions) if by == "utility" else 1.0
    segments, ids = transactions.segments, transactions.segment_ids
    if segments is None or ids is None:
        return [Scope(transactions, np.arange(len(transactions)), scale)]
    ids = ids if len(ids) else pa.nulls(1, ids.type)  # an empty result has the column too
    bounds = pairwise(np.searchsorted(segments, np.arange(len(ids) + 1)))
    return [Scope(transactions, np.arange(*rows), scale, segment) for rows, segment in zip(bounds, ids, strict=True)]


def utility_scale(transactions: Transactions) -> float:
    """What turns the values into whole numbers whose sum fits in 64 bits: 1 if they are decimal."""
    total = float(np.abs(transactions.values).sum() if transactions.signed else transactions.values.sum())
    if transactions.decimals is None and math.isfinite(total):
        return 2.0 ** min(61 - math.frexp(total)[1], 1000)
    if total >= _MOST_WEIGHT:
        raise InputError(
            f"The utilities add up to {total / transactions.unit:.3g}, which exact sums can't hold: "
            f"with their decimals, the limit is {_MOST_WEIGHT / transactions.unit:.3g}. "
            "Round the values, or give them in a larger unit."
        )
    return 1.0


def _without_credit_notes(data: Transactions) -> Transactions:
    lowest, highest = (data.per_transaction(extreme, data.values) for extreme in (np.minimum, np.maximum))
    if data.unlisted is not None:
        lowest, highest = np.minimum(lowest, data.unlisted), np.maximum(highest, data.unlisted)
    credit = (lowest < 0) & (highest <= 0)
    if not credit.any():
        return data
    entries = data.per_entry(credit)
    value = float(data.values[entries].sum()) / data.unit
    return data.keep(~entries).noting(LeftOut("credit notes", int(credit.sum()), value))


def _without_negatives(data: Transactions, negative: Negative | None) -> Transactions:
    below = data.values < 0
    if negative is None:
        mixed = data.per_transaction(np.logical_or, below) | (data.unlisted is not None and data.unlisted < 0)
        raise InputError(
            f"Transaction {data.ids[int(mixed.argmax())].as_py()!r} has both positive and negative utilities "
            f"({int(mixed.sum()):,} in all do), so its items have no share of it. Mine --by utility, "
            "or take the utility from a sales column. Or add --negative drop to leave the negative "
            "items out, or --negative zero to keep them, worth 0."
        )
    value = float(data.values[below].sum()) / data.unit
    if data.unlisted is not None:
        data = replace(data, unlisted=np.maximum(data.unlisted, 0))
    if negative == "drop":
        return data.keep(~below).noting(LeftOut("negative items", int(below.sum()), value))
    data = replace(data, values=np.maximum(data.values, 0))
    return data.noting(LeftOut("negative values, counted as 0", int(below.sum()), value))
