"""Results as an Excel workbook, for a person to read: the rows, and a sheet on what was mined.

Text is always written as text, so no cell is a formula or a link.
"""

import datetime
import io
import math
import traceback
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.model.about import About
from huodist.model.arrays import is_list, is_number, is_text
from huodist.model.frozen import Frozen
from huodist.model.measures import MEASURES, measures_in
from huodist.model.rows import NAMES_OF, sides_of
from huodist.results.display.summary import background
from huodist.results.display.wording import amount_layout, segment_column
from huodist.results.text_formats import joined, plain
from huodist.runtime.progress import current_watcher
from huodist.runtime.storage.location import locate
from huodist.runtime.storage.scratch import Scratch
from huodist.runtime.storage.writing import writing_to
from huodist.runtime.threads import Threads
from huodist.version import __version__

MOST_ROWS = 2**20 - 1  # Excel's, below the header
MOST_CHARACTERS = 2**15 - 1  # in a cell, where a character beyond U+FFFF counts as two

_EXACT = 10**15  # Excel rounds a longer number, so an id of that size is text
_SIDES = {"items": "Bundle", "antecedent": "With", "consequent": "People also take"}
_WIDEST = 70
_BATCH_ROWS = 1 << 13
_HEADING = {"bold": True, "font_color": "white", "bg_color": "#1c2733"}


class _Column(Frozen):
    title: str
    cells: pa.Array
    number_format: str = "General"


def check_workbook(rows: int = 0) -> None:
    """Refuse a workbook that can't be written."""
    if find_spec("xlsxwriter") is None:
        raise InputError("Writing .xlsx needs XlsxWriter. Install it with: pip install 'huodist[xlsx]'")
    if rows > MOST_ROWS:
        raise InputError(
            f"An Excel sheet holds {MOST_ROWS:,} rows, and there are {rows:,}. Ask for fewer with --top or "
            "higher thresholds, or write .csv or .parquet."
        )


def workbook(table: pa.Table, about: About, scratch: Any) -> bytes:
    """The file's bytes. The sheets are first written to `scratch`, or to the default folder if that is a bucket."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    columns = list(_columns(table, about))
    for column in columns:
        _check_size(column)
    file = io.BytesIO()
    with (
        Scratch.open(Threads(1, scratch=scratch if scratch and locate(scratch).is_local else None)) as space,
        writing_to(space.folder, " A workbook is put together there, and --scratch can name another folder."),
    ):
        book = Workbook(file, {"constant_memory": True, "tmpdir": space.folder.path})
        try:
            _write_rows(book, about.kind.capitalize(), columns)
            _write_background(book, about, table.column_names)
            book.close()
        except FileCreateError as error:  # which wraps an OSError
            traceback.clear_frames(error.args[0].__traceback__)  # closes the zip file, which would complain at exit
            raise error.args[0] from None
        finally:
            for sheet in book.worksheets():  # a file that stayed open would keep its space on the disk
                with suppress(OSError):
                    sheet.row_data_fh.close()
    return file.getvalue()


def _columns(table: pa.Table, about: About) -> Iterator[_Column]:
    """The items by name come first, then the other columns, and last the ids that have names."""
    arrays = {name: table[name].combine_chunks() for name in table.column_names}
    sides = [side for side in sides_of(table.schema) if side in arrays]
    ids = {side: arrays[side] for side in sides if NAMES_OF[side] in arrays}
    for side in sides:
        lists = arrays.pop(side)
        yield _Column(_SIDES[side], joined(arrays.pop(NAMES_OF[side], lists), " + ", plain))
    if sides == ["items"]:
        yield _Column("Size", pc.list_value_length(lists))
    for name, cells in arrays.items():
        title = segment_column(about) if name == "segment" else name.replace("_", " ").capitalize()
        if name in MEASURES and is_number(cells.type):
            yield _Column(title, cells, _number_format(MEASURES[name].layout, cells))
        elif is_list(cells.type):
            yield _Column(title, joined(cells, " + ", plain))
        else:
            yield _Column(title, cells, "yyyy-mm-dd" if pa.types.is_date(cells.type) else "General")
    for side, lists in ids.items():
        yield _Column("Item ids" if side == "items" else f"{side.capitalize()} ids", joined(lists, ", ", plain))


def _number_format(layout: str | None, values: pa.Array) -> str:
    """Excel's spelling of a layout such as `,.2f`."""
    layout = layout or amount_layout(values.drop_null().to_pylist() or [0])
    whole, _, rest = layout.partition(".")
    if rest[-1:] not in ("f", "%"):
        return "General"
    return (("#,##0." if whole else "0.") + "0" * int(rest[:-1])).rstrip(".") + rest[-1].strip("f")


