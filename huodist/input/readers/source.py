"""What the rest of the package needs from a file or a frame, and how a reader finds the header."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, zip_longest
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from huodist.errors import InputError
from huodist.input.cells.arrow import TEXT, Rows, Span, strings
from huodist.input.columns import UNNAMED, folded
from huodist.input.options import DEFAULT_COLUMNS, Options
from huodist.input.plan import ReadPlan
from huodist.model.arrays import to_arrow
from huodist.model.frozen import Frozen
from huodist.runtime.storage.location import Location

# ----------------------------------------------------------------------------------------------------------------------
# What the rest of the package needs from a file or a frame.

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


# ----------------------------------------------------------------------------------------------------------------------
# The header of a sheet or a text file: the first row that has the columns asked for.

HEAD_ROWS = 100


class Header(Frozen):
    names: list[str]
    rows: int  # how many rows precede the data
    matches: int  # how many of the columns asked for it has
    regular: bool  # whether all rows have the same number of cells, and more than one
    is_data: bool = False  # whether its names come again below it, as only items do

    @property
    def score(self) -> tuple[int, bool, int]:
        """Of the headers that different separators give, the one with the highest score wins."""
        return self.matches, self.regular, len(self.names)

    def check(self, source: str) -> None:
        if self.is_data:
            raise InputError(
                f"{source}, row {self.rows} would be the header, but its words come again below it, as items do. "
                "If the table has no header, give --no-header. If this is one, rename its columns."
            )


def find_header(head: Sequence[Sequence[str | None]], options: Options) -> Header | None:
    """The row with the most columns asked for, or else the first full one. None if all are blank."""
    rows = [[(cell or "").strip() for cell in row] for row in head]
    filled = list(map(_filled_cells, rows))
    if not any(filled):
        return None
    widths = {len(row) for row, count in zip(rows, filled, strict=True) if count}
    regular = len(widths) == 1 and widths != {1}
    if options.no_header:
        return Header([str(number + 1) for number in range(max(map(len, rows)))], 0, 0, regular)
    asked = set(map(folded, [*options.mentioned, *options.ignore]))
    if holds_words := options.format in ("attributes", "wide"):  # their data can hold a word such as "item"
        asked -= set(DEFAULT_COLUMNS) - {"transaction"}
    matches = [len(asked.intersection(map(folded, row))) for row in rows]
    if options.format in (None, "lines"):
        # One such word beside numbers, below a row that is as full, is a value, as "transaction" is in a log of events.
        for at, row in enumerate(rows):
            if matches[at] == 1 and max(filled[:at], default=0) >= filled[at] and any(it[:1].isdigit() for it in row):
                matches[at] = 0
    at = matches.index(max(matches))
    if not matches[at] and options.format == "wide":
        at = _wide_header(rows, filled, options)
    elif not matches[at]:
        counts = sorted(filter(None, filled))
        usual = counts[-1 if options.format == "onehot" else len(counts) // 2]
        at = next(at for at, count in enumerate(filled) if count >= max(usual - 1, min(usual, 2)))
    if options.format == "onehot" and at and not any(rows[at][1:]) and any(rows[at - 1][1:]):
        rows[at][1:] = rows[at - 1][1:]  # pandas writes the name of a pivot table's index in a row below the items
    if not holds_words:
        return Header(rows[at], at + 1, matches[at], regular)
    is_data = not matches[at] and _recurs(rows[at], rows[at + 1 :], options)
    return Header(_unique_names(rows[at], options), at + 1, matches[at], regular, is_data)


def _wide_header(rows: list[list[str]], filled: list[int], options: Options) -> int:
    """The position of the header in a wide table, which is the first row of several cells.

    If that row looks like a basket, the header is the row at the top of its paragraph, even with only one cell.
    """
    top = wider = next(at for at, count in enumerate(filled) if count >= min(max(filled), 2))
    while top and filled[top - 1]:
        top -= 1
    return top if any(_recurs(rows[at], rows[at + 1 :], options) for at in range(top, wider + 1)) else wider


def _recurs(names: list[str], below: list[list[str]], options: Options) -> bool:
    """Whether at least half of the names also occur as cells below, which shows that the row is data.

    In a table of attributes, only a name's own column is searched. The names 0, 1, 2 that pandas gives are always a
    header.
    """
    named = [(at, name) for at, name in enumerate(names) if name]
    if len(named) > 1 and [name for _, name in named] == list(map(str, range(len(named)))):
        return False
    below = [row for row in below if row != names]
    if options.format == "attributes":
        columns = dict(enumerate(zip_longest(*below)))
        return 2 * sum(name in columns.get(at, ()) for at, name in named) >= len(named)
    cells = set(chain.from_iterable(below))
    return 2 * sum(name in cells for _, name in named) >= len(named)


def _unique_names(names: list[str], options: Options) -> list[str]:
    """The names, with a new one for each that is blank or repeated. A blank first one stays, for row numbers."""
    if options.format == "attributes":
        return [name or (f"{UNNAMED}{at}" if at else "") for at, name in enumerate(names)]
    counts = Counter(names)
    return [str(at + 1) if at and (not name or counts[name] > 1) else name for at, name in enumerate(names)]


def _filled_cells(row: list[str]) -> int:
    """How many cells are filled. An empty first cell counts too, since a header has one above row numbers."""
    return len(row) if len(row) > 1 and all(row[1:]) else sum(map(bool, row))
