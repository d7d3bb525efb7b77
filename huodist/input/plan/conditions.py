"""The conditions of `--where`. They are parsed, and never run as code."""

import operator
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.parse.decimals import tidied
from huodist.errors import InputError
from huodist.input.parse.amounts import Numbers
from huodist.input.parse.cells import (
    decoded,
    filled,
    flags,
    for_distinct,
    plain,
    present,
    shown,
    strings,
    trimmed,
)
from huodist.input.parse.rows import Rows
from huodist.input.parse.times import times
from huodist.model.arrays import Flags, to_arrow, to_numpy
from huodist.model.kinds import is_number, is_text

_QUOTED = r""""[^"]*"|'[^']*'|`[^`]*`"""
_CONDITION = re.compile(
    rf"\s*(?P<column>{_QUOTED}|[^\s=<>!].*?)"
    r"(?:\s+(?P<null>is(?:\s+not)?\s+null)\s*$"
    r"|\s*(?P<sign><=|>=|!=|<>|==?|<|>)(?P<value>.*)$"
    r"|\s+(?P<within>(?:not\s+)?in)(?P<values>[\s(\[][^=<>]*|[\s(\[]+(?:['\"].*))$)",
    re.IGNORECASE | re.DOTALL,
)
_MEMBER = re.compile(rf"\s*({_QUOTED}|[^,]*?)\s*(?:,|$)")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LOCAL_FORM = re.compile(  # a number or a date, in another form than the two above
    r"[-+]?[$€£]? ?\d[\d., ]*[$€£%]?|(?:\d\d?|\d{4})[-./ ](?:\d\d?|[A-Za-z]{3,9})[-./ ]\d{1,4}\b.*"
)
_JOINED = re.compile(r"\s(?:and|or|&&?|\|\|?)\s.*(?:[=<>]|\sis (?:not )?null)", re.IGNORECASE)
_SIGNS = {"==": "in", "=": "in", "!=": "not in", "<>": "not in"}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TEXT_ORDERS = {"<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal"}
_DAY = 86_400_000_000  # in microseconds


@dataclass(frozen=True)
class Condition:
    text: str
    column: str
    test: str  # "in", "not in", "is null", "is not null", or one of the orders
    values: tuple[str, ...] = ()

    def holds(self, rows: Rows, numbers: Numbers, date_format: str | None) -> Flags:
        there = filled(rows.columns[self.column])
        if not self.values:
            return ~there if self.test == "is null" else there
        if self.test == "not in":  # a missing value equals nothing, so it passes
            return ~replace(self, test="in").holds(rows, numbers, date_format)
        return self._compare(rows, numbers, date_format, there) & there if there.any() else there

    def can_hold(self, bounds: Rows) -> bool:
        """Whether it can hold for a value from the first of these two rows to the second."""
        if self.test == "in":
            values = self._possible(bounds.columns[self.column].type)
            return any(
                replace(self, test="<=", values=(value,)).can_hold(bounds)
                and replace(self, test=">=", values=(value,)).can_hold(bounds)
                for value in values
            )
        return self.test not in _ORDERS or bool(self.holds(bounds, Numbers(".", {}), None).any())

    @property
    def is_about_words(self) -> bool:
        """Whether text is compared as text, and not as the numbers or dates that it spells."""
        return not any(_NUMBER.fullmatch(value) or _DATE.match(value) for value in self.values)

    def _possible(self, kind: pa.DataType) -> tuple[str, ...]:
        """Ids can be integers in one file and text in another, so a word is no mistake there."""
        among_ids = self.test == "in" and pa.types.is_integer(kind)
        return tuple(filter(_NUMBER.fullmatch, self.values)) if among_ids else self.values

    def _compare(self, rows: Rows, numbers: Numbers, date_format: str | None, there: Flags) -> Flags:
        array = rows.columns[self.column]
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return self._compare_times(times(rows, self.column, None))
        if is_number(kind):
            cells = _integers(array, kind)
            cells = numbers.of(rows, self.column) if cells is None else cells
            return replace(self, values=self._possible(kind))._compare_numbers(cells)
        if pa.types.is_nested(kind):
            raise InputError(f"--where {self.text!r} can't compare {kind}. Name another column.")
        if pa.types.is_boolean(kind):
            return replace(self, values=tuple(map(self._truth, self.values)))._compare_words(array)
        if is_text(kind) and all(map(_DATE.match, self.values)):
            return self._compare_times(times(rows, self.column, date_format))
        if is_text(kind) and all(map(_NUMBER.fullmatch, self.values)):
            return self._compare_spelled_numbers(rows, numbers, there)
        if self.test in _ORDERS and _LOCAL_FORM.fullmatch(self.values[0]):  # as text, 02.01.2024 is after 01.02.2024
            raise InputError(
                f"--where {self.text!r} would compare {self.values[0]!r} as text. Write a number as 1234.5 and a "
                "date as 2024-12-31, whatever their form in the column."
            )
        return self._compare_words(array)

    def _compare_words(self, array: pa.Array) -> Flags:
        def test(values: pa.Array) -> Flags:
            cells, wanted = trimmed(values.cast(pa.large_string())), strings(self.values)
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
            equal[others] |= self._compare_numbers(numbers.of(rows.take(others), self.column))
            return equal
        values = numbers.of(rows, self.column)
        if len(bad := np.flatnonzero(np.isnan(values) & there)):
            raise InputError(
                f"{rows.place(bad[0], self.column)}: {shown(array, bad[0])} is no number, so --where "
                f"{self.text!r} can't compare it. Put a --where before it that leaves such rows out."
            )
        return self._compare_numbers(values)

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
        return passed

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
            f"--where {self.text!r} compares {self.column}, which holds {holds}, with {value!r}. Give {example}."
        )


