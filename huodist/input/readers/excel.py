"""Workbooks, through fastexcel."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.cells.arrow import filled, flags, only_where, present, strings
from huodist.input.columns import find, folded, listed
from huodist.input.conditions import Condition
from huodist.input.options import ROLES, VALUE_ROLES
from huodist.input.plan import ReadPlan
from huodist.input.readers.source import HEAD_ROWS, File, Header, RowLoader, find_header
from huodist.model.arrays import is_text


class Workbook(File):
    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        with self._open() as book:
            sheets = self._sheets(book, plan)
            for number, (sheet, (cells, header)) in enumerate(sheets.items()):
                header.check(f"{self.location}, sheet {sheet}")
                picked = self.pick(plan, header.names)
                columns = {name: cells.column(at)[header.rows :] for name, at in picked.items()}
                if amounts := _amounts(columns, plan):
                    floats = _load(book, sheet, "float")[header.rows :]
                    doubtful = [name for name in amounts if not _is_plain(columns[name], plan)]
                    booleans = _load(book, sheet, "boolean")[header.rows :] if doubtful else None
                    for name in amounts:
                        numbers = floats.column(picked[name])
                        if booleans is not None and name in doubtful:
                            numbers = _with_numbers(columns[name], numbers, booleans.column(picked[name]))
                        columns[name] = numbers
                rows = self.text_rows(plan, columns, header.rows + 1, len(cells) - header.rows, None)
                span = replace(rows.spans[0], source=f"{self.location}, sheet {sheet}", sheet=number)
                typed = {name for name in amounts if not is_text(columns[name].type)}
                yield partial(replace, rows, spans=(span,), untyped=rows.untyped - typed)

    def _sheets(self, book: Any, plan: ReadPlan) -> dict[str, tuple[pa.RecordBatch, Header]]:
        """The sheets that the user named, or else the one that has the most columns asked for."""
        names, found = book.sheet_names, {}
        for wanted in plan.options.sheet or names:
            if (at := find(wanted, names)) is None:
                raise InputError(f"{self.location} has no sheet {wanted}. Its sheets are: {listed(names)}.")
            cells = _load(book, names[at], "string")
            head = zip(*(column.to_pylist() for column in cells[:HEAD_ROWS].columns), strict=True)
            if header := find_header(list(head), plan.options):
                found[names[at]] = cells, header
        if plan.options.sheet or len(found) < 2:
            return found
        most = max(header.matches for _, header in found.values())
        best = [name for name, (_, header) in found.items() if header.matches == most]
        if len(best) > 1 and (most or plan.options.no_header or plan.options.spread):
            raise InputError(
                f"Several sheets of {self.location} could hold the data: {listed(best)}. "
                "Name each one to read with --sheet."
            )
        return {best[0]: found[best[0]]}

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            import fastexcel
        except ImportError:
            raise InputError(
                f"Reading {self.location} needs fastexcel. Run `pip install fastexcel`, or save it as CSV."
            ) from None
        with self.location.open() as file, self.location.reading():
            content = file.read()
        try:
            yield fastexcel.read_excel(content)
        except fastexcel.FastExcelError as error:
            raise InputError(
                f"Can't read {self.location} as a workbook: {str(error).splitlines()[0]}. "
                "It may be cut short, damaged or locked by a password, so save it again."
            ) from None


def _load(book: Any, sheet: str, kind: str) -> pa.RecordBatch:
    """All cells as one type, or null. If fastexcel infers the types, it fails on a cell such as #NAME? anywhere."""
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_arrow()


def _amounts(columns: dict[str, pa.Array], plan: ReadPlan) -> list[str]:
    """The columns whose number cells must be read as numbers: the values, and any other with fractions but no ids."""
    options = plan.options
    if plan.layout is None and options.decimal != "," and options.format != "onehot":
        return []  # a sample does well enough with text, and each load parses the whole sheet again
    words = [name for role in ROLES if role not in VALUE_ROLES for name in options.asked(role)]
    words += [join.column for join in options.joins if join.column]
    conditions = [it for it in options.where + options.on_items if isinstance(it, Condition)]
    words += [condition.column for condition in conditions if condition.test.endswith("contains")]
    others = set() if options.format in ("wide", "attributes") else set(map(folded, columns)) - set(map(folded, words))
    return [
        name
        for name, cells in columns.items()
        if (plan.layout and name in plan.layout.factors)
        or (folded(name) in others and flags(pc.match_substring_regex(cells, r"^-?\d+\.\d+$")).any())
    ]


def _is_plain(texts: pa.Array, plan: ReadPlan) -> bool:
    """Whether all cells are numbers that mean the same as text, so that no third load has to tell which are text."""
    fractions = "" if plan.options.decimal == "," else r"(\.(\d\d?|\d{4,}))?"  # 1.125 can have a thousands mark
    return bool((flags(pc.match_substring_regex(texts, rf"^-?\d+{fractions}$")) == present(texts)).all())


def _with_numbers(texts: pa.Array, floats: pa.Array, booleans: pa.Array) -> pa.Array:
    """One column from its three loads, in which a number cell has all its digits and no decimal mark.

    Text can load as a float, but never as a boolean, which tells the two kinds of cell apart. If the column also has
    text, its fractions are spelled as in 1125e-3, which reads the same whichever decimal mark that text has.
    """
    is_number = present(booleans) & ~flags(pc.is_in(texts, value_set=strings(["true", "false"])))
    numbers = only_where(floats, is_number)
    if (is_number == filled(texts)).all():
        return numbers
    cells = numbers.dictionary_encode()
    spelled = strings([_without_mark(number) for number in cells.dictionary.to_pylist()])
    return pc.coalesce(spelled.take(cells.indices).cast(texts.type), texts)


def _without_mark(number: float) -> str:
    if number.is_integer():
        return str(int(number))
    whole, _, fraction = f"{Decimal(repr(number)):f}".partition(".")
    return f"{whole}{fraction}e-{len(fraction)}"
