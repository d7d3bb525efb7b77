"""A result as one HTML page that needs no network."""

from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np
from plotly.offline import get_plotlyjs

from huodist.display import charts, facts
from huodist.display.best import BestRows
from huodist.display.cautions import cautions_for
from huodist.display.showable import Showable
from huodist.display.wording import Row, Words, wording
from huodist.model.measures import MEASURES, measures_of
from huodist.model.text import counted, printable
from huodist.version import __version__

MOST_BYTES = 9_500_000  # about half of it is the plotting library

_CANDIDATES = 250_000  # the best rows, among which distinct bundles are sought
_CARDS = 12
_SINGLE_CARDS = 3  # beside those of bundles
_ROWS = 5000
_ENTRIES = 200_000  # items in all the table's rows


def render_report(result: Showable, title: str | None = None) -> bytes:
    """The page, with as many of the best rows as fit."""
    best = BestRows(result, _CANDIDATES)
    bundles = best.distinct(best.bundles, _CARDS)
    picks = np.concatenate([bundles, best.singles[: _SINGLE_CARDS if len(bundles) else _CARDS]])
    shown = 1 + int(np.searchsorted(np.cumsum(best.lengths[: _ROWS - 1]), _ENTRIES))
    rows = best.rows(np.concatenate([picks, np.arange(min(shown, len(best)))]))
    cards, rows = rows[: len(picks)], rows[len(picks) :]
    while len(page := _page(result, title, cards, rows, len(best))) > MOST_BYTES and rows:
        rows = rows[: len(rows) // 2]
    return page


def _page(result: Showable, title: str | None, cards: list[Row], rows: list[Row], candidates: int) -> bytes:
    about = result.about
    words = wording([*cards, *rows], about)
    bundles = [card for card in cards if len(card.items) > 1]
    figures = {"scatter": charts.scatter(rows, about, cards)} if rows else {}
    if bundles:
        figures["companions"] = charts.companions(bundles, rows)
    return (
        _template()
        .render(
            title=title and printable(title),
            about=about,
            total=len(result),
            candidates=candidates,
            cards=cards,
            bundles=len(bundles),
            shown=len(rows),
            words=words,
            height=charts.height_of(rows, about),
            segments=sorted({row.segment for row in rows if row.segment is not None}),
            cautions=cautions_for(cards, len(cards), about),
            missing=_missing(result),
            measures=MEASURES,
            facts=facts,
            counted=counted,
            version=__version__,
            data={"figures": {name: figure.to_dict() for name, figure in figures.items()}, **_table(rows, words)},
            plotly=get_plotlyjs() if figures else "",
        )
        .encode()
    )


def _missing(result: Showable) -> list[str]:
    """The measures that a stored result was written without."""
    possible = [measure.name for measure in measures_of(result.about.kind) if measure.needs != "customers"]
    return [] if result.explain else [name for name in possible if name not in result.schema.names]


def _table(rows: Sequence[Row], words: Words) -> dict[str, Any]:
    """The rows for the page's script. Each label is stored once, and a row refers to it by number."""
    numbers: dict[str, int] = {}
    stored = [
        {
            "sides": [[numbers.setdefault(item.label, len(numbers)) for item in side] for side in row.sides],
            "segment": row.segment,
            "values": [_sortable(row.values.get(name)) for name in words],
            "texts": [word(row.values.get(name)) for name, word in words.items()],
        }
        for row in rows
    ]
    ids = {item.label: item.id for row in rows for item in row.items if item.id != item.label}
    return {
        "rows": stored,
        "labels": list(numbers),
        "ids": [ids.get(label, "") for label in numbers],
        "measures": list(words),
    }


def _sortable(value: float | None) -> float | None:
    return None if value is None else min(value, 1e308)  # JSON has no infinity


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("huodist.display", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template("report.html")
