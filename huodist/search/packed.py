"""Patterns of few different items, packed into keys of a few words (`kernels/search/keys.pyx`).

Dense data gives millions of patterns from a few dozen items. As keys they take a quarter of the memory, and
sorting them reads nothing else.
"""

from collections.abc import Callable

import numpy as np

from huodist._kernels.common import pool
from huodist._kernels.search import keys as kernel
from huodist.model.arrays import Codes, Counts, offsets_of
from huodist.model.frozen import Frozen
from huodist.model.patterns import Patterns
from huodist.model.question import By
from huodist.runtime.runner import Runner
from huodist.search.lists import IndexedLists

_RANGE_KEYS = 1 << 16  # so many keys are sorted at once, which keeps them in the processor's cache
_MOST_RANGES = 256
_SAMPLE = 16  # the ranges' bounds come from a sample with so many keys for each


class Packing(Frozen, eq=False):
    codes: Codes  # the items that can be in a pattern, ascending
    ranks: Codes  # by code: the place in `codes`
    most_support: int
    scored: bool

    @staticmethod
    def of(lists: IndexedLists, by: By) -> "Packing | None":
        """The packing for the items of these lists, or None if they are too many for a key."""
        codes, scored = np.sort(np.concatenate([lists.prefix, lists.items[1:]])), by != "support"
        if kernel.words_of(len(codes), lists.transactions, scored) > kernel.MOST_WORDS:
            return None
        ranks = np.zeros(codes.max(initial=0) + 1, np.int32)
        ranks[codes] = np.arange(len(codes))
        return Packing(codes, ranks, lists.transactions, scored)

    def writer(self, sink: Callable[[np.ndarray], None]) -> kernel.KeyWriter:
        return kernel.KeyWriter(sink, self.codes, self.ranks, self.most_support, self.scored)

    def in_order(self, blocks: list[np.ndarray], threads: Runner) -> "PackedPatterns":
        """Sort the keys of the blocks. The list is emptied, so that their memory is freed."""
        words = kernel.words_of(len(self.codes), self.most_support, self.scored)
        return PackedPatterns(self, _sorted(blocks, threads) if blocks else np.empty((0, words), np.uint64))


class PackedPatterns(Frozen, eq=False):
    """Patterns as keys, sorted into the order of the result."""

    packing: Packing
    keys: np.ndarray

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, places: Counts | slice) -> Patterns:
        packing = self.packing
        return Patterns(*kernel.unpack(self.keys[places], packing.codes, packing.most_support, packing.scored))


def _sorted(blocks: list[np.ndarray], threads: Runner) -> np.ndarray:
    """Each thread deals some blocks out to ranges, and then sorts some."""
    count, words = sum(map(len, blocks)), blocks[0].shape[1]
    keys = pool.empty(count * words, np.uint64).reshape(-1, words)
    ranges = min(1 << (count // _RANGE_KEYS // 2).bit_length(), _MOST_RANGES)
    tasks = range(min(threads.cores, ranges))
    if ranges == 1:
        np.concatenate(blocks, out=keys)
        starts = np.array([0, count])
    else:
        starts = _deal([blocks[task :: len(tasks)] for task in tasks], _bounds(blocks, count, ranges), keys, threads)
    blocks.clear()

    def sort(task: int) -> None:
        spare = pool.empty(np.diff(starts)[task :: len(tasks)].max() * words, np.uint64).reshape(-1, words)
        for at in range(task, ranges, len(tasks)):
            kernel.sort(keys[starts[at] : starts[at + 1]], spare)

    threads.map("sort", sort, tasks)
    return keys


def _bounds(blocks: list[np.ndarray], count: int, ranges: int) -> np.ndarray:
    sample = np.sort(np.concatenate([block[:: count // (ranges * _SAMPLE), 0] for block in blocks]))
    return sample[np.arange(ranges) * len(sample) // ranges]


def _deal(shares: list[list[np.ndarray]], bounds: np.ndarray, keys: np.ndarray, threads: Runner) -> Counts:
    """Copy each share of the blocks to its own stretch of each range of `keys`. Gives where the ranges start."""
    counts, tasks = np.zeros((len(shares), len(bounds)), np.int64), range(len(shares))
    found = threads.map("sort", lambda at: [kernel.find_ranges(each, bounds, counts[at]) for each in shares[at]], tasks)
    starts = offsets_of(counts.sum(axis=0))

    def deal(at: int) -> None:
        cursors = starts[:-1] + counts[:at].sum(axis=0)
        for block, ranges in zip(shares[at], found[at], strict=True):
            kernel.deal(block, ranges, cursors, keys)

    threads.map("sort", deal, tasks)
    return starts
