"""Storing blocks of lines in scratch space. A stored block is a chunk, of which the driver keeps only statistics."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.input.lines.block import Lines
from huodist.input.lines.survey import Place
from huodist.input.parse.cells import TEXT
from huodist.input.spill.keys import edges, type_examples
from huodist.input.spill.read_space import ReadSpace
from huodist.model.arrays import narrowed, offsets_of, short_offsets, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.storage.scratch import Stored

_SAMPLES = 256  # keys that are sampled for each range, so that the sizes of the ranges differ by about 6%


class KeyStats(Frozen):
    """What the driver needs of a block's keys in order to choose the ranges. A tuple has an array for each column."""

    size: int  # its lines, and its empty baskets
    rows: int  # of the source that were read to make it
    segments: pa.Array | None  # the lowest and the highest, and then those of the sample
    edges: tuple[pa.Array, ...]  # the lowest and the highest, or empty if the order of the ids is not yet known
    sample: tuple[pa.Array, ...]
    examples: tuple[pa.Array, ...]  # see `type_examples`

    @classmethod
    def of(cls, block: Lines, range_lines: int) -> "KeyStats":
        size = max(len(block), block.runs)
        count = min(-(-size * _SAMPLES // range_lines), block.runs)
        runs = np.random.default_rng(size).integers(0, block.runs or 1, count)
        segments = None
        if "per" in block.ids and count:
            ids = block.ids["per"]
            order = to_arrow(np.roll(to_numpy(pc.sort_indices(ids)), ids.null_count))  # null first, as its code is -1
            segments = pa.concat_arrays(
                [ids.take(part) for part in (order[:1], order[-1:], to_arrow(block.tags["per"][runs]))]
            )
        sample = tuple(column.take(to_arrow(runs)) for column in block.keys)
        return cls(
            size, block.rows, segments, tuple(map(edges, block.keys)), sample, tuple(map(type_examples, block.keys))
        )


class Chunk(Frozen):
    """A stored block."""

    name: str  # of its file, which it can share with its neighbours
    stored: Stored
    stats: KeyStats


def store(blocks: Iterable[Lines], space: ReadSpace, place: Place) -> list[Chunk]:
    """Store the blocks in one file, with only one of them in memory at a time."""
    name, all_stats = "lines/" + "-".join(map(str, place)), []

    def noted(block: Lines) -> Lines:
        all_stats.append(KeyStats.of(block, space.range_lines))
        return packed(block)

    sections = space.scratch.put_each(space.name(name), map(noted, blocks))
    return [Chunk(name, *pair) for pair in zip(sections, all_stats, strict=True)]


def packed(block: Lines) -> Lines:
    """The block in fewer bytes, for storing. `starts` then holds the lengths of the runs."""
    keys = (
        column.cast(pa.string()) if column.type == TEXT and column.nbytes < 2**31 else column for column in block.keys
    )
    return replace(block, starts=narrowed(np.diff(block.starts)), keys=tuple(keys))


def unpacked(block: Lines) -> Lines:
    keys = (column.cast(TEXT) if column.type == pa.string() else column for column in block.keys)
    return replace(block, starts=short_offsets(offsets_of(block.starts)), keys=tuple(keys))