@dataclass(frozen=True, eq=False)
class Expression:
    """A condition that was given in Python, as an Arrow expression."""

    expression: pc.Expression

    def holds(self, rows: Rows, numbers: Numbers, date_format: str | None) -> Flags:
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
                f"--where can't apply {self.expression}: {str(error).splitlines()[0].split(' in ')[0]}. "
                "Check the columns' names and types, or give the condition as text."
            ) from None

    def columns_among(self, names: Iterable[str]) -> list[str]:
        """At least the columns that it uses. Arrow has no call that lists them."""
        return [name for name in names if name in str(self.expression)]

    def _apply(self, cells: dict[str, pa.Array], count: int) -> Flags:
        from pyarrow import acero

        table = pa.table(cells or {"": pa.nulls(count)})
        steps = [
            acero.Declaration("table_source", acero.TableSourceNodeOptions(table)),
            acero.Declaration("project", acero.ProjectNodeOptions([self.expression])),
        ]
        return flags(plain(acero.Declaration.from_sequence(steps).to_table(use_threads=False)[0]).cast(pa.bool_()))


def _integers(array: pa.Array, kind: pa.DataType) -> np.ndarray | None:
    """The cells, if they are whole numbers that floats would round: ids above 2^53 must stay apart."""
    if pa.types.is_integer(kind):
        return to_numpy(decoded(array))
    if pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):
            return to_numpy(decoded(array).cast(pa.int64()))
    return None


def parse(given: Any) -> Condition | Expression:
    if isinstance(given, pc.Expression):
        return Expression(given)
    match = _CONDITION.match(given) if isinstance(given, str) else None
    if match and _JOINED.search(re.sub(_QUOTED, "", given)):
        raise InputError(f"--where {given!r} has several conditions. Give each its own --where, or use `in`.")
    if match and match["null"]:
        return Condition(given, _unquoted(match["column"]), " ".join(match["null"].lower().split()))
    if match and (values := _values(match)):
        test = _SIGNS.get(match["sign"], match["sign"]) or " ".join(match["within"].lower().split())
        return Condition(given, _unquoted(match["column"]), test, values)
    raise InputError(
        f"--where can't read {given!r}. Write COLUMN = VALUE (or != < <= > >=), COLUMN in A,B, "
        "COLUMN not in A,B, COLUMN is null, or COLUMN is not null."
    )


def _values(match: re.Match) -> tuple[str, ...]:
    if match["sign"]:
        members = [] if match["value"].startswith(("=", "<", ">")) else [match["value"]]
    else:
        members = _MEMBER.findall(re.sub(r"^\((.*)\)$|^\[(.*)\]$", r"\1\2", match["values"].strip()))
    return tuple(filter(None, map(_unquoted, members)))


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if re.fullmatch(_QUOTED, text) else text
