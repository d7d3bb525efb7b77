"""Writing made-up lines, in bounded memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from huodist.errors import InputError
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop
from huodist.storage import Location, check_output, new_folder, require_shared_folder, whole_file
from huodist.storage.writing import discard
from huodist.synthetic.database import SCHEMA, Database

Write = Callable[[pa.RecordBatch], None]

_PHASE = "generate"


def write_database(database: Database, location: Location, runner: Runner) -> None:
    """Write one file, or a Parquet dataset if the path ends in a slash."""
    if location.is_folder_path:
        _write_parts(database, location, runner)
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


def _write_parts(database: Database, folder: Location, runner: Runner) -> None:
    check_output(folder)
    done: list[int] = []
    watcher = current_watcher()

    def collect(number: int, value: None) -> list[int]:
        done.append(number)
        watcher.advance(_PHASE, len(done) / len(database.blocks))
        return []

    with new_folder(folder):
        require_shared_folder(runner, folder)
        try:
            runner.unfold(_PHASE, partial(_write_part, folder), database, database.blocks, collect)
        except BaseException:  # so that the folder is free for another try
            for name in set(folder.contents()).intersection(map(_part_name, database.blocks)):
                discard(folder / name)
            raise


def _draw_block(database: Database, number: int, stop: Stop) -> pa.RecordBatch:
    return database.block(number)


def _write_part(folder: Location, database: Database, number: int, stop: Stop) -> None:
    block = database.block(number)
    if not stop[0]:
        with whole_file(folder / _part_name(number)) as stream, _parquet_writer(stream, SCHEMA) as writer:
            writer.write_batch(block)


def _part_name(number: int) -> str:
    return f"part-{number:08}.parquet"


def _parquet_writer(stream: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    # The transactions ascend, so their differences are small, and only their ranges can skip a row group.
    return pq.ParquetWriter(
        stream,
        schema,
        use_dictionary=[name for name in schema.names if name != "transaction"],
        column_encoding={"transaction": "DELTA_BINARY_PACKED"},
        write_statistics=["transaction"],
    )


def _csv_writer(stream: pa.NativeFile, schema: pa.Schema) -> "pa.csv.CSVWriter":
    from pyarrow import csv

    return csv.CSVWriter(stream, schema)
