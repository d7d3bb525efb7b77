"""A result as a folder of Parquet parts. Readers of datasets pass over the names that start with `_`.

part-SERIES-NUMBER.parquet    the rows
_job.json                     what the job was asked, which a resumed one must match
_tasks/SERIES.json            while it runs: a receipt for each finished task
_SUCCESS                      the marker, written last: every part, and what the rows answer
"""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from huodist.errors import InputError, RunError
from huodist.model.about import About
from huodist.results import metadata
from huodist.results.parts import Part, PartWriter, batches_of, is_part, schema_of
from huodist.storage import Location, whole_file
from huodist.storage.scratch.owner import close_finished
from huodist.storage.writing import UNFINISHED, discard, is_temporary, require_empty
from huodist.version import __version__

# It covers what a stored task means too, and so the labels that the walk gives. A test resumes a stored job.
FOLDER_VERSION = 1
JOB, RECEIPTS, MARKER = "_job.json", "_tasks", "_SUCCESS"

Identity = dict[str, str]  # all that decides the rows, each under the name that a user knows it by


@dataclass(frozen=True)
class Folder:
    """A finished folder. Its rows stay in storage until they are asked for."""

    location: Location
    parts: list[Part]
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
            if JOB in contents
            else f"{location} is not a folder that huodist wrote. Name a result file, or such a folder."
        )
    with record_in(location / MARKER) as marker:
        parts = [Part(**part) for part in marker["parts"]]
        about = metadata.decode(json.dumps(marker["about"]), location)
        folder = Folder(location, parts, about, marker["ordered"])
    if lost := _first_lost(contents, parts):
        raise InputError(f"{location / lost} is missing or has changed. Restore it, or run the job anew.")
    return folder


def check_folder(location: Location, resume: bool) -> None:
    """Refuse a folder that holds anything but a job to resume."""
    contents = location.contents()
    if JOB not in contents:
        require_empty(location)
    elif not resume:
        holds = "a finished result" if MARKER in contents else "an unfinished job (--resume finishes one of `mine`)"
        raise InputError(f"The folder {location} holds {holds}. Choose another --output, or remove it.")
    elif stranger := _first_stranger(contents, is_part):
        raise InputError(f"{location / stranger} is not part of the job. Move it away, then --resume.")


@contextmanager
def open_folder(location: Location, identity: Identity, resume: bool = False) -> Iterator[Folder | None]:
    """Make the folder ready for this job's parts. If a resumed job has finished already, give its result."""
    check_folder(location, resume)
    if (location / JOB).exists:
        _require_same_job(location, identity)
        yield read_folder(location) if (location / MARKER).exists else None
        return
    write_record(location / JOB, {"huodist": __version__, "identity": identity})
    try:
        yield None
    except BaseException:
        with suppress(InputError):
            if list(location.contents()) == [JOB]:  # no work is done, so the folder is free for another try
                discard(location / JOB)
        raise


def start_again(location: Location) -> None:
    """Remove the parts and the receipts of an unfinished job."""
    for name, info in location.contents(recursive=True).items():
        if info.is_file and (is_part(name) or name.startswith(f"{RECEIPTS}/")):
            discard(location / name)


def seal_folder(
    location: Location, parts: list[Part], schema: pa.Schema, about: About, ordered: bool = False
) -> Folder:
    """Write the marker, once the driver has seen these parts and no others."""
    if not parts:  # readers still need the columns
        empty = PartWriter(location, "0", schema, about)
        empty.write_part()
        parts = empty.parts
    parts = sorted(parts, key=lambda part: part.name)
    contents = location.contents()
    if lost := _first_lost(contents, parts):
        raise RunError(
            f"The driver doesn't find {location / lost} as a worker wrote it. "
            "Check that every machine has the same storage there, then --resume."
        )
    if stranger := _first_stranger(contents, {part.name for part in parts}.__contains__):
        raise RunError(f"Something else has written {location / stranger}. Move it away, then --resume.")
    listed = [asdict(part) for part in parts]
    write_record(location / MARKER, {"about": json.loads(metadata.encode(about)), "ordered": ordered, "parts": listed})
    for name in filter(is_temporary, contents):
        discard(location / name)
    with suppress(OSError):
        location.filesystem.delete_dir((location / RECEIPTS).path)
    discard(location / UNFINISHED)
    close_finished(location)
    return Folder(location, parts, about, ordered)


def fill_folder(
    location: Location, schema: pa.Schema, batches: Iterable[pa.RecordBatch], about: About, ordered: bool = True
) -> Folder:
    """Write rows that the driver has into a folder that `open_folder` has made ready, and seal it."""
    writer = PartWriter(location, "0", schema, about)
    for batch in batches:
        writer.add(batch)
    return seal_folder(location, writer.finish(), schema, about, ordered)


def write_folder(
    location: Location, schema: pa.Schema, batches: Iterable[pa.RecordBatch], about: About, ordered: bool = True
) -> Folder:
    """Write a finished result as a new folder."""
    with open_folder(location, {}):
        return fill_folder(location, schema, batches, about, ordered)


def write_record(file: Location, record: dict[str, Any]) -> None:
    with whole_file(file) as stream:
        stream.write(json.dumps({"folder_version": FOLDER_VERSION, **record}, indent=1).encode())


@contextmanager
def record_in(file: Location) -> Iterator[dict[str, Any]]:
    """What `write_record` wrote. A field that the block finds missing or wrong means a damaged file."""
    with file.open() as opened, file.reading():
        text = opened.read()
    try:
        record = json.loads(text)
        if record["folder_version"] != FOLDER_VERSION:
            raise InputError(
                f"{file} is in version {record['folder_version']} of the folder format, and huodist "
                f"{__version__} reads version {FOLDER_VERSION}. Use the huodist that wrote it."
            )
        yield record
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is damaged. Restore it, or run the job anew in an empty folder.") from None


def _require_same_job(location: Location, identity: Identity) -> None:
    with record_in(location / JOB) as job:
        before = dict(job["identity"])
    if changed := [name for name in identity | before if identity.get(name) != before.get(name)]:
        raise InputError(
            f"The job in {location} differs from this one in {', '.join(changed)}. "
            "Resume it with the input and options that started it, or choose another --output."
        )


def _first_lost(contents: dict[str, Any], parts: list[Part]) -> str | None:
    return next((part.name for part in parts if not part.is_in(contents)), None)


def _first_stranger(contents: dict[str, Any], is_expected: Callable[[str], bool]) -> str | None:
    own = ("", JOB, RECEIPTS, MARKER, UNFINISHED)
    return next((name for name in contents if not (name in own or is_temporary(name) or is_expected(name))), None)
