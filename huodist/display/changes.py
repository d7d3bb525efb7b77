"""A comparison as one HTML page that needs no network."""

from typing import Any

import numpy as np

from huodist.display.best import Room, choose
from huodist.display.pages import Page, render
from huodist.display.showable import ResultLike
from huodist.display.trends import Trend, Trends
from huodist.display.wording import segment_column
from huodist.model.text import printable
from huodist.model.verdicts import MEANINGS

NEEDED = ("segment", "transactions", "support")  # the columns without which there is no report

_ROWS = 2_000_000
_CARDS = 6  # of each verdict, and twice as many if there is only one
_SINGLE_CARDS = 3
_LINES = 500  # in the grid
_PERIODS, _SEGMENTS = 110, 30  # the most columns of the grid, for periods and for other segments
_ITEMS = 12


def render_changes(result: ResultLike, title: str | None = None) -> Page:
    """The strongest distinct patterns of each verdict as cards, and then a grid."""
    found, about = Trends(result, _ROWS), result.about
    counts = {verdict: count for verdict in MEANINGS if (count := int((found.verdicts == verdict).sum()))}
    most = _CARDS * (2 if len(counts.keys() - {"steady"}) < 2 else 1)
    cards = {verdict: _cards(found, verdict, most) for verdict in counts}
    places = np.unique(np.concatenate([np.arange(min(len(found), _LINES)), *cards.values()]))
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
            "patterns": [_plain(*line) for line in lines],
        },
        sections={
            verdict: [(int(line), trends[line]) for line in places.searchsorted(own)] for verdict, own in cards.items()
        },
        counts=counts,
        meanings=MEANINGS,
        total=len(found),
        whole=found.whole,
        segments=len(found.segments),
        column=segment_column(about),
        most_items=_ITEMS,
    )


def _cards(found: Trends, verdict: str, most: int) -> np.ndarray:
    bundles, singles = (places[found.verdicts[places] == verdict] for places in (found.bundles, found.singles))
    return np.concatenate(choose(bundles, singles, Room(most, _SINGLE_CARDS, most), found.distinct))


def _plain(trend: Trend, supports: np.ndarray, marked: np.ndarray, top: float) -> dict[str, Any]:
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
