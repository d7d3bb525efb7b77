"""The words in which a comparison says what has happened to a pattern, and why."""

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

FOLLOWS = "follows "  # and then the item
FOLLOWS_ALL = "follows its items"
# By whether the segments are periods.
CLOSER = {True: "drawn together", False: "more often together"}
LOOSER = {True: "drifted apart", False: "less often together"}
