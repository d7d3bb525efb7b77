"""Patterns of few different items, packed into keys of a few words (`kernels/search/keys.pyx`).

Dense data gives millions of patterns from a few dozen items. As keys they take a quarter of the memory, and
sorting them reads nothing else.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from huodist._kernels.search import keys as kernel
from huodist.model.arrays import Codes, Counts, offsets_of
from huodist.model.patterns import Patterns
from huodist.model.question import By
from huodist.runtime.runner import Runner
from huodist.search.lists import Lists

_RANGE_KEYS = 1 << 16  # that are sorted at once, within the processor's cache
_MOST_RANGES = 256
_SAMPLE = 16  # keys for each range, which find its bounds


@dataclass(frozen=True, eq=False)
class Packing:
    codes: Codes  # the items that can be in a pattern, ascending
    ranks: Codes  # by code: the place in `codes`
    most_support: int
    scored: bool

    @staticmethod
    def of(lists: Lists, by: By) -> "Packing | None":
        """None if the items are too many."""
        codes, scored = np.sort(np.concatenate([lists.prefix, lists.items[1:]])), by != "support"
        if kernel.words_of(len(codes), lists.transactions, scored) > kernel.MOST_WORDS:
            return None
        ranks = np.zeros(codes.max(initial=0) + 1, np.int32)
        ranks[codes] = np.arange(len(codes))
        return Packing(codes, ranks, lists.transactions, scored)

    def writer(self, sink: Callable[[np.ndarray], None]) -> kernel.KeyWriter:
        return kernel.KeyWriter(sink, self.codes, self.ranks, self.most_support, self.scored)

    def in_order(self, blocks: list[np.ndarray], threads: Runner) -> "PackedPatterns":
        """The list is emptied, to free the blocks."""
        words = kernel.words_of(len(self.codes), self.most_support, self.scored)
        return PackedPatterns(self, _sorted(blocks, threads) if blocks else np.empty((0, words), np.uint64))


@dataclass(frozen=True, eq=False)
class PackedPatterns:
    """In the order of the result."""

    packing: Packing
    keys: np.ndarray

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, places: Counts | slice) -> Patterns:
        packing = self.packing
        return Patterns(*kernel.unpack(self.keys[places], packing.codes, packing.most_support, packing.scored))


def _sorted(blocks: list[np.ndarray], threads: Runner) -> np.ndarray:
    """Each thread deals some blocks out to ranges, and then sorts some ranges."""
    count = sum(map(len, blocks))
    ranges = min(1 << (count // _RANGE_KEYS // 2).bit_length(), _MOST_RANGES)
    if ranges == 1:
        keys = np.concatenate(blocks)
        kernel.sort(keys, np.empty_like(keys))
        return keys
    sample = np.sort(np.concatenate([block[:: count // (ranges * _SAMPLE), 0] for block in blocks]))
    bounds, tasks = sample[np.arange(ranges) * len(sample) // ranges], min(threads.cores, ranges)
    cursors = np.zeros((tasks, ranges), np.int64)

    def deal(out: np.ndarray | None, task: int) -> None:
        for block in blocks[task::tasks]:
            kernel.deal(block, bounds, cursors[task], out)

    threads.map("sort", partial(deal, None), range(tasks))
    starts = offsets_of(cursors.sum(axis=0))
    cursors = starts[:-1] + np.cumsum(cursors, axis=0) - cursors
    keys = np.empty((count, blocks[0].shape[1]), np.uint64)
    threads.map("sort", partial(deal, keys), range(tasks))
    blocks.clear()

    def sort(task: int) -> None:
        spare = np.empty_like(keys[: np.diff(starts)[task::tasks].max()])
        for at in range(task, ranges, tasks):
            kernel.sort(keys[starts[at] : starts[at + 1]], spare)

    threads.map("sort", sort, range(tasks))
    return keys
