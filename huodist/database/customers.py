"""The transactions in groups that share no customer, so that counts of customers add up."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING
from uuid import uuid4
from weakref import WeakKeyDictionary

import numpy as np

from huodist.database.partition import AnyPartition, Loadable, Partition, packed, unpacked
from huodist.database.transactions import Transactions
from huodist.model.arrays import Codes, Counts
from huodist.model.frozen import Frozen
from huodist.runtime.runner import Runner

if TYPE_CHECKING:
    from huodist.runtime.storage.scratch import Scratch

_PHASE = "customers"


class CustomerGroup(Frozen):
    """All the transactions of some customers. A single customer's can be too many to load at once."""

    pieces: Sequence[Loadable]
    single: bool = False  # such as a shop's walk-in account, which can be most of the data

    def partitions(self) -> Sequence[Loadable]:
        return self.pieces if self.single else [Partition.join([load(piece) for piece in self.pieces])]


def load(piece: Loadable) -> Partition:
    return unpacked(piece.load())


_known: WeakKeyDictionary[Transactions, list[CustomerGroup]] = WeakKeyDictionary()


def customer_groups(data: Transactions, runner: Runner) -> list[CustomerGroup]:
    """Groups of about a partition's size. Stored transactions are shuffled through the scratch, once."""
    if len(data.partitions) == 1:
        return [CustomerGroup(data.partitions)]
    if data not in _known:
        assert data.customer_ids is not None
        entries = data.total(_PHASE, partial(_entries, len(data.customer_ids)), runner)
        groups, singles = _grouped(entries, max(part.entries for part in data.partitions))
        deal = partial(_deal, groups, data.scratch, uuid4().hex)
        dealt = data.runner_for(runner).map(_PHASE, deal, enumerate(data.partitions))
        pieces: dict[int, list] = {}
        for group, piece in (pair for each in dealt for pair in each.items()):
            pieces.setdefault(group, []).append(piece)
        _known[data] = [CustomerGroup(own, group in singles) for group, own in sorted(pieces.items())]
    return _known[data] or [CustomerGroup(data.partitions)]


def _entries(count: int, partition: Partition) -> Counts:
    assert partition.customers is not None
    return np.bincount(partition.customers + 1, partition.lengths, count + 1)[1:].astype(np.int64)


def _grouped(entries: Counts, size: int) -> tuple[Codes, set[int]]:
    """Each customer's group, which ascend, and the groups of one large customer."""
    large = entries > size / 2
    groups = (np.cumsum(entries * ~large) // max(size / 2, 1) + 2 * np.cumsum(large) - large).astype(np.int32)
    return groups, set(groups[large].tolist())


def _deal(groups: Codes, scratch: "Scratch | None", name: str, task: tuple[int, AnyPartition]) -> dict:
    """A partition's pieces, by group. Its transactions with no known customer make a group of their own."""
    number, partition = task[0], task[1].load()
    owners = np.append(groups, np.int32(-1 - number))[partition.customers]
    order = np.argsort(owners, kind="stable")
    found, starts = np.unique(owners[order], return_index=True)
    pieces = (partition.take(rows) for rows in np.split(order, starts[1:]) if len(rows))
    stored = scratch.put_each(f"customers-{name}-{number}", map(packed, pieces)) if scratch else pieces
    return dict(zip(found.tolist(), stored, strict=True))
