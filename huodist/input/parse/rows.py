"""A block of a table, which remembers where each of its rows came from."""

from collections.abc import Iterable, Iterator
from dataclasses import field, replace

import numpy as np
import pyarrow as pa

from huodist.model.arrays import Counts, to_arrow
from huodist.model.frozen import Frozen

BLOCK_ROWS = 2**18  # enough rows to hide the cost of Python, and few enough to stay in the cache
_ROW_BYTES = 64  # towards a block's size, a row counts once for every so many of its bytes


class Span(Frozen):
    """Neighbouring rows of one source."""

    source: str
    first: int  # the number of its first row, from 1, as a spreadsheet would show it
    count: int
    input: int = 0  # the position of its source among all sources, whose names need not differ
    partition: int = 0  # the partition of a Dask frame, from 1, within which the rows are numbered
    numbers: Counts | None = None  # the number of each row, if they don't count up from `first`
    sheet: int = 0  # its position among the sheets that are read from a workbook


class Rows(Frozen):
    columns: dict[str, pa.Array]
    spans: tuple[Span, ...]
    untyped: frozenset[str] = frozenset()  # the columns from a format that holds everything as text
    separator: str | None = None  # of a text file
    labels: dict[int, str] = field(default_factory=dict)  # the items' names, from SPMF's @ITEM lines
    passed_over: int = 0  # how many rows before these were skipped unread, because --where ruled them out
    picked: Counts | None = None  # each row's position in the spans, unless they are all there, in order
    joined: dict[str, str] = field(default_factory=dict)  # the columns from other tables, and the flag of each

    def __len__(self) -> int:
        return self.read if self.picked is None else len(self.picked)

    @property
    def read(self) -> int:
        return sum(span.count for span in self.spans)

    @property
    def positions(self) -> Counts:
        return np.arange(self.read) if self.picked is None else self.picked

    def take(self, rows: Counts) -> "Rows":
        indices = to_arrow(rows)
        columns = {name: column.take(indices) for name, column in self.columns.items()}
        return replace(self, columns=columns, picked=rows if self.picked is None else self.picked[rows])

    def adding(self, columns: dict[str, pa.Array], untyped: Iterable[str] = ()) -> "Rows":
        return replace(self, columns=self.columns | columns, untyped=self.untyped.union(untyped))

    def without(self, names: Iterable[str]) -> "Rows":
        gone = set(names)
        return replace(self, columns={name: cells for name, cells in self.columns.items() if name not in gone})

    def place(self, row: int, column: str | None = None) -> str:
        """Where a row or a cell is, for a message."""
        position = int(self.positions[row])
        for span in self.spans:
            if position < span.count:
                break
            position -= span.count
        table = f" from {self.joined[column]}" if column in self.joined else ""
        source = f"{span.source}, partition {span.partition}" if span.partition else span.source
        number = span.first + position if span.numbers is None else span.numbers[position]
        return f"{source}, row {number}" + (f", column {column}{table}" if column else "")


def merged(blocks: Iterable[Rows]) -> Iterator[Rows]:
    """The blocks with small neighbours joined, so that many small files cost little each."""
    waiting: list[Rows] = []
    size = 0
    for rows in blocks:
        weight = max(len(rows), sum(column.nbytes for column in rows.columns.values()) // _ROW_BYTES)
        if waiting and (_kind(rows) != _kind(waiting[0]) or rows.passed_over or size + weight > BLOCK_ROWS):
            yield _joined(waiting)
            waiting, size = [], 0
        waiting.append(rows)
        size += weight
        if size >= BLOCK_ROWS // 2:
            yield _joined(waiting)
            waiting, size = [], 0
    if waiting:
        yield _joined(waiting)


def _kind(rows: Rows) -> tuple:
    return {name: column.type for name, column in rows.columns.items()}, rows.untyped, rows.separator


def _joined(blocks: list[Rows]) -> Rows:
    if len(blocks) == 1:
        return blocks[0]
    return replace(
        blocks[0],
        columns={name: pa.concat_arrays([rows.columns[name] for rows in blocks]) for name in blocks[0].columns},
        spans=tuple(span for rows in blocks for span in rows.spans),
        labels={item: name for rows in blocks for item, name in rows.labels.items()},
    )
