"""The rows of a result in CSV: as we write it, as a spreadsheet saves it again, or as someone types it.

The header, the separator and the numbers are found as in any input. The cells go through Arrow's
reader, because here quotes have a meaning: they tell text from a number, and empty text from a null.
"""

import json
import re
from contextlib import suppress
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from huodist.input.parse.amounts import read_text
from huodist.input.parse.cells import TEXT, filled, flags
from huodist.input.plan.options import Options
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.delimited import best_header
from huodist.input.readers.text_files import split
from huodist.loading.from_jsonl import read_jsonl
from huodist.model.arrays import to_arrow
from huodist.model.columns import IDS, LISTS, TYPES
from huodist.model.kinds import is_number, is_text
from huodist.model.spelling import unguarded
from huodist.results.formats.lines import bytes_of, concatenated
from huodist.results.formats.overlap import overlapped

_COLUMNS = (*LISTS, *IDS, *TYPES)
_HEAD_BYTES = 1 << 16
_BLOCK_BYTES = 1 << 24  # a line has to fit in one


def read_csv(text: pa.Buffer) -> pa.Table:
    """The rows, with the types that they were written from."""
    separator, names, body = _below_header(text)
    types = dict.fromkeys(LISTS, pa.string()) | TYPES
    try:
        table = _cells(body, separator, names, types) if separator == "," else None
    except pa.ArrowInvalid:
        table = None
    if table is None:  # another program has saved it, with its own spelling of numbers and of blanks
        body = pa.py_buffer(re.sub(rb"(?m)^ +(?=\r?$)", b"", body))
        table = _with_numbers(_cells(body, separator, names, dict.fromkeys(types, pa.string())), separator)
    if all(column.null_count for column in table.columns):  # a spreadsheet saves a cleared row as separators
        table = table.filter(reduce(pc.or_, map(pc.is_valid, table.columns)))
    return pa.table({name: _restored(name, table[name]) for name in table.column_names})


def _below_header(text: pa.Buffer) -> tuple[str, list[str], pa.Buffer]:
    """The separator, the names of the columns, and the text of the rows."""
    head = text[:_HEAD_BYTES].to_pybytes()
    plan = ReadPlan(Options(columns={"transaction": _COLUMNS}))  # `transaction` can name several columns
    separator, header = best_header(head.decode("utf-8-sig", "replace").encode(), plan)
    if header is None:
        raise ValueError("it is empty")
    start = split(head, separator, header.rows)[1][header.rows]
    names = [name.lower() if name.lower() in _COLUMNS else name for name in header.names]
    return separator if len(names) > 1 else "\t", names, text[start:]  # a lone list column isn't split at commas


def _cells(body: pa.Buffer, separator: str, names: list[str], types: dict[str, pa.DataType]) -> pa.Table:
    def parse(columns: list[str], types: dict[str, pa.DataType]) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body if len(body) else b"\n"),
            pyarrow.csv.ReadOptions(block_size=_BLOCK_BYTES, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                include_columns=columns,
            ),
        )

    ids = [name for name in IDS if name in names]
    texts = {name: pa.string() for name in _quoted(body, separator, names, ids)}
    table = parse(list(dict.fromkeys(filter(None, names))), types | texts)
    for name in ids:
        if table[name].type == pa.float64():  # as Arrow reads an id from 2^63 on
            with suppress(pa.ArrowInvalid):
                table = table.set_column(table.column_names.index(name), name, parse([name], {name: pa.uint64()})[0])
    return table


def _quoted(body: pa.Buffer, separator: str, names: list[str], ids: list[str]) -> list[str]:
    """The columns of ids that hold text. Left to guess, Arrow would read "007" as 7."""
    cell = rb'(?:"(?:[^"]|"")*+"|[^"\r\n%b]*+)%b' % ((re.escape(separator.encode()),) * 2)
    head = body[:_BLOCK_BYTES].to_pybytes() if ids else b""
    return [name for name in ids if re.search(rb'(?m)^(?:%b){%d}"' % (cell, names.index(name)), head)]


def _with_numbers(table: pa.Table, separator: str) -> pa.Table:
    """Parse the measures from the text that a spreadsheet saves, such as 1,234.50 or 1 234,50 or 82.6%."""
    cells = {
        name: pc.replace_substring_regex(table[name].cast(TEXT), r"[\s\p{Z}]*%", "e-2").combine_chunks()
        for name in table.column_names
        if name in TYPES and is_number(TYPES[name])
    }
    usual = "," if separator == ";" else "."
    needed = frozenset().union(*(read_text(texts, usual, strict=False)[1] for texts in cells.values()))
    for name, texts in cells.items():
        values = read_text(texts, min(needed) if len(needed) == 1 else usual, strict=False)[0]
        values[flags(pc.match_substring_regex(texts, "^inf$"))] = np.inf
        if len(unread := np.flatnonzero(np.isnan(values) & filled(texts))):
            raise ValueError(f"{texts[unread[0]].as_py()!r:.60} in `{name}` is no number")
        numbers = to_arrow(values, ~np.isnan(values)).cast(TYPES[name])
        table = table.set_column(table.column_names.index(name), name, numbers)
    return table


def _restored(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    if name in LISTS:
        parsed = overlapped(_parse_lists, filter(len, column.chunks), pa.cpu_count())
        chunks = [chunk for lists in parsed for chunk in lists.chunks]
        # Ids that are huge or have a fraction can start in any chunk, and then decide the type of all.
        kinds = sorted({chunk.type for chunk in chunks}, key=pa.list_(pa.int64()).equals) or [pa.list_(pa.string())]
        return pa.chunked_array([chunk.cast(kinds[0]) for chunk in chunks], kinds[0])
    return unguarded(column) if is_text(column.type) else column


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
