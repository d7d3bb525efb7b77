"""`describe`: a profile of the transactions, what in them could mislead, and the patterns at a spread of thresholds."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.analyses.hints import PatternCount, Trials
from huodist.database.profile import Histogram, Profile, profile_of, ranked_totals
from huodist.database.segments import Scope
from huodist.database.transactions import Basket, Transactions, first_baskets
from huodist.input.lines.block import MATCHED
from huodist.measures.evaluator import Evaluator
from huodist.model.about import UNMATCHED, Origin
from huodist.model.arrays import Counts, Floats, is_text, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.patterns import By, Patterns, Question
from huodist.model.text import abridged, counted, listed, printable, shortened
from huodist.results.display.summary import about_input, what_was_read
from huodist.runtime.progress import phase
from huodist.runtime.runner import Runner
from huodist.search.request import Request

# ----------------------------------------------------------------------------------------------------------------------
# What in the data could mislead a search, and is worth a look before one.

_EXAMPLES = 5
_RETURNS = ("returns", "credit notes")  # how their reasons for being left out begin
_TELLING_SUPPORT = 5  # an item that was bought less often has no habit
_RARE, _FEW = 0.01, 100  # an item is rare under both this part of the transactions and this number


class Check(Frozen):
    """Something to look at, with its largest cases. All its text is safe to show."""

    topic: str  # "top items", "all rare", "bought alone", "letter case", "several names", "worth 0" or "returns"
    finding: str
    examples: tuple[str, ...] = ()
    advice: str = ""


def checks(scope: Scope, profile: Profile, value: float | None, runner: Runner) -> tuple[Check, ...]:
    """Run all the checks. `value` is the total of all the transactions, or None if they have no values."""
    data, supports = scope.data, profile.supports
    return (
        *(_top_by_support(data, supports) if value is None else _top_by_value(scope, profile.values, runner)),
        *_all_rare(data, supports),
        *_bought_alone(data, supports, profile.alone),
        *_letter_case(data, supports),
        *_several_names(data, supports),
        *(() if value is None else _worthless(profile)),
        *_returns(data, value or 0),
    )


def amount(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00") if value == 0 or 0.01 <= abs(value) < 1e15 else f"{value:.3g}"


def _top_by_value(scope: Scope, values: Floats, runner: Runner) -> Iterator[Check]:
    data = scope.data
    top, whole = _largest(values), float(data.amounts.positive)
    singles = Patterns(np.arange(len(top) + 1), top.astype(np.int32), np.zeros_like(top), np.zeros(len(top)))
    largest = Evaluator(scope).measure(singles, ["largest_transaction"], runner)["largest_transaction"]
    examples = [
        f"{_label(data, item)}: {amount(values[item] / data.unit)}, {values[item] / whole:.1%}"
        + (f" ({part:.0%} of it in one transaction)" if (part or 0) > 0.5 else "")
        for item, part in zip(top, largest.to_pylist(), strict=True)
    ]
    if examples:
        advice = "If one is no product, such as postage, --exclude leaves it out."
        yield Check("top items", "The top items by value, with their part of all", tuple(examples), advice)


def _top_by_support(data: Transactions, supports: Counts) -> Iterator[Check]:
    examples = [
        f"{_label(data, item)}: in {supports[item] / len(data):.1%} of the transactions" for item in _largest(supports)
    ]
    advice = "An item that is in most transactions joins most patterns. --exclude leaves it out."
    yield Check("top items", "The most frequent items", tuple(examples), advice)


def _all_rare(data: Transactions, supports: Counts) -> Iterator[Check]:
    if 0 < (most := int(supports.max(initial=0))) < min(_RARE * len(data), _FEW):
        yield Check(
            "all rare",
            f"No item is in more than {counted(most, 'transactions')}",
            advice="Few sets of items will repeat. If they have categories, --level COLUMN mines those.",
        )


def _bought_alone(data: Transactions, supports: Counts, alone: Counts) -> Iterator[Check]:
    alone = alone * ((2 * alone > supports) & (supports >= _TELLING_SUPPORT))
    if count := int(np.count_nonzero(alone)):
        yield Check(
            "bought alone",
            f"{counted(count, 'items')} usually bought alone",
            tuple(
                f"{_label(data, item)}: alone in {alone[item]:,} of {supports[item]:,} transactions"
                for item in _largest(alone)
            ),
            "Alone, an item has an occupancy of 100%. --min-length 2 asks for bundles.",
        )


def _letter_case(data: Transactions, supports: Counts) -> Iterator[Check]:
    if not is_text(data.item_ids.type):
        return
    lower = pc.utf8_lower(pc.utf8_normalize(data.item_ids.cast(pa.string()), "NFKD"))  # é can be one character or two
    folded = to_numpy(lower.dictionary_encode().indices)
    spellings = np.bincount(folded, supports > 0)
    uses = np.bincount(folded, supports) * (spellings > 1)
    if count := int(spellings[spellings > 1].sum()):
        groups = (np.flatnonzero((folded == group) & (supports > 0)) for group in _largest(uses))
        yield Check(
            "letter case",
            f"{count:,} ids that differ from another only in letter case or Unicode form",
            tuple(_quoted(data.item_ids.take(to_arrow(group)).to_pylist()) for group in groups),
            "They count as different items. If they are not, give them one spelling in the data.",
        )


def _several_names(data: Transactions, supports: Counts) -> Iterator[Check]:
    renamed = data.origin.renamed
    uses = np.zeros_like(supports)
    uses[list(renamed)] = supports[list(renamed)]
    if count := int(np.count_nonzero(uses)):
        yield Check(
            "several names",
            f"{counted(count, 'ids')} with several names",
            tuple(f"{_id(data, item)}: {_quoted(renamed[item])}" for item in _largest(uses)),
            "Each is shown by its most frequent name. Make sure that it is one product.",
        )


def _worthless(profile: Profile) -> Iterator[Check]:
    if profile.worthless:
        ids = list(map(str, profile.worthless_ids))
        yield Check(
            "worth 0",
            f"{counted(profile.worthless, 'transactions')} worth 0",
            (("such as " if profile.worthless > len(ids) else "") + listed([shortened(id, 40) for id in ids]),),
            "They count for support, with a share of 0. --where can leave out their lines.",
        )


def _returns(data: Transactions, sales: float) -> Iterator[Check]:
    parts = [part for part in data.origin.left_out if part.reason.startswith(_RETURNS) and part.count]
    value = sum(abs(part.value or 0) for part in parts)
    if value and sales > 0:
        yield Check(
            "returns",
            f"Returns worth {amount(value)}, or {value / sales:.1%} of the value",
            advice=_returns_advice(data.origin, {part.reason for part in parts}),
        )


def _returns_advice(origin: Origin, reasons: set[str]) -> str:
    if reasons == {MATCHED}:
        return "They are left out, and so are the sales that they cancel."
    if UNMATCHED not in reasons:
        return "They are left out. A sale still counts if its return wasn't matched with it."
    more = "" if "customer" in origin.columns else " With --customer, more of them find their sales."
    return f"They are left out. Where one found no sale to cancel, that sale still counts if it is in the data.{more}"


def _largest(values: np.ndarray) -> Counts:
    """The positions of the few highest values that are above 0."""
    positive = np.flatnonzero(values > 0)
    return positive[np.argsort(-values[positive], kind="stable")[:_EXAMPLES]]


def _id(data: Transactions, item: int) -> str:
    return shortened(str(data.item_ids[item].as_py()), 40)


def _label(data: Transactions, item: int) -> str:
    name = _id(data, item) if data.names is None else shortened(data.names[item].as_py(), 40)
    return name if name == _id(data, item) else f"{name} ({_id(data, item)})"


def _quoted(texts: Sequence[str]) -> str:
    return listed([f'"{shortened(text, 36)}"' for text in texts], 3)


# ----------------------------------------------------------------------------------------------------------------------
# How many patterns there are at a spread of thresholds.

_PERCENTS = "90 80 70 60 50 40 30 20 10 5 2 1 0.5 0.2 0.1 0.05 0.02 0.01 0.005 0.002 0.001"
_COUNTS = (50, 20, 10, 5, 3, 2)  # for data so large that the lowest percentage is more
_SCORES = {"occupancy": ("0", "0.1", "0.3", "0.5"), "utility": ("0.01%", "0.1%", "1%", "10%"), "support": (None,)}
_MOST_ROWS = 12
_MOST_COUNTED = 10_000_000
_SECONDS = 2.5  # for all the counts
_CELL_SECONDS = 0.8
_BRIEF_SECONDS = 0.3  # after these, the grid ends as soon as lower supports can't suggest a better first search
# While there are this many lines for each pattern, a search costs little more than a pass over the data. So it can go
# down several supports at once.
_LINES_A_PATTERN, _STRIDE = 1000, 3
_READABLE = 500  # patterns, which a first search aims at


class GridRow(Frozen):
    min_support: str  # as it would be typed
    transactions: int  # the count that this stands for
    counts: tuple[PatternCount, ...]  # in step with the grid's scores


class Grid(Frozen):
    """The number of patterns at each support and each threshold of the measure, lowest threshold first."""

    by: By
    scores: tuple[str | None, ...]  # as they would be typed; support has none
    rows: tuple[GridRow, ...]
    sample: float = 1.0  # the part of the transactions that they were counted in

    def suggestion(self) -> tuple[list[str], int] | None:
        """The flags for a first search, and the patterns that it finds."""
        cells = [
            (row.min_support, score, tally.found)
            for row in self.rows
            for score, tally in zip(self.scores, row.counts, strict=True)
            if tally.whole and tally.found
        ]
        if not cells:
            return None
        # An occupancy of 0 asks nothing of a pattern, so it has to be much nearer the aim.
        support, score, found = min(cells, key=lambda cell: abs(math.log10(cell[2] / _READABLE)) + (cell[1] == "0"))
        measure = ["--by", "support"] if score is None else [f"--min-{self.by}", score]
        return ["--min-support", support, *measure], found


def threshold_grid(scope: Scope, by: By, runner: Runner) -> Grid:
    """Go down the supports, for as long as some count can be finished."""
    scores, size = _SCORES[by], len(scope.data)
    supports = {math.ceil(Decimal(percent) * size / 100): f"{percent}%" for percent in _PERCENTS.split()}
    supports |= {count: str(count) for count in _COUNTS if count < min(supports)}
    supports = {count: text for count, text in supports.items() if count >= min(size, 2) > 0}
    if not supports:
        return Grid(by, scores, ())
    questions = [_question(scope, by, min(supports), score) for score in scores]
    with phase("thresholds"):
        trials = Trials(scope, questions[0], runner)
        counts = _count_rows(trials, list(supports), [question.min_score for question in questions], scope.data.entries)
        rows = [GridRow(text, count, row) for (count, text), row in zip(supports.items(), counts, strict=False)]
    return Grid(by, scores, _telling(rows), trials.part)


def _question(scope: Scope, by: By, support: int, score: str | None) -> Question:
    threshold: dict[str, Any] = {} if score is None else {f"min_{by}": score}
    return Request.of(by=by, min_support=support, **threshold).question(scope)


def _count_rows(
    trials: Trials, supports: list[int], scores: list[float], lines: int
) -> Iterator[tuple[PatternCount, ...]]:
    """The counts at each support, until the time is up. A score whose count was cut off is not tried again."""
    started, above, stride = time.monotonic(), (PatternCount(0),) * len(scores), _STRIDE

    def left() -> float:
        return min(started + _SECONDS - time.monotonic(), _CELL_SECONDS)

    while supports:
        closed = sum(not tally.whole for tally in above)
        rows = trials.grid(supports[:stride], scores[closed:], _MOST_COUNTED, left())
        if len(rows) > 1 and not rows[0][0].whole:
            stride = 1
            continue
        for support, counted_row in zip(supports, rows, strict=False):
            row, higher = [*above[:closed], *counted_row], PatternCount(0)
            for column in reversed(range(len(scores))):
                if column > closed and higher.whole and not row[column].whole:  # it may be finished on its own
                    row[column] = trials.count(support, scores[column], _MOST_COUNTED, left())
                if not row[column].whole:
                    row[column] = PatternCount(max(row[column].found, above[column].found, higher.found), whole=False)
                higher = row[column]
            yield (above := tuple(row))
        seconds, supports = time.monotonic() - started, supports[len(rows) :]
        if not above[-1].whole or seconds > (_BRIEF_SECONDS if above[-1].found >= _READABLE else _SECONDS):
            return
        if above[0].found * _LINES_A_PATTERN > lines or not above[0].whole:
            stride = 1


def _telling(rows: list[GridRow]) -> tuple[GridRow, ...]:
    """An even spread of the rows that have patterns, and say more than the row above."""
    rows = [row for row in rows if row.counts[0] != PatternCount(0)] or rows[-1:]
    rows = [row for row, upper in zip(rows, [None, *rows], strict=False) if not upper or upper.counts != row.counts]
    count = min(len(rows), _MOST_ROWS)
    return tuple(rows[round(place * (len(rows) - 1) / max(count - 1, 1))] for place in range(count))


# ----------------------------------------------------------------------------------------------------------------------
# A profile of some transactions, as a value and as text.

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
    settled : bool
        False if the rows leave the reading open. Then `options` and all the figures are for a guess.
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
    doubts: tuple[str, ...] = ()  # what the first rows leave open about the reading
    settled: bool = True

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
        if not self.settled:
            which = f"the first of {len(self.readings)} readings" if self.readings[1:] else "a guess"
            yield "Unsure", f"All below is for {which}. Check the first baskets, then give the right reading's options."
        yield "Read", what_was_read(self.origin, self.transactions, self.items)
        first = "Taken as" if self.settled else "Guessed"
        yield from (("Or as" if at else first, printable(each)) for at, each in enumerate(self.readings))
        yield from (("Note", printable(each)) for each in self.doubts)
        yield from about_input(self.origin)
        yield "Value", "" if self.value is None else f"{amount(self.value)} in all"


def description(data: Transactions, by: By, runner: Runner) -> Description:
    """Describe transactions that have already been prepared for the measure `by`."""
    data.items.refuse_levels("describe")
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
