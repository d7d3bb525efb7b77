"""Strata: the transactions of one customer, one day or one store, and groups of transactions that keep them whole."""

import threading
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING
from uuid import uuid4
from weakref import WeakKeyDictionary

import numpy as np

from huodist.database.partition import AnyPartition, Loadable, Partition, packed, unpacked
from huodist.database.transactions import Transactions
from huodist.model.arrays import Counts
from huodist.model.frozen import Frozen
from huodist.runtime.runner import Runner

if TYPE_CHECKING:
    from huodist.runtime.storage.scratch import Scratch

# The columns of a partition whose values make a stratum. A time counts by its day.
Strata = tuple[str, ...]

CUSTOMERS: Strata = ("customer",)

_PHASE = "customers"
_DAY = 86_400_000_000  # microseconds
_DAYS_BEFORE_1970 = 1 << 27  # more than any timestamp has


def stratum_keys(strata: Strata, partition: Partition) -> Counts:
    """A number for each transaction's stratum, which is the same in all partitions. It is -1 if a value is unknown."""
    keys, known = np.zeros(len(partition), np.int64), np.ones(len(partition), np.bool_)
    for name in strata:
        codes = partition.columns[name]
        if name == "time":
            codes = np.where(np.isnat(codes.view("datetime64[us]")), -1, codes // _DAY + _DAYS_BEFORE_1970)
        keys = keys << 31 | codes
        known &= codes >= 0
    return np.where(known, keys, -1)


class StrataGroup(Frozen):
    """All the transactions of some strata. Those of a single stratum can be too many to load at once."""

    pieces: Sequence[Loadable]
    single: bool = False  # whether it is one large stratum, such as a shop's walk-in account

    def partitions(self) -> Sequence[Loadable]:
        return self.pieces if self.single else [Partition.join([load(piece) for piece in self.pieces])]


def load(piece: Loadable) -> Partition:
    return unpacked(piece.load())


_known: WeakKeyDictionary[Transactions, tuple[threading.Lock, dict[Strata, list[StrataGroup]]]] = WeakKeyDictionary()


def strata_groups(data: Transactions, strata: Strata, runner: Runner) -> list[StrataGroup]:
    """Groups of whole strata, each of about a partition's size.

    Stored transactions are shuffled through the scratch space, once for each kind of strata.
    """
    if len(data.partitions) == 1:
        return [StrataGroup(data.partitions)]
    lock, known = _known.setdefault(data, (threading.Lock(), {}))
    with lock:
        if strata not in known:
            keys, entries = data.total(_PHASE, partial(_entries, strata), runner, summed_by_key)
            firsts, singles = _grouped(keys, entries, max(part.entries for part in data.partitions))
            deal = partial(_deal, strata, firsts, data.scratch, uuid4().hex)
            dealt = data.runner_for(runner).map(_PHASE, deal, enumerate(data.partitions))
            pieces: dict[int, list] = {}
            for group, piece in (pair for each in dealt for pair in each.items()):
                pieces.setdefault(group, []).append(piece)
            known[strata] = [StrataGroup(own, group in singles) for group, own in sorted(pieces.items())]
    return known[strata] or [StrataGroup(data.partitions)]


def _entries(strata: Strata, partition: Partition) -> tuple[Counts, Counts]:
    """The ascending keys of the known strata, and the number of entries in each."""
    keys = stratum_keys(strata, partition)
    return summed_by_key((keys[keys >= 0], partition.lengths[keys >= 0]))


def summed_by_key(*parts: tuple[Counts, Counts]) -> tuple[Counts, Counts]:
    """Add up counts by key. Each part has keys from 0 up and their counts. Returns the ascending keys and the sums."""
    keys, entries = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(keys, kind="stable")  # which merges sorted parts in linear time
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return keys[order[starts]], np.add.reduceat(entries[order], starts)


def _grouped(keys: Counts, entries: Counts, size: int) -> tuple[Counts, set[int]]:
    """The first key of each group, and the groups that are one large stratum."""
    large = entries > size / 2
    groups = np.cumsum(entries * ~large) // max(size / 2, 1) + 2 * np.cumsum(large) - large
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    return keys[starts], set(np.flatnonzero(large[starts]).tolist())


def _deal(strata: Strata, firsts: Counts, scratch: "Scratch | None", name: str, task: tuple[int, AnyPartition]) -> dict:
    """A partition's pieces, by group. Its transactions with no known stratum make a group of their own."""
    number, partition = task[0], task[1].load()
    keys = stratum_keys(strata, partition)
    owners = np.where(keys < 0, -1 - number, firsts.searchsorted(keys, "right") - 1)
    order = np.argsort(owners, kind="stable")
    found, starts = np.unique(owners[order], return_index=True)
    pieces = (partition.take(rows) for rows in np.split(order, starts[1:]) if len(rows))
    stored = scratch.put_each(f"strata-{name}-{number}", map(packed, pieces)) if scratch else pieces
    return dict(zip(found.tolist(), stored, strict=True))
