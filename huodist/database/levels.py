"""Levels: the items that `--hierarchy` and `--bulk` add to those of the lines, and their entries in the baskets.

The items form a forest. A product stands under its value in the narrowest column that has one, that value under the
next, and the bulk items of a product under the product. A basket has an entry for every item that it holds, at any
level, so each search and each measure finds them as it finds products.
"""

from collections import Counter
from dataclasses import field, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.input.grouping import Summer
from huodist.database.items import BULK, PRODUCT, ItemTable
from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.arrays import Codes, Counts, Flags, offsets_of, present, strings, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.runtime.runner import Runner

_PHASE = "levels"
_PIECE_ENTRIES = 2**16

# ----------------------------------------------------------------------------------------------------------------------
# Adding the items of the levels to the table of items.


class Levels(Frozen, eq=False):
    """What the input says of its products. Each array has a cell for each product."""

    hierarchy: dict[str, pa.DictionaryArray]  # by column, from narrow to broad
    across: pa.DictionaryArray | None
    bulk: tuple[int, ...]  # ascending
    reached: Counts  # how many of the numbers in `bulk` the product's units reach in some basket


class _Added(Frozen, eq=False):
    """The items that the levels add. They are numbered after the products, until all items are sorted by id."""

    ids: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    heights: list[int] = field(default_factory=list)
    # The cell that each item of the hierarchy was made from. Those items come first.
    values: list[str] = field(default_factory=list)

    def add(self, item_id: str, name: str, parent: int, height: int) -> None:
        self.ids.append(item_id)
        self.names.append(name)
        self.parents.append(parent)
        self.heights.append(height)


def with_levels(data: Transactions, levels: Levels, runner: Runner) -> Transactions:
    """The transactions with the items of the levels added, and with the extents that say which items conflict.

    In `data`, an entry's code is its product's code times `len(levels.bulk) + 1`, plus how many of the numbers in
    `bulk` its units reach.
    """
    _check_order(levels.hierarchy)
    products, added = data.items, _Added()
    in_focus = np.ones(len(products), np.bool_)
    in_focus[data.out_of_focus] = False
    parents = _add_hierarchy(added, levels.hierarchy, in_focus)
    narrowest = _add_bulk(added, products, levels.bulk, levels.reached * in_focus)
    items = _table(products, added, parents, levels)
    if not added.ids and not levels.bulk:
        return replace(data, items=items)

    order = to_numpy(pc.sort_indices(items.ids)).astype(np.int64) if added.ids else np.arange(len(items))
    codes = np.append(np.argsort(order), -1).astype(np.int32)
    items = replace(items, columns=items.columns | {"parent": to_arrow(codes[items.parents])}).take(order)
    if len(twice := pc.indices_nonzero(pc.equal(items.ids[1:], items.ids[:-1]))):
        clash = items.ids[twice[0].as_py()].as_py()
        raise InputError(f"--hierarchy or --bulk would add the item {clash!r}, and an item has that id. Rename it.")
    origin = replace(data.origin, renamed={int(codes[code]): names for code, names in data.origin.renamed.items()})
    step = _Expansion(items.lineage[codes[narrowest.ravel()]], items.heights == PRODUCT, data.decimals is not None)
    return replace(data, items=items, origin=origin).through(_PHASE, step, runner)


def _check_order(hierarchy: dict[str, pa.DictionaryArray]) -> None:
    """Refuse a hierarchy in the wrong order.

    A column is plainly narrower than the one before it if it has many more values, and most of them occur under only
    one value of that column.
    """
    for (first, ones), (second, others) in pairwise((name, _codes(cells)) for name, cells in hierarchy.items()):
        both = (ones >= 0) & (others >= 0)
        narrow, broad, pairs = (len(np.unique(codes[both])) for codes in (ones, others, ones << 32 | others))
        if narrow > 1 and broad >= 2 * narrow and pairs < 1.5 * broad:
            raise InputError(
                f"--hierarchy goes from narrow to broad, and {second} divides the {narrow:,} values of {first} "
                f"into {broad:,}. Name {second} first."
            )


