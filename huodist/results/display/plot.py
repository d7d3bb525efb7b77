"""The plot of support against the measure, for `Result.plot` and the report. Plotly takes long to import."""

from collections.abc import Sequence
from functools import cache
from html import escape

import plotly.graph_objects as go

from huodist.model.about import About
from huodist.model.measures import MEASURES
from huodist.results.display.wording import Row, for_a_report, segment_column, wording

_SIZES = {"1 item": "#9aa5b1", "2 items": "#2a7ab9", "3 items": "#1b9e77", "4 or more": "#d98e04"}
_LINES = 8  # the most lines of items in a point's tooltip
_STYLE = {
    "template": "none",
    "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#33404d"},
    "hoverlabel": {"align": "left", "bgcolor": "white", "font": {"color": "#1c2733"}},
}


def scatter(rows: Sequence[Row], about: About, numbered: Sequence[Row] = ()) -> go.Figure:
    """Support against the measure, with a point for each row and a number on some."""
    measure = _height_of(rows, about)
    words = for_a_report(wording(rows, about), about)
    # An item is in many rows. The end of a long label stays, since it can be the id that tells the item apart.
    tip_line = cache(lambda line: _plain(line if len(line) <= 50 else f"{line[:34]}…{line[-15:]}"))

    def points(chosen: Sequence[Row]) -> dict:
        tips = [
            [
                *map(tip_line, _item_lines(row, about)),
                *(f"<i>{n} {word(row.values.get(n))}</i>" for n, word in words.items()),
            ]
            for row in chosen
        ]
        return {
            "x": [row.values["support"] for row in chosen],
            "y": [_value(row, measure) for row in chosen],
            "hovertext": list(map("<br>".join, tips)),
            "hoverinfo": "text",
        }

    figure = go.Figure(layout=_STYLE)
    for size, (name, color) in reversed(list(enumerate(_SIZES.items(), 1))):
        if group := [row for row in rows if min(len(row.items), len(_SIZES)) == size]:
            marker = {"color": color, "size": 7, "opacity": 0.65}
            figure.add_scatter(**points(group), name=name, mode="markers", marker=marker, legendrank=size)
    figure.add_scatter(
        **points(numbered),
        mode="markers+text",
        text=[str(number) for number in range(1, len(numbered) + 1)],
        textfont={"color": "white", "size": 10},
        marker={"color": "#1c2733", "size": 18, "line": {"color": "white", "width": 1}},
        showlegend=False,
    )
    return figure.update_layout(
        xaxis=_axis("support", rows) | {"title": "Support (transactions)"},
        yaxis=_axis(measure, rows),
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        margin={"l": 56, "r": 12, "t": 36, "b": 48},
        showlegend=True,
    )


def _axis(measure: str, rows: Sequence[Row]) -> dict:
    axis = {"title": measure.replace("_", " ").capitalize(), "automargin": True, "zeroline": False}
    if measure in MEASURES and "%" in (MEASURES[measure].layout or ""):
        return axis | {"tickformat": ".1~%"}
    values = [_value(row, measure) or 0 for row in rows] or [0]
    spread = 0 < 20 * min(values) < max(values)  # then a few rows would press the others against the edge
    return axis | {"tickformat": ",~r"} | ({"type": "log", "dtick": "D2"} if spread else {})


def _value(row: Row, measure: str) -> float | None:
    return len(row.items) if measure == "items" else row.values[measure]


def _height_of(rows: Sequence[Row], about: About) -> str:
    """What the scatter plot sets against support."""
    if about.by != "support":
        return about.by
    return "occupancy" if any(row.values.get("occupancy") is not None for row in rows) else "items"


def _item_lines(row: Row, about: About) -> list[str]:
    first, *others = row.labels(_LINES)
    lines = [*first, *(f"→ {label}" for side in others for label in side)]
    return lines + ([] if row.segment is None else [f"{segment_column(about)}: {row.segment}"])


def _plain(text: str) -> str:
    """Plotly reads some HTML in its labels, and a notebook typesets what lies between dollar signs."""
    return escape(text, quote=False).replace("$", "&#36;")
