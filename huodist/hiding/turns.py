"""Editing transactions until no rule with a sensitive item reaches the thresholds.

The items take turns. An edit of one item changes only the rules that hold it, so its turn settles
those that hold no later item, and the later turns leave them alone.
"""

from dataclasses import replace

import numpy as np

from huodist.database.editing import holds, secret_of, values_of, with_holders
from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.hiding.promise import Promise
from huodist.hiding.stage import Turn, best_holders
from huodist.model.arrays import Counts
from huodist.model.frozen import Frozen
from huodist.runtime.runner import Runner


class Edits(Frozen, eq=False):
    """What happened to one item."""

    item: int
    support: int  # before
    removed: Counts  # the transactions that lost it
    added: Counts  # those that gained it
    lost_value: float


def edit(
    data: Transactions, promise: Promise, moves: bool, seed: int, runner: Runner
) -> tuple[Transactions, list[Edits]]:
    """The edited transactions, with the same item codes, and the edits of each sensitive item."""
    random, supports = _random(data.whole(), seed), data.supports(runner)
    order = sorted(promise.sensitive, key=lambda item: supports[item])
    edits = []
    for turn, item in enumerate(order):
        rows = data.whole()
        holders = held = holds(rows, item)
        if supports[item] >= promise.min_support:
            lattice = promise.lattice(data, runner, without=tuple(order[turn:]))
            stage = Turn.of(rows, held, lattice, promise.min_support, promise.min_confidence, moves)
            holders = best_holders(stage, random, runner.local)
        removed, added = np.flatnonzero(held & ~holders), np.flatnonzero(holders & ~held)
        values = random.permutation(values_of(rows, item)[~holders[held]])
        data = replace(data, partitions=(with_holders(rows, item, removed, added, values[: len(added)]),))
        edits.append(Edits(item, int(held.sum()), removed, added, float(values[len(added) :].sum()) / data.unit))
    return data, sorted(edits, key=lambda done: done.item)


def _random(rows: Partition, seed: int) -> np.random.Generator:
    """The same input gives the same edits, and someone who has only the output can't replay them."""
    return np.random.default_rng(int.from_bytes(secret_of(rows, str(seed))))
