"""Results as Parquet: the record that is stored with the rows, single files, and the parts of a folder."""

import json
import re
from base64 import b64encode
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from itertools import chain, takewhile
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileInfo

from huodist.errors import InputError
from huodist.model.about import About, LeftOut, Origin
from huodist.model.arrays import is_list
from huodist.model.frozen import Frozen
from huodist.model.rows import decoded
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.storage.location import Location
from huodist.runtime.storage.unfinished import new_folder
from huodist.runtime.storage.writing import discard, require_shared_folder, whole_file, worker_without
from huodist.version import __version__

# ----------------------------------------------------------------------------------------------------------------------
# The record of a run that is stored with its rows.

METADATA_KEY = b"huodist"
FORMAT_VERSION = 1

_STORED = ("kind", "by", "options", "min_support", "transactions", "items")
_STORED_ORIGIN = ("sources", "lines", "columns", "one_item_each", "left_out", "has_values", "kept", "chosen", "period")


def encode_about(about: About) -> str:
    """The record as JSON."""
    optional = ("picked_from", "notes", "ranked", "segment_sizes", "value", "hint")
    record = {key: getattr(about, key) for key in (*_STORED, *optional)}
    record["origin"] = {key: value for key, value in asdict(about.origin).items() if key in _STORED_ORIGIN}
    return json.dumps({"format_version": FORMAT_VERSION, "written_by": __version__, **record}, default=str)


def decode_about(text: str | bytes, source: object) -> About:
    """The record that `encode_about` wrote into this source."""
    try:
        record = json.loads(text)
        if record["format_version"] <= FORMAT_VERSION:
            return _about(record)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source} has damaged huodist metadata. Write the result again.") from error
    raise InputError(
        f"{source} is in version {record['format_version']} of the result format, and huodist {__version__} "
        f"reads up to version {FORMAT_VERSION}. Upgrade huodist to read it."
    )


def _about(record: dict) -> About:
    stored = record["origin"]
    origin = Origin(
        sources=tuple(stored["sources"]),
        lines=stored["lines"],
        columns=stored["columns"],
        one_item_each=stored.get("one_item_each", False),
        left_out=tuple(LeftOut(**left_out) for left_out in stored["left_out"]),
        has_values=stored["has_values"],
        kept=tuple(LeftOut(**part) for part in stored.get("kept", ())),
        chosen=dict(stored.get("chosen", {})),
        period=stored.get("period") and tuple(stored["period"]),
    )
    find_hint = record["hint"] and partial(str, record["hint"])
    return About(
        **{key: record[key] for key in _STORED},
        origin=origin,
        picked_from=record.get("picked_from"),
        notes=tuple(record.get("notes", ())),
        ranked=bool(record.get("ranked", True)),
        segment_sizes=dict(record.get("segment_sizes", {})),
        value=record.get("value"),
        find_hint=find_hint,
    )


# ----------------------------------------------------------------------------------------------------------------------
# Encode some batches while the next one is built.

Argument = TypeVar("Argument")
Value = TypeVar("Value")


def overlapped(function: Callable[[Argument], Value], items: Iterable[Argument], threads: int) -> Generator[Value]:
    """`function(item)` for each item, in order, run on other threads while this one draws the items.

    Unlike `Executor.map`, it draws only a few items ahead, so memory stays bounded.
    """
    pending: deque[Future[Value]] = deque()
    pool = ThreadPoolExecutor(threads, "huodist-write")
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


# ----------------------------------------------------------------------------------------------------------------------
# Results as Parquet.


def write_parquet(
    stream: pa.NativeFile, schema: pa.Schema, batches: Iterable[pa.RecordBatch], about: About | None = None
) -> None:
    """Write a row group for each batch, and record what the rows answer."""
    filled = filter(len, batches)
    first = next(filled, pa.RecordBatch.from_struct_array(pa.nulls(0, pa.struct(schema))))
    record = {} if about is None else {METADATA_KEY: encode_about(about)}
    # Readers take their types from this entry. Arrow's own would make categories of encoded text.
    record[b"ARROW:schema"] = b64encode(decoded(schema).with_metadata(record).serialize()).decode()
    with _writer(stream, first.schema) as writer:
        writer.add_key_value_metadata(record)
        for _ in overlapped(writer.write_batch, chain([first], filled), threads=1):
            pass


