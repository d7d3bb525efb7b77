"""Editing transactions until no rule with a sensitive item reaches the thresholds.

The items take turns. An edit of one item changes only the rules that hold it, so its turn settles
those that hold no later item, and the later turns leave them alone.
"""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from huodist.database.transactions import Transactions
from huodist.hiding.promise import Promise
from huodist.hiding.stage import Stage, best_holders
from huodist.model.arrays import Counts, Flags, offsets_of
from huodist.runtime.runner import Runner


@dataclass(frozen=True, eq=False)
class Edits:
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
    random = _random(data, seed)
    supports = np.bincount(data.items, minlength=len(data.item_ids))
    order = sorted(promise.sensitive, key=lambda item: supports[item])
    edits = []
    for turn, item in enumerate(order):
        holds = held = data.per_transaction(np.logical_or, data.items == item)
        if supports[item] >= promise.min_support:
            lattice = promise.lattice(data, runner, without=tuple(order[turn:]))
            stage = Stage.of(data, held, lattice, promise.min_support, promise.min_confidence, moves)
            holds = best_holders(stage, random, runner.local)
        data, done = _apply(data, item, held, holds, random)
        edits.append(done)
    return data, sorted(edits, key=lambda done: done.item)


def _random(data: Transactions, seed: int) -> np.random.Generator:
    """The same input gives the same edits, and someone who has only the output can't replay them."""
    secret = hashlib.sha256(str(seed).encode())
    for array in (data.offsets, data.items, data.values):
        secret.update(np.ascontiguousarray(array).data)
    return np.random.default_rng(int.from_bytes(secret.digest()))


def _apply(
    data: Transactions, item: int, held: Flags, holds: Flags, random: np.random.Generator
) -> tuple[Transactions, Edits]:
    removed, added = np.flatnonzero(held & ~holds), np.flatnonzero(holds & ~held)
    if not len(removed):
        return data, Edits(item, int(held.sum()), removed, added, 0.0)
    places = data.offsets[:-1] + np.add.reduceat(data.items < item, data.offsets[:-1], dtype=np.int64)
    values = random.permutation(data.values[places[removed]])
    gaps = places[added] - np.searchsorted(removed, added)
    edited = replace(
        data,
        offsets=offsets_of(np.diff(data.offsets) + holds - held),
        items=np.insert(np.delete(data.items, places[removed]), gaps, item),
        values=np.insert(np.delete(data.values, places[removed]), gaps, values[: len(added)]),
    )
    return edited, Edits(item, int(held.sum()), removed, added, float(values[len(added) :].sum()) / data.unit)
