"""Columns to lines of text, with no Python step for a row."""

import json
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.model.arrays import short_offsets, strings, to_arrow, to_numpy
from huodist.model.kinds import is_list
from huodist.results.formats.overlap import overlapped

Spell = Callable[[pa.Array], pa.StringArray]

_PIECE_BYTES = 1 << 22  # rows that take about this much memory are turned into text at a time
_MOST_THREADS = 8  # more would wait for the disk

# These characters are escaped although JSON allows them: a terminal would obey the controls, and a
# spreadsheet that splits lines at semicolons would start a formula.
_RISKY = re.compile(r"[\x7f-\x9f\u2028\u2029]|;(?=\s*[=+\-@])")


def lines_of(
    render: Callable[[pa.RecordBatch], pa.StringArray], batches: Iterable[pa.RecordBatch], threads: int
) -> Generator[pa.Buffer]:
    """The bytes of the lines that `render` makes of the rows, in pieces of bounded size."""
    return overlapped(lambda piece: bytes_of(render(piece)), _pieces(batches), min(threads, _MOST_THREADS))


def _pieces(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        rows = max(1, len(batch) * _PIECE_BYTES // batch.nbytes)
        yield from (batch.slice(start, rows) for start in range(0, len(batch), rows))


def bytes_of(lines: pa.StringArray) -> pa.Buffer:
    """The lines end to end, which is how Arrow holds them."""
    _, offsets, data = lines.buffers()
    start, end = np.frombuffer(offsets, np.int32)[[lines.offset, lines.offset + len(lines)]]
    return data[start:end]


def concatenated(parts: Sequence[str | pa.StringArray]) -> pa.StringArray:
    """Each row's parts end to end, with nothing for a null."""
    merged: list[str | pa.StringArray] = []
    for part in parts:
        if merged and isinstance(part, str) and isinstance(merged[-1], str):
            merged[-1] += part
        else:
            merged.append(part)
    arguments = [_scalar(part) if isinstance(part, str) else part for part in merged]
    return pc.binary_join_element_wise(*arguments, _scalar(""), null_handling="replace")


def joined(lists: pa.ListArray, separator: str, spell: Spell) -> pa.StringArray:
    """The elements of each list, spelled and with the separator between them."""
    offsets = to_numpy(lists.offsets)
    elements = each_distinct(spell, lists.flatten())
    starts = to_arrow(short_offsets(offsets))
    return pc.binary_join(pa.ListArray.from_arrays(starts, elements), _scalar(separator))


def each_distinct(spell: Spell, values: pa.Array) -> pa.StringArray:
    """`spell(values)`, with each distinct value spelled once."""
    encoded = values.dictionary_encode()
    return spell(encoded.dictionary).take(encoded.indices)


def plain(values: pa.Array) -> pa.StringArray:
    """Floats get the fewest digits that read back as the same number."""
    return values.cast(pa.string())


def or_else(texts: pa.StringArray, default: str) -> pa.StringArray:
    return pc.coalesce(texts, _scalar(default)) if texts.null_count else texts


def json_parts(column: pa.Array, quote: str = '"') -> list[str | pa.StringArray]:
    """The column as JSON, for `concatenated`. `quote` stands for each quotation mark."""

    def spell(values: pa.Array) -> pa.StringArray:
        if _is_unquoted(values.type):
            return plain(values)
        return strings(_json_string(text).replace('"', quote) for text in plain(values).to_pylist())

    if is_list(column.type):
        return ["[", joined(column, ",", spell), "]"]
    if pa.types.is_floating(column.type):  # JSON has no infinity
        column = pc.if_else(pc.is_finite(column), column, pa.nulls(1, column.type)[0])
    return [or_else(plain(column) if _is_unquoted(column.type) else each_distinct(spell, column), "null")]


def _is_unquoted(kind: pa.DataType) -> bool:
    """Decimals are text in JSON, since its readers would round them."""
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def _json_string(text: str) -> str:
    return _RISKY.sub(lambda risk: f"\\u{ord(risk[0]):04x}", json.encoder.encode_basestring(text))


def _scalar(text: str) -> pa.Scalar:
    return strings([text])[0]
