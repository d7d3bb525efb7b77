"""Results as CSV, with lists as JSON arrays. No cell is a formula: a list starts with `[`, and text is guarded."""

from collections.abc import Generator, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from huodist.model.kinds import is_list, is_text
from huodist.model.spelling import guarded
from huodist.results.formats.lines import concatenated, each_distinct, json_parts, lines_of, plain


def csv_text(schema: pa.Schema, batches: Iterable[pa.RecordBatch], threads: int) -> Generator[pa.Buffer]:
    yield pa.py_buffer(f"{','.join(schema.names)}\n".encode())
    yield from lines_of(_lines, batches, threads)


def _lines(batch: pa.RecordBatch) -> pa.StringArray:
    parts = []
    for column in batch.columns:
        parts += [",", *_cell(column)]
    return concatenated([*parts[1:], "\n"])


def _cell(column: pa.Array) -> list[str | pa.StringArray]:
    if is_list(column.type):
        return ['"', *json_parts(column, quote='""'), '"']
    if pa.types.is_dictionary(column.type):
        return _cell(column.dictionary_decode())
    return [each_distinct(_quoted, column) if is_text(column.type) else plain(column)]


def _quoted(texts: pa.Array) -> pa.StringArray:
    return concatenated(['"', pc.replace_substring(guarded(plain(texts)), '"', '""'), '"'])
