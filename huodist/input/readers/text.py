"""Text files, and among them CSV and its kin."""

import codecs
import io
import mmap
import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
from pyarrow import csv

from huodist._kernels.input import records
from huodist._kernels.input.records import starts_a_line
from huodist.errors import InputError
from huodist.input.cells.arrow import Rows, filled, plain, shown, text_array, without_blanks
from huodist.input.columns import find, item_columns
from huodist.input.lines.shapes import null_if_blank
from huodist.input.options import Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.source import HEAD_ROWS, File, Header, RowLoader, Source, find_header
from huodist.model.arrays import lists_of, offsets_of, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.runtime.storage.location import Location

# ----------------------------------------------------------------------------------------------------------------------
# Text files, as UTF-8 in chunks of whole lines.

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
SEPARATORS = "\t;|,"  # the first wins a tie, because a comma is also common within cells

_CHUNK = 2**22  # bytes
_SAMPLE = 2**16
_FEW_LINES = 20  # a sample takes more bytes until it has so many lines
_MOST_LINES, _STRIDE = 2**20, 1009  # a chunk has about so many lines at most, judging by bytes that far apart
_LONGEST_RECORD = 2**24
_LONGEST_BLANK = 2**22  # bytes. All the empty rows that a spreadsheet can export are half as many.


class TextFile(File):
    """A text file, or the lines that start within a range of its bytes. A range doesn't know its line numbers."""

    def __init__(self, location: Location, part: range | None = None) -> None:
        super().__init__(location)
        self.part = part

    @property
    def has_start(self) -> bool:
        return not (self.part and self.part.start)

    def cut(self, plan: ReadPlan, size: int) -> Sequence[Source]:
        bare = self.location.stored is self.location and not _compression(self.location)
        total = self.location.info.size or 0
        if not bare or total < 2 * size or "\n".encode(plan.options.encoding or "utf-8") != b"\n":
            return [self]
        return [type(self)(self.location, range(start, start + size)) for start in range(0, total, size)]

    def texts(self, plan: ReadPlan) -> Iterator[bytes]:
        """The chunks of text. A later range first yields the start of the file, only so that the header can be read."""
        if not self.has_start:
            yield next(chunks(self.location, replace(plan, layout=None)))
        yield from chunks(self.location, plan, self.part)


def chunks(location: Location, plan: ReadPlan, part: range | None = None) -> Generator[bytes, None, None]:
    """Chunks of whole lines: of the whole file, or of the lines that start within this range of its bytes."""
    return _not_endlessly_blank(_lines(location, plan, part), location)


def _lines(location: Location, plan: ReadPlan, part: range | None) -> Generator[bytes, None, None]:
    with _opened(location, plan.options.encoding, part) as stream:
        size = _CHUNK if plan.layout else _SAMPLE
        buffered, text = io.BufferedReader(stream), mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        view, rest = memoryview(text), b""  # one buffer serves all chunks, and a small file touches little of it
        while (count := buffered.readinto(text)) == size:
            end = text.rfind(b"\n", 0) + 1 or text.rfind(b"\r", 0, -1) + 1  # never within a CR LF
            if end and (plan.layout or len(rest) > _CHUNK or (rest + view).count(text[end - 1]) > _FEW_LINES):
                yield from _few_lines(_checked(rest + view[:end]))
                rest = bytes(view[end:])
            elif len(rest := rest + view) > _LONGEST_RECORD:
                raise InputError(f"{location} has a line of over {_LONGEST_RECORD:,} bytes. Is it text?")
        if rest or count:
            yield from _few_lines(_checked(rest + view[:count]))


