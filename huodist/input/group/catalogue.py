"""The codes of the items, segments, customers and files, which are settled before any line is grouped."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from huodist._kernels.group.numbering import look_up
from huodist.input.lines.block import Lines
from huodist.input.lines.focus import partly_in_focus
from huodist.input.lines.survey import IdPairs, Survey
from huodist.input.parse.ids import unify
from huodist.input.parse.ranking import distinct, split
from huodist.input.plan.layout import Layout
from huodist.model.arrays import Codes, Counts, Flags
from huodist.model.frozen import Frozen
from huodist.model.kinds import is_text


class Dictionary(Frozen):
    """The ids of one column, and the code of each way in which a file wrote one."""

    ids: pa.Array  # distinct and ascending
    written: tuple[tuple[pa.Array, Codes], ...]  # for each type that files have: its cells, and their codes

    @classmethod
    def of(cls, parts: Sequence[pa.Array], column: str) -> "Dictionary":
        ids, codes = unify(parts, column)
        return cls(ids, tuple(zip(parts, split(codes, [len(part) for part in parts]), strict=True)))

    @property
    def keeps_order(self) -> bool:
        """Whether the ids sort in the same order as the cells in which the files wrote them."""
        cells = [cells for cells, _ in self.written]
        return len(cells) == 1 and len(cells[0]) == len(self.ids) and is_text(cells[0].type) == is_text(self.ids.type)

    def codes(self, parts: Sequence[pa.Array]) -> list[Codes]:
        """The code of each cell of each part, or -1 for null."""
        found = [np.full(len(part), -1, np.int32) for part in parts]
        for cells, codes in self.written:
            alike = [at for at, part in enumerate(parts) if part.type == cells.type and part.null_count < len(part)]
            if alike:
                positions = distinct(cells, *(parts[at] for at in alike)).positions
                known, *others = split(positions, [len(cells), *(len(parts[at]) for at in alike)])
                table = np.empty_like(codes)
                table[known] = codes
                for at, own in zip(alike, others, strict=True):
                    look_up(own, 0, table, found[at])
        return found


class Articles(Frozen):
    """An article is a pair of a value of --level and a product. Entries hold articles until returns are matched."""

    products: Dictionary
    keys: Counts  # ascending, so that levels ascend too

    def key_of(self, levels: Codes, products: Codes) -> Counts:
        return (levels.astype(np.int64) + 1) * (len(self.products.ids) + 1) + (products + 1)

    def codes(self, levels: Codes, products: Codes) -> Codes:
        keys = self.key_of(levels, products)
        return np.where(keys > 0, np.searchsorted(self.keys, keys), -1).astype(np.int32)

    @property
    def levels(self) -> Codes:
        """By article: the code of its level, or -1."""
        return (self.keys // (len(self.products.ids) + 1) - 1).astype(np.int32)

    @property
    def product_codes(self) -> Codes:
        """By article: the code of its product. A level's lines with no product count as one more product."""
        products = self.keys % (len(self.products.ids) + 1) - 1
        return np.where(products < 0, len(self.products.ids) + 1 + self.levels, products).astype(np.int32)


class Codebook(Frozen):
    """The ids of the whole input. With it, any block's own ids become codes that all blocks share."""

    items: Dictionary
    tags: dict[str, Dictionary]
    articles: Articles | None
    partly_in_focus: Flags | None = None  # by item, under --focus

    @classmethod
    def of(cls, survey: Survey, layout: Layout) -> "Codebook":
        items = Dictionary.of(survey.ids.get("item", []), layout.mined)
        partly = partly_in_focus(survey.ids, items.codes, len(items.ids)) if layout.focus else None
        tags = {tag: Dictionary.of(survey.ids.get(tag, []), layout.columns[tag]) for tag in _coded_tags(layout)}
        if sum(map(len, files := survey.ids.get("file", []))) > 1:
            tags["file"] = Dictionary.of(files, "of files")
        pairs = survey.pairs.get("product")
        if not pairs or not (survey.has_returns or survey.has_unlisted):
            return cls(items, tags, None, partly)
        products = Dictionary.of([distinct(*alike).values for alike in _by_type(pairs)], layout.columns["item"])
        articles = Articles(products, np.empty(0, np.int64))
        sides = items.codes([part.left for part in pairs]), products.codes([part.right for part in pairs])
        keys = np.unique(articles.key_of(*map(np.concatenate, sides)))
        return cls(items, tags, replace(articles, keys=keys[keys > 0]), partly)

    @property
    def marks_focus(self) -> bool:
        """Whether the codes of entries are doubled, with 1 added for the failing lines of an item partly in focus."""
        return self.partly_in_focus is not None and bool(self.partly_in_focus.any())

    @property
    def entry_codes(self) -> int:
        """How many codes an entry can have."""
        return len(self.items.ids if self.articles is None else self.articles.keys) * (1 + self.marks_focus)

    @property
    def levels(self) -> Codes | None:
        """The item of each code of an entry, unless they are the same."""
        return self._by_entry(self.articles.levels if self.articles else None)

    @property
    def products(self) -> Codes | None:
        """The product of each code of an entry, unless they are the same."""
        return self._by_entry(self.articles.product_codes if self.articles else None)

    def _by_entry(self, codes: Codes | None) -> Codes | None:
        if not self.marks_focus:
            return codes
        return np.repeat(np.arange(len(self.items.ids), dtype=np.int32) if codes is None else codes, 2)

    def _marked(self, entries: Codes, items: Codes) -> Codes:
        """For each of a block's items, the code of its lines that meet --focus and then of those that fail."""
        assert self.partly_in_focus is not None
        if self.marks_focus:
            entries = np.where(entries < 0, entries, 2 * entries)
        return np.column_stack([entries, entries + np.append(self.partly_in_focus, False)[items]]).ravel()

    def ids_of(self, tag: str) -> pa.Array | None:
        return self.tags[tag].ids if tag in self.tags else None

    def coded(self, blocks: Sequence[Lines]) -> list[Lines]:
        """The blocks with the codes of the whole input, in the place of their own ids."""
        items = levels = self.items.codes([block.ids["item"] for block in blocks])
        if self.articles:
            products = self.articles.products.codes([block.ids["product"] for block in blocks])
            items = list(map(self.articles.codes, items, products))
        if self.partly_in_focus is not None:
            items = list(map(self._marked, items, levels))
        tables = {tag: known.codes([block.ids[tag] for block in blocks]) for tag, known in self.tags.items()}
        coded = []
        for at, block in enumerate(blocks):
            tags = {tag: table[at][block.tags[tag]] for tag, table in tables.items()}
            tags |= {tag: block.tags[tag] for tag in ("time", "aside") if tag in block.tags}
            coded.append(replace(block, tags=tags, ids={}, item_codes=items[at]))
        return coded


def _coded_tags(layout: Layout) -> list[str]:
    return [tag for tag in ("per", "customer") if tag in layout.columns]


def _by_type(pairs: Sequence[IdPairs]) -> list[list[pa.Array]]:
    kinds = dict.fromkeys(part.right.type for part in pairs)
    return [[part.right for part in pairs if part.right.type == kind] for kind in kinds]
