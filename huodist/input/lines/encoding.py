"""From the rows that any reader gives to encoded lines. Every check of a line is made here."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import groupby, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.input.decimals import all_below
from huodist.errors import InputError
from huodist.input.cells.amounts import HUGE, Numbers
from huodist.input.cells.arrow import (
    BLOCK_ROWS,
    Coded,
    Rows,
    decoded,
    distinct,
    filled,
    flags,
    merged,
    only_where,
    present,
    shown,
    strings,
)
from huodist.input.cells.ids import clean, encode, value_hashes
from huodist.input.cells.times import Clock, are_times, times, zones_of
from huodist.input.columns import Layout
from huodist.input.conditions import Condition, Expression
from huodist.input.lines.block import (
    FILTERED,
    INVALID,
    NO_ITEM,
    NO_SEGMENT,
    NO_TIME,
    NO_TRANSACTION,
    UNJOINED,
    IdPairs,
    Lines,
    Packed,
    Precision,
    Survey,
    distinct_pairs,
    mentions,
    positions_in,
    product,
)
from huodist.input.lines.focus import cuts_baskets, judge
from huodist.input.lines.shapes import from_lists, reshape
from huodist.input.options import Options
from huodist.input.plan import ReadPlan, combined
from huodist.input.readers.parquet import with_small_files_joined
from huodist.input.readers.source import Source
from huodist.model.about import LeftOut
from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of, to_arrow, to_numpy
from huodist.model.rows import EMPTY_BASKET
from huodist.runtime.runner import Stop

# ----------------------------------------------------------------------------------------------------------------------
# The columns of checked rows, as the runs, tags and items of a block of lines.


def run_starts(rows: Rows, columns: Sequence[pa.Array], by_row: bool) -> Codes:
    """The rows at which a file begins or one of the columns changes, and then the end.

    With `by_row`, a run also stays within one row of the source.
    """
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
    for tag in layout.coded:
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
    cells = rows.columns[column]
    if pa.types.is_temporal(cells.type):
        return rows
    coded, usable = distinct(decoded(cells.take(to_arrow(np.flatnonzero(lines))))), ~lines
    usable[lines] = are_times(coded.values, clock)[coded.positions]
    return rows.adding({column: only_where(cells, usable)})


def _with_spaces(parts: list[pa.Array]) -> pa.Array:
    """The parts of each name as one text. A part that is missing leaves no gap."""
    space = strings([" "]).cast(parts[0].type)[0]
    return reduce(lambda a, b: pc.coalesce(pc.binary_join_element_wise(a, b, space), a, b), parts)


def items_of(
    rows: Rows, layout: Layout, chosen: Flags | None
) -> tuple[np.ndarray, dict[str, pa.Array], dict[str, list[IdPairs]]]:
    """Each line's position in the block's items, their ids, and their pairs with names, groups and products.

    If only some lines are `chosen`, the others give no names or groups.
    """
    coded = encode(rows.columns[layout.mined], layout.mined in rows.untyped)
    items, pairs = Coded(coded.positions, _showable(coded.values)), {}
    if layout.names:
        names = combined([rows.columns[name] for name in layout.names], _with_spaces)
        from_text = layout.names[0] in rows.untyped
        pairs["name"] = [mentions(items, names if chosen is None else only_where(names, chosen), from_text)]
    for name in dict.fromkeys([*layout.hierarchy, *layout.across]):
        cells = rows.columns[name] if chosen is None else only_where(rows.columns[name], chosen)
        pairs[f"column {name}"] = [mentions(items, cells, name in rows.untyped)]
    if layout.mined == (column := layout.columns["item"]):
        return positions_in(len(items.values), items.positions), {"item": items.values}, pairs
    products = encode(rows.columns[column], column in rows.untyped)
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
    """Results show the ids of items and segments, so ids that are bytes become text."""
    return ids.cast(pa.large_string()) if ids.type == pa.large_binary() else ids


@cache
def _counting() -> Codes:
    """The numbers 0, 1, 2, ..., which all blocks whose runs are single lines share as their starts."""
    return np.arange(BLOCK_ROWS + 1, dtype=np.int32)


def _hashed(ids: pa.Array) -> Codes:
    coded = distinct(ids)
    return value_hashes(coded.values)[coded.positions]


def _changes(column: pa.Array) -> Flags:
    """Whether each cell but the first may differ from the one before."""
    if pa.types.is_dictionary(column.type):
        column = column.indices
    if pa.types.is_null(column.type) or len(column) < 2:
        return np.zeros(max(len(column) - 1, 0), np.bool_)
    if pa.types.is_integer(column.type):  # NumPy compares them three times as fast
        changes = (numbers := to_numpy(column))[1:] != numbers[:-1]
    else:
        changes = flags(pc.not_equal(column[1:], column[:-1]))
    return changes | np.diff(present(column)) if column.null_count else changes


# What becomes of a row. One that is not chosen can still be a return, or the sale that a return cancels.
# If it can be neither, only its transaction's id is kept, which tells whether a basket was cut.
# A row that a list such as `store != A` rules out is set aside as _BY_LIST plus the position of that list.
_CHOSEN, _ASIDE, _ID_ONLY, _BY_LIST = range(4)


def to_lines(plan: ReadPlan, rows: Rows) -> tuple[Lines, Survey]:
    try:
        return _Block(plan, rows).lines()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"Can't use the cells from {rows.spans[0].source}, row {rows.spans[0].first} on: {error}. "
            "Name columns that hold numbers, dates or UTF-8 text."
        ) from None


class _Block:
    """The rows of one block while they are checked, chosen and encoded as lines."""

    def __init__(self, plan: ReadPlan, rows: Rows) -> None:
        assert plan.layout is not None
        self.options, self.layout = plan.options, plan.layout
        self.numbers = Numbers(self.options.decimal, plan.marks)
        rows = reshape(rows, self.options, self.numbers, self.layout.own)
        self.rows = from_lists(rows, self.layout.item_source)
        self.read = len(self.rows) + rows.passed_over
        self.left_out = [LeftOut(FILTERED, rows.passed_over)] if rows.passed_over else []
        self.rows, unmatched = plan.join(self.rows)
        self.left_out += [LeftOut(UNJOINED.format(flag=flag), count) for flag, count in unmatched.items()]
        self.derive = plan.derive
        numeric = dict.fromkeys([*self.layout.factors, *filter(None, [self.layout.columns.get("quantity")])])
        self.amounts = {name: self.numbers.of(self.rows, name) for name in numeric}
        self.unplaced = 0
        if (empty := self._empty_baskets()) is not None:
            self.amounts = {name: np.where(empty, 0, amounts) for name, amounts in self.amounts.items()}
        self.fates: np.ndarray | None = None  # by row, once any is not chosen
        self.unread = self.set_aside = bool(rows.passed_over)
        quantity = plan.matched_quantity if self.layout.sets_aside else None
        # Whether rows that are not chosen are kept as lines, to match returns. If only some blocks keep them, the input
        # is read again.
        self.matches = plan.has_returns or (quantity is not None and bool((self.amounts[quantity] < 0).any()))
        self.branches = self.layout.branches if quantity and self.layout.where else []
        self.lists = [it for it in self.layout.choosing_branches if quantity and not it.is_equality]

    def lines(self) -> tuple[Lines, Survey]:
        cut = self._apply_where()
        self.rows = self.derive(self.rows, *self.layout.derived)
        if not self.layout.factors:  # such a line is no mention of an item, so it isn't worth 1
            lacking, empty = ~filled(self.rows.columns[self.layout.columns["item"]]), self._empty_baskets()
            self._leave_out(self._chosen_among(lacking if empty is None else lacking & ~empty), NO_ITEM)
        starts, keys = self._runs()
        if self._leave_out_unplaced(starts, keys) | self._leave_out_invalid():
            starts, keys = self._runs()
        tags, ids, span = self._tags(starts, keys)
        numbers = () if self.layout.keys else (to_arrow(self.rows.positions[starts[:-1]].astype(np.int32)),)
        empty = self._empty_baskets()
        if self.fates is not None:
            empty = (self.fates == _ID_ONLY) | (False if empty is None else empty)
        if empty is not None and empty.any():
            starts = (starts - offsets_of(empty)[starts]).astype(np.int32)
            self._keep(np.flatnonzero(~empty))
        chosen = None if self.fates is None or not self.fates.any() else self.fates == _CHOSEN
        items, own_ids, pairs = items_of(self.rows, self.layout, chosen)
        items, deciding = self._judged(items, own_ids["item"], chosen)
        factors = [self.amounts[name] for name in self.layout.factors] or [np.ones(len(self.rows), np.int8)]
        quantities = self.amounts.get(self.layout.columns.get("quantity", ""))
        lines = Lines(
            starts,
            tuple(keys[name] for name in self.layout.keys) or numbers,
            tags,
            items,
            Packed.of(*factors),
            None if quantities is None else Packed.of(quantities),
            ids | own_ids,
            self.rows.read + self.rows.passed_over,
        )
        return lines, Survey(
            len(lines) if chosen is None else int(chosen.sum()),
            self.read,
            self.unplaced,
            tuple(self.left_out),
            lines.values.digits,
            lines.quantities.digits if lines.quantities else Precision(),
            self.matches or (lines.quantities is not None and bool(lines.quantities.cells.min(initial=1) <= 0)),
            {role: [known] for role, known in lines.ids.items() if role != "product"} | deciding,
            pairs,
            self.rows.labels,
            tuple(self.numbers.spellings),
            cut,
            span,
            zones_of(self.rows, self.layout.timed, self.options.clock),
            self.set_aside,
            self.set_aside and not self.matches,
            self.unread,
            self.matches,
        )

    def _tags(
        self, starts: Codes, keys: dict[str, pa.Array]
    ) -> tuple[dict[str, np.ndarray], dict[str, pa.Array], tuple[int, ...]]:
        """The tags of the runs, the ids that they refer to, and the span of time of the chosen runs."""
        fates = np.zeros(len(starts) - 1, np.int8) if self.fates is None else self.fates[starts[:-1]]
        known = {} if self.fates is None else dict.fromkeys(["per", "within"], fates == _CHOSEN)
        if known:
            known["customer"] = fates != _ID_ONLY
        tags, ids = tags_of(self.rows, starts, keys, known, self.layout, self.options)
        if self.layout.sets_aside or self.options.duplicates == "latest":
            tags["aside"] = (fates != _CHOSEN).view(np.uint8)
        branches = [_hashed(keys[name]) for name in self.branches]
        for fate, condition in enumerate(self.lists, _BY_LIST):  # the values that a list keeps are one branch
            own = fates == fate
            branches.append(_hashed(keys[condition.column]) * own if own.any() else own.astype(np.int32))
        tags |= {f"branch {number}": hashes for number, hashes in enumerate(branches)}
        chosen = starts[np.append(known["per"], True)] if known else starts
        return tags, ids, span_of(self.rows, chosen, self.layout, self.options)

    def _apply_where(self) -> bool:
        """Set aside what --where rules out. Returns whether it took some items out of their baskets.

        Each condition sees only the rows that passed those before it, so that it can't fail on the others.
        """
        if not self.layout.where:
            return False
        rows, amounts, cut = self.rows, self.amounts, False
        passing, cutting = np.arange(len(rows)), np.zeros(len(rows), np.bool_)
        fates = np.full(len(rows), _ASIDE, np.int8)
        for condition in self.layout.where:
            passed = self._holds(condition)
            cut = cut or cuts_baskets(condition, passed, self.rows, self.layout)
            if self._leave_out(~passed, FILTERED):
                # A condition on the id rules out whole baskets, so it cuts none.
                cutting[passing[~passed]] = getattr(condition, "column", None) not in self.layout.keys
                if isinstance(condition, Condition) and condition in self.lists:
                    fates[passing[~passed]] = _BY_LIST + self.lists.index(condition)
                passing, self.set_aside = passing[passed], True
        if self.set_aside and (self.matches or cutting.any()):
            self.rows, self.amounts, ruled_out = rows, amounts, np.ones(len(rows), np.bool_)
            ruled_out[passing] = False
            self._set_aside(ruled_out, wanted=ruled_out if self.matches else cutting, fates=fates)
        return cut

    def _set_aside(self, lines: Flags, wanted: Flags, fates: np.ndarray | int = _ASIDE) -> None:
        """Mark these rows as not chosen, and keep only the `wanted` ones. Nothing in them may raise an error."""
        self.set_aside = True
        self.fates = np.zeros(len(self.rows), np.int8) if self.fates is None else self.fates
        self.fates[lines] = _ID_ONLY
        if self.matches:
            usable = lines & filled(self.rows.columns[self.layout.columns["item"]])
            for amounts in self.amounts.values():
                usable &= np.abs(amounts) < HUGE
            np.copyto(self.fates, fates, where=usable)
        elif all(name in self.rows.columns for name in self.layout.keys):  # one row of each run is enough
            columns = [to_arrow(wanted.view(np.int8)), *(self.rows.columns[name] for name in self.layout.keys)]
            firsts = np.zeros(len(wanted) + 1, np.bool_)
            firsts[run_starts(self.rows, columns, by_row=not self.layout.keys)] = True
            wanted = wanted & firsts[:-1]
        if (unwanted := lines & ~wanted).any():
            self._keep(np.flatnonzero(~unwanted))
        dated = [parts[0] for parts in self.layout.derived.values() if len(parts) == 1]
        for name in self.rows.columns.keys() & {*dated, self.layout.columns.get("time", "")}:
            self.rows = without_unreadable_times(self.rows, name, self.fates != _CHOSEN, self.options.clock)

    def _judged(
        self, items: np.ndarray, ids: pa.Array, chosen: Flags | None
    ) -> tuple[np.ndarray, dict[str, list[pa.Array]]]:
        """The lines' items with the marks of --focus, and the items that decide each condition, for the survey."""
        if not self.layout.on_items:
            return items, {}
        rows, lines = self.rows, slice(None) if chosen is None else chosen
        self.rows = rows if chosen is None else rows.take(np.flatnonzero(chosen))
        failing, deciding = judge(self.layout, self._holds, items[lines], ids)
        self.rows = rows
        if failing is not None:
            items = 2 * positions_in(2 * len(ids), items)
            items[lines] += failing
        return items, deciding

    def _holds(self, condition: Condition | Expression) -> Flags:
        self.rows = self.derive(self.rows, getattr(condition, "column", None))
        return condition.holds(self.rows, self.numbers, self.options.clock)

    def _empty_baskets(self) -> Flags | None:
        """The rows that stand for a transaction with no item."""
        if EMPTY_BASKET not in self.rows.columns:
            return None
        marked = np.nan_to_num(self.numbers.of(self.rows, EMPTY_BASKET)) != 0
        return marked & ~filled(self.rows.columns[self.layout.columns["item"]])

    def _values(self, lines: Flags | slice = slice(None)) -> Floats:
        factors = [self.amounts[name][lines] for name in self.layout.factors]
        return product(factors or [np.ones(len(self.rows))[lines]])

    def _note(self, reason: str, lines: Flags) -> None:
        if count := int(lines.sum()):
            values = self._values(lines)
            value = float(values[np.isfinite(values)].sum()) if self.layout.factors else None
            self.left_out.append(LeftOut(reason, count, value))

    def _leave_out(self, lines: Flags, reason: str) -> bool:
        if not lines.any():
            return False
        self._count_out(lines, reason)
        self._keep(np.flatnonzero(~lines))
        return True

    def _count_out(self, lines: Flags, reason: str) -> None:
        lines = self._chosen_among(lines)  # the others have been counted
        counted = lines & ~self._blank() if self.rows.untyped else lines
        self.read -= int(lines.sum() - counted.sum())
        self._note(reason, counted)

    def _chosen_among(self, lines: Flags) -> Flags:
        return lines if self.fates is None else lines & (self.fates == _CHOSEN)

    def _keep(self, lines: Counts) -> None:
        self.rows = self.rows.take(lines)
        self.fates = None if self.fates is None else self.fates[lines]
        self.amounts = {name: amounts[lines] for name, amounts in self.amounts.items()}

    def _blank(self) -> Flags:
        """Flag the empty rows of a file, which don't count as lines."""
        blank = ~filled(self.rows.columns[self.layout.columns["item"]])
        for name in (*self.layout.keys, *self.amounts, EMPTY_BASKET):
            if blank.any() and name in self.rows.columns:
                blank &= ~filled(self.rows.columns[name])
        return blank

    def _runs(self) -> tuple[Codes, dict[str, pa.Array]]:
        others = [self.layout.columns[role] for role in self.layout.coded]
        others += [condition.column for condition in self.lists if self.matches and self.fates is not None]
        columns = {name: self.rows.columns[name] for name in (*self.layout.keys, *others, *self.branches)}
        times = [self.rows.columns[self.layout.columns["time"]]] if "time" in self.layout.columns else []
        fates = [] if self.fates is None else [to_arrow(self.fates)]
        starts = run_starts(self.rows, [*columns.values(), *times, *fates], by_row=not self.layout.keys)
        firsts = to_arrow(starts[:-1])
        keys = {name: self.layout.nulled(name, cells.take(firsts)) for name, cells in columns.items()}
        return starts, {name: clean(cells, name in self.rows.untyped) for name, cells in keys.items()}

    def _leave_out_unplaced(self, starts: Codes, keys: dict[str, pa.Array]) -> bool:
        def lacking(*names: str) -> Flags:
            gaps = [~present(keys[name]) for name in names if name in keys]
            return np.repeat(np.logical_or.reduce([np.zeros(len(starts) - 1, np.bool_), *gaps]), np.diff(starts))

        per = self.layout.columns.get("per", "")
        if not any(keys[name].null_count for name in (*self.layout.keys, per) if name in keys):
            return False
        no_transaction, no_segment = lacking(*self.layout.keys), lacking(per)
        has_item = filled(self.rows.columns[self.layout.columns["item"]])
        self.unplaced = int(self._chosen_among(no_transaction & has_item).sum())
        self._leave_out(no_transaction, NO_TRANSACTION)
        if (no_segment := self._chosen_among(no_segment[~no_transaction])).any():
            self._count_out(no_segment, NO_SEGMENT)
            self._set_aside(no_segment, wanted=no_segment)
        return True

    def _leave_out_invalid(self) -> bool:
        changed = False
        for name in self.amounts:
            amounts = self.amounts[name]
            if amounts.dtype.kind != "f" or all_below(amounts, HUGE):
                continue
            invalid = self._chosen_among(~(np.abs(amounts) < HUGE))
            refused = np.flatnonzero(invalid & filled(self.rows.columns[self.layout.columns["item"]]))
            if len(refused) and not self.options.skip_invalid:
                raise self._invalid(int(refused[0]), name)
            if self.options.duplicates == "latest" and invalid.any():  # their version still replaces older ones
                self._count_out(invalid, INVALID)
                self.fates = np.where(invalid, _ID_ONLY, _CHOSEN if self.fates is None else self.fates).astype(np.int8)
                changed = True
            else:
                changed |= self._leave_out(invalid, INVALID)
        return changed

    def _invalid(self, row: int, name: str) -> InputError:
        cells, place = self.rows.columns[name], self.rows.place(row, name)
        if link := next((link for link in self.layout.links if name in link.columns), None):
            key = " and ".join(f"{column} {shown(self.rows.columns[column], row)}" for column in link.on)
            cause = f"{self.rows.place(row)}: the {key} has no usable {name} in {link.flag}"
        elif not filled(cells[row : row + 1])[0]:
            cause = f"{place}: the number is missing"
        else:
            mark = f" with --decimal {self.options.decimal}" if self.options.decimal else ""
            size = "is too large" if np.isfinite(self.amounts[name][row]) else f"is not a finite number{mark}"
            cause = f"{place}: {shown(cells, row)} {size}"
        return InputError(f"{cause}. Mend it, or leave such lines out with --skip-invalid.")


