"""What showing a result needs of it."""

from collections.abc import Callable, Iterable
from typing import Protocol

import pyarrow as pa

from huodist.model.about import About
from huodist.model.arrays import Counts

Explain = Callable[[Counts], pa.Table]


class Showable(Protocol):
    """The part of `Result` that this package reads. `Result` lies a layer above, since it shows itself."""

    schema: pa.Schema
    about: About
    encoded_batches: Callable[[], Iterable[pa.RecordBatch]]
    explain: Explain | None
    ordered: bool

    def __len__(self) -> int: ...


def with_details(rows: pa.Table, result: Showable, positions: Counts) -> pa.Table:
    """The rows at these positions of the result, with the columns that its data can still add."""
    if result.explain and len(rows):
        details = result.explain(positions)
        for name in details.column_names:
            if name not in rows.column_names:
                rows = rows.append_column(name, details[name])
    return rows
