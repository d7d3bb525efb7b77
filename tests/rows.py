"""Comparing results whose rows can be in any order."""

import pyarrow as pa
import pyarrow.compute as pc

from huodist.model.rows import sides_of


def same_rows(one, other):
    """Whether two results have rows, and the same ones, bit for bit."""
    return len(one) == len(other) > 0 and _by_items(one).equals(_by_items(other))


def _by_items(result):
    rows = result.to_arrow()
    keys = {side: pc.binary_join(rows[side].cast(pa.list_(pa.string())), " ") for side in sides_of(rows.schema)}
    if "segment" in rows.column_names:
        keys["segment"] = rows["segment"]
    return rows.take(pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]))
