"""The measures that a result can have. Files, the terminal and the report all follow this table."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import Literal

import pyarrow as pa

from huodist.model.frozen import Frozen

_COUNT, _FLOAT = pa.int64(), pa.float64()
_PATTERNS, _RULES, _BOTH = ("patterns",), ("rules",), ("patterns", "rules")

# By default, a finding counts as real from this p-value down, and a bundle also needs this adjusted lift. In large
# data, even a trifling tie is significant.
SIGNIFICANCE, LEAST_LIFT = 0.05, 1.5


class Measure(Frozen):
    """A column of numbers or of days: how it is stored, shown and explained."""

    name: str
    type: pa.DataType
    layout: str | None  # for `format`; None for an amount, whose places depend on its size
    meaning: str  # for a reader who knows no mining
    _: KW_ONLY
    of: tuple[str, ...] = ()  # the kinds of result that have it with --details
    needs: Literal["values", "customers", "times"] | None = None  # what the data must have for it to mean anything
    tag: str | None = None  # in SPMF text, which leaves out a measure that has none
    caption: str | None = None  # the words after the number on a report's card, if a card shows it
    heading: str | None = None  # in a terminal, where the name would take too much room
    in_terminal: bool = True  # whether a terminal and a notebook show it
    unbounded: bool = False  # whether it can be infinite, which JSON has to write as null
    in_a_match: str | None = None  # its meaning in the result of `match`, where a row is one transaction or customer

    @property
    def title(self) -> str:
        return self.name.replace("_", " ").capitalize()

    @property
    def label(self) -> str:
        """The measure's heading in a report, which uses the same words as the terminal."""
        return (self.heading or self.title).capitalize()


# In the order of a result's columns.
_TABLE = (
    Measure(
        "support",
        _COUNT,
        ",.0f",
        "How many transactions hold all the items.",
        of=_BOTH,
        tag="SUP",
        caption="baskets",
    ),
    Measure(
        "earlier_support", _COUNT, ",.0f", "The support in the data that the rule was found in.", in_terminal=False
    ),
    Measure(
        "occupancy",
        _FLOAT,
        ".1%",
        "How much of the basket the items make up, on average, in the transactions that hold them: by value, "
        "if the data has values. A high occupancy means that they are what the customer came for.",
        of=_PATTERNS,
        tag="UO",
        in_a_match="How much of this basket the bundle's items make up: by value, if the data has values.",
        caption="of the basket",
    ),
    Measure(
        "utility",
        _FLOAT,
        None,
        "The value of the items, summed over the transactions that hold all of them. Rows share items and "
        "transactions, so their values don't add up to anything.",
        of=_PATTERNS,
        needs="values",
        tag="UTIL",
        in_a_match="The value of the bundle's items in this basket.",
        caption="in value",
    ),
    Measure(
        "confidence",
        _FLOAT,
        ".1%",
        "Of the transactions that hold the first items, the share that also hold the others.",
        of=_RULES,
        tag="CONF",
        caption="of the time",
    ),
    Measure(
        "earlier_confidence",
        _FLOAT,
        ".1%",
        "The confidence in the data that the rule was found in.",
        caption="before",
        heading="before",
    ),
    Measure(
        "lift",
        _FLOAT,
        ",.2f",
        "How many times more often the items occur together than if each were spread evenly over all baskets. "
        "Large baskets raise it, since they hold everything. A bundle has the lift of the item with the weakest "
        "tie to the rest.",
        of=_BOTH,
        tag="LIFT",
    ),
    Measure("earlier_lift", _FLOAT, ",.2f", "The lift in the data that the rule was found in.", heading="lift before"),
    Measure(
        "leverage",
        _FLOAT,
        ".4f",
        "The share of all transactions that hold both sides, less the share that an even spread would give.",
        of=_RULES,
        in_terminal=False,
    ),
    Measure(
        "conviction",
        _FLOAT,
        ",.2f",
        "How many times more often the rule would fail if its sides were unrelated.",
        of=_RULES,
        in_terminal=False,
        unbounded=True,
    ),
    Measure(
        "adjusted_lift",
        _FLOAT,
        ",.2f",
        "How many times more often the items occur together than chance would have it, allowing for the size of "
        "baskets and, where they are known, the day and the store. Near 1 is coincidence. A bundle is judged by the "
        "two parts of it with the weakest tie.",
        of=_BOTH,
        caption="× chance",
        heading="× chance",
    ),
    Measure(
        "excess",
        _FLOAT,
        None,
        "The part of the items' value that chance doesn't account for. Items that are together twice as often as by "
        "chance have half of their value above chance.",
        of=_PATTERNS,
        needs="values",
        caption="above chance",
        heading="above chance",
        in_terminal=False,
    ),
    Measure(
        "change",
        _FLOAT,
        ",.2f",
        "The part of this segment's transactions that hold the items, over the same part in all other segments.",
        unbounded=True,
    ),
    Measure(
        "standout_change",
        _FLOAT,
        ",.2f",
        "The same for the segments in which the pattern stands out, taken together.",
        in_terminal=False,
        unbounded=True,
    ),
    Measure(
        "p_value",
        _FLOAT,
        ".2g",
        "How likely chance is to give so strong a finding, allowing for all that could have been tried. "
        "Above 0.05, the data doesn't show that it is real.",
        of=_BOTH,
        in_terminal=False,
    ),
    Measure(
        "customers",
        _COUNT,
        ",.0f",
        "How many different customers are known to have made those transactions.",
        of=_PATTERNS,
        needs="customers",
        tag="CUSTOMERS",
    ),
    Measure(
        "last_sold",
        pa.date32(),
        "",
        "The day of the last transaction that holds all the items.",
        of=_PATTERNS,
        needs="times",
        caption="last sold",
        heading="last sold",
        in_terminal=False,
    ),
)

MEASURES = {measure.name: measure for measure in _TABLE}


def measures_in(columns: Iterable[str]) -> list[Measure]:
    """The measures among these columns, in the table's order."""
    present = set(columns)
    return [measure for measure in _TABLE if measure.name in present]


def measures_of(kind: str) -> list[Measure]:
    """The measures that this kind of result has with --details, if the data has what they need."""
    return [measure for measure in _TABLE if kind in measure.of]


# ----------------------------------------------------------------------------------------------------------------------
# The words in which a comparison says what has happened to a pattern, and why.

# What each verdict means, in the order in which a report shows them.
MEANINGS = {
    "new": "Hardly sold at first, and sold since.",
    "rising": "In a larger part of the baskets than before.",
    "peak": "Up for a while, and then down again.",
    "fading": "In a smaller part of the baskets than before.",
    "gone": "Sold at first, and hardly since.",
    "differs": "In a larger or smaller part of the baskets in one segment than in the others.",
    "steady": "No more change than chance would give.",
}
VERDICTS = tuple(MEANINGS)

THROUGH = " to "  # between the first and the last period of a standout

FOLLOWS = "follows "  # the start of a reason, which the name of an item completes
FOLLOWS_ALL = "follows its items"
# These two are keyed by whether the segments are periods of time.
CLOSER = {True: "drawn together", False: "more often together"}
LOOSER = {True: "drifted apart", False: "less often together"}
