"""What was mined, in words for someone who never ran the command: for the report and the workbook.

These files travel, so they name an input and never its path.
"""

import datetime
import re
from dataclasses import replace

from huodist.display import facts
from huodist.display.criteria import data_filters, row_conditions
from huodist.model.about import About
from huodist.model.origin import Origin
from huodist.model.text import counted, listed, shortened

_NEGATIVES = {"drop": "Items with a negative value were left out.", "zero": "Negative values were counted as 0."}


def background(about: About) -> dict[str, list[str]]:
    """Sentences by heading, with no heading that has none."""
    if about.transactions is None:
        return {"Data": ["These rows carry no record of their data or their thresholds. A Parquet file keeps one."]}
    origin = replace(about.origin, sources=tuple(dict.fromkeys(map(file_name, about.origin.sources))))
    sentences = {
        "Data": [facts.what_was_read(origin, about.transactions, about.items)],
        "Period": [_period(origin), origin.zone and f"Time zone: {origin.zone}"],
        "Filters": data_filters(origin),
        "Left out": [*facts.what_was_left_out(origin), *(_NEGATIVES.get(way, "") for way in about.given("negative"))],
        "Kept": facts.what_was_kept(origin),
        "Conditions": [text[0].upper() + text[1:] for text in row_conditions(about)],
        "Columns": [facts.columns_used(origin)],
        "Selection": [f"These rows were picked from {counted(about.picked_from, about.kind)}."]
        if about.picked_from
        else [],
    }
    return {heading: said for heading, texts in sentences.items() if (said := list(filter(None, texts)))}


def scope(about: About) -> list[str]:
    """The few facts that say which data this is, for the top of a page."""
    names = [shortened(name, 60) for name in dict.fromkeys(map(file_name, about.origin.sources))]
    return list(filter(None, [listed(names, 3) if names else "", _period(about.origin), *data_filters(about.origin)]))


def file_name(source: str) -> str:
    """The last part of a path or a URL."""
    return re.split(r"[/\\]", source.rstrip("/\\"))[-1] or source


def _period(origin: Origin) -> str:
    """Such as `1 Jan 2025 to 30 Jun 2025`."""
    try:
        days = dict.fromkeys(datetime.date.fromisoformat(moment[:10]) for moment in origin.period or ())
    except ValueError:  # a year that Python's dates don't have
        return facts.period(origin)
    return " to ".join(f"{day.day} {day:%b %Y}" for day in days)
