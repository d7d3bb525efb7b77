"""What `describe` counts in the transactions. It is exact, whatever their size."""

from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from huodist._kernels.database.summing import count_items
from huodist.database.partition import Amounts, Partition
from huodist.database.transactions import Transactions
from huodist.model.arrays import Counts, Floats, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.spelling import flat_ids
from huodist.runtime.runner import Runner

_PHASE = "describe"
_EXAMPLES = 5
_FINE_BITS = 40  # the low bits of a double that a coarse bin drops. The rest tell totals apart to 1 in 4,096.


class Histogram(NamedTuple):
    values: np.ndarray  # ascending
    counts: Counts

    @staticmethod
    def of(values: np.ndarray) -> "Histogram":
        return Histogram(*np.unique(values, return_counts=True))

    def plus(self, other: "Histogram") -> "Histogram":
        values, places = np.unique(np.concatenate([self.values, other.values]), return_inverse=True)
        return Histogram(values, np.bincount(places, np.concatenate([self.counts, other.counts])).astype(np.int64))

    def places(self, ranks: Counts) -> Counts:
        """The positions in `values` of the values with these ranks, where rank 0 is the lowest."""
        return np.searchsorted(np.cumsum(self.counts), ranks, side="right")


class Profile(Frozen):
    supports: Counts  # by item
    alone: Counts  # by item: the transactions that hold nothing else
    values: Floats  # by item
    lengths: Histogram
    totals: Histogram  # of the transactions' values, in coarse bins
    value: Fraction  # of all the transactions
    worthless: int  # the transactions with an item and a total of 0
    worthless_ids: list[Any]  # the ids of the first few of those transactions
    customers: Counts  # by customer: their transactions
    segments: Counts

    def plus(self, other: "Profile") -> "Profile":
        """This profile combined with the profile of the next partition."""
        added = {name: getattr(self, name) + getattr(other, name) for name in vars(self).keys() - {"lengths", "totals"}}
        both = Profile(lengths=self.lengths.plus(other.lengths), totals=self.totals.plus(other.totals), **added)
        return replace(both, worthless_ids=both.worthless_ids[:_EXAMPLES])


def profile_of(data: Transactions, runner: Runner) -> Profile:
    items, customers, segments = [
        0 if ids is None else len(ids) for ids in (data.item_ids, data.customer_ids, data.segment_ids)
    ]
    parts = data.each(_PHASE, partial(_profile, items, customers, segments), runner)
    whole = next(parts)
    for part in parts:
        whole = whole.plus(part)
    return whole


def ranked_totals(data: Transactions, profile: Profile, ranks: Counts, runner: Runner) -> Floats:
    """The exact totals of the transactions with these ranks, where rank 0 is worth least.

    The pass looks only at the coarse bins that hold those ranks.
    """
    bins = profile.totals.places(ranks)
    wanted = np.unique(bins)
    fine = data.total(_PHASE, partial(_totals_in, profile.totals.values[wanted]), runner, Histogram.plus)
    passed_over = np.cumsum(profile.totals.counts * ~np.isin(np.arange(len(profile.totals.counts)), wanted))
    return fine.values[fine.places(ranks - passed_over[bins])]


def sample_of(data: Transactions, entries: int, runner: Runner) -> Transactions:
    """A random sample in memory with about this many entries. Each transaction has the same chance to be drawn."""
    drawn = list(data.each("sample", partial(_drawn, entries / data.entries), runner))
    return replace(data, partitions=(Partition.join(drawn),), scratch=None)


def _profile(items: int, customers: int, segments: int, partition: Partition) -> Profile:
    lengths, totals = partition.sizes, partition.totals()
    worthless = np.flatnonzero((totals == 0) & (lengths > 0))
    unlisted = Amounts() if partition.unlisted is None else Amounts.of(partition.unlisted)
    values = np.zeros(items)
    np.add.at(values, partition.items, partition.values)  # `bincount` would first copy the codes
    return Profile(
        supports=count_items(partition.items, items),
        alone=count_items(partition.items[partition.offsets[:-1][lengths == 1]], items),
        values=values,
        lengths=Histogram.of(lengths),
        totals=Histogram.of(_coarse(totals)),
        value=partition.amounts.total + unlisted.total,
        worthless=len(worthless),
        worthless_ids=flat_ids(partition.ids.take(to_arrow(worthless[:_EXAMPLES]))).to_pylist(),
        customers=_sizes(partition.customers, customers),
        segments=_sizes(partition.segments, segments),
    )


def _sizes(groups: np.ndarray | None, count: int) -> Counts:
    return np.zeros(0, np.int64) if groups is None else np.bincount(groups[groups >= 0], minlength=count)


def _coarse(totals: Floats) -> Floats:
    return (totals.view(np.int64) >> _FINE_BITS << _FINE_BITS).view(np.float64)


def _totals_in(bins: Floats, partition: Partition) -> Histogram:
    totals = partition.totals()
    return Histogram.of(totals[np.isin(_coarse(totals), bins)])


def _drawn(chance: float, partition: Partition) -> Partition:
    random = np.random.default_rng(partition.digest)
    return partition.take(np.flatnonzero(random.random(len(partition)) < chance))
