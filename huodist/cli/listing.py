"""The first offers or matches on a terminal. They are not ranked, so they keep their order."""

from rich import box
from rich.console import Console, NewLine
from rich.table import Table
from rich.text import Text

from huodist.display.preview import grid_of
from huodist.model.measures import MEASURES
from huodist.model.text import counted
from huodist.results.result import Result

_ROWS = 20
_ONE_BASKET_ROWS = 200
_WORDY = ("items", "item", "name", "because", "missing")


def show_listing(result: Result, console: Console | None = None) -> None:
    if not len(result):
        return
    console, alone = console or Console(), result.about.transactions == 1
    heading, *lines = grid_of(result, _ONE_BASKET_ROWS if alone else _ROWS)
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