def _add_hierarchy(added: _Added, hierarchy: dict[str, pa.DictionaryArray], in_focus: Flags) -> Counts:
    """Add the values of the columns, from the broadest on, and give each product's parent or -1.

    A value that occurs under several parents is an item under each, and the parent is then a part of its id.
    """
    parents, labels = np.full(len(in_focus), -1), dict[int, str]()
    for height, (column, cells) in reversed(list(enumerate(hierarchy.items(), 1))):
        codes, count = _codes(cells), len(in_focus) + len(added.ids)
        placed = np.flatnonzero(in_focus & (codes >= 0))
        pairs = codes[placed] * (count + 1) + parents[placed]
        _, firsts, numbers = np.unique(pairs, return_index=True, return_inverse=True)
        examples = placed[firsts]
        values = cells.take(to_arrow(examples)).to_pylist()
        uses = Counter(values)
        for code, (value, parent) in enumerate(zip(values, parents[examples].tolist(), strict=True), count):
            # A parent beyond the next column is named with its column, since the two columns can share a value.
            skips = parent >= 0 and added.heights[parent - len(in_focus)] > height + 1
            above = added.ids[parent - len(in_focus)] if skips else labels.get(parent)
            shown = value if above is None else f"{value} ({above})"
            labels[code] = value if uses[value] == 1 else shown
            added.add(f"{column}={labels[code]}", f"any {shown}", parent, height)
        added.values.extend(values)
        parents[placed] = count + numbers
    return parents


def _codes(cells: pa.DictionaryArray) -> Counts:
    """A number for each distinct value, and -1 for null."""
    return np.where(present(cells), to_numpy(cells.indices), np.int64(-1))


def _add_bulk(added: _Added, products: ItemTable, bulk: tuple[int, ...], reached: Counts) -> Counts:
    """Add the bulk items. Returns the narrowest item for each product and each count of `bulk` numbers reached."""
    narrowest = np.repeat(np.arange(len(products))[:, None], len(bulk) + 1, axis=1)
    for tier, units in enumerate(bulk, 1):
        codes = np.flatnonzero(reached >= tier)
        ids, names = (_texts(cells).take(to_arrow(codes)).to_pylist() for cells in (products.ids, products.labels))
        parents = narrowest[codes, tier].tolist()
        narrowest[codes, tier:] = len(products) + len(added.ids) + np.arange(len(codes))[:, None]
        for item_id, name, parent in zip(ids, names, parents, strict=True):
            added.add(f"{item_id}×{units}+", f"{name} ×{units}+", parent, BULK)
    return narrowest


