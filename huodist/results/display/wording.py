"""How the items and the numbers of a result's rows are worded, and the preview that Python prints."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from huodist.model.about import About
from huodist.model.arrays import Counts, is_list, short_offsets, strings, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.measures import MEASURES
from huodist.model.rows import NAMES_OF, sides_of
from huodist.model.text import abridged, counted, shortened

# ----------------------------------------------------------------------------------------------------------------------
# What the terminal and the reports need of a result, and how they fetch its rows.

Explain = Callable[[Counts], pa.Table]


class ResultLike(Protocol):
    """The part of `Result` that this package reads. It can't import `Result`, which imports it to show itself."""

    schema: pa.Schema
    about: About
    encoded_batches: Callable[[], Iterable[pa.RecordBatch]]
    explain: Explain | None
    ordered: bool

    def __len__(self) -> int: ...


def first_rows(result: ResultLike, count: int, whole_batches: bool = False) -> pa.Table:
    """The first `count` rows, and with `whole_batches` the rest of their last batch. No later batch is built."""
    batches: list[pa.RecordBatch] = []
    for batch in result.encoded_batches():
        batches.append((batch if whole_batches else batch.slice(0, count)).cast(result.schema))
        if (count := count - len(batch)) <= 0:
            break
    return pa.Table.from_batches(batches, result.schema)


def with_details(rows: pa.Table, result: ResultLike, positions: Counts) -> pa.Table:
    """The rows at these positions of the result, with the columns that its data can still add."""
    if result.explain and len(rows):
        details = result.explain(positions)
        for name in details.column_names:
            if name not in rows.column_names:
                rows = rows.append_column(name, details[name])
    return rows


# ----------------------------------------------------------------------------------------------------------------------
# The few rows that a person looks at, and how their items and numbers are worded.

Words = dict[str, Callable[[Any], str]]

_LONGEST_LABEL = 100
_BRIEF_BY_EXCESS = ("support", "occupancy", "adjusted_lift", "excess", "last_sold")


class ShownItem(Frozen):
    id: str
    label: str  # safe to show, and unlike that of any other item shown


class Row(Frozen):
    sides: tuple[tuple[ShownItem, ...], ...]  # one for a pattern, and two for a rule
    values: dict[str, Any]  # the measures and the details, by column
    segment: str | None = None

    @property
    def items(self) -> tuple[ShownItem, ...]:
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
    labels = _told_apart({item: shortened(str(name), _LONGEST_LABEL) for item, name in names.items()})
    items = {item: ShownItem(str(item), label) for item, label in labels.items()}
    return [
        Row(tuple(tuple(map(items.__getitem__, record[side])) for side in sides), record, _segment(record))
        for record in records
    ]


def with_distinct_names(table: pa.Table) -> pa.Table:
    """The rows with an item's id after its name, wherever another item of these rows has the same name."""
    columns = {ids: names for ids, names in (NAMES_OF | {"item": "name"}).items() if names in table.column_names}
    cells = {name: table[name].combine_chunks() for pair in columns.items() for name in pair}
    flat = {name: own.flatten() if is_list(own.type) else own for name, own in cells.items()}
    encoded, known = {ids: flat[ids].dictionary_encode() for ids in columns}, dict[Any, str]()
    for ids, names in columns.items():
        firsts = to_arrow(np.unique(to_numpy(encoded[ids].indices), return_index=True)[1])
        known |= dict(zip(encoded[ids].dictionary.to_pylist(), flat[names].take(firsts).to_pylist(), strict=True))
    labels = _told_apart(known)
    for ids, names in columns.items() if labels != known else ():
        texts = strings(map(labels.__getitem__, encoded[ids].dictionary.to_pylist())).take(encoded[ids].indices)
        if is_list(cells[ids].type):
            texts = pa.ListArray.from_arrays(to_arrow(short_offsets(to_numpy(cells[ids].offsets))), texts)
        table = table.set_column(table.column_names.index(names), names, texts)
    return table


