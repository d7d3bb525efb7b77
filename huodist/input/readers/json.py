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

from huodist._kernels.input.objects import whole_values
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

_BLOCK, _SAMPLE = 2**22, 2**20  # characters
_HEAD = 2**16  # bytes at the start, whose types are tried first for every block
_LONGEST = 2**27  # bytes of one record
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
        rest, first, leading = bytearray(), 1, self.has_start
        for chunk in chain([text[opening.end() :] if opening else text], texts):
            rest += chunk
            offsets, lines, breaks = whole_values(rest)
            if len(lines):
                numbers = first + (np.arange(len(lines)) if opening else lines)
                yield _as_objects(_Records(memoryview(rest)[: offsets[-1]], offsets, numbers, leading), plan)
                rest, first, leading = rest[offsets[-1] :], first + (len(lines) if opening else breaks), False
            if len(rest) > _LONGEST or re.match(rb"\s*[^\s{\[\]]", rest):
                break
        first += 0 if opening else rest.count(b"\n", 0, len(rest) - len(rest.lstrip()))
        if (rest := rest.strip()) != (b"]" if opening else b""):
            raise InputError(
                f"{self.location}, row {first}: {rest[:60].decode(errors='replace')!r} is no whole JSON record of "
                f"under {_LONGEST >> 20} MiB. The file may be cut short. Give an object on each line, or an array."
            )

    def _schema(self, plan: ReadPlan, head: _Records) -> pa.Schema | None:
        """The types of the needed fields, if the file's first records have them all."""
        assert plan.layout
        table = self._table(plan, None, head)
        names = list(flattened(self._rows(plan, table[:0], head.numbers[:0])).columns)
        if all(find(name, names) is not None for name in plan.layout.own):
            return _wanted(table.schema, plan)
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
        can't, and names a faulty record.
        """
        if schema is not None:
            with suppress(pa.ArrowInvalid):
                return _read(part, schema)
        if not _BEYOND_INT64.search(part.text):
            with suppress(pa.ArrowInvalid):
                table = _read(part, None)
                schema = _wanted(table.schema, plan)
                return table if schema == table.schema else _read(part, schema)
        records = [self._record(part, row) for row in range(len(part))]
        names = dict.fromkeys(chain.from_iterable(records))
        return pa.table({name: column_of([record.get(name) for record in records]) for name in names})

    def _record(self, part: _Records, row: int) -> dict:
        text = bytes(part.text[part.offsets[row] : part.offsets[row + 1]])
        try:
            if isinstance(record := json.loads(text), dict):
                return record
            cause = "it is an array, and others are objects"
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it is too long or too deep")
        shown = text.strip()[:60].decode(errors="replace")
        raise InputError(f"{self.location}, row {part.numbers[row]} ({shown!r}) is no JSON record: {cause}. Mend it.")


def _as_objects(part: _Records, plan: ReadPlan) -> _Records:
    if not re.match(rb"\s*\[", part.text):
        return part
    before, after, nothing = strings([f"{{{json.dumps(plan.options.asked('item')[0])}:", "}", ""])
    objects = pc.binary_join_element_wise(before, text_array(part.offsets, bytes(part.text)), after, nothing)
    offsets, text = text_buffers(objects)
    return replace(part, text=text[: offsets[-1]].data, offsets=offsets)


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


def _wanted(schema: pa.Schema, plan: ReadPlan) -> pa.Schema:
    """The schema of the fields to parse.

    Text stays text even if it looks like a time. Values are floats, since a whole price can precede a fraction.
    """
    own = None if plan.layout is None or plan.wants_all else list(map(folded, plan.layout.own))
    factors = list(map(folded, plan.layout.factors)) if plan.layout else []

    def fields(parent: pa.Schema | pa.StructType, prefix: str) -> list[pa.Field]:
        named = [(field, folded(prefix + field.name)) for field in parent]
        return [
            pa.field(field.name, parsed(field.type, name))
            for field, name in named
            if own is None or any(f"{wanted}.".startswith(f"{name}.") for wanted in own)
        ]

    def parsed(kind: pa.DataType, name: str) -> pa.DataType:
        if is_list(kind):
            return pa.list_(parsed(kind.value_type, name))
        if pa.types.is_struct(kind):
            return pa.struct(fields(kind, f"{name}."))
        if pa.types.is_timestamp(kind) or is_text(kind):
            return pa.string()
        return pa.float64() if name in factors and pa.types.is_integer(kind) else kind

    return pa.schema(fields(schema, ""))
