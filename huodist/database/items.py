"""The table of a database's items."""

from dataclasses import field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from huodist.errors import InputError
from huodist.model.arrays import Codes, Counts, Flags, to_arrow, to_numpy
from huodist.model.frozen import Frozen

# The heights of items. A value of the first column of --hierarchy has 1, one of the second has 2, and so on.
BULK, PRODUCT = -1, 0

_EXTENTS = ("first", "end", "group")


class ItemTable(Frozen, eq=False):
    """A row for each item, in ascending order of id. An item's code is its position.

    `columns` has everything else that is known of the items, under the option that asked for it: "name" has their
    names, without nulls, and a flag such as "--focus" says which of them meet its conditions.
    With levels, `database/levels.py` adds the columns behind `parents`, `heights` and `extents`, and "value",
    which has the cell that each item of a hierarchy was made from.
    """

    ids: pa.Array
    columns: dict[str, pa.Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def names(self) -> pa.Array | None:
        return self.columns.get("name")

    @property
    def labels(self) -> pa.Array:
        """What a person calls each item: its name, or else its id."""
        return self.columns.get("name", self.ids)

    @property
    def parents(self) -> Codes:
        """For each item, the code of its parent, or -1."""
        return to_numpy(self.columns["parent"]) if "parent" in self.columns else np.full(len(self), -1, np.int32)

    @property
    def heights(self) -> Codes:
        """For each item: `PRODUCT` if the input's lines have it, `BULK`, or its column's number in --hierarchy."""
        return to_numpy(self.columns["height"]) if "height" in self.columns else np.full(len(self), PRODUCT, np.int32)

    @property
    def products(self) -> int:
        """The number of products: the items that come from the input's lines, and not from a level."""
        return int(np.count_nonzero(self.heights == PRODUCT))

    @cached_property
    def lineage(self) -> Codes:
        """A row for each item, with its own code and then those of the items over it. Rows are filled up with -1."""
        steps, parents = [np.arange(len(self), dtype=np.int32)], np.append(self.parents, np.int32(-1))
        while (above := parents[steps[-1]]).max(initial=-1) >= 0:
            steps.append(above)
        return np.column_stack(steps)

    @property
    def depth(self) -> int:
        """The most items that one line can count for."""
        return self.lineage.shape[1] if "parent" in self.columns else 1

    @cached_property
    def extents(self) -> Codes | None:
        """A row for each item that says which others it conflicts with, or None if there are no levels or --across.

        No pattern holds two items that conflict. The products are numbered so that an item covers those from the
        row's first number up to its second. Two items conflict if these ranges overlap, or if their third numbers,
        which stand for the values of --across, are equal.
        """
        if "group" not in self.columns:
            return None
        return np.column_stack([to_numpy(self.columns[name]) for name in _EXTENTS])

    @property
    def digest(self) -> str:
        """A hash of the whole table."""
        import hashlib

        digest = hashlib.sha256()
        for name, column in [("", self.ids), *sorted(self.columns.items())]:
            digest.update(f"{name} {column.type} {column.to_pylist()}".encode())
        return digest.hexdigest()

    def standing_for(self, products: Flags) -> Flags:
        """Flag the items that cover only the flagged products.

        These are the products themselves, their bulk items, and the levels that have no other product under them.
        """
        if self.extents is None:
            return products
        first, end, _ = self.extents.T
        others = np.sort(first[(self.heights == PRODUCT) & ~products])
        return others.searchsorted(first) == others.searchsorted(end)

    def refuse_levels(self, command: str) -> None:
        """Raise an error if the items were read with levels or --across, which this command can't use."""
        if self.extents is not None:
            raise InputError(
                f"{command} works on the products alone, so it takes no --hierarchy, --bulk or --across. "
                "Leave them out, or put one level in the place of the products with --level."
            )

    def with_names(self, names: pa.Array | None) -> "ItemTable":
        return self if names is None else replace(self, columns=self.columns | {"name": names})

    def with_conditions(self, meeting: dict[str, Flags]) -> "ItemTable":
        """The table with a column for each flag, which says whether each item meets that flag's conditions."""
        added = {flag: to_arrow(meets.view(np.uint8)) for flag, meets in meeting.items()}
        return replace(self, columns=self.columns | added)

    def failing(self, flag: str) -> list[int]:
        """The codes of the items that don't meet the flag's conditions. There are none if it was not given."""
        return np.flatnonzero(to_numpy(self.columns[flag]) == 0).tolist() if flag in self.columns else []

    def by_segment(self, pairs: Counts) -> "ItemTable":
        """The table of a `SegmentGroup`, with a row for each pair of a segment and an item. It has no ids.

        A pair is the segment's number in the group times `len(self)`, plus the item's code. The pairs ascend.
        """
        if self.extents is None:
            return ItemTable(pa.nulls(len(pairs)))
        codes = pairs % len(self)
        parents = np.where(self.parents[codes] < 0, -1, pairs.searchsorted(pairs - codes + self.parents[codes]))
        columns = {name: self.columns[name].take(to_arrow(codes)) for name in ("height", *_EXTENTS)}
        return ItemTable(pa.nulls(len(pairs)), columns | {"parent": to_arrow(parents.astype(np.int32))})

    def keep(self, kept: Flags) -> "ItemTable":
        """The table of only the flagged items, whose codes are numbered anew from 0."""
        return self.take(np.flatnonzero(kept))

    def take(self, codes: Counts) -> "ItemTable":
        """The rows of these items, in this order. The column of parents keeps the codes that it has."""
        rows = to_arrow(codes)
        return ItemTable(self.ids.take(rows), {name: column.take(rows) for name, column in self.columns.items()})


def conflict(extents: Codes, ones: np.ndarray | int, others: np.ndarray | int) -> Flags:
    """Whether the items with these codes conflict, pair by pair. `extents` is `ItemTable.extents`."""
    first, end, group = extents.T
    return (first[ones] < end[others]) & (first[others] < end[ones]) | (group[ones] == group[others])
