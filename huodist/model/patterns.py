"""What a search is asked, and the patterns that it answers with."""

import math
from dataclasses import field
from typing import Literal

import numpy as np

from huodist._kernels.common import pool, ragged
from huodist._kernels.search import ordering
from huodist.model.arrays import Codes, Counts, Floats
from huodist.model.frozen import Frozen

By = Literal["occupancy", "utility", "support"]
Condensed = Literal["closed", "maximal"]

ANY_LENGTH = 2**31 - 1
MOST_PATTERNS = 20_000_000
MOST_PATTERNS_IN_FOLDER = 10_000_000_000


class Question(Frozen):
    by: By = "occupancy"
    min_support: int = 1
    min_score: float = -math.inf  # the least reported occupancy or utility
    min_length: int = 1
    max_length: int = ANY_LENGTH
    include: tuple[int, ...] = ()  # item codes
    exclude: tuple[int, ...] = ()
    condensed: Condensed | None = None
    extents: Codes | None = field(default=None, compare=False, repr=False)  # see `ItemTable.extents`


class Patterns(Frozen, eq=False):
    """Pattern `p` is the ascending item codes from `offsets[p]` to `offsets[p + 1]` of `items`."""

    offsets: Counts
    items: Codes
    support: Counts
    score: Floats  # the reported value of the measure that was searched by

    def __len__(self) -> int:
        return len(self.support)

    @property
    def lengths(self) -> Counts:
        return np.diff(self.offsets)

    @property
    def nbytes(self) -> int:
        return self.offsets.nbytes + self.items.nbytes + self.support.nbytes + self.score.nbytes

    def take(self, rows: Counts) -> "Patterns":
        """The patterns at these positions, in this order."""
        measures = ragged.pick(self.support, rows), ragged.pick(self.score, rows)
        return Patterns(*ragged.take(self.offsets, self.items, rows), *measures)

    def best_first(self, rows: Counts, highest_item: int) -> Counts:
        """These rows in the order of a result: highest score, highest support, fewest items, and then by items."""
        return ordering.order(self.offsets, self.items, self.support, self.score, rows, highest_item.bit_length())

    @staticmethod
    def join(blocks: list["Patterns"]) -> "Patterns":
        """Concatenate the blocks. The list is emptied, so that each block is freed as soon as it is copied."""
        if len(blocks) == 1:
            return blocks.pop()
        rows, size = sum(map(len, blocks)), sum(len(block.items) for block in blocks)
        kinds = (rows + 1, np.int64), (size, np.int32), (rows, np.int64), (rows, np.float64)
        whole = Patterns(*(pool.empty(*kind) for kind in kinds))
        whole.offsets[0] = 0
        while blocks:
            block = blocks.pop()
            rows, size = rows - len(block), size - len(block.items)
            own = slice(rows, rows + len(block))
            np.add(block.offsets[1:], size, out=whole.offsets[1:][own])
            whole.items[size : size + len(block.items)] = block.items
            whole.support[own], whole.score[own] = block.support, block.score
        return whole
