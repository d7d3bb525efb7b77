"""`--fill-down`: a line with no transaction belongs to the one above it, as under merged cells."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.input.cells.arrow import TEXT, Rows, decoded, filled
from huodist.input.cells.times import timestamp_of
from huodist.input.columns import Layout, find
from huodist.input.conditions import Condition
from huodist.input.lines.shapes import flattened
from huodist.input.plan import ReadPlan
from huodist.input.readers.source import RowLoader, Source
from huodist.model.arrays import Flags, flags, to_arrow


class FilledDown(Source):
    """A source in which such a line takes the id from the line above, and the blank cells that describe its basket.

    Each block needs the end of the one before, so the source is read in order and is never cut into pieces.
    """

    def __init__(self, source: Source) -> None:
        self._source, self.location, self.size = source, source.location, source.size

    def sample(self, plan: ReadPlan) -> Rows | None:
        return self._source.sample(plan)

    def head(self, plan: ReadPlan, rows: int) -> Iterator[RowLoader]:
        return self.blocks(plan) if plan.layout else self._source.head(plan, rows)

    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        blocks = self._source.blocks(plan)
        if not (layout := plan.layout) or not layout.keys:
            yield from blocks
            return
        above: dict[str, pa.Array] = {}
        about_basket = self._about_basket(plan, layout)
        for block in blocks:
            rows = flattened(block(), None if plan.wants_all else layout.own)
            rows, above = _fill(rows, above, layout, about_basket)
            yield partial(Rows.adding, rows, {})

    def _about_basket(self, plan: ReadPlan, layout: Layout) -> list[str]:
        """The columns to fill beside the id. One of `--where` is among them if only first lines have it."""
        names = [layout.columns[role] for role in ("customer", "time") if role in layout.columns]
        either = [it.column for it in layout.where if isinstance(it, Condition)]
        tags = [layout.columns[role] for role in ("per", "within") if role in layout.columns]
        either += [part for name in tags for part in layout.derived.get(name, (name,))]
        either += [name for link in layout.links if not link.of_items for name in link.on]
        if not (sample := self.sample(ReadPlan(plan.options))):
            return names
        columns = list((sample := flattened(sample)).columns)

        def has_cell(name: str) -> Flags:
            at = find(timestamp_of(name), columns)
            return np.ones(len(sample), np.bool_) if at is None else filled(sample.columns[columns[at]])

        later = ~np.logical_and.reduce([has_cell(name) for name in layout.keys])
        return names + [name for name in either if not (has_cell(name) & later).any()]


def _fill(
    rows: Rows, above: dict[str, pa.Array], layout: Layout, about_basket: Sequence[str]
) -> tuple[Rows, dict[str, pa.Array]]:
    """The filled rows, and the cells of their last line. `above` has those of the line before them."""
    keys = [name for name in map(timestamp_of, layout.keys) if name in rows.columns]
    others = [name for name in map(timestamp_of, about_basket) if name in rows.columns and name not in keys]
    cells = {name: _after(above.get(name), decoded(rows.columns[name])) for name in (*keys, *others)}
    there = {name: filled(layout.nulled(name, column)) for name, column in cells.items()}
    # A row with neither an id nor an item, such as a blank one or that of the totals, is no line and stays as it is.
    marks = [rows.columns[layout.item_source]] if layout.item_source in rows.columns else rows.columns.values()
    has_id = np.logical_and.reduce([np.ones(len(rows) + 1, np.bool_), *(there[name] for name in keys)])
    lines = np.flatnonzero(has_id | np.append(True, np.logical_or.reduce([filled(each) for each in marks])))

    def from_above(name: str, may_take: Flags) -> pa.Array:
        sources = np.arange(len(rows) + 1)
        sources[lines] = np.maximum.accumulate(np.where(may_take & ~there[name][lines], 0, lines))
        return cells[name].take(to_arrow(sources))

    continues = ~has_id[lines]
    cells |= {name: from_above(name, ~has_id[lines]) for name in keys}
    for name in keys:  # under a merged cell of the store, a new receipt is another basket
        ids = cells[name].take(to_arrow(lines)).cast(TEXT)
        continues[1:] &= flags(pc.equal(ids[1:], ids[:-1]))
    cells |= {name: from_above(name, continues) for name in others}
    last = {name: column.take(to_arrow(lines[-1:])) for name, column in cells.items()}
    return rows.adding({name: column[1:] for name, column in cells.items()}, rows.untyped.intersection(cells)), last


def _after(first: pa.Array | None, cells: pa.Array) -> pa.Array:
    """The cells with one before them. The blocks of JSON or of a sheet can differ in type."""
    if first is None or first.null_count:
        first = pa.nulls(1, cells.type)
    if cells.null_count == len(cells):
        cells = pa.nulls(len(cells), first.type)
    return pa.concat_arrays([first, cells] if first.type == cells.type else [first.cast(TEXT), cells.cast(TEXT)])
