"""Writing made-up lines, in bounded memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from huodist.errors import InputError
from huodist.results.parts import NamedTables, write_dataset
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop
from huodist.storage import Location, check_output, whole_file
from huodist.synthetic.database import SCHEMA, Database

Write = Callable[[pa.RecordBatch], None]

_PHASE = "generate"


def write_database(database: Database, location: Location, runner: Runner) -> None:
    """Write one file, or a Parquet dataset if the path ends in a slash."""
    if location.is_folder_path:
        check_output(location)
        write_dataset(
            location, _PHASE, partial(_named_block, database), len(database.blocks), runner, _encoding(SCHEMA)
        )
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


def _named_block(database: Database, number: int) -> NamedTables:
    yield f"{number:08}", pa.Table.from_batches([database.block(number)])


def _parquet_writer(stream: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(stream, schema, **_encoding(schema))


def _encoding(schema: pa.Schema) -> dict[str, Any]:
    """The transactions ascend, so their differences are small, and only their ranges let a reader skip a row group."""
    return {
        "use_dictionary": [name for name in schema.names if name != "transaction"],
        "column_encoding": {"transaction": "DELTA_BINARY_PACKED"},
        "write_statistics": ["transaction"],
    }


def _csv_writer(stream: pa.NativeFile, schema: pa.Schema) -> "pa.csv.CSVWriter":
    from pyarrow import csv

    return csv.CSVWriter(stream, schema)
