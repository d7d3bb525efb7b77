"""Cutting stored blocks into ranges, and loading the lines of one range.

A block of sorted lines lies in one or two ranges, whose tasks load it as it is. Other blocks are dealt
first: several are joined, and stored again as a section for each range.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from huodist.input.group.catalogue import Catalogue
from huodist.input.lines.block import Lines, Packed, positions_in
from huodist.input.spill.chunks import Chunk, packed, unpacked
from huodist.input.spill.keys import Form, Splitters
from huodist.model.arrays import Counts, narrowed, offsets_of, short_offsets, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.storage.scratch import Scratch, Sections, Stored


class StoredLines(Frozen):
    """Stored lines that a task loads."""

    stored: Stored
    rows_before: int | None = None  # where rows are transactions
    shared: bool = False  # with another range


class Dealer(Frozen):
    catalogue: Catalogue
    forms: tuple[Form, ...]
    splitters: Splitters

    @classmethod
    def of(
        cls,
        chunks: Sequence[Chunk],
        before: Sequence[int | None],
        names: Sequence[str],
        catalogue: Catalogue,
        count: int,
    ) -> tuple["Dealer", Counts]:
        """A dealer for at most so many ranges, and the first and the last that each chunk can have lines in."""
        outlines = [chunk.outline for chunk in chunks]
        forms = [Form.of([it.witnesses[at] for it in outlines], name) for at, name in enumerate(names)]
        forms = forms or [Form(pa.int64(), [], False)]
        sample, ends = [], []
        known = np.ones(len(chunks), np.bool_)  # whether a chunk's edges hold
        if segments := catalogue.tags.get("per"):
            codes = segments.codes([it.segments for it in outlines])
            sample.append(to_arrow(np.concatenate([own[2:] for own in codes])))
            ends.append(to_arrow(np.concatenate([own[:2] for own in codes])))
            known &= segments.keeps_order
        for at, form in enumerate(forms):
            usable = [len(it.edges[at]) > 0 and form.keeps_order(it.edges[at].type) for it in outlines]
            known &= usable
            edges = [
                it.edges[at] if good else pa.repeat(it.sample[at][0], 2)
                for it, good in zip(outlines, usable, strict=True)
            ]
            sample.append(_keys([it.sample[at] for it in outlines], before, form))
            ends.append(_keys(edges, before, form))
        sizes, counts = np.array([(it.size, len(it.sample[0])) for it in outlines]).T
        splitters = Splitters.of(sample, np.repeat(sizes / counts, counts), count)
        spans = splitters.ranges_of(ends).reshape(-1, 2)
        spans[~known] = 0, len(splitters) - 1
        return cls(catalogue, tuple(forms), splitters), spans

    def deal(self, pieces: Sequence[StoredLines], scratch: Scratch, name: str) -> tuple[Sections, Counts]:
        """The sections, and the range and the lines of each."""
        lines = self._joined(self._loaded(pieces))
        ranges = self._ranges_of(lines).astype(np.min_scalar_type(len(self.splitters)))
        lines = lines.take(np.argsort(ranges, kind="stable"))
        runs = np.bincount(ranges)
        found = np.flatnonzero(runs)
        cuts = offsets_of(runs[found])
        sections: Iterator[Lines] = (packed(lines.between(*ends)) for ends in pairwise(cuts.tolist()))
        return scratch.put_each(name, sections), np.column_stack([found, np.diff(lines.starts[cuts])])

    def lines_of(self, number: int, pieces: Sequence[StoredLines]) -> list[Lines]:
        blocks = self._loaded(pieces)
        for at in (at for at, piece in enumerate(pieces) if piece.shared):
            runs = np.flatnonzero(self._ranges_of(blocks[at]) == number)
            together = len(runs) and runs[-1] - runs[0] < len(runs)
            blocks[at] = blocks[at].between(runs[0], runs[-1] + 1) if together else blocks[at].take(runs)
        return blocks

    def _loaded(self, pieces: Sequence[StoredLines]) -> list[Lines]:
        """With the codes and the types of the whole input. A section has had them since it was dealt."""
        blocks = [unpacked(piece.stored.load()) for piece in pieces]
        raw = [at for at, block in enumerate(blocks) if block.ids]
        for at, block in zip(raw, self.catalogue.coded([blocks[at] for at in raw]), strict=True):
            block = block if (before := pieces[at].rows_before) is None else block.after(before)
            blocks[at] = replace(block, keys=tuple(map(Form.conformed, self.forms, block.keys)))
        codes = np.arange(-1, self.catalogue.entry_codes, dtype=np.int32)
        return [block if block.item_codes is not None else _widened(block, codes) for block in blocks]

    def _ranges_of(self, lines: Lines) -> Counts:
        segments = [to_arrow(lines.tags["per"].astype(np.int32))] if "per" in lines.tags else []
        return self.splitters.ranges_of([*segments, *map(Form.sortable, self.forms, lines.keys)])

    def _joined(self, blocks: list[Lines]) -> Lines:
        """One block, whose items are their codes plus 1."""
        count = self.catalogue.entry_codes + 1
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


def _keys(parts: Sequence[pa.Array], before: Sequence[int | None], form: Form) -> pa.Array:
    if before[0] is None:
        return form.sortable(pa.concat_arrays([form.conformed(part) for part in parts]))
    return to_arrow(
        np.concatenate([to_numpy(part) + np.int64(rows or 0) + 1 for part, rows in zip(parts, before, strict=True)])
    )


def _widened(section: Lines, item_codes: np.ndarray) -> Lines:
    tags = {
        tag: cells.astype(np.int64 if tag == "time" else np.int32, copy=False) for tag, cells in section.tags.items()
    }
    return replace(section, tags=tags, item_codes=item_codes)
