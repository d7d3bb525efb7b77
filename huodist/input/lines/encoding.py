"""From the rows that any reader gives to encoded lines. Every check of a line is made here."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.parse.decimals import survey
from huodist.errors import InputError
from huodist.input.lines.names import Mentions
from huodist.input.lines.shapes import from_lists, reshape
from huodist.input.parse.amounts import Numbers, Spelling
from huodist.input.parse.cells import filled, flags, present, shown
from huodist.input.parse.ids import clean, encode
from huodist.input.parse.ranking import Coded
from huodist.input.parse.rows import BLOCK_ROWS, Rows
from huodist.input.plan.read_plan import ReadPlan
from huodist.model.arrays import Codes, Flags, Floats, to_arrow
from huodist.model.origin import LeftOut

FILTERED = "lines that --where ruled out"
NO_TRANSACTION = "lines with no transaction"
NO_SEGMENT = "lines with no value for --per"
INVALID = "lines with a missing or unreadable number"
NO_ITEM = "lines with no item"
UNLISTED = "lines with no item (their value stays in the total)"
UNMATCHED = "lines with no match in --products or --join (they only lack its columns)"
REASONS = (FILTERED, NO_TRANSACTION, NO_SEGMENT, INVALID, NO_ITEM, UNLISTED, UNMATCHED)

_HUGE = 1e140  # below it, no product or sum of amounts overflows


@dataclass(frozen=True)
class Lines:
    """A block of lines, in runs of neighbours that share their transaction, segment and customer."""

    starts: Codes  # of the runs, and the end of the last
    keys: dict[str, pa.Array]  # per run, by column
    row_numbers: Codes | None  # per run, if each row is a transaction
    items: Coded
    values: Floats
    places: int  # the decimal places that the values need, or -1 if they are no decimals
    largest: float
    quantities: np.ndarray | None
    has_returns: bool
    mentions: Mentions | None
    labels: dict[int, str]
    rows_read: int
    lines_read: int
    left_out: tuple[LeftOut, ...]
    spellings: tuple[Spelling, ...]


def to_lines(plan: ReadPlan, rows: Rows) -> Lines:
    try:
        return _Block(plan, rows).lines()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"Can't use the cells from {rows.spans[0].source}, row {rows.spans[0].first} on: {error}. "
            "Name columns that hold numbers, dates or UTF-8 text."
        ) from None


def _showable(ids: pa.Array) -> pa.Array:
    """Results show their items and segments, so bytes have to be text."""
    return ids.cast(pa.large_string()) if ids.type == pa.large_binary() else ids


class _Block:
    """Rows on their way to being lines."""

    def __init__(self, plan: ReadPlan, rows: Rows) -> None:
        assert plan.layout is not None
        self.options, self.layout = plan.options, plan.layout
        self.numbers = Numbers(self.options.decimal, plan.marks)
        rows = reshape(rows, self.options, self.numbers, self.layout.own)
        self.rows = from_lists(rows, self.layout.columns["item"])
        self.read = len(self.rows) + rows.passed_over
        self.left_out = [LeftOut(FILTERED, rows.passed_over)] if rows.passed_over else []
        self.rows, unmatched = plan.join(self.rows)
        self.left_out += [LeftOut(UNMATCHED, count) for count in unmatched.values()]
        self.derive = plan.derive
        numeric = dict.fromkeys([*self.layout.factors, *filter(None, [self.layout.columns.get("quantity")])])
        self.amounts = {name: self.numbers.of(self.rows, name) for name in numeric}

    def lines(self) -> Lines:
        for condition in self.layout.where:
            self.rows = self.derive(self.rows, getattr(condition, "column", None))
            self._leave_out(~condition.holds(self.rows, self.numbers, self.options.date_format), FILTERED)
        self.rows = self.derive(self.rows, *self.layout.derived)
        if not self.layout.factors:  # such a line is no mention of an item, so it isn't worth 1
            self._leave_out(~filled(self.rows.columns[self.layout.columns["item"]]), NO_ITEM)
        starts, keys = self._runs()
        if self._leave_out_unplaced(starts, keys) | self._leave_out_invalid():
            starts, keys = self._runs()
        items = encode(self.rows.columns[self.layout.mined], self.layout.mined in self.rows.untyped)
        items = Coded(items.positions, _showable(items.values))
        if per := self.layout.columns.get("per"):
            keys[per] = _showable(keys[per])
        values = self._values()
        if items.values.null_count:
            self._note(UNLISTED, items.missing)
        name = self.layout.columns.get("name")
        quantity = self.layout.columns.get("quantity")
        quantities = _narrowed(self.amounts[quantity]) if quantity else None
        return Lines(
            starts,
            keys,
            None if self.layout.keys else self.rows.positions[starts[:-1]].astype(np.int32),
            items,
            values,
            *survey(values),
            quantities,
            quantities is not None and bool(quantities.min(initial=1) <= 0),
            Mentions.of(items, self.rows.columns[name]) if name else None,
            self.rows.labels,
            self.rows.read + self.rows.passed_over,
            self.read,
            tuple(self.left_out),
            tuple(self.numbers.spellings),
        )

    def _values(self, lines: Flags | slice = slice(None)) -> Floats:
        factors = [self.amounts[name][lines] for name in self.layout.factors]
        if len(factors) < 2:
            return factors[0].astype(np.float64, copy=False) if factors else np.ones(len(self.rows))[lines]
        with np.errstate(over="ignore", invalid="ignore"):
            return np.multiply(*factors, dtype=np.float64)

    def _note(self, reason: str, lines: Flags) -> None:
        if count := int(lines.sum()):
            values = self._values(lines)
            value = float(values[np.isfinite(values)].sum()) if self.layout.factors else None
            self.left_out.append(LeftOut(reason, count, value))

    def _leave_out(self, lines: Flags, reason: str) -> bool:
        if not lines.any():
            return False
        counted = lines & ~self._blank() if self.rows.untyped else lines
        self.read -= int(lines.sum() - counted.sum())
        self._note(reason, counted)
        kept = np.flatnonzero(~lines)
        self.rows = self.rows.take(kept)
        self.amounts = {name: amounts[kept] for name, amounts in self.amounts.items()}
        return True

    def _blank(self) -> Flags:
        """The empty rows of a file, which are no lines at all."""
        blank = ~filled(self.rows.columns[self.layout.columns["item"]])
        for name in (*self.layout.keys, *self.amounts):
            if blank.any() and name in self.rows.columns:
                blank &= ~filled(self.rows.columns[name])
        return blank

    def _runs(self) -> tuple[Codes, dict[str, pa.Array]]:
        others = [self.layout.columns[role] for role in ("per", "customer") if role in self.layout.columns]
        columns = {name: self.rows.columns[name] for name in (*self.layout.keys, *others)}
        begins = np.ones(len(self.rows) + 1, np.bool_)
        begins[1:-1] = False if self.layout.keys else np.diff(self.rows.positions)
        for column in columns.values():
            begins[1:-1] |= _changes(column)
        if begins.all() and len(begins) <= len(_counting()):
            starts = _counting()[: len(begins)]
        else:
            starts = np.flatnonzero(begins).astype(np.int32)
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
        self._leave_out(no_transaction, NO_TRANSACTION)
        self._leave_out(no_segment[~no_transaction], NO_SEGMENT)
        return True

    def _leave_out_invalid(self) -> bool:
        changed = False
        for name in self.amounts:
            amounts = self.amounts[name]
            if amounts.dtype.kind != "f" or np.abs([amounts.min(initial=0), amounts.max(initial=0)]).max() < _HUGE:
                continue
            invalid = ~(np.abs(amounts) < _HUGE)
            refused = np.flatnonzero(invalid & filled(self.rows.columns[self.layout.columns["item"]]))
            if len(refused) and not self.options.skip_invalid:
                raise self._invalid(int(refused[0]), name)
            changed |= self._leave_out(invalid, INVALID)
        return changed

    def _invalid(self, row: int, name: str) -> InputError:
        cells, place = self.rows.columns[name], self.rows.place(row, name)
        if link := next((link for link in self.layout.links if name in link.columns), None):
            key = shown(self.rows.columns[link.column], row)
            cause = f"{self.rows.place(row)}: the {link.column} {key} has no usable {name} in {link.flag}"
        elif not filled(cells[row : row + 1])[0]:
            cause = f"{place}: the number is missing"
        else:
            mark = f" with --decimal {self.options.decimal}" if self.options.decimal else ""
            size = "is too large" if np.isfinite(self.amounts[name][row]) else f"is not a finite number{mark}"
            cause = f"{place}: {shown(cells, row)} {size}"
        return InputError(f"{cause}. Mend it, or leave such lines out with --skip-invalid.")


@cache
def _counting() -> Codes:
    """The starts that all blocks share whose runs are single lines."""
    return np.arange(BLOCK_ROWS + 1, dtype=np.int32)


def _narrowed(quantities: np.ndarray) -> np.ndarray:
    """Quantities are kept only in case of returns, and most fit a byte."""
    if not -128 <= quantities.min(initial=0) <= quantities.max(initial=0) < 128:
        return quantities
    small = quantities.astype(np.int8)
    return small if quantities.dtype.kind != "f" or (small == quantities).all() else quantities


def _changes(column: pa.Array) -> Flags:
    """Whether each cell but the first may differ from the one before."""
    if pa.types.is_dictionary(column.type):
        column = column.indices
    if pa.types.is_null(column.type) or len(column) < 2:
        return np.zeros(max(len(column) - 1, 0), np.bool_)
    changes = flags(pc.not_equal(column[1:], column[:-1]))
    return changes | np.diff(present(column)) if column.null_count else changes
