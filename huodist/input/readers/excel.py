"""Workbooks, through fastexcel."""

import io
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from decimal import Decimal
from functools import cached_property, partial, reduce
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.cells.arrow import filled, only_where, strings
from huodist.input.columns import find, folded, listed
from huodist.input.conditions import Condition
from huodist.input.options import ROLES, VALUE_ROLES
from huodist.input.plan import ReadPlan
from huodist.input.readers.source import HEAD_ROWS, File, Header, RowLoader, find_header
from huodist.model.arrays import flags, is_text, present
from huodist.runtime.memory import require_memory

_BYTES_A_CELL = 48  # of memory, for each cell up to the last row and column that are filled
_BYTES_A_BYTE = 2  # of memory, for each byte of a sheet's XML
_CHUNK = 2**20  # bytes of XML
_ROW = re.compile(rb"<(\w+:|)row(?=[\s>/])([^>]*)")
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d+)"[^>/]*><(?!/)')
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d+)"')


class Workbook(File):
    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        with self._open() as book:
            for number, sheet in enumerate(self._sheets(book, plan)):
                book.require_room(sheet)
                cells = book.load(sheet, "string")
                if (header := _header(cells, plan)) is None:
                    continue
                header.check(f"{self.location}, sheet {sheet}")
                picked = self.pick(plan, header.names)
                columns = {name: cells.column(at)[header.rows :] for name, at in picked.items()}
                if amounts := _amounts(columns, plan):
                    floats = book.load(sheet, "float")[header.rows :]
                    doubtful = [name for name in amounts if not _is_plain(columns[name], plan)]
                    booleans = book.load(sheet, "boolean")[header.rows :] if doubtful else None
                    for name in amounts:
                        numbers = floats.column(picked[name])
                        if booleans is not None and name in doubtful:
                            numbers = _with_numbers(columns[name], numbers, booleans.column(picked[name]))
                        columns[name] = numbers
                rows = self.text_rows(plan, columns, header.rows + 1, len(cells) - header.rows, None)
                span = replace(rows.spans[0], source=f"{self.location}, sheet {sheet}", sheet=number)
                typed = {name for name in amounts if not is_text(columns[name].type)}
                yield partial(replace, rows, spans=(span,), untyped=rows.untyped - typed)

    def _sheets(self, book: "_Book", plan: ReadPlan) -> list[str]:
        """The sheets that the user named, or else the one that has the most columns asked for."""
        names, named = book.reader.sheet_names, []
        for wanted in plan.options.sheet:
            if (at := find(wanted, names)) is None:
                raise InputError(f"{self.location} has no sheet {wanted}. Its sheets are: {listed(names)}.")
            named.append(names[at])
        if named or len(names) < 2:
            return list(dict.fromkeys(named or names))
        tops = book.tops()
        found = {name: header for name in names if (header := _header(tops.load(name, "string"), plan))}
        if len(found) < 2:
            return list(found)
        most = max(header.matches for header in found.values())
        best = [name for name, header in found.items() if header.matches == most]
        if len(best) > 1 and (most or plan.options.no_header or plan.options.spread):
            raise InputError(
                f"Several sheets of {self.location} could hold the data: {listed(best)}. "
                "Name each one to read with --sheet."
            )
        return best[:1]

    @contextmanager
    def _open(self) -> Iterator["_Book"]:
        try:
            import fastexcel
        except ImportError:
            raise InputError(
                f"Reading {self.location} needs fastexcel. Run `pip install fastexcel`, or save it as CSV."
            ) from None
        with self.location.open() as file, self.location.reading():
            content = file.read()
        try:
            yield _Book(content, str(self.location))
        except (fastexcel.FastExcelError, BadZipFile, zlib.error, ElementTree.ParseError) as error:
            raise InputError(
                f"Can't read {self.location} as a workbook: {str(error).splitlines()[0]}. "
                "It may be cut short, damaged or locked by a password, so save it again."
            ) from None


