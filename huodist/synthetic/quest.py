"""Sparse baskets, by the IBM Quest generator (Agrawal and Srikant, 1994)."""

import math

import numpy as np

from huodist._kernels.synthetic import synthetic
from huodist.model.arrays import Codes, offsets_of
from huodist.runtime.memory import require_memory
from huodist.synthetic.draws import Seed, cumulative

ITEMS = 1000
_PATTERNS_PER_ITEM = 2  # the pool grows with the items, or most of them would never be sold


class Quest:
    """Baskets of about `length` items, made of the patterns of a pool."""

    def __init__(self, seed: Seed, length: float, pattern_length: float, items: int) -> None:
        self.length = length
        self.items = items
        patterns = _PATTERNS_PER_ITEM * max(items, ITEMS)
        require_memory(int(4 * patterns * pattern_length), "The pool of patterns", "Lower I or --items.")
        self._offsets = offsets_of(synthetic.sizes((seed / "sizes").stream, patterns, pattern_length))
        popularity = cumulative((seed / "popularity").exponential(items))
        self._pool = synthetic.quest_pool((seed / "pool").stream, self._offsets, popularity)
        self._weights = cumulative((seed / "weights").exponential(patterns))
        self._corruption = np.clip(0.5 + math.sqrt(0.1) * (seed / "corruption").normal(patterns), 0, 1)

    def baskets(self, seed: Seed, count: int) -> tuple[Codes, Codes]:
        """The lines of `count` baskets, in order: the position of each line's basket, and its item."""
        baskets = synthetic.QuestBaskets(seed.stream, self._offsets, self._pool, self._weights, self._corruption)
        lines = baskets.fill(synthetic.sizes((seed / "sizes").stream, count, self.length))
        lines.sort()
        lines = lines[np.append(True, lines[1:] != lines[:-1])]
        return (lines >> 32).astype(np.int32), lines.astype(np.int32)
