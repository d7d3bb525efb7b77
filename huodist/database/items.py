"""The table of a database's items."""

from dataclasses import field, replace

import numpy as np
import pyarrow as pa

from huodist.model.arrays import Flags, to_arrow, to_numpy
from huodist.model.frozen import Frozen


class ItemTable(Frozen, eq=False):
    """A row for each item, in ascending order of id. An item's code is its position.

    `columns` has all else that is known of the items, under the option that asked for it: "name" has their
    names, without nulls, and a flag such as "--focus" says which of them meet its conditions.
    """

    ids: pa.Array
    columns: dict[str, pa.Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def names(self) -> pa.Array | None:
        return self.columns.get("name")

    @property
    def digest(self) -> str:
        """A hash of the whole table."""
        import hashlib

        digest = hashlib.sha256()
        for name, column in [("", self.ids), *sorted(self.columns.items())]:
            digest.update(f"{name} {column.type} {column.to_pylist()}".encode())
        return digest.hexdigest()

    def with_names(self, names: pa.Array | None) -> "ItemTable":
        return self if names is None else replace(self, columns=self.columns | {"name": names})

    def with_conditions(self, meeting: dict[str, Flags]) -> "ItemTable":
        """With a column for each flag, which says whether each item meets the flag's conditions."""
        added = {flag: to_arrow(meets.view(np.uint8)) for flag, meets in meeting.items()}
        return replace(self, columns=self.columns | added)

    def failing(self, flag: str) -> list[int]:
        """The codes of the items that don't meet the flag's conditions. There are none if it was not given."""
        return np.flatnonzero(to_numpy(self.columns[flag]) == 0).tolist() if flag in self.columns else []

    def keep(self, kept: Flags) -> "ItemTable":
        """Only these items, whose codes then close up."""
        rows = to_arrow(np.flatnonzero(kept))
        return ItemTable(self.ids.take(rows), {name: column.take(rows) for name, column in self.columns.items()})
