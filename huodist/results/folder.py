"""A result as a folder of Parquet parts: its layout, and how a job starts, resumes and seals it."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import count
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from huodist.errors import InputError, RunError, TooManyPatterns
from huodist.model.about import About
from huodist.model.frozen import Frozen
from huodist.results import parquet
from huodist.results.parquet import PartFile, PartWriter, batches_of, is_part, schema_of
from huodist.runtime.progress import current_watcher
from huodist.runtime.storage.location import Location
from huodist.runtime.storage.scratch import close_finished
from huodist.runtime.storage.unfinished import (
    UNFINISHED,
    is_bookkeeping,
    mark_finished,
    mark_unfinished,
    only_writer,
    require_empty,
    require_no_writer,
    require_still_writer,
)
from huodist.runtime.storage.writing import discard, discard_folder, is_temporary, remove, whole_file
from huodist.version import __version__

# ----------------------------------------------------------------------------------------------------------------------
# The JSON files of a job folder.

FOLDER_VERSION = 1  # of a finished folder's layout, which every later release must be able to read


def write_record(file: Location, record: dict[str, Any]) -> None:
    """Write the record whole. It is an error if another run has taken over the job's folder meanwhile."""
    for folder in (file.parent, file.parent.parent):
        require_still_writer(folder)
    with whole_file(file) as stream:
        stream.write(json.dumps({"folder_version": FOLDER_VERSION, **record}, indent=1).encode())


@contextmanager
def record_in(file: Location) -> Iterator[dict[str, Any]]:
    """The record in a file. If the `with` block fails on a missing or wrong field, the file is reported as damaged."""
    text = file.read()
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


# ----------------------------------------------------------------------------------------------------------------------
# A result as a folder of Parquet parts. Readers of datasets pass over the names that start with `_`.
#
#     part-SERIES-NUMBER.parquet   the rows
#     _job.json                    what the job was asked, which a resumed one must match
#     _tasks/SERIES.json           while it runs: a receipt for each finished task
#     _SUCCESS                     the marker, written last, with every part and what the rows answer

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
        about = parquet.decode_about(json.dumps(marker["about"]), location)
        folder = Folder(location, parts, about, marker["ordered"])
    if lost := first_lost(contents, parts):
        raise InputError(f"{location / lost} is missing or has changed. Restore it, or run the job anew.")
    return folder


def first_lost(contents: dict[str, Any], parts: list[PartFile]) -> str | None:
    return next((part.name for part in parts if not part.is_in(contents)), None)


# ----------------------------------------------------------------------------------------------------------------------
# Writing a job folder: starting it, resuming it and sealing it.
#
# Until it is sealed, it also holds the files of `storage.unfinished`, which keep readers and other writers out.

# The version of what only an unfinished job needs: its identity, its receipts and its stored tasks. Raising it
# is safe, since an unfinished job of another version or release starts again.
CHECKPOINT_VERSION = 3

Identity = dict[str, str]  # all that decides the rows, each under the name that a user knows it by


def check_folder(location: Location, resume: bool) -> None:
    """Refuse a folder that holds anything but a job to resume."""
    contents = location.contents()
    require_no_writer(location)
    if JOB not in contents:
        require_empty(location)
    elif not resume:
        raise _taken(location)
    elif stranger := _first_stranger(contents, is_part):
        raise InputError(f"{location / stranger} is not part of the job. Move it away, then --resume.")


@contextmanager
def open_folder(location: Location, identity: Identity, resume: bool = False) -> Iterator[Folder | None]:
    """Make the folder ready for this job's parts. If a resumed job has finished already, give its result."""
    check_folder(location, resume)
    if finished := _finished(location, identity):
        yield finished
        return
    with only_writer(location):
        if (location / JOB).exists and not resume:  # another run has come and gone meanwhile
            raise _taken(location)
        if finished := _finished(location, identity):
            yield finished
            return
        if (location / MARKER).exists:
            _set_aside(location)
        _start(location, identity)
        try:
            yield None
        except BaseException as error:
            with suppress(InputError):
                if [name for name in location.contents() if not is_bookkeeping(name)] == [JOB]:
                    discard(location / JOB)  # no work is done, so the folder is free for another try
                    if isinstance(error, InputError | TooManyPatterns):  # resuming would only be refused again
                        _tidy(location)
            raise


def start_again(location: Location) -> None:
    """Remove the parts and the receipts of an unfinished job."""
    for name, info in location.contents(recursive=True).items():
        if info.is_file and (is_part(name) or name.startswith(f"{RECEIPTS}/")):
            remove(location / name)