def _told_apart(names: dict[Any, str]) -> dict[Any, str]:
    """Each item's name, and its id too if another name looks the same."""
    looks = {item: " ".join(str(name).casefold().split()) for item, name in names.items()}
    uses = Counter(looks.values())
    return {
        item: name if uses[looks[item]] == 1 or name == str(item) else f"{name} ({shortened(str(item), 60)})"
        for item, name in names.items()
    }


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
        fits = name in _BRIEF_BY_EXCESS if about.by == "excess" else measure.in_terminal
        idle = (measure.needs == "values" and not about.origin.has_values) or (brief and not fits)
        if values and (name == about.by or not idle):
            words[name] = _worder(amount_layout(values) if measure.layout is None else measure.layout)
    return words


def for_a_report(words: Words, about: About) -> Words:
    """The words for a report: without the p-value, for which a card has a caution, and with only one lift."""
    asked = about.by == "lift" or about.given("min_lift") or "earlier_lift" in words
    spared = ("p_value", "lift") if "adjusted_lift" in words and not asked else ("p_value",)
    return {name: word for name, word in words.items() if name not in spared}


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


# ----------------------------------------------------------------------------------------------------------------------
# The first rows of a result, for the Python prompt and for notebooks.

_ROWS = 10
_ITEMS = 24
_TITLE_WIDTH = 90


def headline(result: ResultLike) -> str:
    about = result.about
    source = "" if about.transactions is None else f", from {counted(about.transactions, 'transactions')}"
    count = (
        f"{len(result):,} of {counted(about.picked_from, about.kind)}"
        if about.picked_from
        else counted(len(result), about.kind)
    )
    return f"{count} {f'by {about.by}' if about.ranked else 'as given'}{source}"


def as_text(result: ResultLike) -> str:
    grid = grid_of(result)
    if len(set(titles := [shortened(line[0], _TITLE_WIDTH) for line in grid])) == len({line[0] for line in grid}):
        grid = [[title, *line[1:]] for title, line in zip(titles, grid, strict=True)]  # they still differ
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = ["  ".join([title.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for title, *cells in grid]
    return "\n".join(filter(None, [headline(result), *lines, _footnote(result)]))


def as_html(result: ResultLike) -> str:
    from html import escape

    lines = [_html_row([*map(escape, line)], "td" if at else "th") for at, line in enumerate(grid_of(result))]
    # The classes keep a notebook from typesetting what lies between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(headline(result))}</b></p>'
        f"<table>{''.join(lines)}</table><p>{escape(_footnote(result))}</p></div>"
    )


def _html_row(cells: list[str], tag: str) -> str:
    sides = ["left"] + ["right"] * (len(cells) - 1)
    marked = (f'<{tag} style="text-align: {side}">{cell}</{tag}>' for side, cell in zip(sides, cells, strict=True))
    return f"<tr>{''.join(marked)}</tr>"


def grid_of(result: ResultLike, most: int = _ROWS) -> list[list[str]]:
    """The cells of a heading and of the first rows, or nothing if there are no rows. Items show by name."""
    head = with_distinct_names(first_rows(result, most))
    if not len(head):
        return []
    sides = sides_of(head.schema)
    rows = rows_of(with_details(head, result, np.arange(len(head))))
    words = wording(rows, result.about, brief=True)
    names = {ids: names for ids, names in NAMES_OF.items() if names in head.column_names}
    others = [name for name in head.column_names if name not in {*sides, *names.values(), *MEASURES}]
    titles = ["rule" if result.about.kind == "rules" else "items"] if sides else []
    cells = [
        {title: row.title(_ITEMS) for title in titles}
        | {name: word(row.values[name]) for name, word in words.items()}
        | {
            name: row.segment or "" if name == "segment" else _cell(row.values[names.get(name, name)])
            for name in others
        }
        for row in rows
    ]
    columns = [*titles, *others, *words] if result.about.kind in ("offers", "matches") else list(cells[0])
    return [columns, *([line[name] for name in columns] for line in cells)]


def _cell(value: object) -> str:
    text = " + ".join(map(str, value)) if isinstance(value, list) else "–" if value is None else str(value)
    return shortened(text, _ITEMS * _LONGEST_LABEL if isinstance(value, list) else 2 * _LONGEST_LABEL)


def _footnote(result: ResultLike) -> str:
    if len(result) > _ROWS:
        return f"and {len(result) - _ROWS:,} more{'' if result.ordered else ', in no order'}"
    return "" if len(result) else shortened(result.about.hint or "", 1000)