def _table(products: ItemTable, added: _Added, parents: Counts, levels: Levels) -> ItemTable:
    """The table of the products and then the added items. An added item meets a condition if all its products do."""
    count = len(products)
    numbers = {"parent": np.append(parents, added.parents), "height": np.append(np.zeros(count), added.heights)}
    ids = pa.concat_arrays([_texts(products.ids), strings(added.ids)]) if added.ids else products.ids
    items = ItemTable(ids, {name: to_arrow(cells.astype(np.int32)) for name, cells in numbers.items()})

    # Each item is paired with the products that it covers. A bulk item covers the one that it stands under.
    lineage, bulk = items.lineage, np.flatnonzero(items.heights == BULK)
    covered, steps = np.nonzero(lineage[:count] >= 0)
    covering: Counts = np.append(lineage[covered, steps], bulk)
    covered = np.append(covered, np.where(lineage[bulk] < count, lineage[bulk], -1).max(axis=1))

    def lowest(by_product: np.ndarray) -> Codes:
        found = np.full(len(items), np.iinfo(np.int32).max, np.int32)
        np.minimum.at(found, covering, by_product[covered].astype(np.int32))
        return found

    def groups(cells: pa.DictionaryArray | None) -> Codes:
        """A number for the value that all an item's products have. An item without one gets a number of its own."""
        codes = np.full(count, -1) if cells is None else _codes(cells)
        shared = (lowest(codes) >= 0) & (lowest(codes) == -lowest(-codes))
        return np.where(shared, lowest(codes), -1 - np.arange(len(items), dtype=np.int32))

    # Sorted by their lines of ancestors, the products under any item are neighbours.
    ancestors = np.full((len(levels.hierarchy) + 1, count), -1)
    ancestors[np.maximum(items.heights[covering], 0), covered] = np.where(items.heights[covering] > 0, covering, -1)
    places = np.argsort(np.lexsort(ancestors))
    extents = {"first": lowest(places), "end": 1 - lowest(-places), "group": groups(levels.across)}
    extents["narrowest group"] = groups(next(iter(levels.hierarchy.values()), None))
    columns = {name: to_arrow(cells) for name, cells in extents.items()}
    columns["value"] = strings(added.values).take(to_arrow(np.arange(len(items)) - count, items.heights > PRODUCT))
    items = replace(items, columns=items.columns | columns)
    meeting = {flag: lowest(to_numpy(meets)) > 0 for flag, meets in products.columns.items() if flag.startswith("--")}
    if products.names is not None or len(levels.hierarchy) > 1:  # a type is shown with its category
        items = items.with_names(pa.concat_arrays([_texts(products.labels), strings(added.names)]))
    return items.with_conditions(meeting)


def across_narrowest(data: Transactions, column: str) -> Transactions:
    """The transactions as if they were read with --across, for the narrowest column of their hierarchy."""
    items = replace(data.items, columns=data.items.columns | {"group": data.items.columns["narrowest group"]})
    return replace(data, items=items, origin=replace(data.origin, chosen=data.origin.chosen | {"across": [column]}))


def _texts(cells: pa.Array) -> pa.Array:
    return cells.cast(pa.string())


# ----------------------------------------------------------------------------------------------------------------------
# Adding the entries of the levels to the baskets.


class _Expansion(Frozen, eq=False):
    """A step that adds each entry's value to its target items, and records the size and sums of the products alone."""

    targets: Codes  # for each code of an entry: a row of the items that it counts for, filled up with -1
    is_product: Flags  # by item
    exact: bool  # whether the values are whole numbers

    def __call__(self, partition: Partition) -> Partition:
        """Expand the partition a piece at a time, so that little memory is needed beside the result."""
        width, lengths, columns, end = self.targets.shape[1], [], [], 0
        items, values = np.empty(partition.entries * width, np.int32), np.empty(partition.entries * width)
        for piece in partition.cut(1 + partition.entries // _PIECE_ENTRIES):
            room = slice(end, end + piece.entries * width)
            items[room], values[room] = self.targets.take(piece.items, axis=0).ravel(), piece.values.repeat(width)
            longest = width * int(piece.lengths.max(initial=0))
            summer = Summer(items[room], values[room], np.empty(0), np.zeros(len(piece)), self.exact, longest)
            lengths.append(np.empty(len(piece), np.int32))
            summer.run(piece.offsets * width, lengths[-1])
            own, end = slice(end, end + summer.end), end + summer.end
            summed = Partition(offsets_of(lengths[-1]), items[own], values[own], piece.ids)
            columns.append(summed.counting_only(self.is_product[summed.items]).columns)
        added = {name: np.concatenate([each[name] for each in columns]) for name in columns[0]}
        expanded = partition.rebuilt(slice(None), offsets_of(np.concatenate(lengths)), items[:end], values[:end])
        return replace(expanded, columns=partition.columns | added)


def summed_again(data: Transactions, runner: Runner) -> Transactions:
    """The transactions with the levels worked out anew, after a step has changed or dropped entries of products."""
    if data.items.depth == 1:
        return data
    heights, targets = data.items.heights, data.items.lineage.copy()
    targets[heights > PRODUCT] = targets[heights == BULK, 1:] = -1
    return data.through(_PHASE, _Expansion(targets, heights == PRODUCT, data.decimals is not None), runner)