def _check_size(column: _Column) -> None:
    if is_text(column.cells.type) and _width(column) > MOST_CHARACTERS // 2:
        longest = max(len(text.encode("utf-16-le")) // 2 for text in column.cells.drop_null().to_pylist())
        if longest > MOST_CHARACTERS:
            raise InputError(
                f"An Excel cell holds {MOST_CHARACTERS:,} characters, and one under {column.title!r} has "
                f"{longest:,}. Shorten the rows with --max-length or --long, or write .csv or .parquet."
            )


def _width(column: _Column) -> int:
    if pa.types.is_floating(column.cells.type):
        return 12
    return pc.max(pc.utf8_length(plain(column.cells))).as_py() or 0


def _write_rows(book: Any, name: str, columns: list[_Column]) -> None:
    sheet, rows = book.add_worksheet(name), len(columns[0].cells)
    styles = []
    for place, column in enumerate(columns):
        side = {"align": "left" if is_text(column.cells.type) else "right"}
        wraps = _width(column) > _WIDEST
        styles.append(book.add_format({"num_format": column.number_format, "text_wrap": wraps, "valign": "top"} | side))
        sheet.set_column(place, place, min(max(_width(column), len(column.title) + 3) + 2, _WIDEST))
        _write_text(sheet, 0, place, column.title, book.add_format(_HEADING))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, rows, len(columns) - 1)
    for start in range(0, rows, _BATCH_ROWS):
        block = [column.cells.slice(start, _BATCH_ROWS).to_pylist() for column in columns]
        for row, values in enumerate(zip(*block, strict=True), start + 1):
            for place, value in enumerate(values):
                if value is not None:
                    _write_cell(sheet, row, place, value, styles[place])
        current_watcher().advance("write", start / rows)


def _write_cell(sheet: Any, row: int, place: int, value: Any, style: Any) -> None:
    if (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) < _EXACT):
        sheet.write_number(row, place, value, style)
    elif type(value) is datetime.date and value.year > 1900:
        sheet.write_datetime(row, place, value, style)
    else:
        _write_text(sheet, row, place, "∞" if value == math.inf else str(value), style)


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would copy it into the file as XML
        sheet.write_rich_string(row, place, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, place, text, style)


def _write_background(book: Any, about: About, columns: list[str]) -> None:
    sheet = book.add_worksheet("What was mined")
    sheet.hide_gridlines(2)
    sheet.set_column(0, 0, 16)
    sheet.set_column(1, 1, 100)
    bold, wrapped = (
        book.add_format({"bold": True, "valign": "top"}),
        book.add_format({"text_wrap": True, "valign": "top"}),
    )
    matched = about.kind == "matches"
    meanings = {each.title: [(matched and each.in_a_match) or each.meaning] for each in measures_in(columns)}
    row = 0
    for section in (background(about), meanings, {"Made by": [f"huodist {__version__}"]}):
        for heading, texts in section.items():
            _write_text(sheet, row, 0, heading, bold)
            for text in texts:
                _write_text(sheet, row, 1, text, wrapped)
                row += 1
        row += 1
