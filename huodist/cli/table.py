"""The best rows on a terminal: bundles first, single items apart, and what could mislead."""

from collections.abc import Sequence

import numpy as np
from rich import box
from rich.cells import cell_len
from rich.console import Console, NewLine
from rich.table import Table
from rich.text import Text

from huodist.display.best import TERMINAL, TERMINAL_WITH_TOP, BestRows, Room, choose
from huodist.display.cautions import Caution, cautions_for
from huodist.display.wording import Row, wording
from huodist.model.measures import MEASURES
from huodist.model.text import counted
from huodist.results.result import Result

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
