"""CSV and its kin: tables with a header, and ragged baskets."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
from pyarrow import csv

from huodist._kernels.parse.records import starts_a_line
from huodist.errors import InputError
from huodist.input.lines.spread import null_if_blank
from huodist.input.parse.cells import filled, plain, shown, without_blanks
from huodist.input.parse.rows import Rows
from huodist.input.plan.headings import find
from huodist.input.plan.item_columns import item_columns
from huodist.input.plan.options import Options
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.header import HEAD_ROWS, Header, find_header
from huodist.input.readers.source import RowLoader
from huodist.input.readers.text_files import SEPARATORS, Records, TextFile, split, whole_records
from huodist.model.arrays import lists_of, offsets_of, to_arrow, to_numpy

_COMMENTS = rb"\A(?:[\r\n]*#[ #][^\r\n]*)+"  # only at the top, and "#1 mug" is an item
_TITLE_ROWS = 6
_HEAD_CELLS = 50_000  # the header is looked for among so many cells
_SMALL = 2**15  # bytes, below which starting Arrow's reader takes longer than the parsing


class TableFile(TextFile):
    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        texts = self.texts(plan)
        text = next(texts, b"")
        separator, header = best_header(text, plan)
        if header is None:
            if any(chunk.strip() for chunk in texts):
                raise InputError(f"{self.location} starts with over {HEAD_ROWS} empty rows. Remove them.")
            return
        header.check(str(self.location))
        starts = split(text, separator, max(header.rows, 1))[1]
        line = text[starts[header.rows - 1] : starts[header.rows]].rstrip(b"\r\n") if header.rows else b""
        parse = partial(self._parse, plan, separator, self.pick(plan, header.names), len(header.names), line)
        body = whole_records(
            chain([text[starts[header.rows] :]] * self.has_start, texts),
            separator,
            len(header.names),
            header.rows + 1,
            str(self.location),
        )
        yield partial(parse, next(body, Records(b"", header.rows + 1, False)))
        for part in body:
            yield partial(parse, part)

    def _parse(
        self, plan: ReadPlan, separator: str, picked: dict[str, int], width: int, header: bytes, part: Records
    ) -> Rows:
        text = part.text
        if header and plan.layout and starts_a_line(text, header):  # files that were joined end to end
            text = re.sub(rb"(?m)^(?:\xef\xbb\xbf)?%s(?=\r?$)" % re.escape(header), b"", text)
        positions, columns = sorted(set(picked.values())), None
        if len(text) > _SMALL and not part.padded:
            with suppress(pa.ArrowInvalid):
                columns = _regular(text, separator, positions, width)
        if columns is None:
            lists = split(text, separator)[0]
            if plan.layout and plan.options.format == "wide":
                return self._wide_rows(plan, lists, picked, part.first, separator)
            if plan.layout:
                self._refuse_spare_cells(lists, separator, width, part.first)
            columns = _ragged(lists, positions)
        count = len(columns[positions[0]])
        return self.text_rows(plan, {name: columns[at] for name, at in picked.items()}, part.first, count, separator)

    def _wide_rows(self, plan: ReadPlan, lists: pa.Array, picked: dict[str, int], first: int, separator: str) -> Rows:
        """The rows of a wide table, with their items as lists.

        One long row then adds no columns to the others, and a row can be longer than the header.
        """
        items = set(item_columns(list(picked), plan.options, str(self.location)))
        others = {name: at for name, at in picked.items() if name not in items}
        cells = _ragged(lists, list(others.values()))
        rows = self.text_rows(plan, {name: cells[at] for name, at in others.items()}, first, len(lists), separator)
        offsets, kept = to_numpy(lists.offsets), filled(lists.values)
        for at in others.values():
            kept[(offsets[:-1] + at)[np.diff(offsets) > at]] = False
        members = lists.values if kept.all() else lists.values.take(to_arrow(np.flatnonzero(kept)))
        item = {plan.options.asked("item")[0]: null_if_blank(lists_of(offsets_of(kept)[offsets], members), rows)}
        return rows.adding(item, item)

    def _refuse_spare_cells(self, lists: pa.Array, separator: str, width: int, first: int) -> None:
        offsets = to_numpy(lists.offsets)
        lengths = np.diff(offsets)
        if lengths.max(initial=0) <= width:
            return
        places = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
        if len(spare := np.flatnonzero((places >= width) & filled(lists.values))):
            row = np.searchsorted(offsets, spare[0], "right") - 1
            raise InputError(
                f"{self.location}, row {first + row}: {shown(lists.values, spare[0])} lies beyond the "
                f"{width} columns of the header. Put quotes around cells that hold {separator!r}."
            )


def _ragged(lists: pa.Array, positions: list[int]) -> dict[int, pa.Array]:
    """The columns of rows that Arrow's reader refuses: those of unequal length, or with spaces before a quote."""
    offsets, cells = to_numpy(lists.offsets), lists.values
    starts, lengths = offsets[:-1], np.diff(offsets)
    return {at: cells.take(to_arrow(starts + at, lengths > at)) for at in positions}


