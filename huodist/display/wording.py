"""The few rows that a person looks at, and how their items and numbers are worded."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from huodist.model.about import About
from huodist.model.columns import NAMES_OF, sides_of
from huodist.model.frozen import Frozen
from huodist.model.measures import MEASURES
from huodist.model.text import abridged, shortened

Words = dict[str, Callable[[Any], str]]

_LONGEST_LABEL = 100


class Item(Frozen):
    id: str
    label: str  # safe to show, and unlike that of any other item shown


class Row(Frozen):
    sides: tuple[tuple[Item, ...], ...]  # one for a pattern, and two for a rule
    values: dict[str, Any]  # the measures and the details, by column
    segment: str | None = None

    @property
    def items(self) -> tuple[Item, ...]:
        return sum(self.sides, ())

    def labels(self, most: int) -> list[list[str]]:
        """The labels of each side, with a count in the place of the items past `most`."""
        return [abridged([item.label for item in side], most) for side in self.sides]

    def title(self, most: int) -> str:
        return " → ".join(map(" + ".join, self.labels(most)))


def rows_of(table: pa.Table) -> list[Row]:
    sides = sides_of(table.schema)
    records = table.to_pylist()
    names = {
        item: name
        for record in records
        for side in sides
        for item, name in zip(record[side], record.get(NAMES_OF[side], record[side]), strict=True)
    }
    labels = {item: shortened(str(name), _LONGEST_LABEL) for item, name in names.items()}
    uses = Counter(labels.values())
    items = {
        item: Item(str(item), label if uses[label] == 1 else f"{label} ({shortened(str(item), 30)})")
        for item, label in labels.items()
    }
    return [
        Row(tuple(tuple(map(items.__getitem__, record[side])) for side in sides), record, _segment(record))
        for record in records
    ]


def _segment(record: dict[str, Any]) -> str | None:
    return segment_label(record["segment"]) if "segment" in record else None


def segment_label(segment: object) -> str:
    return "(none)" if segment is None else shortened(str(segment), _LONGEST_LABEL)


def wording(rows: Sequence[Row], about: About, brief: bool = False) -> Words:
    """The measures worth showing for these rows, each with the function that words its values.

    `brief` keeps to those that fit a terminal.
    """
    words = {}
    for name, measure in MEASURES.items():
        values = [value for row in rows if (value := row.values.get(name)) is not None]
        idle = (measure.needs == "values" and not about.origin.has_values) or (brief and not measure.in_terminal)
        if values and (name == about.by or not idle):
            words[name] = _worder(measure.layout or amount_layout(values))
    return words


def amount_layout(values: Sequence[float]) -> str:
    """How to format amounts of these sizes, with no more places than tell them apart."""
    sizes = sorted(map(abs, values))
    if not 1 <= sizes[-1] < 1e15:
        return ".3g"
    return ",.0f" if sizes[0] >= 100 or all(size % 1 == 0 for size in sizes) else ",.2f"


def _worder(layout: str) -> Callable[[Any], str]:
    return lambda value: "–" if value is None else "∞" if value == math.inf else format(value, layout)


def segment_column(about: About) -> str:
    """The name of the column that `--per` divided the data by."""
    return shortened(about.origin.columns.get("per", "segment"), 60)


def percentage(part: float) -> str:
    """The fraction as a percentage with at least two significant digits, however small it is."""
    places = max(1, -1 - math.floor(math.log10(part))) if part > 0 else 1
    return f"{part:.{places}%}"
