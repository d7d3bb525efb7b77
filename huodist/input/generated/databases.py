"""Generated databases such as T10I4D100K: drawing their transactions, and writing them in bounded memory."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from huodist._kernels.input import synthetic
from huodist.errors import InputError
from huodist.model.arrays import Codes, Floats, offsets_of, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.numbers import Number, whole
from huodist.results.parquet import write_dataset
from huodist.runtime.memory import require_memory
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.storage.location import Location
from huodist.runtime.storage.writing import check_output, whole_file

# ----------------------------------------------------------------------------------------------------------------------
# Seeded random draws that don't depend on the version of NumPy.


class Seed(Frozen):
    """A seed with an independent stream for each purpose, so that no draw depends on when another is made."""

    path: str

    def __truediv__(self, purpose: str | int) -> "Seed":
        return Seed(f"{self.path}/{purpose}")

    @property
    def stream(self) -> int:
        """The state that the kernels start from."""
        return int.from_bytes(blake2b(self.path.encode(), digest_size=8).digest())

    def uniform(self, count: int) -> Floats:
        return synthetic.uniforms(self.stream, count)

    def exponential(self, count: int) -> Floats:
        return -np.log1p(-self.uniform(count))

    def normal(self, count: int) -> Floats:
        """Draws from the standard normal distribution, by Box and Muller's transform."""
        radii = np.sqrt(2 * (self / "radius").exponential(count))
        return radii * np.cos(2 * np.pi * (self / "angle").uniform(count))


def cumulative(weights: Floats) -> Floats:
    """Weights as the kernels draw by them: running sums along the last axis that end in 1."""
    sums = np.cumsum(weights, axis=-1)
    return sums / sums[..., -1:]


# ----------------------------------------------------------------------------------------------------------------------
# Sparse baskets, by the IBM Quest generator (Agrawal and Srikant, 1994).

ITEMS = 1000
_PATTERNS_PER_ITEM = 2  # the pool grows with the items, or most of them would never be sold


class Quest:
    """Baskets of about `length` items, made of the patterns of a pool."""

    def __init__(self, seed: Seed, length: float, pattern_length: float, items: int) -> None:
        self.length = length
        self.items = items
        patterns = _PATTERNS_PER_ITEM * max(items, ITEMS)
        require_memory(int(4 * patterns * pattern_length), "The pool of patterns", "Lower I or --items.")
        self._offsets = offsets_of(synthetic.sizes((seed / "sizes").stream, patterns, pattern_length))
        popularity = cumulative((seed / "popularity").exponential(items))
        self._pool = synthetic.quest_pool((seed / "pool").stream, self._offsets, popularity)
        self._weights = cumulative((seed / "weights").exponential(patterns))
        self._corruption = np.clip(0.5 + math.sqrt(0.1) * (seed / "corruption").normal(patterns), 0, 1)

    def baskets(self, seed: Seed, count: int) -> tuple[Codes, Codes]:
        """The lines of `count` baskets, in order: the position of each line's basket, and its item."""
        baskets = synthetic.QuestBaskets(seed.stream, self._offsets, self._pool, self._weights, self._corruption)
        lines = baskets.fill(synthetic.sizes((seed / "sizes").stream, count, self.length))
        lines.sort()
        lines = lines[np.append(True, lines[1:] != lines[:-1])]
        return (lines >> 32).astype(np.int32), lines.astype(np.int32)


# ----------------------------------------------------------------------------------------------------------------------
# Dense rows, like a table of correlated categorical attributes.

_CLASSES = 24


class Dense:
    """Each row belongs to a hidden class, which has a usual value for each attribute.

    An item is a value of an attribute. As in real tables, a few values of each attribute are much
    more common than the rest, and some attributes follow the class without exception.
    """

    def __init__(self, seed: Seed, attributes: int, values: int) -> None:
        self.length = attributes
        self.items = attributes * values
        weights = (seed / "values").exponential(self.items).reshape(attributes, values)
        self._value_weights = cumulative(weights * weights)
        self._class_weights = cumulative((seed / "classes").exponential(_CLASSES))
        draws = (seed / "usual").uniform(_CLASSES * attributes).reshape(_CLASSES, attributes, 1)
        self._usual = (self._value_weights <= draws).sum(axis=-1, dtype=np.int32)
        self._fidelity = np.minimum(0.4 + 0.8 * (seed / "fidelity").uniform(attributes), 1)

    def baskets(self, seed: Seed, count: int) -> tuple[Codes, Codes]:
        """The lines of `count` rows, in order: the position of each line's row, and its item."""
        items = synthetic.dense_rows(
            seed.stream, count, self._class_weights, self._usual, self._fidelity, self._value_weights
        )
        return np.arange(count, dtype=np.int32).repeat(self.length), items


# ----------------------------------------------------------------------------------------------------------------------
# A generated database: its name read as a recipe, and its lines in blocks.

SCHEMA = pa.schema({"transaction": pa.int32(), "item": pa.int32(), "quantity": pa.int32(), "price": pa.float64()})

_NUMBER = r"(\d{1,12}(?:\.\d{1,9})?)"
_NAME = re.compile(rf"(?:T{_NUMBER}\.?I{_NUMBER}|A{_NUMBER}\.?V{_NUMBER})\.?D{_NUMBER}([KMB]?)")
_MULTIPLES = {"": 1, "K": 10**3, "M": 10**6, "B": 10**9}
_MOST_TRANSACTIONS = 2 * 10**9
_MOST_ITEMS = 10**7
_LONGEST = 10_000
_BLOCK_LINES = 1_000_000


