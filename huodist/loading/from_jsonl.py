"""The rows of a result in JSON Lines."""

import json
import math
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from huodist.model.columns import IDS, LISTS, TYPES
from huodist.model.measures import measures_in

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
    return pa.table(columns)


def _with_infinity(values: pa.ChunkedArray, confidence: pa.ChunkedArray | None) -> pa.ChunkedArray:
    """Turn null back into infinity, which JSON lacks. In a rule whose confidence is null too, it stays null."""
    filled = values.fill_null(math.inf)
    return filled if confidence is None else pc.if_else(confidence.is_valid(), filled, values)


def _unsigned(table: pa.Table, name: str) -> pa.DataType | None:
    swaps = {pa.float64(): pa.uint64(), pa.list_(pa.float64()): pa.list_(pa.uint64())}
    return swaps.get(table[name].type) if name in table.column_names else None


def _parse(text: pa.Buffer, types: dict[str, pa.DataType]) -> pa.Table:
    import pyarrow.json

    return pyarrow.json.read_json(
        pa.BufferReader(text),
        pyarrow.json.ReadOptions(block_size=_BLOCK_BYTES),
        pyarrow.json.ParseOptions(pa.schema(types)),
    )


def _type_of(name: str, value: Any) -> pa.DataType | None:
    """The type, where Arrow's guess can be wrong: it takes `1` for an integer and some text for times."""
    if name in TYPES:
        return TYPES[name]
    if isinstance(value, list) and value and isinstance(value[0], str):
        return pa.list_(pa.string())
    return pa.string() if isinstance(value, str) else None
