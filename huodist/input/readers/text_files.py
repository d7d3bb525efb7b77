"""Text files, as UTF-8 in chunks of whole lines."""

import codecs
import io
import mmap
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from huodist._kernels.parse import records
from huodist.errors import InputError
from huodist.input.parse.cells import text_array
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.source import File, Source
from huodist.model.arrays import to_arrow
from huodist.model.frozen import Frozen
from huodist.storage import Location

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
SEPARATORS = "\t;|,"  # the first wins a tie, because a comma is also common within cells

_CHUNK = 2**22  # bytes
_SAMPLE = 2**16
_FEW_LINES = 20  # a sample takes more bytes until it has so many lines
_LONGEST_RECORD = 2**24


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
    with _opened(location, plan.options.encoding, part) as stream:
        size = _CHUNK if plan.layout else _SAMPLE
        buffered, text = io.BufferedReader(stream), mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        view, rest = memoryview(text), b""  # one buffer serves all chunks, and a small file touches little of it
        while (count := buffered.readinto(text)) == size:
            end = text.rfind(b"\n", 0) + 1 or text.rfind(b"\r", 0, -1) + 1  # never within a CR LF
            if end and (plan.layout or len(rest) > _CHUNK or (rest + view).count(text[end - 1]) > _FEW_LINES):
                yield _checked(rest + view[:end])
                rest = bytes(view[end:])
            elif len(rest := rest + view) > _LONGEST_RECORD:
                raise InputError(f"{location} has a line of over {_LONGEST_RECORD:,} bytes. Is it text?")
        if rest or count:
            yield _checked(rest + view[:count])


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
        while chunk := text.read(size):
            yield chunk.encode()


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
