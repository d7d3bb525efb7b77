"""From the columns of a result back to item codes, and the order of a result for rows in a table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.common import ragged
from huodist.model.arrays import Codes, Counts, offsets_of, strings, to_numpy
from huodist.model.columns import sides_of
from huodist.model.patterns import Patterns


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
    return np.where(to_numpy(column.is_null(nan_is_null=True).cast(pa.int8())), missing, values)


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
