"""Changing which transactions hold an item, for `hide`. The transactions are one partition in memory."""

import hashlib
from dataclasses import replace

import numpy as np
import pyarrow as pa

from huodist._kernels.database.summing import count_items
from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.model.arrays import Counts, Flags, Floats, offsets_of, to_arrow
from huodist.model.origin import Origin


def holds(partition: Partition, item: int) -> Flags:
    return partition.per_transaction(np.logical_or, partition.items == item)


def values_of(partition: Partition, item: int) -> Floats:
    """The item's value in each transaction that holds it."""
    return partition.values[partition.items == item]


def with_holders(partition: Partition, item: int, removed: Counts, added: Counts, values: Floats) -> Partition:
    """Without the item in some transactions, and with it, at these values, in others. Both ascend."""
    places = partition.offsets[:-1] + partition.per_transaction(np.add, partition.items < item)
    gaps, lengths = places[added] - np.searchsorted(removed, added), partition.lengths
    lengths[removed] -= 1
    lengths[added] += 1
    return replace(
        partition,
        offsets=offsets_of(lengths),
        items=np.insert(np.delete(partition.items, places[removed]), gaps, item),
        values=np.insert(np.delete(partition.values, places[removed]), gaps, values),
    )


def secret_of(partition: Partition, salt: str) -> bytes:
    """A hash that only someone who has these very transactions can work out."""
    secret = hashlib.sha256(salt.encode())
    for array in (partition.offsets, partition.items, partition.values):
        secret.update(np.ascontiguousarray(array).data)
    return secret.digest()


def same_but_for(items: Flags, first: Partition, second: Partition) -> bool:
    """Whether they are the same transactions, apart from the items with these flags."""

    def others(partition: Partition) -> list[np.ndarray]:
        kept = ~items[partition.items]
        return [partition.items[kept], partition.values[kept], partition.per_transaction(np.add, kept)]

    return all(map(np.array_equal, others(first), others(second)))


def without_traces(data: Transactions) -> Transactions:
    """As they would be read from a file: with no item, and no decimal place, that only deleted lines had."""
    rows, decimals = data.whole(), data.decimals
    used = count_items(rows.items, len(data.item_ids)) > 0
    rows = replace(rows, items=(np.cumsum(used, dtype=np.int32) - 1)[rows.items])
    while decimals and not any(_has_last_digit(part) for part in (rows.values, rows.unlisted)):
        unlisted = None if rows.unlisted is None else rows.unlisted / 10
        rows, decimals = replace(rows, values=rows.values / 10, unlisted=unlisted), decimals - 1
    origin = Origin(data.origin.sources, has_values=data.origin.has_values, unnamed_values=data.origin.unnamed_values)
    return replace(data, partitions=(rows,), decimals=decimals, items=data.items.keep(used), origin=origin)


def with_numbered_customers(data: Transactions) -> Transactions:
    """An id of several columns often has the customer's in it, so those transactions are numbered too."""
    rows = data.whole()
    if pa.types.is_struct(rows.ids.type):
        rows = replace(rows, ids=to_arrow(np.arange(1, len(rows) + 1)))
    numbers = None if data.customer_ids is None else to_arrow(np.arange(1, len(data.customer_ids) + 1, dtype=np.int32))
    return replace(data, partitions=(rows,)).with_ids("customer", numbers)


def _has_last_digit(units: np.ndarray | None) -> bool:
    return units is not None and bool((units.astype(np.int64) % 10).any())
