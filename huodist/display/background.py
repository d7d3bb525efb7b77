"""What was mined, in words for someone who never ran the command: for the report and the workbook.

These files travel, so they name an input and never its path.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from huodist.display import facts
from huodist.model.about import About
from huodist.model.text import counted, listed, shortened

# What an option asks of a row. {} stands for its values.
_CONDITIONS = {
    "min_support": "a support of at least {}",
    "min_occupancy": "on average at least {} of the basket",
    "min_utility": "a total value of at least {}",
    "min_confidence": "right at least {} of the time",
    "min_improvement": "a confidence at least {} above that of every simpler rule",
    "min_lift": "at least {} times as common as by chance",
    "min_adjusted_lift": "at least {} times as common as by chance in baskets of the same size",
    "significance": "unlikely to be chance, at a level of {}",
    "min_customers": "bought by at least {} different customers",
    "min_length": "at least {} items",
    "max_length": "at most {} items",
    "max_consequent": "at most {} items on the right",
    "include": "with {}",
    "exclude": "without {}",
    "antecedent": "with {} on the left",
    "consequent": "with {} on the right",
    "antecedent_in": "on the left, only items where {}",
    "consequent_in": "on the right, only items where {}",
    "focus": "only items where {}",
    "closed": "not part of a larger one that is in the same transactions",
    "maximal": "not part of a larger one",
    "representative": "not covered by a rule that asks for no more and says at least as much",
    "max_overlap": "shares at most {} of its items with a better one",
    "max_repeats": "no item in more than {} rows",
    "min_segment": "in a segment of at least {} transactions",
    "top": "the best {}",
}
_FRACTIONS = ("min_occupancy", "min_confidence", "max_overlap")
_SAID_ELSEWHERE = ("by", "details", "negative")
_NEGATIVES = {"drop": "Items with a negative value were left out.", "zero": "Negative values were counted as 0."}


def background(about: About) -> dict[str, list[str]]:
    """Sentences by heading, with no heading that has none."""
    if about.transactions is None:
        return {"Data": ["These rows carry no record of their data or their thresholds. A Parquet file keeps one."]}
    origin = replace(about.origin, sources=tuple(dict.fromkeys(map(file_name, about.origin.sources))))
    sentences = {
        "Data": [facts.what_was_read(origin, about.transactions, about.items)],
        "Period": [facts.period(origin)],
        "Only lines where": facts.conditions(origin),
        "Left out": [*facts.what_was_left_out(origin), *(_NEGATIVES.get(way, "") for way in about.given("negative"))],
        "Kept": facts.what_was_kept(origin),
        "Conditions": [text[0].upper() + text[1:] for text in _conditions(about)],
        "Columns": [facts.columns_used(origin)],
        "Selection": [f"These rows were picked from {counted(about.picked_from, about.kind)}."]
        if about.picked_from
        else [],
    }
    return {heading: said for heading, texts in sentences.items() if (said := list(filter(None, texts)))}


def scope(about: About) -> list[str]:
    """The few facts that say which data this is, for the top of a page."""
    names = [shortened(name, 60) for name in dict.fromkeys(map(file_name, about.origin.sources))]
    return [listed(names, 3)] if names else []


def flags(about: About) -> list[str]:
    """The options as they would be typed."""
    return facts.flags_given(about)


def file_name(source: str) -> str:
    """The last part of a path or a URL."""
    return re.split(r"[/\\]", source.rstrip("/\\"))[-1] or source


def segment_column(about: About) -> str:
    """What the segments are values of."""
    return shortened(about.origin.columns.get("per", "segment"), 60)


def percentage(part: float) -> str:
    """With two digits that tell, however small it is."""
    return f"{part:.1%}" if part >= 0.00995 or not part else f"{float(f'{100 * part:.2g}'):.10f}".rstrip("0") + "%"


def _conditions(about: About) -> Iterator[str]:
    segmented = "per" in about.origin.columns
    if counts := bool(about.transactions and (about.min_support or 1) > 1 and not segmented):
        least = about.min_support or 1
        yield f"in at least {least:,} transactions, which is {percentage(least / (about.transactions or 1))} of all"
    for option in about.options:
        values = [_value(option, str(value)) for value in about.given(option)]
        if not values or option in _SAID_ELSEWHERE or (option == "min_support" and counts):
            continue
        sentence = _CONDITIONS.get(option, option.replace("_", " ") + ": {}").format(listed(values, 20))
        if values == ["1"]:
            sentence = re.sub(r"\b(item|row|customer|transaction)s\b", r"\1", sentence)
        yield sentence + (f" for its {segment_column(about)}" if segmented and option in ("min_support", "top") else "")


def _value(option: str, text: str) -> str:
    if option in _FRACTIONS and re.fullmatch(r"[\d.]+", text):
        return f"{100 * float(text):g}%"
    return f"{text} of all value" if option == "min_utility" and text.endswith("%") else shortened(text, 200)
