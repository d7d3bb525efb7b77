"""A result on a terminal: the best patterns or rules, a comparison's changes, or the first offers and matches."""

from collections.abc import Sequence

import numpy as np
from rich import box
from rich.cells import cell_len
from rich.console import Console, NewLine
from rich.table import Table
from rich.text import Text

from huodist.model.measures import MEASURES, THROUGH
from huodist.model.text import counted, listed
from huodist.results.display.best import TERMINAL, TERMINAL_WITH_TOP, BestRows, Caution, Room, cautions_for, choose
from huodist.results.display.trends import ChartColumns, Trend, Trends, rows_per_pattern
from huodist.results.display.wording import Row, grid_of, wording
from huodist.results.result import Result

# ----------------------------------------------------------------------------------------------------------------------
# The best rows on a terminal: bundles first, single items apart, and what could mislead.

Cells = dict[str, str]  # of one row, by heading

_CANDIDATES = 50_000
_ITEMS = 16
_LONG_TITLE = 100  # if the titles average more, half as many rows fill the screen
_NARROWEST_TITLE = 26  # with less room than this, a row's measures go below its items


def show_table(result: Result, console: Console | None = None) -> None:
    if not len(result):
        return
    console = console or Console()
    about, best = result.about, BestRows(result, _CANDIDATES)
    bundles, singles = choose(best.bundles, best.singles, TERMINAL_WITH_TOP if about.given("top") else _room_for(best))
    rows = best.rows(np.concatenate([best.in_result_order(part) for part in (bundles, singles)]))
    words = wording(rows, about, brief=True)
    cells = [
        ({} if row.segment is None else {"segment": row.segment})
        | {_heading(name): word(row.values.get(name)) for name, word in words.items()}
        for row in rows
    ]
    if not (about.by == "lift" or about.given("min_lift")) and _title_width(cells, console.width) < _NARROWEST_TITLE:
        spared = "lift" if "adjusted_lift" in words else None
        cells = [{name: cell for name, cell in row.items() if name != spared} for row in cells]
    sections = {
        "Rules" if about.kind == "rules" else "Bundles": range(len(bundles)),
        "Single items": range(len(bundles), len(rows)),
    }
    console.print(NewLine(), _table(rows, cells, sections, _heading(about.by), console.width), NewLine())
    if left := len(result) - len(rows):
        console.print(Text(f"{counted(left, f'more {about.kind}')} not shown. -o FILE writes them all.", "dim"))
    if cautions := cautions_for(rows, len(best.distinct(bundles, len(rows))), about):
        console.print(_notes(cautions))


