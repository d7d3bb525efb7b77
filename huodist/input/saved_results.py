"""Results that come back as input: from a file, a folder or a data frame."""

import json
import math
import re
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from huodist.errors import InputError
from huodist.input.cells.amounts import read_text
from huodist.input.cells.arrow import TEXT, filled, plain, strings
from huodist.input.lines.shapes import split_cells
from huodist.input.options import Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.text import best_header, split
from huodist.model.about import About
from huodist.model.arrays import flags, is_list, is_number, is_text, to_arrow
from huodist.model.measures import MEASURES, measures_in
from huodist.model.rows import IDS, LISTS, NAMES_OF, TYPES, decoded, kind_of, sides_of
from huodist.model.spelling import unguarded
from huodist.results import parquet
from huodist.results.folder import read_folder
from huodist.results.formats import ENDINGS, ending_of
from huodist.results.frames import RECORD, ROWS, is_long
from huodist.results.parquet import overlapped, read_parquet
from huodist.results.result import Result
from huodist.results.text_formats import bytes_of, concatenated
from huodist.runtime.memory import require_memory
from huodist.runtime.storage.location import Location

# ----------------------------------------------------------------------------------------------------------------------
# The rows of a result in JSON Lines.

_BLOCK_BYTES = 1 << 24  # a line has to fit in one


def read_jsonl(text: pa.Buffer) -> pa.Table:
    """The rows. An empty file has no record of its columns, and gets those that every pattern has."""
    first = text[:_BLOCK_BYTES].to_pybytes().lstrip().partition(b"\n")[0]
    if not first:
        return pa.schema({"items": pa.list_(pa.string()), "support": pa.int64()}).empty_table()
    row = dict(json.loads(first))
    known = {name: kind for name, value in row.items() if (kind := _type_of(name, value))}
    table = _parse(text, known)
    # Arrow takes an id from 2^63 on for a float, and would round it.
    if rounded := {name: kind for name in (*LISTS, *IDS) if (kind := _unsigned(table, name))}:
        with suppress(pa.ArrowInvalid):
            table = _parse(text, known | rounded)
    columns = {name: table[name] for name in (*row, *table.column_names)}
    for measure in measures_in(columns):
        if measure.unbounded:
            columns[measure.name] = _with_infinity(columns[measure.name], columns.get("confidence"))
        columns[measure.name] = columns[measure.name].cast(measure.type)  # JSON has a day as text
    return pa.table(columns)


def _with_infinity(values: pa.ChunkedArray, confidence: pa.ChunkedArray | None) -> pa.ChunkedArray:
    """Turn null back into infinity, which JSON lacks. In a rule whose confidence is null too, it stays null."""
    filled = values.fill_null(math.inf)
    return filled if confidence is None else pc.if_else(confidence.is_valid(), filled, values)


def _unsigned(table: pa.Table, name: str) -> pa.DataType | None:
    swaps = {pa.float64(): pa.uint64(), pa.list_(pa.float64()): pa.list_(pa.uint64())}
    return swaps.get(table[name].type) if name in table.column_names else None


def _parse(text: pa.Buffer, types: dict[str, pa.DataType]) -> pa.Table:
    from pyarrow import json as arrow_json

    return arrow_json.read_json(
        pa.BufferReader(text),
        arrow_json.ReadOptions(block_size=_BLOCK_BYTES),
        arrow_json.ParseOptions(pa.schema(types)),
    )


def _type_of(name: str, value: Any) -> pa.DataType | None:
    """The type, where Arrow's guess can be wrong: it takes `1` for an integer and some text for times."""
    if name in TYPES and is_number(TYPES[name]):
        return TYPES[name]
    if isinstance(value, list) and value and isinstance(value[0], str):
        return pa.list_(pa.string())
    return pa.string() if isinstance(value, str) or name in TYPES else None


# ----------------------------------------------------------------------------------------------------------------------
# The rows of a result in CSV: as we write it, as a spreadsheet saves it again, or as someone types it.
#
# The header, the separator and the numbers are found as in any input. The cells go through Arrow's reader, because
# here quotes have a meaning: they tell text from a number, and empty text from a null.

_COLUMNS = (*LISTS, *IDS, *TYPES)
_HEAD_BYTES = 1 << 16