def seal_folder(
    location: Location, parts: list[PartFile], schema: pa.Schema, about: About, ordered: bool = False
) -> Folder:
    """Finish the folder by writing its marker. It must hold exactly these parts, as the driver sees it."""
    if not parts:  # readers still need the columns
        empty = PartWriter.of_result(location, "0", schema, about)
        empty.write_part()
        parts = empty.finish()
    parts = sorted(parts, key=lambda part: part.name)
    contents = location.contents()
    if lost := first_lost(contents, parts):
        raise RunError(
            f"The driver doesn't find {location / lost} as a worker wrote it. "
            "Check that every machine has the same storage there, then --resume."
        )
    if stranger := _first_stranger(contents, {part.name for part in parts}.__contains__):
        raise RunError(f"Something else has written {location / stranger}. Move it away, then --resume.")
    listed = [asdict(part) for part in parts]
    write_record(
        location / MARKER, {"about": json.loads(parquet.encode_about(about)), "ordered": ordered, "parts": listed}
    )
    _tidy(location)
    return Folder(location, parts, about, ordered)


def fill_folder(
    location: Location, schema: pa.Schema, batches: Iterable[pa.RecordBatch], about: About, ordered: bool = True
) -> Folder:
    """Write rows that the driver has into a folder that `open_folder` has made ready, and seal it."""
    writer = PartWriter.of_result(location, "0", schema, about)
    for batch in batches:
        writer.add(batch)
    return seal_folder(location, writer.finish(), schema, about, ordered)


def write_folder(
    location: Location, schema: pa.Schema, batches: Iterable[pa.RecordBatch], about: About, ordered: bool = True
) -> Folder:
    """Write a finished result as a new folder."""
    with open_folder(location, {}):
        return fill_folder(location, schema, batches, about, ordered)


def _set_aside(location: Location) -> None:
    """Copy another release's finished result to a folder beside its own, so that the job can start again there.

    Its identity can't be compared with this job's, so it may answer another question, and must not be lost.
    """
    folder, names = (
        read_folder(location),
        (f"{PurePosixPath(location.path).name}-earlier-{number}" for number in count(1)),
    )
    copy = next(each for name in names if not (each := location.parent / name).exists)
    write_folder(copy, folder.schema, folder.batches(), folder.about, folder.ordered)
    current_watcher().remark(
        f"Another release wrote {location}, so the job starts again. That result is now in {copy}."
    )
    mark_unfinished(location)
    remove(location / MARKER)


def _finished(location: Location, identity: Identity) -> Folder | None:
    """The result, if this job has finished. Identities compare only within a checkpoint version."""
    if not (location / MARKER).exists:
        return None
    with record_in(location / JOB) as job:
        if job.get("checkpoint_version") != CHECKPOINT_VERSION:
            return None
        changed = _changed(job, identity)
    folder = read_folder(location)
    _refuse_changes(location, changed)
    if (location / UNFINISHED).exists:  # its run was killed at the very end
        _tidy(location)
    return folder


def _start(location: Location, identity: Identity) -> None:
    """Clear the folder and record a new job, unless it holds unfinished work of this same job."""
    versions = {"huodist": __version__, "checkpoint_version": CHECKPOINT_VERSION}
    continues = False
    if (location / JOB).exists:
        with record_in(location / JOB) as job:
            if continues := versions.items() <= job.items():
                _refuse_changes(location, _changed(job, identity))
    mark_unfinished(location)
    if not continues:
        start_again(location)  # before the record changes, so a run that is killed here clears the folder again
        write_record(location / JOB, {**versions, "identity": identity})


def _tidy(location: Location) -> None:
    for name in filter(is_temporary, location.contents()):
        discard(location / name)
    discard_folder(location / RECEIPTS)
    mark_finished(location)
    close_finished(location)


def _taken(location: Location) -> InputError:
    holds = "a finished result" if (location / MARKER).exists else "an unfinished job, which --resume finishes"
    return InputError(f"The folder {location} holds {holds}. Choose another --output, or remove it.")


def _changed(job: dict[str, Any], identity: Identity) -> list[str]:
    before = dict(job["identity"])
    return [name for name in identity | before if identity.get(name) != before.get(name)]


def _refuse_changes(location: Location, changed: list[str]) -> None:
    if changed:
        raise InputError(
            f"The job in {location} differs from this one in {', '.join(changed)}. "
            "Resume it with the input and options that started it, or choose another --output."
        )


def _first_stranger(contents: dict[str, Any], is_expected: Callable[[str], bool]) -> str | None:
    own = (JOB, RECEIPTS, MARKER)
    return next((name for name in contents if not (name in own or is_bookkeeping(name) or is_expected(name))), None)
