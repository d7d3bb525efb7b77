"""Blocks of lines in scratch space, and the little that the driver knows of each."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.input.lines.block import Lines
from huodist.input.lines.survey import Place
from huodist.input.parse.cells import TEXT
from huodist.input.spill.keys import edges, witnesses
from huodist.input.spill.read_space import Space
from huodist.model.arrays import narrowed, offsets_of, short_offsets, to_arrow
from huodist.model.frozen import Frozen
from huodist.storage.scratch import Stored

_SAMPLES = 256  # for each range, whose sizes then differ by about 6%


class Outline(Frozen):
    """Of the keys of a block. Each array but the first is in a tuple, by column of the id."""

    size: int  # its lines, and its empty baskets
    rows: int
    segments: pa.Array | None  # the lowest and the highest, and then those of the sample
    edges: tuple[pa.Array, ...]  # the lowest and the highest, or none if it can't be told
    sample: tuple[pa.Array, ...]
    witnesses: tuple[pa.Array, ...]

    @classmethod
    def of(cls, block: Lines, range_lines: int) -> "Outline":
        size = max(len(block), block.runs)
        count = min(-(-size * _SAMPLES // range_lines), block.runs)
        runs = np.random.default_rng(size).integers(0, block.runs or 1, count)
        segments = None
        if "per" in block.ids and count:
            ids = block.ids["per"]
            order = pc.sort_indices(ids)
            segments = pa.concat_arrays(
                [ids.take(part) for part in (order[:1], order[-1:], to_arrow(block.tags["per"][runs]))]
            )
        sample = tuple(column.take(to_arrow(runs)) for column in block.keys)
        return cls(size, block.rows, segments, tuple(map(edges, block.keys)), sample, tuple(map(witnesses, block.keys)))


class Chunk(Frozen):
    """A stored block."""

    name: str  # under which it is stored, with its neighbours
    stored: Stored
    outline: Outline


def store(blocks: Iterable[Lines], space: Space, place: Place) -> list[Chunk]:
    """In one file, with one block in memory at a time."""
    name, outlines = "lines/" + "-".join(map(str, place)), []

    def outlined(block: Lines) -> Lines:
        outlines.append(Outline.of(block, space.range_lines))
        return packed(block)

    sections = space.scratch.put_each(space.name(name), map(outlined, blocks))
    return [Chunk(name, *pair) for pair in zip(sections, outlines, strict=True)]


def packed(block: Lines) -> Lines:
    """In few bytes, with the lengths of its runs in the place of their starts."""
    keys = (
        column.cast(pa.string()) if column.type == TEXT and column.nbytes < 2**31 else column for column in block.keys
    )
    return replace(block, starts=narrowed(np.diff(block.starts)), keys=tuple(keys))


def unpacked(block: Lines) -> Lines:
    keys = (column.cast(TEXT) if column.type == pa.string() else column for column in block.keys)
    return replace(block, starts=short_offsets(offsets_of(block.starts)), keys=tuple(keys))
