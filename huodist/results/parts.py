"""Folders of Parquet files, each small enough to build in memory: the parts of a result, and datasets of lines."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileInfo

from huodist.errors import InputError
from huodist.model.about import About
from huodist.model.frozen import Frozen
from huodist.results.formats.parquet import write_parquet
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop
from huodist.storage import Location, new_folder, require_shared_folder, whole_file
from huodist.storage.sharing import worker_without
from huodist.storage.writing import discard

PART_BYTES = 2**26  # a part is written once its rows take this much memory

_NAME = re.compile(r"part-[0-9a-f]+-\d+\.parquet")
_DATASET_NAME = re.compile(r"part-\d+(-\d+)?\.parquet")


NamedTables = Iterable[tuple[str, pa.Table]]  # each becomes the file part-NAME.parquet


class PartFile(Frozen):
    """A part of a result, as a receipt or the marker lists it."""

    name: str
    rows: int
    size: int

    def __post_init__(self) -> None:
        if not is_part(self.name):  # the name can come from a file, and must not lead out of the folder
            raise ValueError(f"{self.name!r} is not the name of a part")

    def is_in(self, contents: dict[str, FileInfo]) -> bool:
        return self.name in contents and contents[self.name].size == self.size


def is_part(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


class PartWriter:
    """Writes batches as a series of parts.

    The same batches always make the same series, so a part that is there already is kept.
    """

    def __init__(self, folder: Location, series: str, schema: pa.Schema, about: About) -> None:
        self.parts: list[PartFile] = []
        self._folder, self._series, self._schema, self._about = folder, series, schema, about
        self._held: list[pa.RecordBatch] = []
        self._bytes = 0

    def add(self, batch: pa.RecordBatch) -> None:
        if len(batch):
            self._held.append(batch)
            self._bytes += batch.nbytes
        if self._bytes >= PART_BYTES:
            self.write_part()

    def finish(self) -> list[PartFile]:
        if self._held:
            self.write_part()
        return self.parts

    def write_part(self) -> None:
        file = self._folder / f"part-{self._series}-{len(self.parts):05}.parquet"
        rows = sum(map(len, self._held))
        if _rows_in(file) != rows:
            with whole_file(file) as stream:
                write_parquet(stream, self._schema, self._held, self._about)
        self.parts.append(PartFile(file.name, rows, file.size))
        self._held, self._bytes = [], 0


def write_dataset(
    folder: Location,
    phase: str,
    tables_of: Callable[[int], NamedTables],
    tasks: int,
    runner: Runner,
    encoding: dict[str, Any] | None = None,
    driver_may_write: bool = False,
) -> None:
    """Fill a new folder with the tables that each task makes, or else leave no part in it.

    `encoding` has options of Arrow's writer. If a worker doesn't see the folder, that is an error
    unless `driver_may_write`.
    """
    done, watcher = 0, current_watcher()

    def collect(task: int, value: None) -> list[int]:
        nonlocal done
        done += 1
        watcher.advance(phase, done / tasks)
        return []

    with new_folder(folder):
        if not driver_may_write:
            require_shared_folder(runner, folder)
        elif worker_without(runner, folder):
            runner = runner.local
        try:
            runner.unfold(phase, partial(_write_tables, folder, encoding or {}), tables_of, range(tasks), collect)
        except BaseException:  # so that the folder is free for another try
            for name in filter(_DATASET_NAME.fullmatch, folder.contents()):
                discard(folder / name)
            raise


def _write_tables(
    folder: Location, encoding: dict[str, Any], tables_of: Callable[[int], NamedTables], task: int, stop: Stop
) -> None:
    for name, table in tables_of(task):
        if stop[0]:  # the driver may have cleared the folder already
            return
        with whole_file(folder / f"part-{name}.parquet") as stream:
            pq.write_table(table, stream, **encoding)


def schema_of(file: Location) -> pa.Schema:
    with file.open() as opened, file.reading():
        return pq.ParquetFile(opened).schema_arrow


def batches_of(file: Location) -> Iterator[pa.RecordBatch]:
    with file.open() as opened, file.reading():
        yield from pq.ParquetFile(opened).iter_batches()


def _rows_in(file: Location) -> int | None:
    with suppress(InputError), file.open() as opened, file.reading():
        return pq.ParquetFile(opened).metadata.num_rows
    return None
