"""Reports: a result as one HTML page that needs no network. The templates, styles and scripts are in `page/`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from html import escape
from itertools import chain
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from huodist.model.about import About
from huodist.model.frozen import Frozen
from huodist.model.measures import MEANINGS, MEASURES, SIGNIFICANCE, measures_of
from huodist.model.text import counted, listed, printable
from huodist.results.display.best import BestRows, Room, cautions_for, choose
from huodist.results.display.summary import background, flags_given, scope
from huodist.results.display.trends import Trend, Trends
from huodist.results.display.wording import (
    ResultLike,
    Row,
    Words,
    amount_layout,
    for_a_report,
    percentage,
    segment_column,
    wording,
)
from huodist.version import __version__

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

# ----------------------------------------------------------------------------------------------------------------------
# What all HTML pages have in common. Their templates, styles and scripts are in `page/`.


class Page(Frozen):
    """A report. A notebook shows it in place, and `html` is its text."""

    html: str

    def __repr__(self) -> str:
        return f"<huodist report of {len(self.html.encode()) / 1e6:.1f} MB>"

    def _repr_html_(self) -> str:
        # In a sandbox, the page's styles and scripts stay apart from the notebook's.
        return (
            '<iframe title="Report" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: 720px; border: 1px solid #dde3e9" srcdoc="{escape(self.html)}"></iframe>'
        )


def render(
    template: str,
    heading: str,
    about: About,
    words: Words,
    figures: Mapping[str, "Figure"],
    data: dict[str, Any],
    **context: Any,
) -> Page:
    """Fill a template that extends `base.html`. Its scripts get `data`, and each figure is drawn by its id."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("huodist.results.display", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.globals |= {"counted": counted, "measures": MEASURES, "version": __version__}
    html = environment.get_template(template).render(
        heading=printable(heading),
        about=about,
        scope=scope(about),
        background=background(about),
        flags=flags_given(about),
        words=words,
        data=data | {"figures": {name: figure.to_dict() for name, figure in figures.items()}},
        plotly=_plotly() if figures else "",
        **context,
    )
    return Page(html)


def _plotly() -> str:
    from plotly.offline import get_plotlyjs

    return get_plotlyjs()


def table_data(rows: Sequence[Row], words: Words, about: About) -> dict[str, Any]:
    """What `table.html` shows. Each item is stored once, and a row refers to it by number."""
    numbers = {item: number for number, item in enumerate(dict.fromkeys(item for row in rows for item in row.items))}
    columns = [{"name": name, "title": MEASURES[name].label, "meaning": MEASURES[name].meaning} for name in words]
    stored = [
        {
            "sides": [[numbers[item] for item in side] for side in row.sides],
            "segment": row.segment,
            "values": [_sortable(row.values.get(name)) for name in words],
            "texts": [word(row.values.get(name)) for name, word in words.items()],
        }
        for row in rows
    ]
    segments = {row.segment: row.values["segment"] for row in rows if row.segment is not None}
    if about.transactions and not segments:
        meaning = "The part of all transactions that hold all the items."
        columns.insert(1, {"name": "part_of_all", "title": "Of all baskets", "meaning": meaning})
        for row, cells in zip(rows, stored, strict=True):
            _insert_part(cells, row.values["support"] / about.transactions)
    return {
        "rows": stored,
        "columns": columns,
        "labels": [item.label for item in numbers],
        "ids": [printable(item.id) for item in numbers],
        "sides": ["antecedent", "consequent"] if about.kind == "rules" else ["items"],
        "segments": sorted(segments, key=lambda text: (segments[text] is None, segments[text])),
        "segment_column": segment_column(about),
        "file": f"{about.kind}.csv",
    }


def _insert_part(cells: dict[str, Any], part: float) -> None:
    cells["values"].insert(1, part)
    cells["texts"].insert(1, percentage(part))


def _sortable(value: float | date | str | None) -> float | str | None:
    if isinstance(value, date | str):
        return str(value)
    return None if value is None or value != value else min(value, 1e308)  # JSON has no NaN, and no infinity


# ----------------------------------------------------------------------------------------------------------------------
# Patterns or rules as one HTML page that needs no network.

MOST_BYTES = 9_500_000  # about half of it is the plotting library

