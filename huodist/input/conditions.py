"""The conditions of `--where` and `--focus`, typed as text or given as Arrow expressions."""

import operator
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.input.decimals import tidied
from huodist.errors import InputError
from huodist.input.cells.amounts import Numbers
from huodist.input.cells.arrow import Rows, decoded, filled, for_distinct, known, plain, shown, strings, trimmed
from huodist.input.cells.ids import composed, encode
from huodist.input.cells.times import Clock, period_of, times
from huodist.model.arrays import Flags, flags, is_number, is_text, present, to_arrow, to_numpy
from huodist.model.frozen import Frozen

# ----------------------------------------------------------------------------------------------------------------------
# Testing rows against a condition.

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LOCAL_FORM = (  # a number or a date, in another form than the two above. It is slow to compile, and rarely needed.
    r"[-+]?[$€£]? ?\d[\d., ]*[$€£%]?|(?:\d\d?|\d{4})[-./ ](?:\d\d?|[A-Za-z]{3,9})[-./ ]\d{1,4}\b.*"
)
_DENIALS = {"not in": "in", "not contains": "contains", "is null": "is not null"}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TEXT_ORDERS = {"<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal"}
_EXACT = 2**53  # floats hold each whole number below it
_DAY = 86_400_000_000  # in microseconds


