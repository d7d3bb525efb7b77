"""The header of a sheet or a text file: the first row that has the columns asked for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high

from huodist.input.plan.headings import folded
from huodist.input.plan.options import DEFAULT_COLUMNS, Options

HEAD_ROWS = 100


@dataclass(frozen=True)
class Header:
    names: list[str]
    rows: int  # that precede the data
    matches: int  # how many of the columns asked for it has
    regular: bool  # whether all rows have as many cells, and several

    @property
    def merit(self) -> tuple[int, bool, int]:
        return self.matches, self.regular, len(self.names)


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
    if options.format in ("attributes", "wide"):  # where a cell of the data can be any word
        asked -= set(DEFAULT_COLUMNS) - {"transaction"}
    matches = [len(asked.intersection(map(folded, row))) for row in rows]
    at = matches.index(max(matches))
    if not matches[at]:
        usual = max(fullness) if options.format == "onehot" else median_high(filter(None, fullness))
        if options.format == "wide":  # a header can name fewer columns than the baskets fill
            usual = min(usual, 2)
        enough = max(usual - 1, min(usual, 2))
        at = next(at for at, count in enumerate(fullness) if count >= enough)
    return Header(_told_apart(rows[at], options), at + 1, matches[at], regular)


def _told_apart(names: list[str], options: Options) -> list[str]:
    """A column of items that has no name of its own goes by its number. A nameless first one numbers the rows."""
    if options.format not in ("attributes", "wide"):
        return names
    repeated = {name for name, count in Counter(names).items() if count > 1} if options.format == "wide" else set()
    return [str(at + 1) if at and (not name or name in repeated) else name for at, name in enumerate(names)]


def _fullness(row: list[str]) -> int:
    """The cells that hold something. A header's first can be empty, above the row numbers."""
    return len(row) if len(row) > 1 and all(row[1:]) else sum(map(bool, row))