class Database:
    """The lines that a name and a seed stand for.

    Each block is drawn from a stream of its own, so the lines don't depend on who draws which. Nor
    do they depend on D: a smaller database is the start of a larger one.
    """

    def __init__(self, name: str, items: Number | None = None, seed: Number = 0) -> None:
        if not (parts := _NAME.fullmatch(str(name).upper())):
            raise InputError(
                f"{name!r} is not the name of a database to generate. Give one such as T10I4D100K "
                "(100,000 baskets of about 10 items, made of patterns of about 4) or A23V5D8K "
                "(8,000 dense rows of 23 attributes, with 5 values each)."
            )
        length, pattern_length, attributes, values, size, multiple = parts.groups()
        self.transactions = _count("D", Decimal(size) * _MULTIPLES[multiple], _MOST_TRANSACTIONS)
        self._seed = Seed(str(whole("--seed", seed, least=0, most=2**64 - 1)))
        self._kind: Quest | Dense = (
            _quest(self._seed, float(length), float(pattern_length), items)
            if length
            else _dense(self._seed, attributes, values, items)
        )
        self._block_size = int(_BLOCK_LINES / self._kind.length)
        self._prices = synthetic.integers((self._seed / "prices").stream, self._kind.items, 1000) / 100

    @property
    def blocks(self) -> range:
        return range(-(-self.transactions // self._block_size))

    @property
    def nbytes(self) -> int:
        """About what all the lines take in memory."""
        return int(self.transactions * self._kind.length) * sum(type.byte_width for type in SCHEMA.types)

    def block(self, number: int) -> pa.RecordBatch:
        """About a million lines, with the HUOMIL paper's quantities and prices."""
        first = number * self._block_size
        seed = self._seed / number
        baskets, items = self._kind.baskets(seed, min(self._block_size, self.transactions - first))
        quantities = synthetic.integers((seed / "quantities").stream, len(items), 10)
        columns = (baskets + first, items, quantities, self._prices.take(items))
        return pa.record_batch([to_arrow(column) for column in columns], schema=SCHEMA)


def _quest(seed: Seed, length: float, pattern_length: float, items: Number | None) -> Quest:
    count = whole("--items", items, most=_MOST_ITEMS) or ITEMS
    for letter, mean in (("T", length), ("I", pattern_length)):
        if not 1 <= mean <= _LONGEST:
            raise InputError(f"{letter} must be from 1 to {_LONGEST:,}, and is {mean:g}.")
        if mean > count:
            raise InputError(f"{letter} is {mean:g}, and there are only {count:,} items. Raise --items.")
    return Quest(seed, length, pattern_length, count)


def _dense(seed: Seed, attributes: str, values: str, items: Number | None) -> Dense:
    if items is not None:
        raise InputError("A dense database has A × V items. Leave out --items, and change A or V.")
    return Dense(seed, _count("A", attributes, _LONGEST), _count("V", values, _MOST_ITEMS // _LONGEST))


def _count(letter: str, given: Number, most: int) -> int:
    return whole(letter, given, most=most) or 1


# ----------------------------------------------------------------------------------------------------------------------
# Writing made-up lines, in bounded memory.

Write = Callable[[pa.RecordBatch], None]

_PHASE = "generate"


def write_database(database: Database, location: Location, runner: Runner) -> None:
    """Write one file, or a Parquet dataset if the path ends in a slash."""
    if location.is_folder_path:
        check_output(location)
        tables = partial(_block_as_table, database)
        write_dataset(location, _PHASE, tables, len(database.blocks), "{:08}", runner, _encoding(SCHEMA))
    else:
        with open_lines(location, SCHEMA) as write:
            stream_blocks(database, runner, write)


def stream_blocks(database: Database, runner: Runner, write: Write) -> None:
    """Hand the blocks to `write` in order, with only a few of them in memory at a time."""
    blocks, ahead = database.blocks, runner.cores + 1
    early: dict[int, pa.RecordBatch] = {}
    written = 0
    watcher = current_watcher()

    def collect(number: int, block: pa.RecordBatch) -> range:
        nonlocal written
        early[number], before = block, written
        while written in early:
            write(early.pop(written))
            written += 1
        watcher.advance(_PHASE, written / len(blocks))
        return blocks[before + ahead : written + ahead]

    runner.unfold(_PHASE, _draw_block, database, blocks[:ahead], collect)


@contextmanager
def open_lines(location: Location, schema: pa.Schema) -> Iterator[Write]:
    """A function that adds lines to a new Parquet or CSV file."""
    if location.is_folder_path or not location.name.lower().endswith((".parquet", ".csv")):
        raise InputError(f"--output {location} must end in .parquet or .csv.")
    check_output(location)
    open_writer = _csv_writer if location.name.lower().endswith(".csv") else _parquet_writer
    with whole_file(location) as stream, open_writer(stream, schema) as writer:
        yield writer.write_batch


def _draw_block(database: Database, number: int, stop: Stop) -> pa.RecordBatch:
    return database.block(number)


def _block_as_table(database: Database, number: int) -> list[pa.Table]:
    return [pa.Table.from_batches([database.block(number)])]


def _parquet_writer(stream: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(stream, schema, **_encoding(schema))


def _encoding(schema: pa.Schema) -> dict[str, Any]:
    """The transactions ascend, so their differences are small."""
    return {
        "use_dictionary": [name for name in schema.names if name != "transaction"],
        "column_encoding": {"transaction": "DELTA_BINARY_PACKED"},
    }


def _csv_writer(stream: pa.NativeFile, schema: pa.Schema) -> "pa.csv.CSVWriter":
    from pyarrow import csv

    return csv.CSVWriter(stream, schema)