_CANDIDATES = 250_000  # the best rows, among which distinct bundles are sought
_CARDS, _ALL_AS_CARDS = 12, 24  # a result with no more rows than the second has a card for each distinct one
_SINGLE_CARDS = 3  # if there are cards of bundles too
_DOTS = 36  # rows in the network
_LEAST_POINTS = 50  # fewer rows are easier to read in the table than in a plot
_ROWS = 5000
_ENTRIES = 200_000  # items in all the table's rows


class _Card(Frozen):
    row: Row
    reach: str  # how widely it is bought


class _Worth(Frozen):
    """The value above chance of some bundles, in which no line of a basket counts twice."""

    excess: float
    bundles: int


def render_report(result: ResultLike, title: str | None = None) -> Page:
    """The page, with as many of the best rows as fit."""
    about, best = result.about, BestRows(result, _CANDIDATES)
    distinct = partial(best.distinct, across_segments=True)
    room = Room(_DOTS, _SINGLE_CARDS, 0 if len(best.bundles) else _CARDS)
    dots, singles = (places.tolist() for places in choose(best.bundles, distinct(best.singles, _CARDS), room, distinct))
    leading = min(len(best), 1 + int(np.searchsorted(np.cumsum(best.lengths[: _ROWS - 1]), _ENTRIES)))
    places = sorted({*range(leading), *dots, *singles})
    rows = dict(zip(places, best.rows(np.array(places, np.int64)), strict=True))
    bundles = dots if len(result) <= _ALL_AS_CARDS else dots[:_CARDS]
    cards = [_Card(rows[at], _reach(rows[at], best.other_segments(at), about)) for at in (*bundles, *singles)]
    while True:
        shown = {place: row for place, row in rows.items() if place < leading or place in dots or place in singles}
        page = _page(result, title, cards, shown, dots, leading, len(best))
        if len(page.html.encode()) <= MOST_BYTES or not (leading or dots != bundles):
            return page
        leading, dots = leading // 2, dots if leading else bundles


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
    words, lines = for_a_report(wording(rows, about), about), {place: line for line, place in enumerate(shown)}
    bundles = sum(len(row.items) > 1 for row in numbered)
    # A row that shares no item with another would only repeat its card in the network.
    uses = Counter(item for place in dots for item in shown[place].items)
    network = [
        {"row": lines[place], "card": rank if rank <= bundles else None}
        for rank, place in enumerate(dots, 1)
        if any(uses[item] > 1 for item in shown[place].items)
    ]
    figures = {}
    if len(rows) >= _LEAST_POINTS:
        from huodist.results.display.plot import scatter

        figures["scatter"] = scatter(rows, about, numbered)
    return render(
        "report.html",
        title or ("What leads to what" if about.kind == "rules" else "What sells together"),
        about,
        words,
        figures,
        {"table": table_data(rows, words, about), "network": network},
        total=len(result),
        candidates=candidates,
        leading=leading,
        cards=cards,
        bundles=bundles,
        value=about.value or (rows[0].values.get("all_value") if rows else None),
        worth=_worth(rows, about),
        amount=lambda value: format(value, amount_layout([value])),
        percentage=percentage,
        cautions=cautions_for(numbered, len(cards), about),
        missing=_missing(result),
    )


def _worth(rows: Sequence[Row], about: About) -> _Worth | None:
    """From the highest excess down, the bundles that beat chance and share no product with one that counts already.

    It is None if the rows don't show what they share: windows overlap, and stored rows don't say what a level covers.
    """
    chosen = about.origin.chosen
    real = [row for row in rows if (row.values.get("excess") or 0) > 0 and row.values.get("p_value", 0) <= SIGNIFICANCE]
    levels = "hierarchy" in chosen or "bulk" in chosen
    if not (real and about.origin.has_values) or "window" in chosen or (levels and "covers" not in real[0].values):
        return None
    taken, excesses = set[tuple[str | None, Any]](), []
    for row in sorted(real, key=lambda row: -row.values["excess"]):
        ends = row.values.get("covers")
        products = chain.from_iterable(map(range, ends[::2], ends[1::2])) if ends else row.items
        if taken.isdisjoint(own := [(row.segment, product) for product in products]):
            taken.update(own)
            excesses.append(row.values["excess"])
    return _Worth(sum(excesses), len(excesses))


