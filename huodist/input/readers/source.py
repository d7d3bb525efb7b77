"""What the rest of the package needs from a file or a frame."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from huodist.input.parse.cells import TEXT, strings
from huodist.input.parse.rows import Rows, Span
from huodist.input.plan.read_plan import ReadPlan
from huodist.model.arrays import to_arrow
from huodist.storage import Location

RowLoader = Callable[[], Rows]  # reads one block of rows when it is called
SAMPLE_ROWS = 1000


class Source(ABC):
    location: Location | None = None  # None for data in the driver's memory
    size = 0  # the rows, if they are known before reading
    streams = True  # whether several threads can work on its blocks at once

    @abstractmethod
    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        """The blocks in order. Each is a function that does the slow part of the reading, and can run on any thread."""

    def sample(self, plan: ReadPlan) -> Rows | None:
        """The first rows, with every column. None if the source is empty, without even a header."""
        first = next(self.blocks(plan), None)
        if first is None:
            return None
        rows = first()
        return rows.take(np.arange(min(len(rows), SAMPLE_ROWS)))

    def head(self, plan: ReadPlan, rows: int) -> Iterator[RowLoader]:
        """The blocks, for a caller that stops after this many rows."""
        return (block for piece in self.pieces(plan) for block in piece.blocks(plan))

    def pieces(self, plan: ReadPlan) -> Sequence["Source"]:
        """Parts that can be read apart from each other."""
        return [self]

    def cut(self, plan: ReadPlan, size: int) -> Sequence["Source"]:
        """Parts of about so many bytes, for workers.

        A cut can fall within a record, so reading the parts can fail where reading the whole source would not.
        """
        return [self]


class File(Source):
    """A file. Each folder on its path that is called `key=value` gives it a column."""

    location: Location

    def __init__(self, location: Location) -> None:
        self.location = location

    @cached_property
    def partitions(self) -> dict[str, pa.Array]:
        """The columns that the file's path gives, each as an array of one cell."""
        folders = [folder.partition("=") for folder in str(self.location).split("/")[:-1]]
        values = {
            unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, equals, value in folders
            if key and equals
        }
        values |= getattr(self.location, "constants", {})  # which a Delta table's log gives
        return {name: pa.nulls(1, TEXT) if value is None else strings([value]) for name, value in values.items()}

    def pick(self, plan: ReadPlan, names: Sequence[str]) -> dict[str, int]:
        return plan.pick(names, str(self.location), self.partitions)

    def rows(self, plan: ReadPlan, columns: dict[str, pa.Array], first: int, count: int) -> Rows:
        """The rows of a format that has types, with the columns of the path."""
        constants = {
            name: cell.dictionary_encode().take(to_arrow(np.zeros(count, np.int8)))
            for name, cell in self.partitions.items()
            if name not in columns and plan.wants(name)
        }
        return Rows(columns | constants, (Span(str(self.location), first, count),), frozenset(constants))

    def text_rows(
        self, plan: ReadPlan, columns: dict[str, pa.Array], first: int, count: int, separator: str | None
    ) -> Rows:
        rows = self.rows(plan, columns, first, count)
        return replace(rows, untyped=frozenset(rows.columns), separator=separator)