def read_csv(text: pa.Buffer, for_items: bool = False) -> pa.Table:
    """The rows, with the types that they were written from.

    If patterns are read `for_items`, their names and measures will be worked out anew, and so can hold anything.
    """
    separator, names, body = _below_header(text)
    lenient = for_items and "items" in names
    types = dict.fromkeys(LISTS, pa.string()) | TYPES
    try:
        table = _cells(body, separator, names, types) if separator == "," else None
    except pa.ArrowInvalid:
        table = None
    if table is None:  # another program has saved it, with its own spelling of numbers and of blanks
        body = pa.py_buffer(re.sub(rb"(?m)^ +(?=\r?$)", b"", body))
        table = _with_numbers(_cells(body, separator, names, dict.fromkeys(types, pa.string())), separator, lenient)
    if all(column.null_count for column in table.columns):  # a spreadsheet saves a cleared row as separators
        table = table.filter(reduce(pc.or_, map(pc.is_valid, table.columns)))
    columns = {}
    for name in table.column_names:
        try:
            columns[name] = _restored(name, table[name])
        except ValueError as error:
            if not (lenient and name == "names"):
                raise ValueError(f"in `{name}`, {error}") from None
    return pa.table(columns)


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


def _with_numbers(table: pa.Table, separator: str, lenient: bool) -> pa.Table:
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
        if not lenient and len(unread := np.flatnonzero(np.isnan(values) & filled(texts))):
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


# ----------------------------------------------------------------------------------------------------------------------
# A result file, read back.

_NUMBERS = [name for name, measure in MEASURES.items() if is_number(measure.type)]
_FIX = "Give a file that huodist wrote with -o."
_FEWER = "Give fewer, such as the best from --top."
_BYTES_A_ROW, _BYTES_A_BYTE = 100, 3  # of memory, for a row of Parquet and for a byte of text


def read_result(location: Location, for_items: bool = False) -> Result:
    """The result in a file, or in a folder of parts. `for_items` is as for `read_csv`."""
    if location.is_folder_path or location.is_folder:
        result = Result.in_folder(read_folder(location))
        check_columns(result.schema.empty_table(), location, _FIX)
        return result
    ending = ending_of(location)
    if ending not in (".parquet", ".csv", ".jsonl"):
        cause = "is for export only" if ending in ENDINGS else "has no known ending"
        raise InputError(f"{location} {cause}. Give a result in .parquet, .csv or .jsonl, or a folder of parts.")
    with location.open() as file:
        try:
            if ending == ".parquet":
                require_memory(pq.read_metadata(file).num_rows * _BYTES_A_ROW, f"The rows of {location}", _FEWER)
                table, about = read_parquet(file, location)
            else:
                require_memory(file.size() * _BYTES_A_BYTE, f"The rows of {location}", _FEWER)
                text, about = file.read_buffer(), None
                table = read_csv(text, for_items) if ending == ".csv" else read_jsonl(text)
        except InputError:
            raise
        except (ValueError, TypeError, OSError) as error:
            cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
            raise InputError(f"{location} is damaged, or is not a result: {cause}. {_FIX}") from None
    check_columns(table, location, _FIX)
    table = table.cast(decoded(table.schema))
    return Result.of(table, about or inferred_about(table))


def check_columns(table: pa.Table, source: object, fix: str) -> None:
    """Refuse a table that is no result."""
    if is_long(table.schema):
        raise InputError(f"{source} has a row for each item, which is for export only. Write it without --long.")
    types = dict(zip(table.column_names, table.schema.types, strict=True))
    lists = [*sides_of(table.schema), *(name for name in NAMES_OF.values() if name in types)]
    faults = [
        *(f"lists in `{name}`" for name in lists if not (name in types and _is_filled_list(table[name]))),
        *(f"numbers in `{name}`" for name in _NUMBERS if name in types and not is_number(types[name])),
    ]
    if faults:
        raise InputError(f"{source} is not a result: it needs {faults[0]}. Its columns are {', '.join(types)}. {fix}")


def _is_filled_list(column: pa.ChunkedArray) -> bool:
    return is_list(column.type) and not column.null_count


def inferred_about(table: pa.Table) -> About:
    """The record for rows that were stored without one: their kind, and the measure that they seem sorted by."""
    kind = kind_of(table.schema)
    sorters = ("confidence", "lift", "leverage") if kind == "rules" else ("occupancy", "utility", "excess")
    present = [name for name in (*sorters, "support") if name in table.column_names]
    return About(kind, min(present, key=lambda name: rises(table[name]), default="support"))


def rises(column: pa.ChunkedArray) -> float:
    """How many values exceed the one before them. It is 0 for a column that is sorted highest first."""
    if column.null_count:
        return float("inf")
    return pc.sum(pc.greater(column[1:], column[: max(len(column) - 1, 0)]), min_count=0).as_py()


# ----------------------------------------------------------------------------------------------------------------------
# Patterns and rules as other programs write them: SPMF's text, and mlxtend's frames as CSV.

_SPMF_ROW = rb"(?m)^[^#@\n]+ #[A-Z]+: "
_MLXTEND_HEADER = rb"[^\n]*\b(itemsets|antecedents)\b"
_ID_LISTS = pa.large_list(TEXT)


