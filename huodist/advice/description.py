"""A profile of some transactions, as a value and as text."""

from collections.abc import Callable, Iterator
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from huodist.advice.checks import Check, amount, checks
from huodist.advice.grid import Grid, threshold_grid
from huodist.database.baskets import Basket, first_baskets
from huodist.database.profile import Histogram, profile_of, ranked_totals
from huodist.database.scope import Scope
from huodist.database.transactions import Transactions
from huodist.display.facts import about_input, what_was_read
from huodist.model.arrays import Counts
from huodist.model.frozen import Frozen
from huodist.model.origin import Origin
from huodist.model.question import By
from huodist.model.text import abridged, printable, shortened
from huodist.runtime.runner import Runner

Style = Callable[[str], str]

_BASKETS = 3


class Spread(NamedTuple):
    """How some numbers are spread. `high` is the 90th percentile."""

    lowest: float
    median: float
    mean: float
    high: float
    highest: float

    @staticmethod
    def of(histogram: Histogram) -> "Spread":
        count = histogram.counts.sum()
        return Spread.at(histogram.values[histogram.places(_ranks(count))], histogram.values @ histogram.counts / count)

    @staticmethod
    def at(quantiles: np.ndarray, mean: float) -> "Spread":
        lowest, median, high, highest = quantiles.tolist()
        return Spread(lowest, median, float(mean), high, highest)


def _ranks(count: int) -> Counts:
    """How many numbers come before each quantile of a `Spread`."""
    return np.array([0, (count - 1) // 2, (9 * count - 1) // 10, count - 1])


class Description(Frozen):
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
    baskets : tuple of Basket
        The first few transactions: the `id` of each, and the names of its `items`.
    options : dict
        The keywords of `huodist.read` that were found from the data. It is empty if none were needed.
    """

    transactions: int
    items: int
    value: float | None
    spreads: dict[str, Spread]
    checks: tuple[Check, ...]
    grid: Grid
    origin: Origin
    notes: tuple[str, ...] = ()  # on the grid
    baskets: tuple[Basket, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    readings: tuple[str, ...] = ()  # in words: the one that was taken, and any other that fits too

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def lines(self, heading: Style = str, aside: Style = str) -> Iterator[str]:
        """The text, which is safe to show. The two functions can add a terminal's styles."""
        yield from (f"{aside(label.ljust(9))} {fact}" for label, fact in self._facts() if fact)
        if self.baskets:
            yield from ("", heading("First baskets"))
        width = max((len(shortened(basket.id, 40)) for basket in self.baskets), default=0)
        for basket in self.baskets:
            items = abridged([shortened(item, 40) for item in basket.items], 5)
            yield f"  {aside(shortened(basket.id, 40).ljust(width))}  {' + '.join(items)}"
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
        yield from zip(("Taken as", "Or as"), map(printable, self.readings), strict=False)
        yield from about_input(self.origin)
        yield "Value", "" if self.value is None else f"{amount(self.value)} in all"


def description(data: Transactions, by: By, runner: Runner) -> Description:
    """Of transactions that are as this measure counts them."""
    if not len(data):
        return Description(0, 0, None, {}, (), Grid(by, (), ()), data.origin)
    scope, profile, value = Scope.of(data), profile_of(data, runner), None
    spreads = {"items in a transaction": Spread.of(profile.lengths)}
    if data.origin.has_values and not data.origin.unnamed_values:
        value, quantiles = float(profile.value) / data.unit, ranked_totals(data, profile, _ranks(len(data)), runner)
        spreads["value of a transaction"] = Spread.at(quantiles / data.unit, value / len(data))
    for owner, sizes in (
        ("an item", profile.supports),
        ("a customer", profile.customers),
        ("a segment", profile.segments),
    ):
        if sizes.any():
            spreads[f"transactions of {owner}"] = Spread.of(Histogram.of(sizes[sizes > 0]))
    grid = threshold_grid(scope, by, runner)
    return Description(
        transactions=len(data),
        items=int(np.count_nonzero(profile.supports)),
        value=value,
        spreads=spreads,
        checks=checks(scope, profile, value, runner),
        grid=grid,
        origin=data.origin,
        notes=tuple(_notes(data, grid)),
        baskets=tuple(first_baskets(data, _BASKETS)),
    )


def _notes(data: Transactions, grid: Grid) -> Iterator[str]:
    if grid.sample < 1:
        yield f"These are estimates, from a sample of {grid.sample:.2%} of the transactions."
    if data.segment_ids is not None:
        yield "These counts are for all the segments as one."
    if data.origin.unnamed_values:
        yield "No column of values is named. For occupancy, give --utility, or --quantity and --price."
    elif data.signed and grid.by == "utility":
        yield "Some utilities are negative. For occupancy, name a sales column, or --negative drop or zero."


def _grid_cells(grid: Grid) -> list[list[str]]:
    titles = [score or "patterns" for score in grid.scores]
    titles[0] = titles[0] if grid.by == "support" else f"--min-{grid.by} {titles[0]}"
    rows = [[f"{row.min_support} ({row.transactions:,})", *map(str, row.counts)] for row in grid.rows]
    return [["--min-support", *titles], *rows]


def _aligned(rows: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([title.ljust(first), *map(str.rjust, cells, widths)]) for title, *cells in rows]
