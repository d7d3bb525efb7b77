"""What all HTML pages have in common. Their templates, styles and scripts are in `page/`."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import jinja2
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from huodist.display.background import background, scope
from huodist.display.facts import flags_given
from huodist.display.wording import Row, Words, percentage, segment_column
from huodist.model.about import About
from huodist.model.frozen import Frozen
from huodist.model.measures import MEASURES
from huodist.model.text import counted, printable
from huodist.version import __version__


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
    figures: Mapping[str, Figure],
    data: dict[str, Any],
    **context: Any,
) -> Page:
    """Fill a template that extends `base.html`. Its scripts get `data`, and each figure is drawn by its id."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("huodist.display", "page"),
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
        plotly=get_plotlyjs() if figures else "",
        **context,
    )
    return Page(html)


def table_data(rows: Sequence[Row], words: Words, about: About) -> dict[str, Any]:
    """What `table.html` shows. Each item is stored once, and a row refers to it by number."""
    numbers = {item: number for number, item in enumerate(dict.fromkeys(item for row in rows for item in row.items))}
    columns = [{"name": name, "title": MEASURES[name].title, "meaning": MEASURES[name].meaning} for name in words]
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


def _sortable(value: float | None) -> float | None:
    return None if value is None or value != value else min(value, 1e308)  # JSON has no NaN, and no infinity
