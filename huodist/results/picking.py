"""Some rows of a result, by their positions."""

import numpy as np
import pyarrow as pa

from huodist.display.showable import ResultLike
from huodist.model.arrays import Counts, to_arrow


def positions_of(key: object, rows: int) -> Counts:
    """The positions that a slice, a list of positions or a mask stands for."""
    if isinstance(key, slice):
        return np.arange(*key.indices(rows))
    chosen = np.asarray(key)
    if chosen.ndim != 1 or (len(chosen) and chosen.dtype.kind not in "biu"):
        raise TypeError(
            f"A result takes a position, a slice, a list of positions or a mask, and got {key!r:.60}. "
            "For a column, use to_pandas() or to_arrow()."
        )
    if chosen.dtype.kind == "b":
        if len(chosen) != rows:
            raise IndexError(f"The mask has {len(chosen):,} values, and the result {rows:,} rows.")
        # A mask from a frame that has been sorted still knows each row by its label.
        return np.flatnonzero(key.sort_index() if hasattr(key, "sort_index") else chosen)
    if len(beyond := chosen[(chosen >= rows) | (chosen < -rows)]):
        raise IndexError(f"There is no row {beyond[0]} in a result of {rows:,}.")
    return chosen.astype(np.int64) % max(rows, 1)


def rows_at(result: ResultLike, positions: Counts) -> pa.Table:
    """These rows, in this order. The result is built only as far as the last of them."""
    order = np.argsort(positions, kind="stable")
    wanted, taken, start = positions[order], [], 0
    for batch in result.encoded_batches() if len(wanted) else ():
        first, last = np.searchsorted(wanted, [start, start + len(batch)])
        taken.append(batch.take(to_arrow(wanted[first:last] - start)).cast(result.schema))
        start += len(batch)
        if last == len(wanted):
            break
    return pa.Table.from_batches(taken, result.schema).take(to_arrow(np.argsort(order)))
