"""Results as text: CSV, JSON Lines, and the layout of the SPMF library."""

import json
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.model.about import About
from huodist.model.arrays import is_list, is_text, short_offsets, strings, to_arrow, to_numpy
from huodist.model.measures import MEASURES
from huodist.model.rows import NAMES_OF, sides_of
from huodist.model.spelling import guarded
from huodist.model.text import printable
from huodist.results.parquet import overlapped

# ----------------------------------------------------------------------------------------------------------------------
# Columns to lines of text, with no Python step for a row.

Spell = Callable[[pa.Array], pa.StringArray]

_PIECE_BYTES = 1 << 22  # rows that take about this much memory are turned into text at a time
_SAMPLE = 4096  # rows that show whether a column's values repeat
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


# ----------------------------------------------------------------------------------------------------------------------
# Results as CSV, with lists as JSON arrays. No cell is a formula: a list starts with `[`, and text is guarded.


def csv_text(schema: pa.Schema, batches: Iterable[pa.RecordBatch], threads: int) -> Generator[pa.Buffer]:
    yield pa.py_buffer(f"{','.join(schema.names)}\n".encode())
    yield from lines_of(_csv_lines, batches, threads)


def _csv_lines(batch: pa.RecordBatch) -> pa.StringArray:
    parts = []
    for column in batch.columns:
        parts += [",", *_cell(column)]
    return concatenated([*parts[1:], "\n"])


def _cell(column: pa.Array) -> list[str | pa.StringArray]:
    if is_list(column.type):
        return ['"', *json_parts(column, quote='""'), '"']
    if pa.types.is_dictionary(column.type):
        return _cell(column.dictionary_decode())
    if column.type == pa.float64() and len(column) >= _SAMPLE and len(column[:_SAMPLE].unique()) < 0.75 * _SAMPLE:
        # Finding a float's digits is slow, and ratios of small counts repeat. As bits, 0 and -0 stay apart.
        return [each_distinct(lambda bits: plain(bits.view(pa.float64())), column.view(pa.int64()))]
    return [each_distinct(_quoted, column) if is_text(column.type) else plain(column)]


def _quoted(texts: pa.Array) -> pa.StringArray:
    return concatenated(['"', pc.replace_substring(guarded(plain(texts)), '"', '""'), '"'])


# ----------------------------------------------------------------------------------------------------------------------
# Results as JSON Lines: an object for each row.


def jsonl_text(batches: Iterable[pa.RecordBatch], threads: int) -> Generator[pa.Buffer]:
    return lines_of(_json_lines, batches, threads)


def _json_lines(batch: pa.RecordBatch) -> pa.StringArray:
    parts = []
    for name in batch.schema.names:
        parts += [",", json.dumps(name), ":", *json_parts(batch[name])]
    return concatenated(["{", *parts[1:], "}\n"])


# ----------------------------------------------------------------------------------------------------------------------
# Results in the text layout of the SPMF library, such as `1 3 #SUP: 3 #UO: 0.6775`.

_TAGS = {name: measure.tag for name, measure in MEASURES.items() if measure.tag} | {"segment": "SEGMENT"}
_OCCUPANCY_PLACES = 4


def spmf_text(
    schema: pa.Schema, batches: Callable[[], Iterable[pa.RecordBatch]], about: About, threads: int
) -> Generator[pa.Buffer]:
    """The `@ITEM` lines, which take a pass of their own over the rows, and then the rows."""
    if about.kind not in ("patterns", "rules"):
        raise InputError(f"SPMF has no layout for {about.kind}. Write .csv, .xlsx, .jsonl or .parquet.")
    side = sides_of(schema)[0]
    numbered = pa.types.is_integer(schema.field(side).type.value_type)
    spell: Spell = plain
    if not numbered or NAMES_OF[side] in schema.names:
        names = _names_by_id(batches())
        numbers = {item: item if numbered else number for number, item in enumerate(names, 1)}
        header = [f"@ITEM={numbers[item]}={_label(item, name, numbered)}\n" for item, name in names.items()]
        yield pa.py_buffer("".join(header).encode())
        spell = partial(_numbers_of, numbers)
    yield from lines_of(partial(_spmf_lines, spell, _tagged(schema.names, about)), batches(), threads)


def _names_by_id(batches: Iterable[pa.RecordBatch]) -> dict[Any, str | None]:
    names: dict[Any, str | None] = {}
    for batch in batches:
        for side in sides_of(batch.schema):
            ids = batch[side].flatten()
            entries = ids.dictionary_encode()
            entry_of = np.full(len(entries.dictionary), -1)
            entry_of[to_numpy(entries.indices)] = np.arange(len(ids))
            distinct = to_arrow(entry_of[entry_of >= 0])
            named = NAMES_OF[side] in batch.schema.names
            texts = batch[NAMES_OF[side]].flatten().take(distinct) if named else pa.nulls(len(distinct))
            names.update(zip(ids.take(distinct).to_pylist(), texts.to_pylist(), strict=True))
    return dict(sorted(names.items()))


def _label(item: Any, name: str | None, numbered: bool) -> str:
    """The text of an `@ITEM` line. If the item's id is replaced by a number, the id follows its name."""
    if name is None or name == item:
        return printable(str(item))
    return printable(name if numbered else f"{name} ({item})")


def _numbers_of(numbers: dict[Any, int], ids: pa.Array) -> pa.StringArray:
    # A slice of a batch shares its dictionary, which can then hold ids of no row.
    return strings(str(numbers.get(item)) for item in ids.to_pylist())


def _spmf_lines(spell: Spell, tagged: list[str], batch: pa.RecordBatch) -> pa.StringArray:
    first, *others = (joined(batch[side], " ", spell) for side in sides_of(batch.schema))
    parts = [first, " ==> ", *others] if others else [first]
    for name in tagged:
        parts += [f" #{_TAGS[name]}: ", or_else(_measure(name, batch[name]), "null")]
    return concatenated([*parts, "\n"])


def _tagged(columns: list[str], about: About) -> list[str]:
    """The columns to write. As in SPMF, a rule has a lift only on request, and a high-utility itemset no support."""
    detailed = any(name in columns for name in ("adjusted_lift", "customers"))
    asked = detailed or about.by == "lift" or about.given("min_lift") or about.given("details")
    left_out = "lift" if "confidence" in columns and not asked else None
    if "utility" in columns and "occupancy" not in columns:
        left_out = "support"
    return [name for name in _TAGS if name in columns and name != left_out]


def _measure(name: str, column: pa.Array) -> pa.StringArray:
    if name == "segment":
        return each_distinct(lambda values: strings(map(printable, plain(values).to_pylist())), column)
    if name == "occupancy":
        return each_distinct(plain, pc.round(column, _OCCUPANCY_PLACES))
    return plain(column)
