"""Text files, as UTF-8 in chunks of whole lines."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from huodist._kernels.parse import records
from huodist.errors import InputError
from huodist.input.parse.cells import text_array
from huodist.input.plan.read_plan import ReadPlan
from huodist.model.arrays import to_arrow
from huodist.storage import Location

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
SEPARATORS = "\t;|,"  # the first wins a tie, because a comma is also common within cells

_CHUNK = 2**22  # characters
_SAMPLE = 2**16
_LONGEST_RECORD = 2**24


def chunks(location: Location, plan: ReadPlan) -> Iterator[bytes]:
    encoding = plan.options.encoding
    compression = next((name for end, name in COMPRESSIONS.items() if location.name.lower().endswith(end)), None)
    with location.open() as file, location.reading():
        text = io.TextIOWrapper(pa.input_stream(file, compression), encoding or "utf-8", newline="")
        try:
            while chunk := text.read(_CHUNK if plan.layout else _SAMPLE):
                if len(rest := text.readline(_LONGEST_RECORD)) == _LONGEST_RECORD:
                    raise InputError(f"{location} has a line of over {_LONGEST_RECORD:,} characters. Is it text?")
                yield (chunk + rest).removeprefix("\ufeff").encode()
        except UnicodeError:
            raise InputError(
                f"{location} is not {encoding or 'UTF-8'} text. Give its encoding with --encoding, such as "
                "cp1252 (Windows in Western Europe and the Americas) or utf-16."
            ) from None


@dataclass(frozen=True)
class Records:
    """Whole records of delimited text."""

    text: bytes
    first: int  # the number of the first in its file
    padded: bool  # whether a quoted cell has spaces before it


def whole_records(texts: Iterable[bytes], separator: str, first: int, source: str) -> Iterator[Records]:
    """The chunks, cut again so that none ends within quotes."""
    rest = b""
    for chunk in texts:
        text = rest + chunk
        end, count, padded = records.scan(text, ord(separator))
        if end:
            yield Records(text[:end], first, padded)
        rest, first = text[end:], first + count
        if len(rest) > _LONGEST_RECORD:
            break
    if rest:
        raise InputError(
            f"{source}, row {first}: a quote opens a cell and doesn't close it. "
            'Close it, or write a quote within a quoted cell as "".'
        )


def split(text: bytes, separator: str, most: int | None = None) -> tuple[pa.Array, np.ndarray]:
    """A list of cells for each record, and the byte at which each record starts."""
    first_cells, first_bytes, offsets, unquoted = records.split(text, ord(separator), most or len(text))
    return pa.LargeListArray.from_arrays(to_arrow(first_cells), text_array(offsets, unquoted)), first_bytes
