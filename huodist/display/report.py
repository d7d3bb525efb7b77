"""Patterns or rules as one HTML page that needs no network."""

from functools import partial

import numpy as np

from huodist.display import charts
from huodist.display.best import BestRows, Room, choose
from huodist.display.cautions import cautions_for
from huodist.display.pages import Page, render, table_data
from huodist.display.showable import ResultLike
from huodist.display.wording import Row, percentage, segment_column, wording
from huodist.model.about import About
from huodist.model.frozen import Frozen
from huodist.model.measures import measures_of
from huodist.model.text import counted, listed

MOST_BYTES = 9_500_000  # about half of it is the plotting library

_CANDIDATES = 250_000  # the best rows, among which distinct bundles are sought
_CARDS = 12
_SINGLE_CARDS = 3  # if there are cards of bundles too
_DOTS = 36  # rows in the network
_ROWS = 5000
_ENTRIES = 200_000  # items in all the table's rows


class _Card(Frozen):
    row: Row
    reach: str  # how widely it is bought


def render_report(result: ResultLike, title: str | None = None) -> Page:
    """The page, with as many of the best rows as fit."""
    about, best = result.about, BestRows(result, _CANDIDATES)
    distinct = partial(best.distinct, across_segments=True)
    room = Room(_DOTS, _SINGLE_CARDS, 0 if len(best.bundles) else _CARDS)
    dots, singles = (places.tolist() for places in choose(best.bundles, distinct(best.singles, _CARDS), room, distinct))
    leading = min(len(best), 1 + int(np.searchsorted(np.cumsum(best.lengths[: _ROWS - 1]), _ENTRIES)))
    places = sorted({*range(leading), *dots, *singles})
    rows = dict(zip(places, best.rows(np.array(places, np.int64)), strict=True))
    picks = [*dots[:_CARDS], *singles]
    cards = [_Card(rows[place], _reach(rows[place], best.other_segments(place), about)) for place in picks]
    while True:
        shown = {place: row for place, row in rows.items() if place < leading or place in dots or place in singles}
        page = _page(result, title, cards, shown, dots, leading, len(best))
        if len(page.html.encode()) <= MOST_BYTES or not (leading or dots[_CARDS:]):
            return page
        leading, dots = leading // 2, dots if leading else dots[:_CARDS]


def _page(
    result: ResultLike,
    title: str | None,
    cards: list[_Card],
    shown: dict[int, Row],
    dots: list[int],
    leading: int,
    candidates: int,
) -> Page:
    about, rows, numbered = result.about, list(shown.values()), [card.row for card in cards]
    words, lines = wording(rows, about), {place: line for line, place in enumerate(shown)}
    network = [{"row": lines[place], "card": rank if rank <= _CARDS else None} for rank, place in enumerate(dots, 1)]
    return render(
        "report.html",
        title or ("What leads to what" if about.kind == "rules" else "What sells together"),
        about,
        words,
        {"scatter": charts.scatter(rows, about, numbered)} if rows else {},
        {"table": table_data(rows, words, about), "network": network},
        total=len(result),
        candidates=candidates,
        leading=leading,
        cards=cards,
        bundles=len(dots[:_CARDS]),
        height=charts.height_of(rows, about).replace("_", " "),
        cautions=cautions_for(numbered, len(cards), about),
        missing=_missing(result),
    )


def _reach(row: Row, other_segments: list[str], about: About) -> str:
    phrases = []
    if about.transactions and row.segment is None:
        phrases.append(f"In {percentage(row.values['support'] / about.transactions)} of all baskets")
    elif size := about.segment_sizes.get(str(row.values.get("segment"))):
        phrases.append(f"In {percentage(row.values['support'] / size)} of its {counted(size, 'baskets')}")
    if row.values.get("customers") is not None:
        phrases.append(counted(row.values["customers"], "known customers"))
    if other_segments and about.ranked:  # given rows are in every segment, bought or not
        phrases.append(f"Also found for {segment_column(about)}: {listed(other_segments, 4)}")
    return " · ".join(phrases)


def _missing(result: ResultLike) -> list[str]:
    """The measures that a stored result was written without."""
    unmet = ("customers",) if result.about.origin.has_values else ("customers", "values")
    possible = [measure for measure in measures_of(result.about.kind) if measure.needs not in unmet]
    absent = [measure.title.lower() for measure in possible if measure.name not in result.schema.names]
    return [] if result.explain else absent