def _room_for(best: BestRows) -> Room:
    rows = TERMINAL.rows
    titles = [row.title(_ITEMS) for row in best.rows(best.bundles[:rows], details=False)]
    crowded = sum(map(len, titles)) > rows * _LONG_TITLE
    return TERMINAL._replace(bundles=rows // 2, rows=rows // 2) if crowded else TERMINAL


def _heading(name: str) -> str:
    return MEASURES[name].heading or name


def _widths(cells: list[Cells]) -> dict[str, int]:
    return {name: max(len(name), *(cell_len(cell[name]) for cell in cells)) for name in cells[0]}


def _title_width(cells: list[Cells], width: int) -> int:
    """The width that the rows' numbers and measures leave for their items."""
    return width - len(f"{len(cells)}  ") - sum(size + 2 for size in _widths(cells).values())


def _table(rows: Sequence[Row], cells: list[Cells], sections: dict[str, range], by: str, width: int) -> Table:
    beside = _title_width(cells, width)
    columns, room = (_widths(cells), beside) if beside >= _NARROWEST_TITLE else ({}, width - len(f"{len(rows)}  "))
    table = _frame(columns, by)
    for heading, places in sections.items():
        if places:
            table.add_row("", *(Text(name, "bold") for name in (heading, *columns)))
        for place in places:
            lines = _packed(_title(rows[place]), room, " ")
            if not columns:
                known = [Text(f"{name} {cell}", "cyan") for name, cell in cells[place].items() if cell != "–"]
                lines += _packed(known, room, "  ")
            measures = (Text(cells[place][name]) for name in columns)
            table.add_row(str(place + 1), Text("\n").join(lines), *measures, end_section=place == places[-1])
    return table


def _frame(columns: dict[str, int], by: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_header=False, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column(justify="right", style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for name, width in columns.items():
        style = "cyan" if name == by else ""
        table.add_column(justify="left" if name == "segment" else "right", width=width, style=style)
    return table


def _title(row: Row) -> list[Text]:
    """Each item with the sign before it. As `Text`, a name such as "[red]" is not markup."""
    return [
        Text.assemble(("+ " if place else "→ " if side else "", "bold yellow"), label)
        for side, labels in enumerate(row.labels(_ITEMS))
        for place, label in enumerate(labels)
    ]


def _packed(pieces: list[Text], width: int, gap: str) -> list[Text]:
    """The pieces in lines that break between them, and not within one."""
    lines = pieces[:1]
    for piece in pieces[1:]:
        if lines[-1].cell_len + len(gap) + piece.cell_len <= width:
            lines[-1] = Text(gap).join([lines[-1], piece])
        else:
            lines.append(piece)
    return lines


def _notes(cautions: Sequence[Caution]) -> Table:
    notes = Table.grid(padding=(0, 1))
    notes.add_column(style="bold yellow")
    notes.add_column(overflow="fold")
    for caution in cautions:
        notes.add_row("!", Text.assemble(caution.finding, "\n", (caution.option, "bold"), f" {caution.effect}."))
    return notes


# ----------------------------------------------------------------------------------------------------------------------
# A comparison on a terminal: a line for each pattern, with its verdict, its change and a sparkline.

_BARS = "▁▂▃▄▅▆▇█"
_NONE = "·"
_STYLES = {"new": "green", "rising": "cyan", "peak": "magenta", "fading": "yellow", "gone": "red", "differs": "cyan"}

_ROWS = 2_000_000
_CHANGES = 15
_WIDTH_OF_TEXT = 74  # a sparkline grows past its least width only if it leaves so many columns for the text
_LEAST_BARS = 14


def show_sparklines(result: Result, console: Console | None = None) -> None:
    if not len(result):
        return
    console, found = console or Console(), Trends(result, _ROWS)
    about = result.about
    chosen = bool(about.given("top")) or not (about.given("min_support") or about.given("min_utility"))  # --patterns
    trends = found.trends(
        found.by_value[: TERMINAL_WITH_TOP.rows] if chosen else found.distinct(found.by_value, _CHANGES)
    )
    columns = found.columns(trends, max(min(console.width - _WIDTH_OF_TEXT, console.width // 3), _LEAST_BARS))

    table, amounts = Table.grid(padding=(0, 1)), ["value"] * found.has_amounts
    for is_number in (False, True, *[True] * len(amounts), False):
        table.add_column(justify="right" if is_number else "left", no_wrap=True)
    table.add_column(overflow="fold")
    table.add_row()
    table.add_row(*(Text(name, "bold") for name in ("verdict", "change", *amounts, "rate", "items")))
    for trend, sparkline in zip(trends, _sparklines(columns, trends), strict=True):
        verdict = Text(trend.verdict, _STYLES.get(trend.verdict, "dim"))
        table.add_row(verdict, trend.change, *[trend.amount] * len(amounts), sparkline, _story(trend))
    console.print(table, NewLine(), Text(_legend(columns, found), "dim"))
    if left := len(result) // rows_per_pattern(result) - len(trends):
        kinds = "" if chosen else ", which matter less or are near-copies"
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
    value = " The value is what the coloured ones have above or below an even spread." * found.has_amounts
    return f"The bars are the part of the baskets that hold the items, {segments}.{value}"


# ----------------------------------------------------------------------------------------------------------------------
# The first offers or matches on a terminal. They are not ranked, so they keep their order.

_LISTED_ROWS = 20
_ONE_BASKET_ROWS = 200
_WORDY = ("items", "item", "name", "because", "missing")


def show_listing(result: Result, console: Console | None = None) -> None:
    if not len(result):
        return
    console, alone = console or Console(), result.about.transactions == 1 or bool(result.about.given("basket"))
    heading, *lines = grid_of(result, _ONE_BASKET_ROWS if alone else _LISTED_ROWS)
    shown = [place for place, name in enumerate(heading) if name != "rule" and not (alone and name == "transaction")]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name in (heading[place] for place in shown):
        title = name in MEASURES and MEASURES[name].heading
        wordy = name in _WORDY
        table.add_column(title or name, justify="left" if wordy else "right", overflow="fold", no_wrap=not wordy)
    for line in lines:
        table.add_row(*(Text(line[place]) for place in shown))  # as `Text`, a name such as "[red]" is not markup
    console.print(NewLine(), table, NewLine())
    if left := len(result) - len(lines):
        console.print(Text(f"{counted(left, f'more {result.about.kind}')} not shown. -o FILE writes them all.", "dim"))
