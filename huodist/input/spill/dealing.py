"""Sorting stored lines into ranges of whole transactions, and loading the lines of one range.

A chunk whose lines are in order lies in one or two ranges, whose tasks load it as it is. Other chunks are
sorted first: several are joined, and stored again as a file with a section for each range.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from huodist.input.group.catalogue import Codebook
from huodist.input.lines.block import Lines, Packed, positions_in
from huodist.input.spill.chunks import Chunk, packed, unpacked
from huodist.input.spill.keys import KeyType, Splitters
from huodist.model.arrays import Counts, narrowed, offsets_of, short_offsets, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.storage.scratch import Scratch, Sections, Stored


class RangePiece(Frozen):
    """A chunk, or a section of sorted chunks, that a task loads."""

    stored: Stored
    rows_before: int | None = None  # in the input, where rows are transactions and their numbers are their ids
    shared: bool = False  # whether it holds lines of another range too


class RangeSorter(Frozen):
    """All that a task needs in order to tell the range of any line."""

    codebook: Codebook
    key_types: tuple[KeyType, ...]
    splitters: Splitters

    @classmethod
    def of(
        cls,
        chunks: Sequence[Chunk],
        before: Sequence[int | None],
        names: Sequence[str],
        codebook: Codebook,
        count: int,
    ) -> tuple["RangeSorter", Counts]:
        """A sorter for at most `count` ranges, and the first and last range that each chunk can have lines in."""
        all_stats = [chunk.stats for chunk in chunks]
        key_types = [KeyType.of([it.examples[at] for it in all_stats], name) for at, name in enumerate(names)]
        key_types = key_types or [KeyType(pa.int64(), [], False)]
        sample, ends = [], []
        known = np.ones(len(chunks), np.bool_)  # whether a chunk's lowest and highest key can be relied on
        if segments := codebook.tags.get("per"):
            codes = segments.codes([it.segments for it in all_stats])
            sample.append(to_arrow(np.concatenate([own[2:] for own in codes])))
            ends.append(to_arrow(np.concatenate([own[:2] for own in codes])))
            known &= segments.keeps_order
        for at, key_type in enumerate(key_types):
            usable = [len(it.edges[at]) > 0 and key_type.keeps_order(it.edges[at].type) for it in all_stats]
            known &= usable
            edges = [
                it.edges[at] if good else pa.repeat(it.sample[at][0], 2)
                for it, good in zip(all_stats, usable, strict=True)
            ]
            sample.append(_keys([it.sample[at] for it in all_stats], before, key_type))
            ends.append(_keys(edges, before, key_type))
        sizes, counts = np.array([(it.size, len(it.sample[0])) for it in all_stats]).T
        splitters = Splitters.of(sample, np.repeat(sizes / counts, counts), count)
        spans = splitters.ranges_of(ends).reshape(-1, 2)
        spans[~known] = 0, len(splitters) - 1
        return cls(codebook, tuple(key_types), splitters), spans

    def sort(self, pieces: Sequence[RangePiece], scratch: Scratch, name: str) -> tuple[Sections, Counts]:
        """Store the lines again in sections. Gives those, and for each its range and its number of lines."""
        lines = self._joined(self._loaded(pieces))
        ranges = self._ranges_of(lines).astype(np.min_scalar_type(len(self.splitters)))
        lines = lines.take(np.argsort(ranges, kind="stable"))
        runs = np.bincount(ranges)
        found = np.flatnonzero(runs)
        cuts = offsets_of(runs[found])
        sections: Iterator[Lines] = (packed(lines.between(*ends)) for ends in pairwise(cuts.tolist()))
        return scratch.put_each(name, sections), np.column_stack([found, np.diff(lines.starts[cuts])])

    def lines_of(self, number: int, pieces: Sequence[RangePiece]) -> list[Lines]:
        blocks = self._loaded(pieces)
        for at in (at for at, piece in enumerate(pieces) if piece.shared):
            runs = np.flatnonzero(self._ranges_of(blocks[at]) == number)
            together = len(runs) and runs[-1] - runs[0] < len(runs)
            blocks[at] = blocks[at].between(runs[0], runs[-1] + 1) if together else blocks[at].take(runs)
        return blocks

    def _loaded(self, pieces: Sequence[RangePiece]) -> list[Lines]:
        """The blocks with the codes and types of the whole input. Sections got those when they were sorted."""
        blocks = [unpacked(piece.stored.load()) for piece in pieces]
        raw = [at for at, block in enumerate(blocks) if block.ids]
        for at, block in zip(raw, self.codebook.coded([blocks[at] for at in raw]), strict=True):
            block = block if (before := pieces[at].rows_before) is None else block.after(before)
            blocks[at] = replace(block, keys=tuple(map(KeyType.converted, self.key_types, block.keys)))
        codes = np.arange(-1, self.codebook.entry_codes, dtype=np.int32)
        return [block if block.item_codes is not None else _widened(block, codes) for block in blocks]

    def _ranges_of(self, lines: Lines) -> Counts:
        segments = [to_arrow(lines.tags["per"].astype(np.int32))] if "per" in lines.tags else []
        return self.splitters.ranges_of([*segments, *map(KeyType.sortable, self.key_types, lines.keys)])

    def _joined(self, blocks: list[Lines]) -> Lines:
        """The blocks as one. Its items are their codes plus 1, so that 0 can stand for no item."""
        count = self.codebook.entry_codes + 1
        tables = (positions_in(count, block.item_codes + 1) for block in blocks if block.item_codes is not None)
        quantities = [block.quantities for block in blocks if block.quantities]
        return Lines(
            short_offsets(offsets_of(np.concatenate([np.diff(block.starts) for block in blocks]))),
            tuple(map(pa.concat_arrays, zip(*(block.keys for block in blocks), strict=True))),
            {tag: narrowed(np.concatenate([block.tags[tag] for block in blocks])) for tag in blocks[0].tags},
            np.concatenate([table[block.items] for table, block in zip(tables, blocks, strict=True)]),
            Packed.join([block.values for block in blocks]),
            Packed.join(quantities) if quantities else None,
            {},
        )


def _keys(parts: Sequence[pa.Array], before: Sequence[int | None], key_type: KeyType) -> pa.Array:
    """Some keys of each chunk as one array that can be sorted. Row numbers count through all the chunks."""
    if before[0] is None:
        return key_type.sortable(pa.concat_arrays([key_type.converted(part) for part in parts]))
    return to_arrow(
        np.concatenate([to_numpy(part) + np.int64(rows or 0) + 1 for part, rows in zip(parts, before, strict=True)])
    )


def _widened(section: Lines, item_codes: np.ndarray) -> Lines:
    """A section with its tags in the types that the kernels take, after they were narrowed for storing."""
    tags = {
        tag: cells.astype(np.int64 if tag == "time" else np.int32, copy=False) for tag, cells in section.tags.items()
    }
    return replace(section, tags=tags, item_codes=item_codes)
