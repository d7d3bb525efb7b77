"""The options that chose the data and the rows, in words. The table of options has the words of each."""

import re
from collections.abc import Iterator

from huodist.display.wording import percentage, segment_column
from huodist.model.about import About
from huodist.model.options import OPTIONS, Option
from huodist.model.origin import Origin
from huodist.model.text import listed, shortened

_COMPARISON = re.compile(r"""([^"'`(]+?)\s*([<>!=]=|<>|[<>=]|(?<=\s)(?:(?:not )?in\b|is (?:not )?null$))\s*(.*)""")
_SIGNS = {"<=": "is at most", ">=": "is at least", "!=": "is not", "<>": "is not", "==": "is", "=": "is"}
_SIGNS |= {"<": "is below", ">": "is above", "not in": "is none of", "in": "is one of"}
_SIGNS |= {"is not null": "is filled in", "is null": "is empty"}
_DATE_SIGNS = {"<=": "is on or before", ">=": "is on or after", "<": "is before", ">": "is after"}


def data_filters(origin: Origin) -> list[str]:
    """Which part of the input was mined."""
    given = About(options=origin.chosen).given
    filters = []
    for name, option in OPTIONS.items():
        for value in given(name) if option.data_words else ():
            if isinstance(option.data_words, str):
                filters.append(option.data_words.format(_value(name, str(value))))
            elif value in option.data_words:
                filters.append(option.data_words[value])
    return filters


def _in_words(condition: str) -> str:
    """`price >= 5` as `price is at least 5`. One that is spelled in any other way stays as it was typed."""
    parts = _COMPARISON.fullmatch(condition)
    if not parts or len(re.findall(r"[<>!=]+|\bcontains\b|\bnull$", condition, re.IGNORECASE)) > ("in" not in parts[2]):
        return condition  # it has a further sign, so one of them is part of a name or of a value
    column, sign, value = parts.groups()
    signs = _SIGNS | _DATE_SIGNS if re.match(r"\W?\d{4}-\d\d-\d\d", value) else _SIGNS
    return f"{column} {signs[sign]} {value}".strip()


def row_conditions(about: About) -> Iterator[str]:
    """What each row had to meet."""
    segmented = "per" in about.origin.columns
    if counts := bool(about.transactions and (about.min_support or 1) > 1 and not segmented):
        least = about.min_support or 1
        yield f"in at least {least:,} transactions, which is {percentage(least / (about.transactions or 1))} of all"
    for name in about.options:
        option = OPTIONS.get(name) or Option(name, None, "")  # a later release may have stored one that is new
        values = [_value(name, str(value)) for value in about.given(name)]
        if not values or option.row_words == "" or (name == "min_support" and counts):
            continue
        if name == "significance" and values[0] in ("1", "1.0", "100%"):  # which lets everything pass
            continue
        words = option.row_words or name.replace("_", " ") + ": {}"
        sentence = words.format(listed(values, 20), percent=_as_percentage(values[0]))
        sentence += " for each basket" if about.kind == "offers" else ""
        if values == ["1"]:
            sentence = re.sub(r"\b(item|row|customer|transaction)s\b", r"\1", sentence)
        if segmented and about.kind == "comparisons" and option.in_some_segment:
            sentence += f" in some {segment_column(about)}"
        elif segmented and about.kind != "comparisons" and name in ("min_support", "top"):
            sentence += f" for its {segment_column(about)}"
        yield sentence


def _as_percentage(text: str) -> str:
    return f"{100 * float(text):g}%" if re.fullmatch(r"\d+\.?\d*|\.\d+", text) else text


def _value(name: str, text: str) -> str:
    if name in OPTIONS and OPTIONS[name].takes == "CONDITION":
        return shortened(_in_words(text), 200)
    return f"{text} of all value" if name == "min_utility" and text.endswith("%") else shortened(text, 200)
