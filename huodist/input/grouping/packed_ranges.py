"""Large input in memory that is only searched: it is grouped in small ranges, which are kept packed.

The lists take 16 bytes a line, and a partition 12 more. Packed, it most often takes 4, and the search unpacks one
small partition at a time. Lines that come in the order of their transactions are grouped one range at a time too,
so the whole input is never in memory in its wide form.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from huodist.database.partition import AnyPartition, PackedPartition, Partition
from huodist.database.transactions import Transactions
from huodist.input.columns import Layout
from huodist.input.grouping.codes import Codebook, Mapper
from huodist.input.grouping.drafts import Draft, HeldDraft, OneRange
from huodist.input.lines.block import Lines
from huodist.model.arrays import to_numpy
from huodist.runtime.runner import Runner, Value

RANGE_LINES = 200_000  # enough to hide the cost of Python, and few enough to stay in the cache
# The fewest lines in a range for each item, since the search keeps counters for each item and partition.
LINES_AN_ITEM = 64
_LEAST_RANGES = 4  # with fewer, those that are unpacked would take as much memory as packing saves


def range_size(lines: int, codebook: Codebook) -> int | None:
    """About how many lines a range should have, or None if packing doesn't pay. Segments have their own order."""
    size = max(RANGE_LINES, LINES_AN_ITEM * len(codebook.items.ids))
    return size if lines >= _LEAST_RANGES * size and "per" not in codebook.tags else None


class PackedRanges(OneRange):
    """Each thread works on ranges of its own. If the lines can't be cut, all threads share the one range."""

    def __init__(self, blocks: Iterable[Lines], layout: Layout, codebook: Codebook, threads: Runner, size: int) -> None:
        super().__init__(blocks, layout, codebook, threads)
        self._ranges, self._blocks, self._size = _cut(self._blocks, size), [], size
        self._within: Mapper = self._each if len(self._ranges) == 1 else lambda function, tasks: [*map(function, tasks)]

    def of_lines(self, name: str, function: Callable[[list[Lines], Mapper], Value]) -> list[Value]:
        return self._each(lambda blocks: function(list(blocks), self._within), self._ranges)

    def group(
        self, function: Callable[[list[Lines], Mapper], tuple[Draft | Partition, Value]]
    ) -> list[tuple[Any, Value]]:
        return self._each(lambda blocks: self._kept(*function(blocks, self._within)), self._ranges)

    def of_drafts(self, function: Callable[[Draft], Value], drafts: Sequence[HeldDraft]) -> list[Value]:
        return self._each(lambda draft: function(draft.load()), drafts)

    def finish(
        self, function: Callable[[Draft, Any], tuple[Partition, Value]], drafts: Sequence[HeldDraft], extras: Sequence
    ) -> list[tuple[AnyPartition, Value]]:
        return self._each(lambda at: self._kept(*function(drafts[at].load(), extras[at])), range(len(drafts)))

    def packed(self, data: Transactions) -> Transactions:
        """The transactions of these ranges, with each large partition cut into packed ones."""
        pieces = data.in_pieces(self._size).partitions
        return replace(data, partitions=tuple(self._each(PackedPartition.packing, pieces)))

    def _kept(self, made: Draft | Partition, value: Value) -> tuple[Any, Value]:
        if isinstance(made, Partition) and made.entries <= 2 * self._size:
            return PackedPartition.packing(made), value
        return made, value


def _cut(blocks: list[Lines], size: int) -> list[list[Lines]]:
    """Cut the blocks into ranges of at least `size` lines. A range ends only where all later ids are higher.

    Only ids that are integers of one type sort in the same way in each range as in the whole input.
    """
    kinds = {tuple(column.type for column in block.keys) for block in blocks if block.runs}
    if len(kinds) != 1 or len(kind := kinds.pop()) != 1 or not pa.types.is_integer(kind[0]):
        return [blocks]
    pieces = []
    for block in (block for block in blocks if block.runs):  # its first transaction may have begun in the last one
        ids = to_numpy(block.keys[0])
        first = int(np.argmax(ids != ids[0]))
        pieces += [block.between(0, first), block.between(first, block.runs)] if first else [block]
    lowest, highest = ([extreme(to_numpy(piece.keys[0])) for piece in pieces] for extreme in (np.min, np.max))
    may_end = np.maximum.accumulate(highest[:-1]) < np.minimum.accumulate(lowest[:0:-1])[::-1]
    ranges, lines = [pieces[:1]], len(pieces[0])
    for piece, after_an_end in zip(pieces[1:], may_end, strict=True):
        if after_an_end and lines >= size:
            ranges.append([])
            lines = 0
        ranges[-1].append(piece)
        lines += len(piece)
    return ranges
