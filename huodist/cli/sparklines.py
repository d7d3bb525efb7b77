"""A comparison on a terminal: a line for each pattern, with its verdict, its change and a sparkline."""

import numpy as np
from rich.console import Console, NewLine
from rich.table import Table
from rich.text import Text

from huodist.display.best import TERMINAL, TERMINAL_WITH_TOP, choose
from huodist.display.trends import ChartColumns, Trend, Trends, rows_per_pattern
from huodist.model.text import counted, listed
from huodist.model.verdicts import THROUGH
from huodist.results.result import Result

_BARS = "▁▂▃▄▅▆▇█"
_NONE = "·"
_STYLES = {"new": "green", "rising": "cyan", "peak": "magenta", "fading": "yellow", "gone": "red", "differs": "cyan"}

_ROWS = 400_000
_DISTINCT = TERMINAL._replace(bundles=15)
_ITEMS = 16
_WIDTH_OF_TEXT = 66  # a sparkline grows past its least width only if it leaves so many columns for the text
_LEAST_BARS = 14


def show_sparklines(result: Result, console: Console | None = None) -> None:
    if not len(result):
        return
    console, found = console or Console(), Trends(result, _ROWS)
    chosen = bool(result.about.given("top")) or len(found) <= TERMINAL.rows
    room, distinct = (TERMINAL_WITH_TOP, None) if chosen else (_DISTINCT, found.distinct)
    bundles, singles = choose(found.bundles, found.singles, room, distinct)
    sections = {"Bundles": bundles, "Single items": singles}
    trends = found.trends(np.concatenate(list(sections.values())))
    columns = found.columns(trends, max(min(console.width - _WIDTH_OF_TEXT, console.width // 3), _LEAST_BARS))
    lines = iter(zip(trends, _sparklines(columns, trends), strict=True))

    table = Table.grid(padding=(0, 1))
    for justify in ("left", "right", "left"):
        table.add_column(justify=justify, no_wrap=True)
    table.add_column(overflow="fold")
    for heading, places in sections.items():
        if len(places):
            table.add_row()
            table.add_row(*(Text(name, "bold") for name in ("verdict", "change", "rate", heading)))
        for _, (trend, sparkline) in zip(places, lines, strict=False):
            table.add_row(
                Text(trend.verdict, _STYLES.get(trend.verdict, "dim")), trend.change, sparkline, _story(trend)
            )
    console.print(table, NewLine(), Text(_legend(columns, found), "dim"))
    if left := len(result) // rows_per_pattern(result) - len(trends):
        kinds = "" if chosen else ", which are weaker or near-copies"
        console.print(Text(f"{counted(left, 'more patterns')} not shown{kinds}. -o FILE writes them all.", "dim"))


def _sparklines(columns: ChartColumns, trends: list[Trend]) -> list[Text]:
    """A line of bars for each pattern, scaled from 0 to its highest rate, with its standout in colour."""
    heights = np.minimum(np.ceil(np.nan_to_num(columns.rates) / columns.tops[:, None] * len(_BARS) - 1e-9), len(_BARS))
    return [
        Text.assemble(
            *(
                ((_NONE + _BARS)[int(height)], _STYLES.get(trend.verdict, "") if marked else "dim")
                for height, marked in zip(own, marks, strict=True)
            )
        )
        for trend, own, marks in zip(trends, heights, columns.marked, strict=True)
    ]


def _story(trend: Trend) -> Text:
    items = Text(" + ", "bold yellow").join(Text(label, "not bold default") for label in trend.row.labels(_ITEMS)[0])
    return Text.assemble(items, ("  " + ", ".join(filter(None, [trend.when, trend.why])), "dim"))


def _legend(columns: ChartColumns, found: Trends) -> str:
    labels, count = columns.labels, len(found.segments)
    if found.in_time:
        pooled = f", with {len(labels)} bars for {count:,} periods" if len(labels) < count else ""
        segments = f"from {labels[0].partition(THROUGH)[0]} to {labels[-1].rpartition(THROUGH)[2]}{pooled}"
    else:
        segments = f"in {listed(labels, 16)}" + (f", of {count:,} segments" if len(labels) < count else "")
    return f"The bars are the part of the baskets that hold the items, {segments}."