def _writer(stream: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    lists = [field.name for field in schema if is_list(field.type)]
    scalars = [field for field in schema if field.name not in lists]
    # Floats are mostly distinct, so a dictionary of them takes long to build and saves nothing.
    repetitive = [field.name for field in scalars if not pa.types.is_floating(field.type)]
    return pq.ParquetWriter(
        stream,
        schema,
        use_dictionary=[f"{name}.list.element" for name in lists] + repetitive,
        write_statistics=[field.name for field in scalars],
        store_schema=False,
    )


def read_parquet(file: pa.NativeFile, source: object) -> tuple[pa.Table, About | None]:
    """The rows, and what they answer if the file records it."""
    parquet = pq.ParquetFile(file)
    record = (parquet.metadata.metadata or {}).get(METADATA_KEY)
    about = None if record is None else decode_about(record, source)
    return parquet.read(), about


# ----------------------------------------------------------------------------------------------------------------------
# Folders of Parquet files, each small enough to build in memory: the parts of a result, and datasets of lines.

PART_BYTES = 2**26  # a part is written once its rows take this much memory, at the latest

_NAME = re.compile(r"part-[0-9a-f]+-\d+\.parquet")
_DATASET_NAME = re.compile(r"part-\d+(-\d+)?\.parquet")

Encoder = Callable[[pa.NativeFile, list[Any]], None]  # writes batches or tables as one Parquet file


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
    """Writes rows as a series of parts. Every folder of Parquet files is written through it.

    The same rows and `size` always make the same series, so a part that is there already is kept.
    """

    def __init__(self, folder: Location, name: Callable[[int], str], encode: Encoder, size: int = PART_BYTES) -> None:
        """`name` takes a part's number in the series, and gives the NAME in part-NAME.parquet."""
        self._folder, self._name, self._encode, self._size = folder, name, encode, min(size, PART_BYTES)
        self._written: list[tuple[Location, int]] = []  # each part, with its number of rows
        self._held: list[pa.RecordBatch | pa.Table] = []
        self._bytes = 0

    @classmethod
    def of_result(
        cls, folder: Location, series: str, schema: pa.Schema, about: About, size: int = PART_BYTES
    ) -> "PartWriter":
        name = f"{series}-{{:05}}".format
        return cls(folder, name, lambda stream, rows: write_parquet(stream, schema, rows, about), size)

    def add(self, batch: pa.RecordBatch) -> None:
        if len(batch):
            self._held.append(batch)
            self._bytes += batch.nbytes
        if self._bytes >= self._size:
            self.write_part()

    def finish(self) -> list[PartFile]:
        if self._held:
            self.write_part()
        return [PartFile(file.name, rows, file.size) for file, rows in self._written]

    def write_part(self, *more: pa.Table) -> None:
        """Write the rows that are held, and any more, as the next part, whatever their size."""
        file, held = self._folder / f"part-{self._name(len(self._written))}.parquet", [*self._held, *more]
        rows = sum(map(len, held))
        if _rows_in(file) != rows:
            with whole_file(file) as stream:
                self._encode(stream, held)
        self._written.append((file, rows))
        self._held, self._bytes = [], 0


def write_dataset(
    folder: Location,
    phase: str,
    tables_of: Callable[[int], Iterable[pa.Table]],
    tasks: int,
    name: str,
    runner: Runner,
    encoding: dict[str, Any] | None = None,
    driver_may_write: bool = False,
) -> None:
    """Fill a new folder with the tables that each task makes, or else leave no part in it.

    Each table is a part, whose `name` is formatted with the numbers of its task and of the table. `encoding` has
    options of Arrow's writer. If a worker doesn't see the folder, that is an error unless `driver_may_write`.
    """

    def write(tables_of: Callable[[int], Iterable[pa.Table]], task: int, stop: Stop) -> None:
        writer = PartWriter(folder, partial(name.format, task), partial(_write_table, encoding or {}))
        for table in takewhile(lambda _: not stop[0], tables_of(task)):  # the driver may have cleared the folder
            writer.write_part(table)

    with new_folder(folder):
        if not driver_may_write:
            require_shared_folder(runner, folder)
        elif worker_without(runner, folder):
            runner = runner.local
        try:
            runner.run(phase, write, tables_of, range(tasks), lambda *_: None)
        except BaseException:  # so that the folder is free for another try
            for part in filter(_DATASET_NAME.fullmatch, folder.contents()):
                discard(folder / part)
            raise


def _write_table(encoding: dict[str, Any], stream: pa.NativeFile, tables: list[pa.Table]) -> None:
    pq.write_table(pa.concat_tables(tables), stream, **encoding)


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
