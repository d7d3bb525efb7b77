"""Results as CSV, with lists as JSON arrays.

A spreadsheet takes a cell that starts with one of a few signs for a formula. A list starts with a
bracket. Other text that starts with such a sign gets an apostrophe before it, which reading removes.
"""

import csv
import json
import re
from collections.abc import Generator, Iterable
from contextlib import suppress
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc

from huodist.model.arrays import strings
from huodist.model.columns import IDS, LISTS, TYPES
from huodist.model.kinds import is_list, is_text
from huodist.results.formats.jsonl import read_jsonl
from huodist.results.formats.lines import bytes_of, concatenated, each_distinct, json_parts, lines_of, plain
from huodist.results.formats.overlap import overlapped

_FORMULA = re.compile(r"\s*[=+\-@']|[\t\r]")
_COLUMNS = (*LISTS, *IDS, *TYPES)
_HEADER = re.compile(rb'(?im)^(\xef\xbb\xbf|[^\r\n]*[,;\t])?[ "]*(items|antecedent)[ "]*([,;\t][^\r\n]*|(?=\r|$))')
_HEADER_BYTES = 1 << 14  # to look for it in, below any title
_BLOCK_BYTES = 1 << 24  # a line has to fit in one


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
    guarded = (f"'{text}" if _FORMULA.match(text) else text for text in texts.to_pylist())
    return strings('"' + text.replace('"', '""') + '"' for text in guarded)


def read_csv(text: pa.Buffer) -> pa.Table:
    """The rows, with the types that they were written from."""
    import pyarrow.csv

    head = text[:_BLOCK_BYTES].to_pybytes()
    start, separator, names = _header(head)
    types = dict.fromkeys(LISTS, pa.string())
    types |= TYPES
    # The segment ends a line, and only text is quoted. Left to guess, Arrow would read "007" as 7.
    if "segment" in names and re.search(rb'"\r?\n', head[start:]):
        types["segment"] = pa.string()
    mark = "," if separator != "," and re.search(rb"[;\t][ \"]*-?[\d. ]+,\d", head) else "."
    conversion = pyarrow.csv.ConvertOptions(
        column_types=types,
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
        decimal_point=mark,
        include_columns=list(dict.fromkeys(filter(None, names))),
    )
    parse = partial(
        pyarrow.csv.read_csv,
        read_options=pyarrow.csv.ReadOptions(block_size=_BLOCK_BYTES, column_names=names),
        parse_options=pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        convert_options=conversion,
    )
    body = text[start:]
    try:
        table = parse(pa.BufferReader(body))
    except pa.ArrowInvalid:  # another program has saved it, with its own spelling of numbers and of blanks
        body = re.sub(rb"(?m)^ +(?=\r?$)", b"", body)
        conversion.column_types = types = dict.fromkeys(types, pa.string())
        table = parse(pa.BufferReader(body))
    if "segment" in names and table["segment"].type == pa.float64():  # as Arrow reads an id from 2^63 on
        conversion.column_types = types | {"segment": pa.uint64()}
        with suppress(pa.ArrowInvalid):
            table = parse(pa.BufferReader(body))
    if all(column.null_count for column in table.columns):  # a spreadsheet saves a cleared row as separators
        table = table.filter(reduce(pc.or_, map(pc.is_valid, table.columns)))
    return pa.table({name: _restored(name, table[name], mark) for name in table.column_names})


def _header(head: bytes) -> tuple[int, str, list[str]]:
    """Where the header ends, its separator and its columns, also as a spreadsheet saves them."""
    if not (found := _HEADER.search(head[:_HEADER_BYTES]) or re.search(rb"[^\r\n]+", head[:_HEADER_BYTES])):
        raise ValueError("it is empty")
    line = found[0].decode("utf-8-sig")
    separator = max("\t,;", key=line.count)  # with one column a tab, so that its lists need no quotes
    names = [name.strip() for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    return found.end(), separator, [name.lower() if name.lower() in _COLUMNS else name for name in names]


def _restored(name: str, column: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    if name in LISTS:
        parsed = overlapped(_parse_lists, filter(len, column.chunks), pa.cpu_count())
        chunks = [chunk for lists in parsed for chunk in lists.chunks]
        # Ids that are huge or have a fraction can start in any chunk, and then decide the type of all.
        kinds = sorted({chunk.type for chunk in chunks}, key=pa.list_(pa.int64()).equals) or [pa.list_(pa.string())]
        return pa.chunked_array([chunk.cast(kinds[0]) for chunk in chunks], kinds[0])
    if not is_text(column.type):
        return column
    if name in TYPES and not is_text(TYPES[name]):
        return _numbers(column, mark).cast(TYPES[name])
    return pc.replace_substring_regex(column, "^'", "", max_replacements=1)


def _numbers(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """Numbers as a spreadsheet shows them: 1,234.50 or 1 234,50, and 82.6%."""
    thousands = ",."[mark == ","]
    cells = pc.replace_substring_regex(cells, r"[\s\p{Z}]|\p{Sc}", "")
    grouped = pc.match_substring_regex(cells, rf"^-?[1-9]\d?\d?([{thousands}]\d{{3}})+([{mark}]\d*)?$")
    cells = pc.if_else(grouped, pc.replace_substring(cells, thousands, ""), cells)
    cells = pc.replace_substring(pc.replace_substring(cells, mark, "."), "%", "e-2")
    return pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64())


def _parse_lists(texts: pa.StringArray) -> pa.ChunkedArray:
    try:
        return read_jsonl(bytes_of(concatenated(['{"items":', texts, "}\n"])))["items"]
    except ValueError:
        for text in texts.to_pylist():
            if not _is_array(text or ""):
                raise ValueError(f'{text or ""!r:.60} is no JSON array such as ["A1", "B2"]') from None
        raise


def _is_array(text: str) -> bool:
    try:
        return isinstance(json.loads(text), list)
    except ValueError:
        return False