def _reach(row: Row, other_segments: list[str], about: About) -> str:
    phrases = []
    if about.transactions and row.segment is None:
        phrases.append(f"In {percentage(row.values['support'] / about.transactions)} of all baskets")
    elif size := about.segment_sizes.get(str(row.values.get("segment"))):
        phrases.append(f"In {percentage(row.values['support'] / size)} of its {counted(size, 'baskets')}")
    if row.values.get("customers") is not None:
        phrases.append(counted(row.values["customers"], "known customers"))
    if row.values.get("confidence") and row.values["confidence"] < 1:
        without = round(row.values["support"] / row.values["confidence"]) - row.values["support"]
        phrases.append(f"{counted(without, 'baskets')} had the first side without the second")
    if other_segments and about.ranked:  # given rows are in every segment, bought or not
        phrases.append(f"Also found for {segment_column(about)}: {listed(other_segments, 4)}")
    return " · ".join(phrases)


def _missing(result: ResultLike) -> list[str]:
    """The measures that a stored result was written without."""
    unmet = ("customers", "times", *(() if result.about.origin.has_values else ("values",)))
    possible = [measure for measure in measures_of(result.about.kind) if measure.needs not in unmet]
    absent = [measure.title.lower() for measure in possible if measure.name not in (*result.schema.names, "p_value")]
    return [] if result.explain else absent


# ----------------------------------------------------------------------------------------------------------------------
# A comparison as one HTML page that needs no network.

NEEDED = ("segment", "transactions", "support")  # the columns without which there is no report

_CHANGE_ROWS = 2_000_000
_CHANGE_CARDS = 6  # of each verdict, and twice as many if there is only one
_LEADING_CHANGES = 10
_CHANGE_LINES = 500  # in the grid
_PERIODS, _SEGMENTS = 110, 30  # the most columns of the grid, for periods and for other segments
_ITEMS = 12


def render_changes(result: ResultLike, title: str | None = None) -> Page:
    """The distinct changes that move the most value, then those of each verdict as cards, and then a grid."""
    found, about = Trends(result, _CHANGE_ROWS), result.about
    counts = {verdict: count for verdict in MEANINGS if (count := int((found.verdicts == verdict).sum()))}
    most = _CHANGE_CARDS * (2 if len(counts.keys() - {"steady"}) < 2 else 1)
    ranked, verdicts = found.by_value, found.verdicts[found.by_value]
    leading = found.distinct(ranked[verdicts != "steady"], _LEADING_CHANGES)
    cards = {verdict: found.distinct(ranked[verdicts == verdict], most) for verdict in counts}
    places = np.unique(np.concatenate([np.arange(min(len(found), _CHANGE_LINES)), leading, *cards.values()]))
    trends = found.trends(places)
    columns = found.columns(trends, _PERIODS if found.in_time else _SEGMENTS)
    lines = zip(trends, columns.supports, columns.marked, columns.tops if trends else (), strict=True)
    return render(
        "changes.html",
        title or ("What has changed" if found.in_time else "What differs"),
        about,
        {},
        {},
        {
            "labels": columns.labels,
            "sizes": columns.sizes.tolist(),
            "in_time": found.in_time,
            "patterns": [_grid_line(*line) for line in lines],
        },
        sections={
            verdict: [(int(line), trends[line]) for line in places.searchsorted(own)] for verdict, own in cards.items()
        },
        leading=[trends[line] for line in places.searchsorted(leading)],
        has_amounts=found.has_amounts,
        counts=counts,
        meanings=MEANINGS,
        total=len(found),
        whole=found.whole,
        segments=len(found.segments),
        column=segment_column(about),
        most_items=_ITEMS,
    )


def _grid_line(trend: Trend, supports: np.ndarray, marked: np.ndarray, top: float) -> dict[str, Any]:
    """A pattern's line of the grid, as plain values for the page's script."""
    return {
        "items": trend.row.labels(_ITEMS)[0],
        "ids": " ".join(printable(item.id)[:40] for item in trend.row.items[:_ITEMS]),
        "verdict": trend.verdict,
        "change": trend.change,
        "story": " · ".join(filter(None, [trend.when, trend.why])),
        "supports": [None if np.isnan(support) else int(support) for support in supports],
        "marked": np.flatnonzero(marked).tolist(),
        "top": float(top),
    }
