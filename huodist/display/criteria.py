"""The options that chose the data and the rows, in words. A new filter gets a line in one of these tables."""

import re
from collections.abc import Iterator

from huodist.display.wording import percentage, segment_column
from huodist.model.about import About
from huodist.model.origin import Origin
from huodist.model.text import listed, shortened

# What an option asks of a row. {} stands for its values.
_CONDITIONS = {
    "min_support": "a support of at least {}",
    "min_occupancy": "on average at least {} of the basket",
    "min_utility": "a total value of at least {}",
    "min_confidence": "right at least {} of the time",
    "min_improvement": "a confidence at least {} above that of every simpler rule",
    "min_lift": "at least {} times as common as if the items were spread evenly over all baskets",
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
    "missing": "has a part of the bundle, and lacks at most {} items",
    "by_customer": "all that a customer bought counts as one basket",
    "top": "the best {}",
}
_FRACTIONS = ("min_occupancy", "min_confidence", "max_overlap")
# What a compared pattern has to reach in one segment, and not in all.
_LOCAL = ("min_support", "min_occupancy", "min_utility", "min_lift", "min_adjusted_lift", "min_customers")
_SAID_ELSEWHERE = ("by", "details", "negative")

# What an option does to the data. The others only say how a file is read.
_FILTERS = {
    "where": "Only lines where {}",
    "focus": "Only bundles of items where {}",
    "min_basket_items": "Only baskets with at least {} items",
    "window": "Each segment is a window of {} periods, named after its last",
    "sheet": "The sheet {}",
}
_CHOICES = {
    ("returns", "ignore"): "Returns don't cancel earlier sales",
    ("duplicates", "drop"): "Transactions that two files repeat count once",
    ("duplicates", "latest"): "A transaction that several files have comes from the last of them",
    ("duplicates", "sum"): "Transactions that two files repeat are added up",
    ("no_values", True): "Every item counts the same, whatever its price",
}
_COMPARISON = re.compile(r"""([^"'`(]+?)\s*([<>!=]=|<>|[<>=]|(?<=\s)(?:(?:not )?in\b|is (?:not )?null$))\s*(.*)""")
_SIGNS = {"<=": "is at most", ">=": "is at least", "!=": "is not", "<>": "is not", "==": "is", "=": "is"}
_SIGNS |= {"<": "is below", ">": "is above", "not in": "is none of", "in": "is one of"}
_SIGNS |= {"is not null": "is filled in", "is null": "is empty"}
_DATE_SIGNS = {"<=": "is on or before", ">=": "is on or after", "<": "is before", ">": "is after"}


def data_filters(origin: Origin) -> list[str]:
    """Which part of the input was mined."""
    given = About(options=origin.chosen).given
    filters = [text.format(_value(option, str(value))) for option, text in _FILTERS.items() for value in given(option)]
    return filters + [text for (option, value), text in _CHOICES.items() if value in given(option)]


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
    for option in about.options:
        values = [_value(option, str(value)) for value in about.given(option)]
        if not values or option in _SAID_ELSEWHERE or (option == "min_support" and counts):
            continue
        if option == "significance" and values[0] in ("1", "1.0", "100%"):  # which lets everything pass
            continue
        sentence = _CONDITIONS.get(option, option.replace("_", " ") + ": {}").format(listed(values, 20))
        sentence += " for each basket" if about.kind == "offers" else ""
        if values == ["1"]:
            sentence = re.sub(r"\b(item|row|customer|transaction)s\b", r"\1", sentence)
        within, local = ("in some", _LOCAL) if about.kind == "comparisons" else ("for its", ("min_support", "top"))
        yield sentence + (f" {within} {segment_column(about)}" if segmented and option in local else "")


def _value(option: str, text: str) -> str:
    if option in ("where", "focus", "antecedent_in", "consequent_in"):
        return shortened(_in_words(text), 200)
    if option in _FRACTIONS and re.fullmatch(r"[\d.]+", text):
        return f"{100 * float(text):g}%"
    return f"{text} of all value" if option == "min_utility" and text.endswith("%") else shortened(text, 200)
