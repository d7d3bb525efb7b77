"""What the terminal and the reports need of a result, and how they fetch its rows."""

from collections.abc import Callable, Iterable
from typing import Protocol

import pyarrow as pa

from huodist.model.about import About
from huodist.model.arrays import Counts

Explain = Callable[[Counts], pa.Table]


class ResultLike(Protocol):
    """The part of `Result` that this package reads. It can't import `Result`, which imports it to show itself."""

    schema: pa.Schema
    about: About
    encoded_batches: Callable[[], Iterable[pa.RecordBatch]]
    explain: Explain | None
    ordered: bool

    def __len__(self) -> int: ...


def first_rows(result: ResultLike, count: int, whole_batches: bool = False) -> pa.Table:
    """The first `count` rows, and with `whole_batches` the rest of their last batch. No later batch is built."""
    batches: list[pa.RecordBatch] = []
    for batch in result.encoded_batches():
        batches.append((batch if whole_batches else batch.slice(0, count)).cast(result.schema))
        if (count := count - len(batch)) <= 0:
            break
    return pa.Table.from_batches(batches, result.schema)


def with_details(rows: pa.Table, result: ResultLike, positions: Counts) -> pa.Table:
    """The rows at these positions of the result, with the columns that its data can still add."""
    if result.explain and len(rows):
        details = result.explain(positions)
        for name in details.column_names:
            if name not in rows.column_names:
                rows = rows.append_column(name, details[name])
    return rows
