"""The columns of checked rows, as the runs, tags and items of a block of lines."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.lines.block import NO_TIME, positions_in
from huodist.input.lines.names import mentions
from huodist.input.lines.survey import IdPairs, distinct_pairs
from huodist.input.parse.cells import decoded, flags, only_where, present, strings
from huodist.input.parse.ids import clean, encode
from huodist.input.parse.ranking import Coded, distinct
from huodist.input.parse.rows import BLOCK_ROWS, Rows, Span
from huodist.input.parse.times import Clock, times
from huodist.input.plan.layout import Layout
from huodist.input.plan.options import Options
from huodist.model.arrays import Codes, Counts, Flags, to_arrow, to_numpy


def run_starts(rows: Rows, columns: Sequence[pa.Array], by_row: bool) -> Codes:
    """Where a file begins or one of the columns changes, and the end. Runs `by_row` stay within a row of the source."""
    begins = np.ones(len(rows) + 1, np.bool_)
    begins[1:-1] = np.not_equal(rows.positions[1:], rows.positions[:-1]) if by_row else False
    for column in columns:
        begins[1:-1] |= _changes(column)
    begins[_files(rows)[1]] = True
    if begins.all() and len(begins) <= len(_counting()):
        return _counting()[: len(begins)]
    return np.flatnonzero(begins).astype(np.int32)


def tags_of(
    rows: Rows, starts: Codes, keys: dict[str, pa.Array], known: dict[str, Flags], layout: Layout, options: Options
) -> tuple[dict[str, np.ndarray], dict[str, pa.Array]]:
    """Each tag of the runs, and the ids that it refers to. `keys` has the runs' cells, by column.

    For a tag in `known`, only those runs give an id. The others must not decide whether the ids are numbers.
    """
    tags, ids = dict[str, np.ndarray](), dict[str, pa.Array]()
    for tag in ("per", "customer"):
        if tag in layout.columns:
            cells = keys[name := layout.columns[tag]]
            coded = distinct(clean(only_where(cells, known[tag]), name in rows.untyped) if tag in known else cells)
            tags[tag] = positions_in(len(coded.values), coded.positions)
            ids[tag] = _showable(coded.values) if tag == "per" else coded.values
    if column := layout.columns.get("time"):
        moments = _times(rows, starts, column, options)
        tags["time"] = np.where(present(moments), to_numpy(moments), NO_TIME)
    if options.duplicates != "sum":
        names, begins = _files(rows)
        positions = np.arange(len(names), dtype=np.min_scalar_type(len(names)))
        tags["file"] = np.repeat(positions, np.diff(starts.searchsorted(begins.astype(np.int32))))
        ids["file"] = strings(names)
    return tags, ids


def span_of(rows: Rows, starts: Codes, layout: Layout, options: Options) -> tuple[int, ...]:
    """The first and the last time of the runs, if their segments are periods of a timestamp."""
    if layout.columns.get("per") not in layout.derived or len(starts) < 2:
        return ()
    moments = to_numpy(_times(rows, starts, layout.derived[layout.columns["per"]][0], options))
    return int(moments.min()), int(moments.max())


def _times(rows: Rows, starts: Codes, column: str, options: Options) -> pa.Array:
    firsts = rows.without(set(rows.columns) - {column}).take(starts[:-1].astype(np.int64))
    return times(firsts, column, options.clock)


def without_unreadable_times(rows: Rows, column: str, lines: Flags, clock: Clock) -> Rows:
    """The rows with null in the place of each cell of these lines that is no date or time."""

    def readable(cells: pa.Array) -> Flags:
        try:
            times(Rows({column: cells}, (Span("", 1, len(cells)),)), column, clock)
        except InputError:
            half = len(cells) // 2
            return np.append(readable(cells[:half]), readable(cells[half:])) if half else np.zeros(len(cells), np.bool_)
        return np.ones(len(cells), np.bool_)

    cells = rows.columns[column]
    if pa.types.is_temporal(cells.type):
        return rows
    coded, usable = distinct(decoded(cells.take(to_arrow(np.flatnonzero(lines))))), ~lines
    usable[lines] = readable(coded.values)[coded.positions]
    return rows.adding({column: only_where(cells, usable)})


def items_of(
    rows: Rows, layout: Layout, chosen: Flags | None
) -> tuple[np.ndarray, dict[str, pa.Array], dict[str, list[IdPairs]]]:
    """Each line's position in the block's items, their ids, and their pairs with names and products.

    If only some lines are `chosen`, the others give no names.
    """
    coded = encode(rows.columns[layout.mined], layout.mined in rows.untyped)
    items, pairs = Coded(coded.positions, _showable(coded.values)), {}
    if name := layout.columns.get("name"):
        names = rows.columns[name] if chosen is None else only_where(rows.columns[name], chosen)
        pairs["name"] = [mentions(items, names, name in rows.untyped)]
    if layout.mined == (product := layout.columns["item"]):
        return positions_in(len(items.values), items.positions), {"item": items.values}, pairs
    products = encode(rows.columns[product], product in rows.untyped)
    levels: np.ndarray = np.empty(len(products.values), np.int32)
    levels[products.positions] = items.positions
    if (levels[products.positions] != items.positions).any():  # a product is in several
        levels, own, positions = distinct_pairs(items.positions, products.positions, len(products.values))
        products = Coded(positions, products.values.take(to_arrow(own)))
    ids = {"item": items.values.take(to_arrow(levels)), "product": products.values}
    pairs["product"] = [IdPairs(ids["item"], products.values, np.bincount(products.positions, minlength=len(levels)))]
    return positions_in(len(levels), products.positions), ids, pairs


def _files(rows: Rows) -> tuple[list[str], Counts]:
    """Each file of the rows as its number and name, the row at which it begins, and the end of the last."""
    names, ends = [], [0]
    for (number, sheet, name), spans in groupby(rows.spans, lambda span: (span.input, span.sheet, span.source)):
        names.append(f"{number:010}.{sheet:05} {name}")
        ends.append(ends[-1] + sum(span.count for span in spans))
    return names, np.array(ends) if rows.picked is None else np.searchsorted(rows.picked, ends)


def _showable(ids: pa.Array) -> pa.Array:
    """Results show their items and segments, so bytes have to be text."""
    return ids.cast(pa.large_string()) if ids.type == pa.large_binary() else ids


@cache
def _counting() -> Codes:
    """The starts that all blocks share whose runs are single lines."""
    return np.arange(BLOCK_ROWS + 1, dtype=np.int32)


def _changes(column: pa.Array) -> Flags:
    """Whether each cell but the first may differ from the one before."""
    if pa.types.is_dictionary(column.type):
        column = column.indices
    if pa.types.is_null(column.type) or len(column) < 2:
        return np.zeros(max(len(column) - 1, 0), np.bool_)
    changes = flags(pc.not_equal(column[1:], column[:-1]))
    return changes | np.diff(present(column)) if column.null_count else changes