def _regular(text: bytes, separator: str, positions: list[int], width: int) -> dict[int, pa.Array]:
    """The columns through Arrow's reader, all as text, since a type that fits a million rows need not fit the next."""
    names = list(map(str, positions))
    table = csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=list(map(str, range(width)))),
        csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string()), include_columns=names),
    )
    return dict(zip(positions, map(plain, table.columns), strict=True))


def best_header(text: bytes, plan: ReadPlan) -> tuple[str, Header | None]:
    """The separator that shows the most columns asked for, or else the most columns, and its header."""
    options = plan.options
    separators = options.separator or [mark for mark in SEPARATORS if mark.encode() in text[: 2**16]] or ","
    if not options.separator and (inner := (options.item_separator or "").strip()) in list(separators):
        separators = _outer_separators(text, [*(mark for mark in separators if mark != inner), inner], options)
    if plan.layout and not plan.wants_all and not options.no_header:  # a short cut: the first row is the header
        for separator in separators:
            header = find_header(split(text, separator, 1)[0].to_pylist(), options)
            if header and set(plan.layout.own) <= set(header.names):
                return separator, header
    headers = {mark: _header(text, mark, options) for mark in separators}
    if not all(headers.values()):
        return ",", None
    return max(headers.items(), key=lambda pair: pair[1].score if pair[1] else ())


def _header(text: bytes, separator: str, options: Options) -> Header | None:
    rows = split(text, separator, HEAD_ROWS)[0]
    return find_header(rows[: np.searchsorted(to_numpy(rows.offsets), _HEAD_CELLS) + 1].to_pylist(), options)


def _outer_separators(text: bytes, marks: list[str], options: Options) -> list[str]:
    """The candidates for the separator of cells, where the last of `marks` separates the items within a cell.

    That one is a candidate only if no other gives a header with the column of the items.
    """
    others = marks[:-1] or [next(mark for mark in SEPARATORS if mark not in marks)]
    headers = {mark: _header(text, mark, options) for mark in others}
    item = options.asked("item")[0]
    return [mark for mark, header in headers.items() if header and find(item, header.names) is not None] or marks


class BasketFile(TextFile):
    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        texts = self.texts(plan)
        text = next(texts, b"")
        text = re.sub(rb"\Asep=.(?=[\r\n])", b"", text)  # Excel's note of the separator
        text = re.sub(_COMMENTS, lambda lines: re.sub(rb"[^\r\n]", b"", lines[0]), text)  # rows keep their numbers
        separator = plan.options.separator or max(SEPARATORS, key=partial(_baskets_split, text))
        self._refuse_title(text, separator)
        item = plan.options.asked("item")[0]
        for part in whole_records(chain([text] * self.has_start, texts), separator, 0, 1, str(self.location)):
            yield partial(self._parse, plan, separator, item, part)

    def _refuse_title(self, text: bytes, separator: str) -> None:
        """Refuse what looks like a title: several words in one cell above an empty row, which occur nowhere else."""
        rows = without_blanks(split(text, separator, _TITLE_ROWS)[0])
        shape = "".join(map(str, np.minimum(np.diff(to_numpy(rows.offsets)), 2)))
        if found := re.match("0*(1+)0+[12]", shape):
            [title] = rows[found.start(1)].as_py()
            if " " in title.strip() and text.count(title.encode()) == 1:
                raise InputError(
                    f"{self.location}, row {found.start(1) + 1}: {title!r:.60} looks like a title, and would be read "
                    "as a basket. If it is a title, put '# ' before it. If it is a basket, remove the empty row below."
                )

    def _parse(self, plan: ReadPlan, separator: str, item: str, part: Records) -> Rows:
        baskets = without_blanks(split(part.text, separator)[0])
        offsets = to_numpy(baskets.offsets)
        baskets = lists_of(offsets, baskets.values, np.diff(offsets) > 0)  # a blank line is no basket
        return self.text_rows(plan, {item: baskets}, part.first, len(baskets), separator)


def _baskets_split(text: bytes, separator: str) -> int:
    """How many of the first baskets have several cells with this separator."""
    offsets = to_numpy(split(text[: 2**16], separator)[0].offsets)
    return int((np.diff(offsets) > 1).sum()) or -(separator != ",")
