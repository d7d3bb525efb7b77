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
    rows: int  # that precede the data
    matches: int  # how many of the columns asked for it has
    regular: bool  # whether all rows have as many cells, and several
    is_data: bool = False  # whether its names come again below it, as only items do

    @property
    def merit(self) -> tuple[int, bool, int]:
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
    fullness = list(map(_fullness, rows))
    if not any(fullness):
        return None
    widths = {len(row) for row, count in zip(rows, fullness, strict=True) if count}
    regular = len(widths) == 1 and widths != {1}
    if options.no_header:
        return Header([str(number + 1) for number in range(max(map(len, rows)))], 0, 0, regular)
    asked = set(map(folded, [*options.mentioned, *options.ignore]))
    if holds_words := options.format in ("attributes", "wide"):  # so a cell of the data can be any word
        asked -= set(DEFAULT_COLUMNS) - {"transaction"}
    matches = [len(asked.intersection(map(folded, row))) for row in rows]
    at = matches.index(max(matches))
    if not matches[at] and options.format == "wide":
        at = _wide_header(rows, fullness, options)
    elif not matches[at]:
        usual = max(fullness) if options.format == "onehot" else median_high(filter(None, fullness))
        at = next(at for at, count in enumerate(fullness) if count >= max(usual - 1, min(usual, 2)))
    if options.format == "onehot" and at and not any(rows[at][1:]) and any(rows[at - 1][1:]):
        rows[at][1:] = rows[at - 1][1:]  # pandas writes the name of a pivot table's index in a row below the items
    if not holds_words:
        return Header(rows[at], at + 1, matches[at], regular)
    is_data = not matches[at] and _recurs(rows[at], rows[at + 1 :], options)
    return Header(_told_apart(rows[at], options), at + 1, matches[at], regular, is_data)


def _wide_header(rows: list[list[str]], fullness: list[int], options: Options) -> int:
    """The first row of several cells, unless it is a basket under a header that names one column."""
    top = wider = next(at for at, count in enumerate(fullness) if count >= min(max(fullness), 2))
    while top and fullness[top - 1]:
        top -= 1
    return top if any(_recurs(rows[at], rows[at + 1 :], options) for at in range(top, wider + 1)) else wider


def _recurs(names: list[str], below: list[list[str]], options: Options) -> bool:
    """Whether half of the names are also cells: of attributes, in their own columns. pandas' 0, 1, 2 are names."""
    named = [(at, name) for at, name in enumerate(names) if name]
    if len(named) > 1 and [name for _, name in named] == list(map(str, range(len(named)))):
        return False
    below = [row for row in below if row != names]
    if options.format == "attributes":
        columns = dict(enumerate(zip_longest(*below)))
        return 2 * sum(name in columns.get(at, ()) for at, name in named) >= len(named)
    cells = set(chain.from_iterable(below))
    return 2 * sum(name in cells for _, name in named) >= len(named)


def _told_apart(names: list[str], options: Options) -> list[str]:
    """A column without a name of its own gets one. A nameless first one numbers the rows."""
    if options.format == "attributes":
        return [name or (f"{UNNAMED}{at}" if at else "") for at, name in enumerate(names)]
    counts = Counter(names)
    return [str(at + 1) if at and (not name or counts[name] > 1) else name for at, name in enumerate(names)]


def _fullness(row: list[str]) -> int:
    """The cells that hold something. A header's first can be empty, above the row numbers."""
    return len(row) if len(row) > 1 and all(row[1:]) else sum(map(bool, row))
