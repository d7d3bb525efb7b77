"""The header of a sheet or a text file: the first row that has the columns asked for."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, zip_longest
from statistics import median_high

from huodist.errors import InputError
from huodist.input.plan.headings import folded
from huodist.input.plan.item_columns import UNNAMED
from huodist.input.plan.options import DEFAULT_COLUMNS, Options
from huodist.model.frozen import Frozen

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
    at = matches.index(max(matches))
    if not matches[at] and options.format == "wide":
        at = _wide_header(rows, filled, options)
    elif not matches[at]:
        usual = max(filled) if options.format == "onehot" else median_high(filter(None, filled))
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