def read_foreign(location: Location) -> pa.Table | None:
    """The rows of such a file, or None if it is none."""
    if location.is_folder_path or location.is_folder or ending_of(location) in (".parquet", ".jsonl", ".xlsx"):
        return None
    with location.open() as file:
        is_mlxtend = re.match(_MLXTEND_HEADER, file.read(_HEAD_BYTES))
    if is_mlxtend:
        return _from_mlxtend(pa.py_buffer(location.read()), location)
    if ending_of(location) != ".csv" and re.search(_SPMF_ROW, text := location.read()):
        return _from_spmf(text.decode("utf-8-sig", "replace"))
    return None


def _from_mlxtend(text: pa.Buffer, location: Location) -> pa.Table:
    """A cell is a printed set, such as `frozenset({'tea', 'mug'})`. NumPy prints a member as `np.int64(7)`."""
    try:
        table = pyarrow.csv.read_csv(pa.BufferReader(text))
    except pa.ArrowInvalid as error:
        raise InputError(f"{location} is damaged: {error}. Write mlxtend's frame with to_csv.") from None
    columns = {name: table[name] for name in table.column_names if name}
    for name in columns.keys() & {"itemsets", "antecedents", "consequents"}:
        cells = plain(columns[name].cast(TEXT))
        cells = pc.replace_substring_regex(cells, r"""np\.\w+\(('[^']*'|"[^"]*"|[^()]*)\)""", r"\1")
        columns[name] = split_cells(cells, ",").cast(_ID_LISTS)
    return pa.table(columns)


def _from_spmf(text: str) -> pa.Table:
    """The items of each row, and a rule's confidence. Its other measures are worked out anew."""
    lines = pc.utf8_trim_whitespace(pc.split_pattern(strings([text]), "\n").values)
    lines = lines.filter(pc.match_substring_regex(lines, _SPMF_ROW.decode()))
    cells = pc.replace_substring_regex(lines, " #.*", "")
    sides = {"items": cells}
    if "==>" in cells[0].as_py():
        sides = {"antecedent": pc.replace_substring_regex(cells, "==>.*", "")}
        sides["consequent"] = pc.replace_substring_regex(cells, ".*==>", "")
    columns = {name: split_cells(side, " ").cast(_ID_LISTS) for name, side in sides.items()}
    # huodist numbers ids of text from 1 in their order, and ends each `@ITEM` line with the id.
    labels = dict(re.findall(r"(?m)^@ITEM=(\d+)=(.*?)\r?$", text))
    bracketed = [re.sub(r"^.* \((.*)\)$", r"\1", label) for label in labels.values()]
    ids = next((ids for ids in (bracketed, [*labels.values()]) if ids == sorted(set(ids))), None)
    if ids and [*labels] == [str(number + 1) for number in range(len(ids))]:
        for name, lists in columns.items():
            members = strings(ids).take(pc.index_in(lists.values, strings([*labels])))
            columns[name] = pa.LargeListArray.from_arrays(lists.offsets, members)
    for tag, name in (("SUP", "support"), ("CONF", "confidence")) if len(sides) > 1 else ():
        found = pc.extract_regex(lines, rf"#{tag}: (?P<value>[\d.]+)").flatten()[0]
        columns |= {} if found.null_count else {name: found.cast(pa.float64()).cast(TYPES[name], safe=False)}
    return pa.table(columns)


# ----------------------------------------------------------------------------------------------------------------------
# A result from a data frame, such as the rows that someone has kept of `Result.to_pandas`.

_FRAME_FIX = "Give a result, its file, or rows of its to_pandas() or to_arrow()."


def read_frame(frame: Any) -> Result:
    """The frame as a result. A pandas frame keeps the record of its run in `attrs`, also when filtered or sorted."""
    table = _table(frame)
    check_columns(table, "The frame", _FRAME_FIX)
    table = table.cast(decoded(table.schema))
    notes = getattr(frame, "attrs", {})
    about = parquet.decode_about(notes[RECORD], "The frame") if RECORD in notes else inferred_about(table)
    if len(table) < notes.get(ROWS, 0):
        about = replace(about, picked_from=about.picked_from or notes[ROWS])
    ordered = about.by in table.column_names and not rises(table[about.by])
    return Result(table.schema, len(table), table.to_batches, about, ordered=ordered)


def _table(frame: Any) -> pa.Table:
    known = (*LISTS, *IDS, *TYPES)
    try:
        if not hasattr(frame, "iloc"):
            table = pa.table(frame)
            return table.select([name for name in table.column_names if name in known])
        names = [name for name in frame.columns if name in known]  # its other columns can hold anything
        if not len(frame):  # then nothing tells the type of a list
            types = dict.fromkeys(IDS, pa.string()) | TYPES
            return pa.schema({name: types.get(name, pa.list_(pa.string())) for name in names}).empty_table()
        return pa.Table.from_pandas(frame[names], preserve_index=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"This {type(frame).__name__} can't be read as a result. {_FRAME_FIX}") from error
