"""A list of items that a user gives in a file or in Python, such as those in stock."""

from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.database.lookup import as_texts
from huodist.errors import InputError
from huodist.input.cells.arrow import decoded
from huodist.input.columns import folded
from huodist.input.options import Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.choice import open_sources
from huodist.model.arrays import Flags, flags, is_number, is_text, strings
from huodist.model.frozen import Frozen
from huodist.runtime.storage.location import locate

_SHAPES = "Give a .txt file with an id or a name on each line, or a table with a column of them."


class ItemList(Frozen):
    """The items of `--only`, by id or by name. Which column of a table has them shows once the items are known."""

    columns: tuple[tuple[str, pa.Array], ...]  # each with its name. The header of a text file is its first cell.
    sources: tuple[str, ...] = ()

    @staticmethod
    def of(given: Any) -> "ItemList":
        """Make the list from a path, a data frame, or the items themselves."""
        if not (isinstance(given, str | PathLike) or hasattr(given, "columns")):
            return ItemList((("", strings(as_texts(given.to_pylist() if hasattr(given, "to_pylist") else given))),))
        if isinstance(given, str | PathLike) and str(given).lower().endswith(".txt"):  # a name can hold a comma
            location = locate(given)
            try:
                lines = location.read().decode("utf-8-sig").splitlines()
            except UnicodeDecodeError:
                raise InputError(f"--only {location} is not UTF-8 text. Save it as UTF-8.") from None
            return ItemList((("", strings(lines)),), (str(location),))
        options = Options(format="lines", no_header=True)
        sources, paths = open_sources(given, options, threads=1)
        cells: dict[str, list[pa.Array]] = {}
        for block in (block for source in sources for block in source.blocks(ReadPlan(options))):
            for name, column in block().columns.items():
                if is_text((column := decoded(column)).type) or is_number(column.type):
                    cells.setdefault(name, []).append(column.cast(pa.string()))
        return ItemList(tuple((name, pa.concat_arrays(parts)) for name, parts in cells.items()), tuple(paths))

    def flags(self, ids: pa.Array, names: pa.Array | None) -> Flags:
        """By item: whether it is listed. What is listed and is no item is ignored."""
        headed = [each for each in self.columns if "item" in map(folded, [each[0], *each[1][:1].drop_null().tolist()])]
        found = sorted((_listed(cells, ids, names) for _, cells in headed or self.columns), key=np.sum, reverse=True)
        if not (len(ids) and any(len(cells) for _, cells in self.columns)):
            return np.zeros(len(ids), np.bool_)
        if not found[0].any():
            raise InputError(f"--only lists none of the items, such as {ids[0].as_py()!r:.60}. {_SHAPES}")
        if any(2 * other.sum() > found[0].sum() and (other & ~found[0]).any() for other in found[1:]):
            raise InputError("Two columns of --only could hold the items. Give the right one the header `item`.")
        return found[0]


def _listed(cells: pa.Array, ids: pa.Array, names: pa.Array | None) -> Flags:
    """Flag the listed items. A cell that is an id stands for that item alone, and any other for all with that name."""
    cells, ids = pc.utf8_trim_whitespace(cells.drop_null()), ids.cast(pa.string())
    others = pc.utf8_lower(cells.filter(pc.invert(pc.is_in(cells, ids))))
    labels = pc.utf8_lower(pc.utf8_trim_whitespace(ids if names is None else names.cast(pa.string())))
    return flags(pc.is_in(ids, cells)) | flags(pc.is_in(labels, others))