class Condition(Frozen):
    text: str
    column: str
    test: str  # "in", "contains", "is not null", the opposite of one of them, or an order
    values: tuple[str, ...] = ()
    flag: str = "--where"  # the flag that gave the condition

    @property
    def opposite(self) -> "Condition | None":
        """The condition that this one denies, if it is a denial."""
        return replace(self, test=_DENIALS[self.test]) if self.test in _DENIALS else None

    @property
    def is_equality(self) -> bool:
        return self.test == "in" and len(self.values) == 1

    def holds(self, rows: Rows, numbers: Numbers, clock: Clock) -> Flags:
        if opposite := self.opposite:  # a missing value equals and contains nothing, so it passes
            return ~opposite.holds(rows, numbers, clock)
        array = rows.columns[self.column]
        if not self.values:
            return known(array)
        there = filled(array)
        return self._compare(rows, numbers, clock, there) & there if there.any() else there

    def on_period(self) -> "Condition":
        """The condition on a column such as `Time:weekday`, with the labels that its values mean."""
        period = period_of(self.column)
        if period is None or self.test.endswith("contains"):
            return self
        labels = {value: period.label(value) for value in self.values}
        if wrong := [value for value, label in labels.items() if label is None]:
            raise self._unreadable(wrong[0], f"{period.name}s", f"one such as {period.example}")
        return replace(self, values=tuple(filter(None, labels.values())))

    @property
    def is_about_words(self) -> bool:
        """Whether text is compared as text, and not as the numbers or dates that it spells."""
        return not any(_NUMBER.fullmatch(value) or _DATE.match(value) for value in self.values)

    @property
    def is_about_dates(self) -> bool:
        return bool(self.values) and all(map(_DATE.match, self.values))

    def _possible(self, kind: pa.DataType) -> tuple[str, ...]:
        """The values that a column of this type can equal. Ids may be text in another file, so a word is no error."""
        among_ids = self.test == "in" and pa.types.is_integer(kind)
        return tuple(filter(_NUMBER.fullmatch, self.values)) if among_ids else self.values

    def _compare(self, rows: Rows, numbers: Numbers, clock: Clock, there: Flags) -> Flags:
        array = rows.columns[self.column]
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if pa.types.is_nested(kind):
            raise InputError(f"{self.flag} {self.text!r} can't compare {kind}. Name another column.")
        if self.test == "contains":
            return self._compare_words(array)
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return self._compare_times(times(rows, self.column, clock))
        if is_number(kind):
            cells = _integers(array, kind)
            if cells is None and pa.types.is_decimal(kind):
                return self._compare_read(decoded(array).cast(pa.large_string()), numbers.of(rows, self.column))
            cells = numbers.of(rows, self.column) if cells is None else cells
            return replace(self, values=self._possible(kind))._compare_numbers(cells)
        if pa.types.is_boolean(kind):
            return replace(self, values=tuple(map(self._truth, self.values)))._compare_words(array)
        if is_text(kind) and self.is_about_dates:
            return self._compare_times(times(rows, self.column, clock))
        if self.test == "in" and self.column in rows.untyped and {*map(str.lower, self.values)} <= {"true", "false"}:
            return self._compare_words(array, any_case=True)  # programs write true, True or TRUE
        if is_text(kind) and all(map(_NUMBER.fullmatch, self.values)):
            return self._compare_spelled_numbers(rows, numbers, there)
        if is_text(kind) and (ids := tuple(filter(_NUMBER.fullmatch, self.values))):  # as in `sku in POST,123`
            return self._compare_words(array) | replace(self, values=ids)._compare_spelled_numbers(rows, numbers, there)
        # As text, 02.01.2024 is after 01.02.2024.
        if self.test in _ORDERS and re.fullmatch(_LOCAL_FORM, self.values[0]):
            raise InputError(
                f"{self.flag} {self.text!r} would compare {self.values[0]!r} as text. Write a number as 1234.5 and a "
                "date as 2024-12-31, whatever their form in the column."
            )
        return self._compare_words(array)

    def _compare_words(self, array: pa.Array, any_case: bool = False) -> Flags:
        def test(values: pa.Array) -> Flags:
            cells, wanted = composed(trimmed(values.cast(pa.large_string()))), strings(self.values)
            if self.test == "contains":
                return flags(pc.match_substring(cells, self.values[0], ignore_case=True))
            if any_case:
                cells, wanted = pc.ascii_lower(cells), pc.ascii_lower(wanted)
            if self.test == "in":
                return flags(pc.is_in(cells, value_set=wanted))
            return flags(pc.call_function(_TEXT_ORDERS[self.test], [cells, wanted[0]]))

        return for_distinct(array, test)

    def _compare_spelled_numbers(self, rows: Rows, numbers: Numbers, there: Flags) -> Flags:
        array = rows.columns[self.column]
        if self.test == "in":  # 17850.0 is 17850, but 007 is an id, and isn't 7
            equal = self._compare_words(array)
            marked = for_distinct(array, lambda cells: flags(pc.match_substring_regex(cells, "[.,]")))
            others = np.flatnonzero(marked | any("." in value for value in self.values))
            some = rows.take(others)
            equal[others] |= self._compare_read(some.columns[self.column], numbers.of(some, self.column))
            return equal
        values = numbers.of(rows, self.column)
        if len(bad := np.flatnonzero(np.isnan(values) & there)) and len(bad := bad[known(array.take(to_arrow(bad)))]):
            raise InputError(
                f"{rows.place(bad[0], self.column)}: {shown(array, bad[0])} is no number, so {self.flag} "
                f"{self.text!r} can't compare it. Put a --where before it that leaves such rows out."
            )
        return self._compare_read(array, values)

    def _compare_read(self, texts: pa.Array, values: np.ndarray) -> Flags:
        """Whole numbers that floats have rounded are compared by their digits."""
        passed = self._compare_numbers(values)
        wanted = [Decimal(value) for value in self.values]
        close = np.flatnonzero((np.abs(values) >= _EXACT) & np.isin(values, list(map(float, wanted))))
        coded = encode(texts.take(to_arrow(close)), untyped=False)
        cells = [Decimal(text) if _NUMBER.fullmatch(text) else None for text in coded.values.to_pylist()]
        order, members = _ORDERS.get(self.test), set(wanted)
        exact = [cell is None or (order(cell, wanted[0]) if order else cell in members) for cell in cells]
        spelled = np.array([cell is not None for cell in cells], np.bool_)[coded.positions]
        passed[close[spelled]] = np.array(exact, np.bool_)[coded.positions[spelled]]
        return passed

    def _compare_numbers(self, cells: np.ndarray) -> Flags:
        if wrong := [value for value in self.values if not _NUMBER.fullmatch(value)]:
            raise self._unreadable(wrong[0], "numbers", "a number such as 2.5")
        exact = cells.dtype.kind != "f"
        wanted = [int(value) if exact and value == int(value) else float(value) for value in map(Decimal, self.values)]
        return self._compare_each(cells if exact else tidied(cells), wanted)

    def _compare_times(self, array: pa.Array) -> Flags:
        """A date without a time stands for its whole day."""
        cells = to_numpy(array)
        passed = np.zeros(len(cells), np.bool_)
        for value in self.values:
            try:
                moment = (datetime.fromisoformat(value) - datetime(1970, 1, 1)) // timedelta(microseconds=1)
            except (ValueError, TypeError):
                raise self._unreadable(value, "dates", "one such as 2024-12-31 or 2024-12-31 18:30") from None
            step = 1 if ":" in value else _DAY
            passed |= self._compare_each(cells // step, [moment // step])
        return passed & present(array)

    def _compare_each(self, cells: np.ndarray, wanted: list[Any]) -> Flags:
        passed = np.zeros(len(cells), np.bool_)
        for value in wanted:
            passed |= _ORDERS.get(self.test, operator.eq)(cells, value)
        return passed

    def _truth(self, value: str) -> str:
        if value.lower() not in ("true", "false", "1", "0"):
            raise self._unreadable(value, "booleans", "true or false")
        return "true" if value.lower() in ("true", "1") else "false"

    def _unreadable(self, value: str, holds: str, example: str) -> InputError:
        return InputError(
            f"{self.flag} {self.text!r} compares {self.column}, which holds {holds}, with {value!r}. Give {example}."
        )


def _integers(array: pa.Array, kind: pa.DataType) -> np.ndarray | None:
    """The cells as integers if they are whole numbers, or else None. As floats, ids above 2^53 could become equal."""
    if pa.types.is_integer(kind):
        return to_numpy(decoded(array))
    if pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):
            return to_numpy(decoded(array).cast(pa.int64()))
    return None


