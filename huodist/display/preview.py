"""The first rows of a result, for the Python prompt and for notebooks."""

from html import escape

import numpy as np

from huodist.display.showable import ResultLike, first_rows, with_details
from huodist.display.wording import rows_of, wording
from huodist.model.columns import NAMES_OF, sides_of
from huodist.model.measures import MEASURES
from huodist.model.text import counted, shortened

_ROWS = 10
_ITEMS = 24
_TITLE_WIDTH = 90


def headline(result: ResultLike) -> str:
    about = result.about
    source = "" if about.transactions is None else f", from {counted(about.transactions, 'transactions')}"
    count = (
        f"{len(result):,} of {counted(about.picked_from, about.kind)}"
        if about.picked_from
        else counted(len(result), about.kind)
    )
    return f"{count} {f'by {about.by}' if about.ranked else 'as given'}{source}"


def as_text(result: ResultLike) -> str:
    grid = [[shortened(cell, _TITLE_WIDTH) for cell in line] for line in grid_of(result)]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = ["  ".join([title.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for title, *cells in grid]
    return "\n".join(filter(None, [headline(result), *lines, _footnote(result)]))


def as_html(result: ResultLike) -> str:
    lines = [_html_row(line, "td" if number else "th") for number, line in enumerate(grid_of(result))]
    # The classes keep a notebook from typesetting what lies between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(headline(result))}</b></p>'
        f"<table>{''.join(lines)}</table><p>{escape(_footnote(result))}</p></div>"
    )


def _html_row(cells: list[str], tag: str) -> str:
    sides = ["left"] + ["right"] * (len(cells) - 1)
    marked = (
        f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>' for side, cell in zip(sides, cells, strict=True)
    )
    return f"<tr>{''.join(marked)}</tr>"


def grid_of(result: ResultLike, most: int = _ROWS) -> list[list[str]]:
    """The cells of a heading and of the first rows, or nothing if there are no rows. Items show by name."""
    head = first_rows(result, most)
    if not len(head):
        return []
    sides = sides_of(head.schema)
    rows = rows_of(with_details(head, result, np.arange(len(head))))
    words = wording(rows, result.about, brief=True)
    names = {ids: names for ids, names in NAMES_OF.items() if names in head.column_names}
    others = [name for name in head.column_names if name not in {*sides, *names.values(), *MEASURES}]
    titles = ["rule" if result.about.kind == "rules" else "items"] if sides else []
    cells = [
        {title: row.title(_ITEMS) for title in titles}
        | {name: word(row.values[name]) for name, word in words.items()}
        | {
            name: row.segment or "" if name == "segment" else _cell(row.values[names.get(name, name)])
            for name in others
        }
        for row in rows
    ]
    columns = [*titles, *others, *words] if result.about.kind in ("offers", "matches") else list(cells[0])
    return [columns, *([line[name] for name in columns] for line in cells)]


def _cell(value: object) -> str:
    text = " + ".join(map(str, value)) if isinstance(value, list) else "–" if value is None else str(value)
    return shortened(text, _TITLE_WIDTH)


def _footnote(result: ResultLike) -> str:
    if len(result) > _ROWS:
        return f"and {len(result) - _ROWS:,} more{'' if result.ordered else ', in no order'}"
    return "" if len(result) else shortened(result.about.hint or "", 1000)
