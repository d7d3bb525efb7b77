"""From the rows that any reader gives to encoded lines. Every check of a line is made here."""

import numpy as np
import pyarrow as pa

from huodist.errors import InputError
from huodist.input.lines.block import Lines, Packed, Precision, positions_in
from huodist.input.lines.focus import cuts_baskets, judge
from huodist.input.lines.reasons import FILTERED, INVALID, NO_ITEM, NO_SEGMENT, NO_TRANSACTION, UNJOINED
from huodist.input.lines.runs import items_of, run_starts, span_of, tags_of, without_unreadable_times
from huodist.input.lines.shapes import from_lists, reshape
from huodist.input.lines.survey import Survey
from huodist.input.parse.amounts import Numbers
from huodist.input.parse.cells import filled, present, shown
from huodist.input.parse.ids import clean
from huodist.input.parse.rows import Rows
from huodist.input.parse.times import zones_of
from huodist.input.plan.conditions import Condition
from huodist.input.plan.expressions import Expression
from huodist.input.plan.read_plan import ReadPlan
from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of, to_arrow
from huodist.model.columns import EMPTY_BASKET
from huodist.model.origin import LeftOut

_HUGE = 1e140  # below it, no product or sum of amounts overflows

# What becomes of a row. One that is not chosen can still be a return, or the sale that a return cancels.
# If it can be neither, only its transaction's id is kept, which tells whether a basket was cut.
_CHOSEN, _ASIDE, _ID_ONLY = range(3)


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
        # Whether rows that are not chosen are kept as lines. If only some blocks do, the input is read again.
        self.matches = plan.has_returns or (quantity is not None and bool((self.amounts[quantity] < 0).any()))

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
            Packed.of(factors[0] if len(factors) == 1 else self._values()),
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
        known = {} if self.fates is None else {"per": fates == _CHOSEN, "customer": fates != _ID_ONLY}
        tags, ids = tags_of(self.rows, starts, keys, known, self.layout, self.options)
        if self.layout.sets_aside:
            tags["aside"] = (fates != _CHOSEN).view(np.uint8)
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
        for condition in self.layout.where:
            passed = self._holds(condition)
            cut = cut or cuts_baskets(condition, passed, self.rows, self.layout)
            if self._leave_out(~passed, FILTERED):
                # A condition on the id rules out whole baskets, so it cuts none.
                cutting[passing[~passed]] = getattr(condition, "column", None) not in self.layout.keys
                passing, self.set_aside = passing[passed], True
        if self.set_aside and (self.matches or cutting.any()):
            self.rows, self.amounts, ruled_out = rows, amounts, np.ones(len(rows), np.bool_)
            ruled_out[passing] = False
            self._set_aside(ruled_out, wanted=ruled_out if self.matches else cutting)
        return cut

    def _set_aside(self, lines: Flags, wanted: Flags) -> None:
        """These rows are not chosen, so nothing in them may be an error. Only the `wanted` of them stay."""
        self.set_aside = True
        self.fates = np.zeros(len(self.rows), np.int8) if self.fates is None else self.fates
        self.fates[lines] = _ID_ONLY
        if self.matches:
            usable = lines & filled(self.rows.columns[self.layout.columns["item"]])
            for amounts in self.amounts.values():
                usable &= np.abs(amounts) < _HUGE
            self.fates[usable] = _ASIDE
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
        """The items with the marks of --focus, and those that decide the conditions on items."""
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
        """The empty rows of a file, which are no lines at all."""
        blank = ~filled(self.rows.columns[self.layout.columns["item"]])
        for name in (*self.layout.keys, *self.amounts, EMPTY_BASKET):
            if blank.any() and name in self.rows.columns:
                blank &= ~filled(self.rows.columns[name])
        return blank

    def _runs(self) -> tuple[Codes, dict[str, pa.Array]]:
        others = [self.layout.columns[role] for role in ("per", "customer") if role in self.layout.columns]
        columns = {name: self.rows.columns[name] for name in (*self.layout.keys, *others)}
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
            if amounts.dtype.kind != "f" or np.abs([amounts.min(initial=0), amounts.max(initial=0)]).max() < _HUGE:
                continue
            invalid = self._chosen_among(~(np.abs(amounts) < _HUGE))
            refused = np.flatnonzero(invalid & filled(self.rows.columns[self.layout.columns["item"]]))
            if len(refused) and not self.options.skip_invalid:
                raise self._invalid(int(refused[0]), name)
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