# ----------------------------------------------------------------------------------------------------------------------
# Conditions that are given in Python, as Arrow expressions.


class Expression(Frozen, eq=False):
    """A condition that is an Arrow expression. It has the same `holds`, `flag` and `opposite` as a `Condition`."""

    expression: pc.Expression
    flag: str = "--where"
    opposite = None

    def holds(self, rows: Rows, numbers: Numbers, clock: Clock) -> Flags:
        cells = {name: decoded(rows.columns[name]) for name in self.columns_among(rows.columns)}
        texts = [name for name in cells if name in rows.untyped]
        cells |= {name: trimmed(cells[name]) for name in texts}
        with suppress(pa.ArrowException):
            return self._apply(cells, len(rows))
        for name in texts:  # a file without types has numbers as text
            values = numbers.of(rows, name)
            if (np.isnan(values) == ~present(cells[name])).all():
                cells[name] = to_arrow(values, present(cells[name]))
        try:
            return self._apply(cells, len(rows))
        except pa.ArrowException as error:
            raise InputError(
                f"{self.flag} can't apply {self.expression}: {str(error).splitlines()[0].split(' in ')[0]}. "
                "Check the columns' names and types, or give the condition as text."
            ) from None

    def columns_among(self, names: Iterable[str]) -> list[str]:
        """The names that the expression may use, found in its text, since Arrow has no call that lists them."""
        return [name for name in names if name in str(self.expression)]

    def _apply(self, cells: dict[str, pa.Array], count: int) -> Flags:
        from pyarrow import acero

        table = pa.table(cells or {"": pa.nulls(count)})
        steps = [
            acero.Declaration("table_source", acero.TableSourceNodeOptions(table)),
            acero.Declaration("project", acero.ProjectNodeOptions([self.expression])),
        ]
        return flags(plain(acero.Declaration.from_sequence(steps).to_table(use_threads=False)[0]).cast(pa.bool_()))


# ----------------------------------------------------------------------------------------------------------------------
# From a condition as it is typed to a `Condition`. It is parsed, and never run as code.

_QUOTED = r""""[^"]*"|'[^']*'|`[^`]*`"""
_CONDITION = re.compile(
    rf"\s*(?P<column>{_QUOTED}|[^\s=<>!].*?)"
    r"(?:\s+(?P<null>is(?:\s+not)?\s+null)\s*$"
    r"|\s+(?P<search>(?:not\s+)?contains)\s(?P<part>.*)$"
    r"|\s*(?P<sign><=|>=|!=|<>|==?|<|>)(?P<value>.*)$"
    r"|\s+(?P<within>(?:not\s+)?in)(?P<values>[\s(\[][^=<>]*|[\s(\[]+(?:['\"].*))$)",
    re.IGNORECASE | re.DOTALL,
)
_MEMBER = re.compile(rf"\s*({_QUOTED}|[^,]*?)\s*(?:,|$)")
_JOINED = re.compile(r"\s(?:and|or|&&?|\|\|?)\s.*(?:[=<>]|\sis (?:not )?null|\scontains\s)", re.IGNORECASE)
_SIGNS = {"==": "in", "=": "in", "!=": "not in", "<>": "not in"}


def parse(given: Any, flag: str = "--where") -> Condition | Expression:
    if isinstance(given, pc.Expression):
        return Expression(given, flag)
    if isinstance(given, str):  # a terminal that is not set to UTF-8 passes it on as bytes
        given = normalize("NFC", given.encode(errors="surrogateescape").decode(errors="replace"))
    match = _CONDITION.match(given) if isinstance(given, str) else None
    if match and _JOINED.search(re.sub(_QUOTED, "", given)):
        raise InputError(f"{flag} {given!r} has several conditions. Give each its own {flag}, or use `in`.")
    if match and match["null"]:
        return Condition(given, _unquoted(match["column"]), " ".join(match["null"].lower().split()), (), flag)
    if match and (values := _values(match)):
        words = match["within"] or match["search"]
        test = _SIGNS.get(match["sign"], match["sign"]) or " ".join(words.lower().split())
        return Condition(given, _unquoted(match["column"]), test, values, flag)
    raise InputError(
        f"{flag} can't read {given!r}. Write COLUMN = VALUE (or != < <= > >=), COLUMN in A,B, "
        "COLUMN not in A,B, COLUMN contains TEXT, COLUMN not contains TEXT, COLUMN is null, or COLUMN is not null."
    )


def _values(match: re.Match) -> tuple[str, ...]:
    if match["search"]:
        members = [match["part"]]
    elif match["sign"]:
        members = [] if match["value"].startswith(("=", "<", ">")) else [match["value"]]
    else:
        members = _MEMBER.findall(re.sub(r"^\((.*)\)$|^\[(.*)\]$", r"\1\2", match["values"].strip()))
    return tuple(filter(None, map(_unquoted, members)))


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if re.fullmatch(_QUOTED, text) else text
