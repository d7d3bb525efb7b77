"""The rows of a result: from item codes and measures to Arrow columns, and back."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.common import ragged
from huodist.model.about import Kind
from huodist.model.arrays import (
    Codes,
    Counts,
    flags,
    is_list,
    is_text,
    offsets_of,
    short_offsets,
    strings,
    to_arrow,
    to_numpy,
)
from huodist.model.frozen import Frozen
from huodist.model.measures import MEASURES
from huodist.model.patterns import Patterns

# ----------------------------------------------------------------------------------------------------------------------
# From item codes and measures to the columns of a result.
#
# Lists of text stay dictionary-encoded on their way to a file, so that each distinct id or name is copied and escaped
# once for a batch. `decoded` gives the plain types that users see.

EMPTY_BASKET = "empty_basket"  # in a table of lines, it is 1 for a row that stands for a transaction with no item
EMPTY_BASKET_LINE = "# empty basket"  # the same in SPMF text, which can only have it as a comment
NAMES_OF = {"items": "names", "antecedent": "antecedent_names", "consequent": "consequent_names"}
NAMES_OF |= {"because": "because_names", "missing": "missing_names"}
LISTS = (*NAMES_OF, *NAMES_OF.values())  # of items, by id or by name
IDS = ("segment", "transaction", "customer", "item")  # these have the type that they had in the input
TYPES = dict.fromkeys(("rank", "rule", "transactions"), pa.int64()) | dict.fromkeys(
    ("name", "verdict", "standout", "why"), pa.string()
)
TYPES |= {name: measure.type for name, measure in MEASURES.items()}

_PATTERN_COLUMNS = ("items", "names", *MEASURES)
_KINDS: dict[str, Kind] = {  # a column that tells each kind; the first that a table has decides
    "antecedent": "rules",
    "because": "offers",
    "verdict": "comparisons",
    "transaction": "matches",
    "customer": "matches",
}


class Catalog(Frozen, eq=False):
    """The id of each item code, and its name where the input has names."""

    item_ids: pa.Array
    names: pa.Array | None = None

    def lists(self, offsets: Counts, codes: Codes, column: str = "items") -> dict[str, pa.Array]:
        """A column with a list of item ids for each run of codes, and a column of names if there are any."""
        starts = to_arrow(short_offsets(offsets))
        cells = self.cells(codes[offsets[0] : offsets[-1]], (column, NAMES_OF[column]))
        return {name: pa.ListArray.from_arrays(starts, values) for name, values in cells.items()}

    def cells(self, codes: Codes, columns: tuple[str, str] = ("item", "name")) -> dict[str, pa.Array]:
        """A column of the ids of these items, and a column of their names if there are any."""
        entries = to_arrow(codes)
        # Only the items that occur enter a dictionary, because a file stores the dictionary whole.
        used = entries.dictionary_encode() if self.names is not None or is_text(self.item_ids.type) else None
        return {
            name: _look_up(values, used) if is_text(values.type) else pc.take(values, entries, boundscheck=False)
            for name, values in zip(columns, (self.item_ids, self.names), strict=True)
            if values is not None
        }

    def named(self, names: pa.Array, places: Codes) -> "Catalog":
        """A catalog in which item `i` is called `names[places[i]]`.

        An item whose place is -1 keeps its name, or takes its id as its name if it had none.
        """
        known, own = names.take(to_arrow(places, places >= 0)), self.item_ids if self.names is None else self.names
        return Catalog(self.item_ids, pc.coalesce(known.cast(pa.string()), own.cast(pa.string())))


def _look_up(texts: pa.Array, codes: pa.DictionaryArray) -> pa.DictionaryArray:
    return texts.take(codes.dictionary).cast(pa.string()).dictionary_encode().take(codes.indices)


def pattern_batch(catalog: Catalog, patterns: Patterns, by: str, extra: Mapping[str, pa.Array] = {}) -> pa.RecordBatch:
    """The patterns as rows. The measures stand in their usual order, and any other extra column last."""
    columns = catalog.lists(patterns.offsets, patterns.items) | dict(extra)
    columns["support"] = to_arrow(patterns.support)
    if by != "support":
        columns[by] = to_arrow(patterns.score)
    return pa.record_batch({name: columns[name] for name in (*_PATTERN_COLUMNS, *extra) if name in columns})


def decoded(schema: pa.Schema) -> pa.Schema:
    """The schema with plain types in the place of dictionaries."""
    return pa.schema([(field.name, _decoded(field.type)) for field in schema])


def _decoded(kind: pa.DataType) -> pa.DataType:
    if is_list(kind):
        return pa.list_(_decoded(kind.value_type))
    if pa.types.is_dictionary(kind):
        return _decoded(kind.value_type)
    return pa.string() if is_text(kind) else kind


def kind_of(schema: pa.Schema) -> Kind:
    """The kind of result that has these columns."""
    return next((kind for column, kind in _KINDS.items() if column in schema.names), "patterns")


def sides_of(schema: pa.Schema) -> tuple[str, ...]:
    """The columns with lists of item ids: two for rules, none for offers, and else one."""
    kind = kind_of(schema)
    return ("antecedent", "consequent") if kind == "rules" else () if kind == "offers" else ("items",)


# ----------------------------------------------------------------------------------------------------------------------
# From the columns of a result back to item codes, and the order of a result for rows in a table.


def best_first(table: pa.Table, by: str) -> Counts:
    """The positions of the rows in the order of a result. Rows that tie in everything stay in their order."""
    count, sides = len(table), sides_of(table.schema)
    if not count:
        return np.empty(0, np.int64)
    offsets, codes, ids = item_codes([chunk for side in sides for chunk in table[side].chunks])
    ranks = np.argsort(to_numpy(pc.sort_indices(ids))).astype(np.int32) + 1
    offsets, items = row_by_row(offsets, ranks[codes], len(sides))
    # As in the search, a 0 ends an antecedent, so that it sorts before a longer one that starts with it.
    # The row's position comes last, where it breaks the remaining ties.
    ends = np.zeros((count, len(sides)), np.int32)
    ends[:, -1] = np.arange(count)
    items = np.insert(items, offsets[1:], ends.ravel())
    offsets = (offsets + np.arange(len(offsets)))[:: len(sides)].copy()
    support, score = _measure(table["support"], 0).astype(np.int64), _measure(table[by], -np.inf)
    return Patterns(offsets, items, support, score).best_first(np.arange(count), max(len(ids), count))


def _measure(column: pa.ChunkedArray, missing: float) -> np.ndarray:
    """The values as floats, with `missing` for null and NaN."""
    values = to_numpy(column.cast(pa.float64(), safe=False))
    return np.where(flags(column.is_null(nan_is_null=True).combine_chunks()), missing, values)


def item_codes(lists: Sequence[pa.Array]) -> tuple[Counts, Codes, pa.Array]:
    """One or more arrays of lists, end to end: where each list starts, its items as codes, and each code's id."""
    lengths = np.concatenate([to_numpy(pc.list_value_length(chunk)) for chunk in lists])
    encoded = pa.chunked_array([chunk.flatten() for chunk in lists]).dictionary_encode().combine_chunks()
    return offsets_of(lengths), to_numpy(encoded.indices), encoded.dictionary


def row_by_row(offsets: Counts, codes: Codes, sides: int) -> tuple[Counts, Codes]:
    """Rearrange lists that lie one column after another, so that the sides of each row are neighbours."""
    return ragged.take(offsets, codes, np.arange(len(offsets) - 1).reshape(sides, -1).T.ravel())


def list_codes(lists: pa.Array | pa.ChunkedArray) -> Codes:
    """A code for each list, which equal lists share."""
    return value_codes(pc.binary_join(lists.cast(pa.list_(pa.string())), strings(["\0"])[0]))


def value_codes(values: pa.Array | pa.ChunkedArray) -> Codes:
    """A code for each value, which equal values share. The codes count up from 0 as new values appear."""
    return to_numpy(pc.index_in(values, pc.unique(values)))
