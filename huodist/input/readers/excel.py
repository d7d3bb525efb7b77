"""Workbooks, through fastexcel."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from huodist.errors import InputError
from huodist.input.parse.cells import filled
from huodist.input.plan.headings import find
from huodist.input.plan.missing import listed
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.header import HEAD_ROWS, Header, find_header
from huodist.input.readers.source import Block, File
from huodist.model.kinds import is_number


class Workbook(File):
    def blocks(self, plan: ReadPlan) -> Iterator[Block]:
        with self._open() as book:
            sheets = self._sheets(book, plan)
            for sheet, (cells, header) in sheets.items():
                header.check(f"{self.location}, sheet {sheet}")
                picked = self.pick(plan, header.names)
                columns = {name: cells.column(at)[header.rows :] for name, at in picked.items()}
                for name in plan.layout.factors if plan.layout else ():
                    if name in picked:
                        columns[name] = _as_numbers(book, sheet, header, picked[name], columns[name])
                rows = self.text_rows(plan, columns, header.rows + 1, len(cells) - header.rows, None)
                span = replace(rows.spans[0], source=f"{self.location}, sheet {sheet}")
                yield partial(replace, rows, spans=(span,))

    def _sheets(self, book: Any, plan: ReadPlan) -> dict[str, tuple[pa.RecordBatch, Header]]:
        """The sheets that the user named, or else the one that has the most columns asked for."""
        names, found = book.sheet_names, {}
        for wanted in plan.options.sheet or names:
            if (at := find(wanted, names)) is None:
                raise InputError(f"{self.location} has no sheet {wanted}. Its sheets are: {listed(names)}.")
            cells = book.load_sheet(at, header_row=None, skip_rows=0, dtypes="string").to_arrow()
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


def _as_numbers(book: Any, sheet: str, header: Header, position: int, texts: pa.Array) -> pa.Array:
    """The column's own numbers, which have all their digits, unless it also holds text."""
    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # which remarks on each empty column
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=header.rows, schema_sample_rows=None)
    cells = loaded.to_arrow().column(position) if len(texts) else texts
    return cells if is_number(cells.type) and len(cells) - cells.null_count == filled(texts).sum() else texts
