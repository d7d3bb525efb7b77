"""What was read and what was asked, in words: for the terminal's summary, the report and the workbook."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import replace

from huodist.model.about import UNMATCHED, About, LeftOut, Origin
from huodist.model.options import OPTIONS, Option, flag_of
from huodist.model.text import counted, listed, printable, shell_word, shortened
from huodist.results.display.wording import percentage, segment_column

# ----------------------------------------------------------------------------------------------------------------------
# What was read and what was asked, in words, for the summary and the report.

_CUT = (
    "--where took items out of their baskets, so the measures are of what is left. "
    "To choose items and keep baskets whole, use --focus."
)
_UNMATCHABLE = "returns that can't be matched without a customer"
_NAME_CUSTOMER = "The sales of unmatched returns still count. If a column says who bought, name it with --customer{}."


def what_was_read(origin: Origin, transactions: int, items: int | None) -> str:
    size = counted(transactions, "transactions") + ("" if items is None else f" of {counted(items, 'items')}")
    lines = f"{counted(origin.lines, 'lines')} of " if origin.lines else ""
    sources = [shortened(source, 200) for source in origin.sources]
    alone = "; every basket has one item, so no items go together" if origin.one_item_each else ""
    return (f"{size}, from {lines}{listed(sources, 3)}" if sources else size) + alone


def columns_used(origin: Origin) -> str:
    """The column of each role, and what stands in for values if there are none."""
    roles = [role if column == role else f"{role}={shortened(column, 60)}" for role, column in origin.columns.items()]
    unvalued = [] if origin.has_values else ["no values, so each mention of an item counts as 1"]
    return "; ".join(filter(None, [", ".join(roles), *unvalued]))


def about_input(origin: Origin) -> list[tuple[str, str]]:
    """The labelled lines of a summary that follow its first."""
    lines = [("Period", period(origin)), ("Zone", _zone(origin)), ("Columns", columns_used(origin))]
    lines += [("Where", condition) for condition in conditions(origin)]
    lines += [("Focus", _focus(origin)), ("Cut", _cut(origin)), ("Note", _CUT if origin.cut_by_item else "")]
    lines += [("Left out", part) for part in what_was_left_out(origin)]
    if any(part.count and part.reason == _UNMATCHABLE for part in _left_out(origin)):
        lines += [("Note", _NAME_CUSTOMER.format("" if "time" in origin.columns else ", and give --time"))]
    lines += [("Kept", part) for part in what_was_kept(origin)]
    return [line for line in lines if line[1]]


def _cut(origin: Origin) -> str:
    if not origin.cut_baskets:
        return ""
    flags = " or ".join(["--where"] * ("where" in origin.chosen) + ["--per"] * ("per" in origin.columns))
    baskets = "at least " * origin.partly_unread + counted(origin.cut_baskets, "baskets")
    return f"{baskets} whose lines differ for {flags}, so the measures are of parts of baskets"


def _focus(origin: Origin) -> str:
    conditions = " and ".join(shortened(condition, 200) for condition in origin.chosen.get("focus", ()))
    if origin.in_focus is None:
        return conditions
    return f"{counted(origin.in_focus, 'items')}{', on the lines' * origin.focus_by_line} where {conditions}"


def period(origin: Origin) -> str:
    """The days that the data covers, from the first to the last, as text."""
    return " to ".join(dict.fromkeys(moment.partition(" ")[0] for moment in origin.period or ()))


def _zone(origin: Origin) -> str:
    if "timezone" in origin.chosen:
        return origin.zone or "none: no timestamp in use has a zone or an offset, so --timezone changed nothing"
    return origin.zone and f"{shortened(origin.zone, 200)}; --timezone gives days and hours in another"


def conditions(origin: Origin) -> list[str]:
    return [shortened(condition, 200) for condition in origin.chosen.get("where", ())]


def what_was_left_out(origin: Origin) -> list[str]:
    return [_counted(part) for part in _left_out(origin) if part.count]


def _left_out(origin: Origin) -> list[LeftOut]:
    reasons = {} if "customer" in origin.columns else {UNMATCHED: _UNMATCHABLE}
    return [replace(part, reason=reasons.get(part.reason, part.reason)) for part in origin.left_out]


def what_was_kept(origin: Origin) -> list[str]:
    return [_counted(part) for part in origin.kept if part.count]


def _counted(part: LeftOut) -> str:
    worth = "" if part.value is None else f", worth {part.value:,.2f}".removesuffix(".00")
    return counted(part.count, printable(part.reason)) + worth


def flags_given(about: About) -> list[str]:
    """The options as they would be typed, from those that chose the data on."""
    about = replace(about, options=about.origin.chosen | about.options)
    return [
        flag_of(option) + ("" if value is True else f" {shell_word(str(value))}")
        for option in about.options
        for value in about.given(option)
    ]


# ----------------------------------------------------------------------------------------------------------------------
# The options that chose the data and the rows, in words. The table of options has the words of each.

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


# ----------------------------------------------------------------------------------------------------------------------
# What was mined, in words for someone who never ran the command: for the report and the workbook.
#
# These files travel, so they name an input and never its path.

_NEGATIVES = {"drop": "Items with a negative value were left out.", "zero": "Negative values were counted as 0."}


def background(about: About) -> dict[str, list[str]]:
    """Sentences by heading, with no heading that has none."""
    if about.transactions is None:
        return {"Data": ["These rows carry no record of their data or their thresholds. A Parquet file keeps one."]}
    origin = replace(about.origin, sources=tuple(dict.fromkeys(map(file_name, about.origin.sources))))
    sentences = {
        "Data": [what_was_read(origin, about.transactions, about.items)],
        "Period": [_period(origin), origin.zone and f"Time zone: {origin.zone}"],
        "Filters": data_filters(origin),
        "Left out": [*what_was_left_out(origin), *(_NEGATIVES.get(way, "") for way in about.given("negative"))],
        "Kept": what_was_kept(origin),
        "Conditions": [text[0].upper() + text[1:] for text in row_conditions(about)],
        "Columns": [columns_used(origin)],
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
        return period(origin)
    return " to ".join(f"{day.day} {day:%b %Y}" for day in days)
