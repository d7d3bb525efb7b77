"""JSON Lines and JSON arrays, through Arrow's parser. A record is a row, and one that is an array is a basket."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from huodist._kernels.input.objects import blank_fields, open_member, whole_values
from huodist.errors import InputError
from huodist.input.cells.arrow import Rows, plain, strings, text_array, text_buffers
from huodist.input.columns import find, folded
from huodist.input.lines.shapes import flattened
from huodist.input.plan import ReadPlan
from huodist.input.readers.frames import column_of
from huodist.input.readers.source import RowLoader, Source
from huodist.input.readers.text import TextFile, characters
from huodist.model.arrays import is_list, is_text
from huodist.model.frozen import Frozen
from huodist.runtime.memory import require_memory

_BLOCK, _SAMPLE = 2**22, 2**20  # characters
_HEAD = 2**16  # bytes at the start, whose types are tried first for every block
_LONGEST = 2**27  # bytes of one record
_BYTES_A_BYTE = 14  # of memory, for the text of a record's used fields
_BYTES_A_CELL = 16  # of memory, for each field of each record, even if the record lacks it
_SAMPLE_CELLS = 2**21  # a sample has as many fields as make so many cells, within the next bounds
_FEWEST_FIELDS, _MOST_FIELDS = 100, 2000
_IGNORED_FIELDS = 20  # that stay within an object of --ignore
_LIST_OF_OBJECTS = re.compile(rb'("(?:[^"\\]|\\.)*")\s*:\s*\[(?=\s*\{)')
_ARRAY_OF_RECORDS = re.compile(rb"\s*\[(?=\s*(?:[{\[]|\]\s*$))")
_BEYOND_INT64 = re.compile(rb"[:,\[]\s*\d{19}")  # Arrow would round such a number


class _Records(Frozen):
    text: bytes | memoryview
    offsets: np.ndarray
    numbers: np.ndarray  # each record's line, or its position in an array
    leading: bool  # whether they are the file's first

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def head(self) -> "_Records":
        offsets = self.offsets[: max(np.searchsorted(self.offsets, _HEAD), 2)]
        return replace(self, text=self.text[: offsets[-1]], offsets=offsets)


class JsonFile(TextFile):
    def cut(self, plan: ReadPlan, size: int) -> Sequence[Source]:
        is_array = _ARRAY_OF_RECORDS.match(next(characters(self.location, plan, _HEAD)))
        return [self] if is_array else super().cut(plan, size)

    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        parts = self._records(plan)
        if (first := next(parts, None)) is None:
            return
        head = first if self.has_start else next(JsonFile(self.location)._records(plan))
        schema = None if plan.wants_all else self._schema(plan, head.head())
        for part in chain([first], parts):
            yield partial(self._parse, plan, schema, part)

    def _records(self, plan: ReadPlan) -> Iterator[_Records]:
        texts = characters(self.location, plan, _BLOCK if plan.layout else _SAMPLE, self.part)
        text = next(texts, b"")
        opening = _ARRAY_OF_RECORDS.match(text)
        rest, first, leading, scanned = bytearray(), 1, self.has_start, 0
        for chunk in chain([text[opening.end() :] if opening else text], texts, [b""]):
            rest += chunk
            if chunk and len(rest) < 1.2 * scanned:  # a long record is not scanned again for each chunk
                continue
            offsets, lines, breaks = whole_values(rest)
            if len(lines):
                numbers = first + (np.arange(len(lines)) if opening else lines)
                part = _Records(memoryview(rest)[: offsets[-1]], offsets, numbers, leading)
                yield self._fitting(plan, _as_objects(part, plan))
                rest, first, leading = rest[offsets[-1] :], first + (len(lines) if opening else breaks), False
            blank = len(rest) - len(rest.lstrip()) if rest[:1].isspace() else 0
            first += 0 if opening else rest.count(b"\n", 0, blank)
            del rest[:blank]
            if len(rest) > _SAMPLE // 2 and (cut := _whole_members(rest, plan)):
                piece = bytes(rest[: cut.stop]) + b"]}"
                yield _Records(piece, np.array([0, len(piece)]), np.array([first]), leading)
                end = rest.index(b",", cut.stop) + 1
                first, leading = first + (0 if opening else rest.count(b"\n", cut.start, end)), False
                del rest[cut.start : end]
            if (scanned := len(rest)) > _LONGEST or re.match(rb"[^{\[\]]", rest):
                break
        if (rest := rest.strip()) != (b"]" if opening else b""):
            raise InputError(
                f"{self.location}, row {first}: {rest[:60].decode(errors='replace')!r} is no whole JSON record of "
                f"under {_LONGEST >> 20} MiB. The file may be cut short. Give an object on each line, or an array."
            )

    def _fitting(self, plan: ReadPlan, part: _Records) -> _Records:
        """The records, unless one is so long that it doesn't fit in memory."""
        if len(part.text) > 2 * _BLOCK:
            size = 3 * len(part.text) + _BYTES_A_BYTE * (len(part.text) - _used_fields(part, plan)[1])
            what = f"The record in row {part.numbers[np.diff(part.offsets).argmax()]} of {self.location}"
            require_memory(size, what, "Write each order as a record of its own.")
        return part

    def _schema(self, plan: ReadPlan, head: _Records) -> pa.Schema | None:
        """The types of the needed fields, if the file's first records have them all."""
        assert plan.layout
        table = self._table(plan, None, head)
        names = list(flattened(self._rows(plan, table[:0], head.numbers[:0])).columns)
        if all(find(name, names) is not None for name in plan.layout.own):
            return _parsed_as(table.schema, plan)
        return None

    def _parse(self, plan: ReadPlan, schema: pa.Schema | None, part: _Records) -> Rows:
        """The rows of a block. JSON can omit a field, so a missing column is null, unless it is that of the items."""
        rows = self._rows(plan, self._table(plan, schema, part), part.numbers)
        if plan.layout is None or plan.wants_all:
            return rows
        rows = flattened(rows)
        names = list(rows.columns)
        if (
            part.leading
            and find(item := plan.layout.columns["item"], names) is None
            and item.split(".")[0] not in names
        ):
            self.pick(plan, names)  # raises the error that names the missing column
        found = {name: find(name, names) for name in plan.layout.own}
        columns = {name: pa.nulls(len(rows)) if at is None else rows.columns[names[at]] for name, at in found.items()}
        return replace(rows, columns=columns)

    def _rows(self, plan: ReadPlan, table: pa.Table, numbers: np.ndarray) -> Rows:
        rows = self.rows(plan, dict(zip(table.column_names, map(plain, table.columns), strict=True)), 1, len(numbers))
        return replace(rows, spans=(replace(rows.spans[0], first=int(numbers[:1].sum()), numbers=numbers),))

    def _table(self, plan: ReadPlan, schema: pa.Schema | None, part: _Records) -> pa.Table:
        """The records as a table.

        Arrow's parser is tried first, and needs one type for each field. Python's parser reads the blocks that Arrow's
        can't, and names a faulty record. Without a schema either would make a column of every field, so the unused
        fields are blanked first.
        """
        if schema is not None:
            with suppress(pa.ArrowInvalid):
                return _read(part, schema)
        used, blanked, fields = _used_fields(part, plan)
        what = f"The {fields:,} fields of {self.location}"
        require_memory(fields * len(part) * _BYTES_A_CELL, what, "Leave out those that are no items, with --ignore.")
        if blanked:
            self._check(part)
            part = used
        if not _BEYOND_INT64.search(part.text):
            with suppress(pa.ArrowInvalid):
                table = _read(part, None)
                schema = _parsed_as(table.schema, plan)
                return table if schema == table.schema else _read(part, schema)
        records = [self._record(part, row) for row in range(len(part))]
        names = dict.fromkeys(chain.from_iterable(records))
        return pa.table({name: column_of([record.get(name) for record in records]) for name in names})

    def _check(self, part: _Records) -> None:
        """Refuse a faulty record. A stray quote in an unused field could otherwise hide whole records."""
        try:
            _read(part, pa.schema([]))
        except pa.ArrowInvalid:
            for row in range(len(part)):
                self._record(part, row)

    def _record(self, part: _Records, row: int) -> dict:
        text = bytes(part.text[part.offsets[row] : part.offsets[row + 1]])
        try:
            if isinstance(record := json.loads(text), dict):
                return record
            cause = "it is an array, and others are objects"
        except RecursionError:  # only `_check` meets this, since what is that deep is blanked before it is parsed
            return {}
        except ValueError as error:
            cause = getattr(error, "msg", "a number in it is too long")
        shown = text.strip()[:60].decode(errors="replace")
        raise InputError(f"{self.location}, row {part.numbers[row]} ({shown!r}) is no JSON record: {cause}. Mend it.")


