"""A profile of some transactions, as a value and as text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from huodist.advice.checks import Check, amount, checks
from huodist.advice.grid import Grid, threshold_grid
from huodist.database.scope import scopes
from huodist.database.transactions import Transactions
from huodist.display.facts import columns_used, what_was_left_out, what_was_read
from huodist.measures.index import item_supports
from huodist.model.origin import Origin
from huodist.model.question import Measure
from huodist.runtime.runner import Runner

Style = Callable[[str], str]


class Spread(NamedTuple):
    """How some numbers are spread. `high` is the 90th percentile."""

    lowest: float
    median: float
    mean: float
    high: float
    highest: float

    @staticmethod
    def of(values: np.ndarray) -> "Spread":
        lowest, median, high, highest = np.quantile(values, [0, 0.5, 0.9, 1], method="inverted_cdf").tolist()
        return Spread(lowest, median, float(values.mean()), high, highest)


@dataclass(frozen=True, repr=False)
class Description:
    """What `huodist.describe` returns. It prints as the command's text.

    Attributes
    ----------
    transactions, items : int
        How many a search would see.
    value : float or None
        The total of all transactions, if the data has values.
    spreads : dict of str to Spread
        The items in a transaction, its value, the transactions of an item, and so on.
    checks : tuple of Check
        What could mislead a search.
    grid : Grid
        The numbers of patterns at some thresholds.
    origin : Origin
        The files and columns that were read, and what was left out.
    """

    transactions: int
    items: int
    value: float | None
    spreads: dict[str, Spread]
    checks: tuple[Check, ...]
    grid: Grid
    origin: Origin
    notes: tuple[str, ...] = ()  # on the grid

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def lines(self, heading: Style = str, aside: Style = str) -> Iterator[str]:
        """The text, which is safe to show. The two functions can add a terminal's styles."""
        yield from (f"{aside(label.ljust(9))} {fact}" for label, fact in self._facts() if fact)
        if self.spreads:
            rows = [[name, *map(amount, spread)] for name, spread in self.spreads.items()]
            titles, *lines = _aligned([["", "lowest", "median", "mean", "90% up to", "highest"], *rows])
            yield from ("", aside(titles), *lines)
        if self.checks:
            yield from ("", heading("Check these"))
        for check in self.checks:
            yield f"  {check.finding}{':' if check.examples else '.'}"
            yield from (f"    {line}" for line in (*check.examples, aside(check.advice)))
        if self.grid.rows:
            titles, *lines = _aligned(_grid_cells(self.grid))
            yield from ("", heading(f"Patterns by {self.grid.by}"), f"  {aside(titles)}")
            yield from (f"  {line}" for line in (*lines, *map(aside, self.notes)))

    def _facts(self) -> Iterator[tuple[str, str]]:
        yield "Read", what_was_read(self.origin, self.transactions, self.items)
        yield "Columns", columns_used(self.origin)
        yield from (("Left out", part) for part in what_was_left_out(self.origin))
        yield "Value", "" if self.value is None else f"{amount(self.value)} in all"


def description(data: Transactions, by: Measure, threads: Runner) -> Description:
    """Of transactions that are as this measure counts them."""
    (scope,) = scopes(replace(data, segments=None), by)
    if not len(data):
        return Description(0, 0, None, {}, (), Grid(by, (), ()), data.origin)
    supports, totals = item_supports(scope), None
    if data.origin.has_values and not data.origin.unnamed_values:
        totals = data.per_transaction(np.add, data.values) + (0 if data.unlisted is None else data.unlisted)
    numbers = {
        "items in a transaction": np.diff(data.offsets),
        "value of a transaction": None if totals is None else totals / data.unit,
        "transactions of an item": supports[supports > 0],
        "transactions of a customer": _sizes(data.customers),
        "transactions of a segment": _sizes(data.segments),
    }
    return Description(
        transactions=len(data),
        items=int(np.count_nonzero(supports)),
        value=None if totals is None else float(totals.sum() / data.unit),
        spreads={name: Spread.of(each) for name, each in numbers.items() if each is not None and len(each)},
        checks=checks(scope, supports, None if totals is None else totals / data.unit, threads),
        grid=threshold_grid(scope, by, threads),
        origin=data.origin,
        notes=tuple(_notes(data, by)),
    )


def _sizes(groups: np.ndarray | None) -> np.ndarray | None:
    if groups is None:
        return None
    sizes = np.bincount(groups[groups >= 0])
    return sizes[sizes > 0]


def _notes(data: Transactions, by: Measure) -> Iterator[str]:
    if data.segments is not None:
        yield "These counts are for all the segments as one."
    if data.origin.unnamed_values:
        yield "No column of values is named. For occupancy, give --utility, or --quantity and --price."
    elif data.signed and by == "utility":
        yield "Some utilities are negative. For occupancy, name a sales column, or --negative drop or zero."


def _grid_cells(grid: Grid) -> list[list[str]]:
    titles = [score or "patterns" for score in grid.scores]
    titles[0] = titles[0] if grid.by == "support" else f"--min-{grid.by} {titles[0]}"
    rows = [[f"{row.min_support} ({row.transactions:,})", *map(str, row.counts)] for row in grid.rows]
    return [["--min-support", *titles], *rows]


def _aligned(rows: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([title.ljust(first), *map(str.rjust, cells, widths)]) for title, *cells in rows]
