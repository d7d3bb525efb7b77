"""A few transactions in words, by which a person can tell whether the input was read as meant."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from huodist.database.transactions import Transactions
from huodist.model.arrays import to_arrow
from huodist.model.spelling import flat_ids


class Basket(NamedTuple):
    """A transaction's id, and the names of its items."""

    id: str
    items: tuple[str, ...]


def first_baskets(data: Transactions, count: int, start: str | None = None) -> list[Basket]:
    """The first that have an item, in the order of their ids, and from the id `start` on if it is there."""
    part = data.partitions[0].load()
    rows = np.flatnonzero(np.diff(part.offsets))
    ids = [] if start is None else _as_text(part.ids.take(to_arrow(rows)))
    rows = rows[ids.index(start) if start in ids else 0 :][:count]
    names = data.item_ids if data.names is None else data.names
    items = (names.take(to_arrow(part.items[part.offsets[row] : part.offsets[row + 1]])) for row in rows)
    return list(map(Basket, _as_text(part.ids.take(to_arrow(rows))), (tuple(_as_text(each)) for each in items)))


def _as_text(ids: pa.Array) -> list[str]:
    ids = flat_ids(ids)
    return list(map(str, (ids.cast(pa.string()) if pa.types.is_temporal(ids.type) else ids).to_pylist()))