def _as_objects(part: _Records, plan: ReadPlan) -> _Records:
    if not re.match(rb"\s*\[", part.text):
        return part
    before, after, nothing = strings([f"{{{json.dumps(plan.options.asked('item')[0])}:", "}", ""])
    objects = pc.binary_join_element_wise(before, text_array(part.offsets, bytes(part.text)), after, nothing)
    offsets, text = text_buffers(objects)
    return replace(part, text=text[: offsets[-1]].data, offsets=offsets)


def _whole_members(record: bytearray, plan: ReadPlan) -> range | None:
    """The bytes of an unfinished `{"orders": [...]}` that hold whole orders, if they can be read apart from the rest.

    They can if every needed column is within the list, and one of them tells the transactions apart.
    """
    start = open_member(record) if record.startswith(b"{") else -1
    if start < 0 or not (found := _LIST_OF_OBJECTS.match(record, start)):
        return None
    if layout := plan.layout:
        within = all(folded(name).startswith(f"{_name(found[1])}.") for name in layout.own)
        if plan.wants_all or not within or not layout.keys:
            return None
    offsets = whole_values(record[found.end() :])[0]
    cut = range(found.end(), found.end() + offsets[-2]) if len(offsets) > 2 else None  # one stays, after its comma
    return cut if cut and re.match(rb"\s*,", memoryview(record)[cut.stop :]) else None