def _few_lines(text: bytes) -> Iterator[bytes]:
    """The text, in several chunks if its lines are very short, since a row takes memory however little it holds."""
    start = 0
    if len(text) > _MOST_LINES and _STRIDE * text[::_STRIDE].count(b"\n") > _MOST_LINES:
        while end := text.find(b"\n", start + _MOST_LINES // 2, -1) + 1:
            yield text[start:end]
            start = end
    yield text[start:]


def _checked(text: bytes) -> bytes:
    if not text.isascii():
        text.decode()
    return text.removeprefix(codecs.BOM_UTF8)


def characters(
    location: Location, plan: ReadPlan, size: int, part: range | None = None
) -> Generator[bytes, None, None]:
    """Chunks that end anywhere, for text that can be one long line."""
    with _opened(location, plan.options.encoding, part) as stream:
        text = io.TextIOWrapper(stream, "utf-8-sig", newline="")
        yield text.read(size).encode()
        yield from _not_endlessly_blank(iter(lambda: text.read(size).encode(), b""), location)


def _not_endlessly_blank(texts: Iterator[bytes], location: Location) -> Generator[bytes, None, None]:
    """The chunks, until too many in a row are blank. A small gzip file can hold a billion empty lines."""
    blank = 0
    for text in texts:
        blank = blank + len(text) if text.isspace() else 0
        if blank > _LONGEST_BLANK:
            raise InputError(
                f"{location} has over {_LONGEST_BLANK:,} bytes of empty lines or spaces in a row. Remove them."
            )
        yield text


@contextmanager
def _opened(location: Location, encoding: str | None, part: range | None = None) -> Iterator[pa.NativeFile]:
    """A stream of the text as UTF-8. A file that is said to be UTF-8 passes through unchecked."""
    with location.open() as file, location.reading():
        try:
            stream = pa.input_stream(file, _compression(location)) if part is None else _lines_within(file, part)
            yield pa.transcoding_input_stream(stream, encoding or "utf-8", "utf-8")
        except UnicodeError as error:
            near = getattr(error, "object", b"")[max(getattr(error, "start", 0) - 15, 0) :][:30]
            raise InputError(
                f"{location} is not {encoding or 'UTF-8'} text, in row {_undecodable_line(location, encoding)} near "
                f"{repr(near)[1:]}. Save it as UTF-8, or give --encoding with the one that it was saved in. That "
                "depends on the program and the language, as with utf-16, cp1250, cp1251, cp1252, shift_jis and gbk, "
                "and a wrong one garbles names."
            ) from None


def _compression(location: Location) -> str | None:
    return next((name for end, name in COMPRESSIONS.items() if location.name.lower().endswith(end)), None)


def _undecodable_line(location: Location, encoding: str | None) -> int:
    line = 1
    with location.open() as file, suppress(UnicodeError):
        text = io.TextIOWrapper(pa.input_stream(file, _compression(location)), encoding or "utf-8", "replace")
        while chunk := text.read(_CHUNK):
            before, garbled, _ = chunk.partition("\ufffd")
            line += before.count("\n")
            if garbled:
                break
    return line


def _lines_within(file: pa.NativeFile, part: range) -> pa.NativeFile:
    def line_start(at: int) -> int:
        while 0 < at < file.size() and (found := file.read_at(_SAMPLE, at - 1).find(b"\n")):
            at += _SAMPLE if found < 0 else found
        return min(at, file.size())

    start, end = line_start(part.start), line_start(part.stop)
    return file.get_stream(start, end - start)


class Records(Frozen):
    """Whole records of delimited text."""

    text: bytes
    first: int  # the first record's number in its file
    padded: bool  # whether a quoted cell has spaces before it


def whole_records(texts: Iterable[bytes], separator: str, width: int, first: int, source: str) -> Iterator[Records]:
    """The chunks, cut again so that none ends within quotes. A record has `width` cells, or with 0 any number."""
    rest = b""
    for chunk in texts:
        text = rest + chunk
        end, count, padded = records.scan(text, ord(separator), width)
        if end:
            yield Records(text[:end], first, padded)
        rest, first = text[end:], first + count
        if len(rest) > _LONGEST_RECORD:
            break
    if rest:
        raise InputError(
            f"{source}, row {first}: a quote opens a cell and doesn't close it in its row. "
            'Close it, or write a quote within a quoted cell as "".'
        )


def split(text: bytes, separator: str, most: int | None = None) -> tuple[pa.Array, np.ndarray]:
    """A list of cells for each record, and the byte at which each record starts."""
    first_cells, first_bytes, offsets, unquoted = records.split(text, ord(separator), most or len(text))
    return pa.LargeListArray.from_arrays(to_arrow(first_cells), text_array(offsets, unquoted)), first_bytes


# ----------------------------------------------------------------------------------------------------------------------
# CSV and its kin: tables with a header, and ragged baskets.

_COMMENTS = rb"\A(?:[\r\n]*#[ #][^\r\n]*)+"  # only at the top, and "#1 mug" is an item
_TITLE_ROWS = 6
_HEAD_CELLS = 50_000  # the header is looked for among so many cells
_SMALL = 2**15  # bytes, below which starting Arrow's reader takes longer than the parsing
_MOST_RESERVED = 2**29  # bytes. Arrow's reader reserves the size of the whole text for each column that it reads.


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
        if _SMALL < len(text) < _MOST_RESERVED // len(positions) and not part.padded:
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
    """The columns without Arrow's reader, which refuses rows of unequal length, and spaces before a quote."""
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