class _Book:
    """An open workbook.

    fastexcel loads a sheet as one rectangle, so a stray cell far from the rest costs gigabytes, or aborts the process.
    The XML of an .xlsx file is therefore looked at first.
    """

    def __init__(self, content: bytes, source: str) -> None:
        self._content, self._source = content, source
        self._zip = ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None

    @cached_property
    def reader(self) -> Any:
        import fastexcel

        return fastexcel.read_excel(self._content)

    @cached_property
    def _paths(self) -> dict[str, str]:
        """Where each sheet's XML is in the zip file. It is empty for other formats than .xlsx and .xlsm."""
        book, links = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
        if not self._zip or not {book, links} <= (members := set(self._zip.namelist())):
            return {}
        targets = {link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(self._zip.read(links))}
        paths = {
            sheet.get("name", ""): "xl/" + targets.get(link, "").removeprefix("/").removeprefix("xl/")
            for sheet in ElementTree.fromstring(self._zip.read(book)).iterfind("{*}sheets/{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }
        return {sheet: path for sheet, path in paths.items() if path in members}

    def load(self, sheet: str, kind: str) -> pa.RecordBatch:
        """All cells as one type, or null. If fastexcel infers types, it fails on a cell such as #NAME? anywhere."""
        return self.reader.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_arrow()

    def tops(self) -> "_Book":
        """The workbook with only those rows of each sheet in which a header is looked for."""
        if not self._zip or not self._paths:
            return self
        with ZipFile(content := io.BytesIO(), "w") as copy:
            for path in dict.fromkeys(self._zip.namelist()):
                if path in self._paths.values():
                    copy.writestr(path, self._top(path))
                elif re.search(r"(?i)(\.rels|(types\]|workbook|strings|styles|sheet\d*)\.xml)$", path):
                    copy.writestr(path, self._zip.read(path))
        return _Book(content.getvalue(), self._source)

    def _top(self, path: str) -> bytes:
        text, at, number = b"", 0, 0
        for chunk in self._xml(path):
            text += chunk
            for row in _ROW.finditer(text, at):
                number = int(given[1]) if (given := re.search(rb' r="(\d+)"', row[2])) else number + 1
                if number > HEAD_ROWS:
                    return text[: row.start()] + b"</%ssheetData></%sworksheet>" % (row[1], row[1])
            at = len(text)
        return text

    def require_room(self, sheet: str) -> None:
        """Refuse a sheet that doesn't fit in memory.

        The size that a sheet declares can be missing, and it counts cells that only have a format. So unless it is
        small, the cells themselves are gone through.
        """
        if not self._zip or not (path := self._paths.get(sheet)):
            return
        size = _BYTES_A_BYTE * self._zip.getinfo(path).file_size
        with closing(self._xml(path)) as chunks:
            declared = _DIMENSION.search(next(chunks, b""))
        column, row = (declared[1], int(declared[2])) if declared else (b"A", 1)
        if not declared or _BYTES_A_CELL * _column_number(column) * row > max(size, 2**24):
            column, row = b"A", 1
            for cells in filter(None, map(_FILLED_CELL.findall, self._xml(path))):
                column = max({column, *(letters for letters, _ in cells)}, key=_column_number)
                row = max(row, int(cells[-1][1]))
        require_memory(
            size + _BYTES_A_CELL * _column_number(column) * row,
            f"The sheet {sheet} of {self._source}, which reaches to column {column.decode()} and row {row:,},",
            "Delete any stray cells beyond its data, or save it as CSV.",
        )

    def _xml(self, path: str) -> Generator[bytes, None, None]:
        """A sheet's XML, in chunks that end with a row."""
        assert self._zip
        rest = b""
        with self._zip.open(path) as file:
            while chunk := file.read(_CHUNK):
                rows, end, rest = (rest + chunk).rpartition(b"row>")
                yield rows + end
        yield rest


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _header(cells: pa.RecordBatch, plan: ReadPlan) -> Header | None:
    head = zip(*(column.to_pylist() for column in cells[:HEAD_ROWS].columns), strict=True)
    return find_header(list(head), plan.options)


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