# ----------------------------------------------------------------------------------------------------------------------
# Dividing the sources into batches. One task reads one batch.

_FEW_FILES = 64
_LARGEST_BATCH = 256  # files

SourceBatch = Sequence[tuple[int, Source]]  # sources or pieces of them, each with its source's position


def batches_of(sources: Sequence[Source], plan: ReadPlan, cores: int) -> list[SourceBatch]:
    """Where there are many files, a batch is several of them. Otherwise it is one piece of a source."""
    numbered = list(enumerate(sources))
    if len(sources) > max(_FEW_FILES, 4 * cores):
        size = min(math.ceil(len(sources) / (8 * cores)), _LARGEST_BATCH)
        return [numbered[start : start + size] for start in range(0, len(sources), size)]
    return [[(number, piece)] for number, source in numbered for piece in source.pieces(plan)]


def known_rows(batches: Sequence[SourceBatch]) -> int:
    """The rows of the sources that know their size before they are read."""
    return sum(piece.size for batch in batches for _, piece in batch)


def read_batch(plan: ReadPlan, batch: SourceBatch, stop: Stop | None = None) -> Iterator[tuple[Lines, Survey]]:
    wanted = takewhile(lambda _: not (stop and stop[0]), rows_of(batch, plan))
    return (to_lines(plan, rows) for rows in merged(wanted))


def rows_of(batch: SourceBatch, plan: ReadPlan) -> Iterator[Rows]:
    sources = with_small_files_joined(batch, plan)
    return (with_position(block(), position) for position, source in sources for block in source.blocks(plan))


def with_position(rows: Rows, position: int) -> Rows:
    """The rows, marked with their source's position in the input, since two sources can have one name."""
    return replace(rows, spans=tuple(replace(span, input=position) for span in rows.spans)) if position else rows
