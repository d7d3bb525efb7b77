"""All that a customer bought, as one transaction."""

from dataclasses import replace

import numpy as np

from huodist.database.customers import CustomerGroup, customer_groups, load
from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.arrays import Flags, offsets_of, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.origin import LeftOut
from huodist.runtime.runner import Runner


class Purchases(Frozen):
    """It loads as a transaction for each known customer of the group, in the order of their ids."""

    group: CustomerGroup
    wanted: Flags  # by item code. The other items only count towards the total.

    def load(self) -> Partition:
        # Each piece is added to the sums so far. Floats are then added in the order of the transactions,
        # wherever the partitions were cut, and so give the same bits.
        merged: list[Partition] = []
        for piece in map(load, self.group.partitions()):
            assert piece.customers is not None
            piece = replace(piece, ids=to_arrow(piece.customers), columns={"customer": piece.customers})
            merged = [self._merged(Partition.join([*merged, piece]))]
        return merged[0]

    def _merged(self, partition: Partition) -> Partition:
        assert partition.customers is not None
        if (partition.customers < 0).any():
            partition = partition.take(np.flatnonzero(partition.customers >= 0))
        customers, owners = np.unique(np.asarray(partition.customers), return_inverse=True)
        listed = self.wanted[partition.items] | (partition.values < 0)  # so that the total's signs stay known
        rest = replace(partition, values=partition.values * ~listed).totals()
        pairs = partition.per_entry(owners)[listed] << 32 | partition.items[listed]
        keys, places = np.unique(pairs, return_inverse=True)
        return Partition(
            offsets_of(np.bincount(keys >> 32, minlength=len(customers))),
            keys.astype(np.int32),
            np.bincount(places, partition.values[listed], len(keys)).astype(np.float64),
            to_arrow(customers),
            unlisted=np.bincount(owners, rest, len(customers)).astype(np.float64),
            columns={"customer": customers},
        )


def purchases(data: Transactions, wanted: Flags, runner: Runner) -> list[Purchases]:
    return [Purchases(group, wanted) for group in customer_groups(data, runner)]


def noting_strangers(data: Transactions, runner: Runner) -> Transactions:
    """The summary gains the transactions that belong to no customer."""
    if data.customer_ids is None:
        raise InputError("--by-customer needs to know who bought. Name that column with --customer.")
    count = data.total("customers", _strangers, runner)
    return data.noting(LeftOut("transactions with no known customer", count)) if count else data


def _strangers(partition: Partition) -> int:
    return int(np.count_nonzero(np.asarray(partition.customers) < 0))
