"""Counting the baskets that `--per` and `--where` cut into parts.

A draft has a transaction for each part of a basket: one in each segment, and others for the lines that
are set aside, which have none. The parts share the basket's id. Segments can be in different ranges, so
the driver finds the parts of a basket by hashes of their ids, in as many rounds as its memory needs.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from huodist.database.partition import Partition
from huodist.input.group.grouping import Draft
from huodist.input.group.identity import id_hashes
from huodist.input.group.ranges import Ranges
from huodist.model.frozen import Frozen

_IDS_A_TRADE = 8  # hashes that the driver can sort in the memory that it has for one sale or return


class Cuts(Frozen):
    """How many baskets are in several parts."""

    baskets: int = 0
    chosen: int = 0  # those of them that have a part which is not set aside

    def __add__(self, other: "Cuts") -> "Cuts":
        return Cuts(self.baskets + other.baskets, self.chosen + other.chosen)


def cuts_within(draft: Draft) -> Cuts:
    """The cuts of a draft without segments, which has all the parts of its baskets."""
    return Cuts() if draft.aside is None else _count(_keys(0, 1, draft))


def cuts_across(ranges: Ranges, held: Sequence[Any], transactions: int) -> Cuts:
    """The cuts of drafts or partitions with segments, which have so many transactions in all."""
    rounds = transactions // (_IDS_A_TRADE * ranges.most_trades) + 1
    keys = (np.concatenate(ranges.of_drafts(partial(_keys, at, rounds), held)) for at in range(rounds))
    return sum(map(_count, keys), Cuts())


def _keys(remainder: int, modulus: int, part: Draft | Partition) -> np.ndarray:
    """The hashes of the ids that belong to one round. The lowest bit says that a transaction is set aside."""
    ids, aside = (part.partition.ids, part.aside) if isinstance(part, Draft) else (part.ids, None)
    keys = id_hashes(ids) << 1
    if aside is not None:
        keys |= aside
    return keys if modulus == 1 else keys[(keys >> 1) % modulus == remainder]


def _count(keys: np.ndarray) -> Cuts:
    keys.sort()
    same = (keys[1:] ^ keys[:-1]) < 2
    firsts = keys[:-1][same & ~np.append(False, same[:-1])]
    return Cuts(len(firsts), int((firsts % 2 == 0).sum()))