def _used_fields(part: _Records, plan: ReadPlan) -> tuple[_Records, int, int]:
    """The records with spaces in place of the unused fields, the number of those spaces, and that of the fields left.

    Some spare fields can stay. A sample has as many as are cheap, to guess from and to suggest. Where all fields are
    items, a few show that the object which --ignore names is there.
    """
    text, options, fields = bytearray(part.text), plan.options, 0
    if plan.layout:
        named, spare = plan.layout.own, 0
    else:
        named = (*options.mentioned, *options.ignore)
        spare = min(max(_SAMPLE_CELLS // (text.count(b"{") or 1), _FEWEST_FIELDS), _MOST_FIELDS)
    needed = {name[:at] for name in map(folded, named) for at, letter in enumerate(f"{name}.") if letter == "."}
    ignored = dict.fromkeys((f"{folded(name)}." for name in options.ignore), 0)  # and the fields met within each

    def keeps(path: tuple[bytes, ...]) -> bool:
        nonlocal fields, spare
        name = ".".join(map(_name, path))
        if within := next(filter(name.startswith, ignored), None):
            ignored[within] += 1
        used = name in needed or (options.spread and (not within or ignored[within] <= _IGNORED_FIELDS))
        spare -= not used
        fields += (kept := used or spare >= 0)
        return kept

    blanked = blank_fields(text, keeps)
    return replace(part, text=memoryview(text)), blanked, fields


def _name(key: bytes) -> str:
    """The folded name of a key, which is given with its quotes. A faulty key is left for the parser to refuse."""
    with suppress(ValueError):
        return folded(json.loads(key))
    return ""


def _read(part: _Records, schema: pa.Schema | None) -> pa.Table:
    """The records through Arrow's parser.

    Before version 27 it can lose the nulls at the start of a list. Validating raises ArrowInvalid for that, as for any
    other block that it can't read.
    """
    table = pyarrow.json.read_json(
        pa.BufferReader(part.text),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(part.text) + 1),
        pyarrow.json.ParseOptions(schema, True, "infer" if schema is None else "ignore"),
    )
    for column in table.columns:
        if pa.types.is_nested(column.type):
            column.validate(full=True)
    return table


def _parsed_as(schema: pa.Schema, plan: ReadPlan) -> pa.Schema:
    """The types to parse the fields as.

    Text stays text even if it looks like a time. Values are floats, since a whole price can precede a fraction.
    """
    factors = list(map(folded, plan.layout.factors)) if plan.layout else []

    def fields(parent: pa.Schema | pa.StructType, prefix: str) -> list[pa.Field]:
        return [pa.field(field.name, parsed(field.type, folded(prefix + field.name))) for field in parent]

    def parsed(kind: pa.DataType, name: str) -> pa.DataType:
        if is_list(kind):
            return pa.list_(parsed(kind.value_type, name))
        if pa.types.is_struct(kind):
            return pa.struct(fields(kind, f"{name}."))
        if pa.types.is_timestamp(kind) or is_text(kind):
            return pa.string()
        return pa.float64() if name in factors and pa.types.is_integer(kind) else kind

    return pa.schema(fields(schema, ""))
