"""What lines are grouped with: the codes of their ids, the transaction of each, and their layout by transaction."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa

from huodist._kernels.input import decimals, grouping
from huodist._kernels.input.numbering import look_up
from huodist._kernels.input.repeats import mix_in
from huodist._kernels.input.returns import text_keys
from huodist.errors import InputError
from huodist.input.cells.arrow import BLOCK_ROWS, TEXT, distinct, rank, shown, split, text_buffers
from huodist.input.cells.ids import unify
from huodist.input.columns import Layout
from huodist.input.lines.block import NO_TIME, IdPairs, Lines, Packed, Survey
from huodist.input.lines.focus import partly_in_focus
from huodist.model.arrays import Codes, Counts, Flags, Floats, is_text, offsets_of, short_offsets, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.spelling import flat_ids

# ----------------------------------------------------------------------------------------------------------------------
# Small tables, as dataclasses whose fields are columns of equal length.


class ArrayTable(Frozen):
    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*((pa.concat_arrays if isinstance(it[0], pa.Array) else np.concatenate)(it) for it in columns))

    def __getitem__(self, rows: Counts) -> Self:
        columns = (getattr(self, field.name) for field in fields(self))
        return type(self)(*(it.take(to_arrow(rows)) if isinstance(it, pa.Array) else it[rows] for it in columns))


# ----------------------------------------------------------------------------------------------------------------------
# The codes of the items, segments, customers and files, which are settled before any line is grouped.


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
        tags = {tag: Dictionary.of(survey.ids.get(tag, []), layout.columns[tag]) for tag in layout.coded}
        if sum(map(len, files := survey.ids.get("file", []))) > 1:
            tags["file"] = Dictionary.of(files, "of files")
        pairs = survey.pairs.get("product")
        if not pairs or not (survey.has_returns or survey.has_unlisted):
            return cls(items, tags, None, partly)
        products = Dictionary.of([distinct(*alike).values for alike in _by_type(pairs)], layout.columns["item"])
        articles = Articles(products, np.empty(0, np.int64))
        sides = items.codes([part.left for part in pairs]), products.codes([part.right for part in pairs])
        keys = to_numpy(rank(to_arrow(articles.key_of(*map(np.concatenate, sides))))[0])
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
            tags |= {tag: cells for tag, cells in block.tags.items() if tag.startswith(("time", "aside", "branch"))}
            coded.append(replace(block, tags=tags, ids={}, item_codes=items[at]))
        return coded


def _by_type(pairs: Sequence[IdPairs]) -> list[list[pa.Array]]:
    kinds = dict.fromkeys(part.right.type for part in pairs)
    return [[part.right for part in pairs if part.right.type == kind] for kind in kinds]


# ----------------------------------------------------------------------------------------------------------------------
# Which transaction each run of lines belongs to.


class TransactionIndex(Frozen):
    """Transactions, ascending by segment and id.

    The lines of a basket that are set aside make transactions of their own, one for each customer and branch.
    """

    runs: list[Codes]  # for each block, the transaction of each run
    ids: pa.Array
    segments: Codes | None
    lengths: Codes  # each transaction's number of lines
    aside: Flags | None = None  # None if no transaction is set aside

    @classmethod
    def of(
        cls, blocks: Sequence[Lines], names: Sequence[str], id_examples: Sequence[Sequence[pa.Array]]
    ) -> "TransactionIndex":
        """Number the transactions of the blocks. `names` are the columns of their ids.

        `id_examples` has, by column, a few ids of other ranges, so that the ids get the type that they have everywhere.
        """
        sizes = [block.runs for block in blocks]
        columns = [
            unify([block.keys[at] for block in blocks], name, id_examples[at] if id_examples else ())
            for at, name in enumerate(names or ["of row numbers"])
        ]
        segment = [rank(*(to_arrow(block.tags["per"]) for block in blocks))] if "per" in blocks[0].tags else []
        (distinct, runs), *others = segment + columns
        parts = [to_arrow(np.arange(len(distinct), dtype=np.int32))] if others else []
        for ids, codes in others:  # each further column splits the transactions so far
            distinct, runs = rank(to_arrow(runs * np.int64(len(ids)) + codes))
            before, own = np.divmod(to_numpy(distinct), max(len(ids), 1))
            parts = [*(part.take(to_arrow(before)) for part in parts), to_arrow(own)]
        fields = [ids.take(part) for (ids, _), part in zip(segment + columns, parts, strict=False)] or [distinct]
        segments = to_numpy(fields.pop(0)) if segment else None
        ids = fields[0] if len(fields) == 1 else pa.StructArray.from_arrays(fields, names=names)
        aside = None
        if any(block.tags["aside"].any() for block in blocks if "aside" in block.tags):
            kinds = np.concatenate([it.tags["aside"] * (it.tags.get("customer", 0) + np.int64(2)) for it in blocks])
            for cells in zip(*(block.branches for block in blocks), strict=True):  # the kind of chosen runs stays 0
                kinds = (kinds > 0) * (rank(to_arrow(kinds << 32 | np.concatenate(cells)))[1] + np.int64(1))
            width = int(kinds.max()) + 1
            distinct, runs = rank(to_arrow(runs * np.int64(width) + kinds))
            baskets, kinds = np.divmod(to_numpy(distinct), width)
            ids, segments, aside = (
                ids.take(to_arrow(baskets)),
                None if segments is None else segments[baskets],
                kinds > 0,
            )
        owners = cls(split(runs, sizes), ids, segments, np.zeros(len(ids), np.int32), aside)
        for block, own in zip(blocks, owners.runs, strict=True):
            grouping.count_lines(block.starts, own, owners.lengths)
        return owners

    def empty_baskets(self) -> Flags:
        """The transactions that were given with no line."""
        given = np.zeros(len(self.ids), np.bool_)
        for runs in () if self.lengths.all() else self.runs:
            given[runs] = True
        return given & (self.lengths == 0)

    def customers(self, blocks: Sequence[Lines], customer_ids: pa.Array) -> Codes:
        """The customer of each transaction, or -1. A transaction with two customers is an error."""
        customers = np.full(len(self.ids), -1, np.int32)
        for block, runs in zip(blocks, self.runs, strict=True):
            if (run := grouping.agree(runs, block.tags["customer"], customers)) >= 0:
                first, second = sorted([customers[runs[run]], block.tags["customer"][run]])
                raise InputError(
                    f"Transaction {shown(flat_ids(self.ids), runs[run])} has lines of two customers, "
                    f"{shown(customer_ids, first)} and {shown(customer_ids, second)}, so its id stands for several "
                    "baskets. Name the column that tells them apart, such as the till, the store or the customer, "
                    "with a second --transaction."
                )
        return customers

    def within(self, blocks: Sequence[Lines]) -> Codes:
        """The lowest code of --within among each transaction's lines, or -1 if they have none."""
        lowest = np.full(len(self.ids), -1, np.int32)
        for block, runs in zip(blocks, self.runs, strict=True):  # without a sign, -1 is above every code
            np.minimum.at(lowest.view(np.uint32), runs, block.tags["within"].view(np.uint32))
        return lowest

    def times(self, blocks: Sequence[Lines]) -> Counts:
        """The earliest time among each transaction's lines."""
        # Subtracting 1 wraps around, so that a missing time is later than any other.
        before = np.full(len(self.ids), NO_TIME) - 1
        for block, runs in zip(blocks, self.runs, strict=True):
            np.minimum.at(before, runs, block.tags["time"] - 1)
        return before + 1

    def branches(self, blocks: Sequence[Lines]) -> np.ndarray:
        """A row for each of the blocks' `branches`, with each transaction's value in it."""
        branches = np.zeros((len(blocks[0].branches), len(self.ids)), np.int32)
        for block, runs in zip(blocks, self.runs, strict=True):
            for row, cells in zip(branches, block.branches, strict=True):
                np.maximum.at(row, runs, cells)
        return branches

    def files(self, blocks: Sequence[Lines]) -> tuple[Codes, bool]:
        """The first file of each transaction, and whether any has lines in another."""
        files = np.full(len(self.ids), -1, np.int32)
        others = [grouping.agree(runs, it.tags["file"], files) for it, runs in zip(blocks, self.runs, strict=True)]
        return files, max(others) >= 0


