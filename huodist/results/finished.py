"""A result as a folder of Parquet parts. Readers of datasets pass over the names that start with `_`.

part-SERIES-NUMBER.parquet    the rows
_job.json                     what the job was asked, which a resumed one must match
_tasks/SERIES.json            while it runs: a receipt for each finished task
_SUCCESS                      the marker, written last: every part, and what the rows answer
"""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from huodist.errors import InputError
from huodist.model.about import About
from huodist.model.frozen import Frozen
from huodist.results import metadata
from huodist.results.parts import PartFile, batches_of, schema_of
from huodist.results.records import record_in
from huodist.storage import Location
from huodist.storage.unfinished import UNFINISHED

JOB, RECEIPTS, MARKER = "_job.json", "_tasks", "_SUCCESS"


class Folder(Frozen):
    """A finished folder. Its rows stay in storage until they are asked for."""

    location: Location
    parts: list[PartFile]
    about: About
    ordered: bool  # whether the parts, one after another, have the rows best first

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def schema(self) -> pa.Schema:
        return schema_of(self.location / self.parts[0].name)

    def batches(self) -> Iterator[pa.RecordBatch]:
        for part in self.parts:
            yield from batches_of(self.location / part.name)


def read_folder(location: Location) -> Folder:
    """The result that the folder's marker lists, if every part is there."""
    contents = location.contents()
    if MARKER not in contents or JOB not in contents:
        raise InputError(
            f"The job in {location} has not finished. Run it again with --resume."
            if JOB in contents or UNFINISHED in contents
            else f"{location} is not a folder that huodist wrote. Name a result file, or such a folder."
        )
    with record_in(location / MARKER) as marker:
        parts = [PartFile(**part) for part in marker["parts"]]
        about = metadata.decode(json.dumps(marker["about"]), location)
        folder = Folder(location, parts, about, marker["ordered"])
    if lost := first_lost(contents, parts):
        raise InputError(f"{location / lost} is missing or has changed. Restore it, or run the job anew.")
    return folder


def first_lost(contents: dict[str, Any], parts: list[PartFile]) -> str | None:
    return next((part.name for part in parts if not part.is_in(contents)), None)
