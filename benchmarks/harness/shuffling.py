"""Swap randomisation: data with the same sizes of baskets and counts of items, and nothing else in common."""

from dataclasses import replace

import numpy as np

from huodist import Transactions

_ROUNDS = 24  # in each of which every entry is offered one swap


def shuffled(
    data: Transactions, seed: int, width: float | None = None, strata: np.ndarray | None = None
) -> Transactions:
    """With a `width` such as 2, items move only among baskets whose sizes are within about that factor.

    With `strata`, which has a number for each basket, they move only among those with the same number.
    """
    whole, random, count = data.whole(), np.random.default_rng(seed), len(data.item_ids)
    rows, items = whole.per_entry(np.arange(len(whole))) * count, whole.items.copy()
    sizes = whole.per_entry(whole.lengths)
    bands = (np.log(sizes) / np.log(width) + 1e-9 if width else 0 * sizes).astype(np.uint16)
    if strata is not None:
        bands = whole.per_entry(np.unique(strata, return_inverse=True)[1].astype(np.min_scalar_type(len(strata))))
    for _ in range(_ROUNDS):
        order = random.permutation(len(items))
        pairs = order[np.argsort(bands[order], kind="stable")][: len(order) // 2 * 2].reshape(-1, 2)
        # No basket may get an item that it has, or get one twice.
        offered = rows[pairs] + items[pairs[:, ::-1]]
        _, places, uses = np.unique(np.append(offered, rows + items), return_inverse=True, return_counts=True)
        free = (uses[places[: offered.size]] == 1).reshape(-1, 2).all(axis=1)
        pairs = pairs[free & (bands[pairs[:, 0]] == bands[pairs[:, 1]])]
        items[pairs] = items[pairs[:, ::-1]]
    return replace(data, partitions=(replace(whole, items=items[np.argsort(rows + items)]),), scratch=None)
