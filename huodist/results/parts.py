"""The Parquet files of a folder, each small enough to build in memory."""

import re
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileInfo

from huodist.errors import InputError
from huodist.model.about import About
from huodist.model.frozen import Frozen
from huodist.results.formats.parquet import write_parquet
from huodist.storage import Location, whole_file

PART_BYTES = 2**26  # of rows in memory

_NAME = re.compile(r"part-[0-9a-f]+-\d+\.parquet")


class PartFile(Frozen):
    name: str
    rows: int
    size: int

    def __post_init__(self) -> None:
        if not is_part(self.name):  # it can come from a file, and must not lead out of the folder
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