def id_hashes(ids: pa.Array) -> np.ndarray:
    """A hash of each transaction's id, by which the driver finds the parts of a basket that are in several ranges."""
    hashes = np.zeros(len(ids), np.uint64)
    for column in () if not len(ids) else ids.flatten() if pa.types.is_struct(ids.type) else [ids]:
        if pa.types.is_integer(column.type):
            mix_in(hashes, to_numpy(column).astype(np.int64))
        else:
            texts = column.view(TEXT) if column.type == pa.large_binary() else column.cast(TEXT)
            mix_in(hashes, text_keys(*text_buffers(texts)).view(np.int64))
    return hashes


# ----------------------------------------------------------------------------------------------------------------------
# Lines that are laid out by transaction, and then summed in place.

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]  # on the driver's threads, or within a task
_ARRAYS = ("items", "values", "quantities", "files")


class DecimalPlaces(Frozen):
    """The decimal places whose units the amounts are counted in, or None if they stay floats."""

    values: int | None
    quantities: int | None

    @property
    def exact(self) -> bool:
        return self.values is not None and self.quantities is not None

    @property
    def unit(self) -> float:
        return 10.0 ** (self.values or 0)


class Entries(Frozen):
    """Lines or entries, laid out by transaction. Transaction `t` has those from `offsets[t]` to `offsets[t + 1]`.

    An array that isn't needed is empty.
    """

    offsets: Counts
    items: Codes  # -1 for a line with no item
    values: Floats
    quantities: Floats
    files: Codes

    @classmethod
    def of(
        cls,
        blocks: list[Lines],
        runs: list[Codes],
        lengths: Codes,
        places: DecimalPlaces,
        wanted: Sequence[str],
        each: Mapper,
    ) -> "Entries":
        """Lay the lines out by transaction, in their order. `blocks` and `runs` are emptied, to free them early."""
        offsets = offsets_of(lengths)
        items, values, quantities, files = (int(offsets[-1]) * (name in wanted) for name in _ARRAYS)
        entries = cls(
            offsets, np.empty(items, np.int32), np.empty(values), np.empty(quantities), np.empty(files, np.int32)
        )
        cursors = short_offsets(offsets)[:-1]
        for at in range(len(blocks)):
            grouping.place_runs(blocks[at].starts, runs[at], cursors)
        waiting = dict(enumerate(zip(blocks, runs, strict=True)))
        del blocks[:], runs[:], cursors
        each(lambda number: entries._spread(*waiting.pop(number), places), list(waiting))
        return entries

    def _spread(self, block: Lines, destinations: Codes, places: DecimalPlaces) -> None:
        assert block.item_codes is not None
        grouping.spread_items(block.starts, destinations, block.items, block.item_codes, self.items)
        _spread(block.starts, destinations, block.values, places.values, self.values)
        if len(self.quantities) and block.quantities:
            _spread(block.starts, destinations, block.quantities, places.quantities, self.quantities)
        if len(self.files):
            runs = np.repeat(np.arange(block.runs, dtype=np.int32), np.diff(block.starts))
            grouping.spread_items(block.starts, destinations, runs, block.tags["file"], self.files)

    def stretches(self) -> Iterator[slice]:
        """Cut the transactions into slices with about a block of entries each, for the threads to share."""
        cuts = np.searchsorted(self.offsets, np.arange(BLOCK_ROWS, len(self.items), BLOCK_ROWS)).tolist()
        return (slice(*ends) for ends in pairwise(sorted({0, *cuts, len(self.offsets) - 1})))

    def of_transactions(self, rows: slice) -> "Entries":
        """The entries of these neighbouring transactions, with no copy."""
        offsets = self.offsets[rows.start : rows.stop + 1]
        return self._only(slice(offsets[0], offsets[-1]), offsets - offsets[0])

    def without(self, unwanted: Flags) -> "Entries":
        return self._only(~unwanted, self.offsets - offsets_of(unwanted)[self.offsets])

    def owners(self, positions: Counts) -> Counts:
        return np.searchsorted(self.offsets, positions, "right") - 1

    def summed(self, lengths: Codes, unlisted: Floats, exact: bool) -> "Entries":
        """Sum the lines of each item in each transaction, by ascending item. `lengths` gets the new lengths."""
        np.subtract(self.offsets[1:], self.offsets[:-1], out=lengths, casting="unsafe")
        if grouping.all_ascend(self.offsets, self.items):
            return self._only(slice(None), self.offsets[:0])
        longest = int(lengths.max(initial=0))
        summer = grouping.Summer(self.items, self.values, self.quantities, unlisted, exact, longest)
        summer.run(self.offsets, lengths)
        return self._only(slice(summer.end), self.offsets[:0])

    def gathered(self, parts: Iterable["Entries"], lengths: Codes) -> "Entries":
        """Move the summed stretches together, so that they lie end to end in the arrays that held the lines."""
        end = 0
        for part in parts:
            for name in ("items", "values", "quantities"):
                getattr(self, name)[end : end + len(part.items)] = getattr(part, name)  # free if it is in place
            end += len(part.items)
        offsets = self.offsets if end == len(self.items) else offsets_of(lengths)
        return replace(self._only(slice(end), offsets), files=np.empty(0, np.int32))

    def _only(self, chosen: slice | Flags, offsets: Counts) -> "Entries":
        arrays = (getattr(self, name) for name in _ARRAYS)
        return Entries(offsets, *(array[chosen] if len(array) else array for array in arrays))


def _spread(starts: Codes, destinations: Codes, amounts: Packed, places: int | None, out: Floats) -> None:
    if places is None:
        grouping.spread_amounts(starts, destinations, decimals.tidied(amounts.floats()), 0, out)
    else:
        unit = 10.0 ** (places - amounts.digits.places * amounts.is_whole)
        grouping.spread_amounts(starts, destinations, amounts.cells, unit, out)
