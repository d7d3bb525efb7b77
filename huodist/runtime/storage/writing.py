"""Output that appears whole or not at all, in a place that the workers share with the driver."""

import errno
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import pyarrow as pa

from huodist.errors import InputError, RunError
from huodist.runtime.runner import Runner, Task, Value
from huodist.runtime.storage.location import Location, for_upload_in_parts, locate
from huodist.runtime.storage.urls import is_url, without_secrets

# ----------------------------------------------------------------------------------------------------------------------
# Output that appears whole or not at all, and never in the place of an input.

_TEMPORARY = re.compile(r"\.huodist-[0-9a-f]{16}\.tmp")
_ONE_REQUEST = 5 * 2**20  # bytes. S3 takes no smaller part, so a file up to this size goes in a single request.
_IN_FLIGHT = 80 * 2**20  # bytes of an upload that Arrow may copy for sending in the background


def temporary_in(folder: Location) -> Location:
    """A new name in the folder, which readers of datasets pass over."""
    return folder / f".huodist-{os.urandom(8).hex()}.tmp"


def is_temporary(name: str) -> bool:
    return bool(_TEMPORARY.fullmatch(name))


def check_output(location: Location, inputs: Iterable[str] = ()) -> None:
    """Refuse an output that can't be written, or that is an input or lies inside one."""
    for source in map(os.fspath, inputs):
        if _lies_in(location, source):
            raise InputError(
                f"The output {location} would replace or add to the input {without_secrets(source)}. "
                "Choose another --output."
            )
    try:
        probe = temporary_in(_folder_to_probe(location))
        probe.filesystem.open_output_stream(probe.path).close()
        if location.is_folder_path:  # finishing a folder removes files from it
            probe.filesystem.delete_file(probe.path)
    except (OSError, NotImplementedError) as error:
        raise InputError(f"Can't write {location}: {location.explain(error)}") from None
    if not location.is_folder_path:
        discard(probe)


@contextmanager
def whole_file(location: Location, private: bool = False) -> Iterator[pa.NativeFile]:
    """A stream whose bytes appear at the location when the block ends, unless it ends in an error."""
    # S3 and Google's store replace an object when its upload ends. Elsewhere, opening a file empties it.
    replaces_at_end = location.filesystem.type_name in ("s3", "gcs")
    with writing_to(location), _in_memory(location) if replaces_at_end else _beside(location, private) as stream:
        yield stream


def remove(location: Location) -> None:
    """Remove a file that must not stay."""
    with writing_to(location), suppress(FileNotFoundError):
        location.filesystem.delete_file(location.path)


def discard(location: Location) -> None:
    """Remove a temporary file if that is allowed. One that stays does no harm."""
    with suppress(OSError):
        location.filesystem.delete_file(location.path)


def discard_folder(location: Location) -> None:
    """Remove a folder with all that it holds, as far as that is allowed."""
    with suppress(OSError):
        location.filesystem.delete_dir(location.path)


@contextmanager
def _in_memory(location: Location) -> Iterator[pa.NativeFile]:
    """Collect the bytes and then upload them, since Arrow completes an upload that is dropped after an error."""
    stream = pa.BufferOutputStream()
    yield stream
    with ThreadPoolExecutor(1) as thread:  # Ctrl-C is raised in the main thread only, so it can't cut the upload short
        thread.submit(int).result()  # the pool would not wait for a thread that Ctrl-C caught while it started
        thread.submit(_upload, stream.getvalue(), location).result()


def _upload(data: pa.Buffer, location: Location) -> None:
    filesystem = location.filesystem
    if filesystem.type_name == "s3" and data.size > _ONE_REQUEST:
        filesystem = for_upload_in_parts(filesystem)
    with filesystem.open_output_stream(location.path, compression=None) as upload:
        for start in range(0, data.size, _IN_FLIGHT):
            if start:
                upload.flush()  # waits for the parts that are being sent
            upload.write(data[start : start + _IN_FLIGHT])


@contextmanager
def _beside(location: Location, private: bool) -> Iterator[pa.NativeFile]:
    """Write a temporary file in the same folder, and then put it in the location's place."""
    if location.is_local:  # write through a link, and leave the link
        location = replace(location, path=os.path.realpath(location.path))
    filesystem, temporary = location.filesystem, temporary_in(location.parent)
    if not location.is_in_bucket:
        filesystem.create_dir(location.parent.path)
    try:
        with filesystem.open_output_stream(temporary.path) as stream:
            if location.is_local and (private or location.exists):  # a private file stays private
                Path(temporary.path).chmod(0o600 if private else Path(location.path).stat().st_mode & 0o777)
            yield stream
        if location.is_in_bucket:  # Azure can rename a file only in an account with a hierarchical namespace
            filesystem.copy_file(temporary.path, location.path)
            discard(temporary)
        else:
            filesystem.move(temporary.path, location.path)
    except BaseException:
        discard(temporary)
        raise


@contextmanager
def writing_to(location: Location, advice: str = "") -> Iterator[None]:
    """Turn the storage's errors in the block into a message that holds no secret, and ends with the advice."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise RunError(
                f"The disk is full, so {location} was not written. Free some space, or write elsewhere.{advice}"
            ) from None
        raise RunError(f"Can't write {location}: {location.explain(error)}{advice}") from None


def _folder_to_probe(location: Location) -> Location:
    """The folder in which writing the output makes its first entry."""
    if location.is_folder_path:
        if location.info.is_file:
            raise InputError(f"{location.shown.rstrip('/')} is a file, not a folder. Choose another --output.")
        while location.is_local and not location.exists:
            location = location.parent
        return location
    if location.is_folder:
        raise InputError(f"{location} is a folder. Name a file, or end the path with / for a dataset.")
    if location.is_local and location.exists and not location.info.is_file:
        raise InputError(f"{location} is not a regular file. Choose another --output.")
    return location.parent


def _lies_in(location: Location, source: str) -> bool:
    if is_url(source) and not source.startswith("file://"):
        return PurePath(location.shown).is_relative_to(without_secrets(source))
    if not source or not location.is_local or not os.path.exists(original := locate(source).path):  # noqa: PTH110
        return False
    output = Path(location.path).resolve()
    return any(place.exists() and place.samefile(original) for place in (output, *output.parents))


# ----------------------------------------------------------------------------------------------------------------------
# Which files the workers of a cluster share with the driver.

_TAIL = 4096  # bytes of a file that its fingerprint covers


def map_where_visible(
    runner: Runner,
    name: str,
    function: Callable[[Task], Value],
    tasks: Iterable[Task],
    location_of: Callable[[Task], Location | None],
) -> list[Value]:
    """`runner.map`, except that the driver runs each task whose file its worker doesn't see.

    A task with no location stays on the driver.
    """
    tasks = list(tasks)
    if runner.client is None:
        return runner.map(name, function, tasks)
    files = {number: file for number, task in enumerate(tasks) if (file := location_of(task))}
    distinct = list(set(files.values()))
    expected = dict(zip(distinct, runner.local.map(name, fingerprint, distinct), strict=True))
    checked_tasks = [(tasks[number], file, expected[file]) for number, file in files.items()]
    answers = runner.map(name, partial(_if_visible, function), checked_tasks)
    values = {number: answer[0] for number, answer in zip(files, answers, strict=True) if answer}
    rest = [number for number in range(len(tasks)) if number not in values]
    values.update(zip(rest, runner.local.map(name, function, [tasks[number] for number in rest]), strict=True))
    return [values[number] for number in range(len(tasks))]


def require_shared_folder(runner: Runner, location: Location) -> None:
    """Refuse to go on unless each worker finds a file that the driver has just put in the folder."""
    if worker := worker_without(runner, location):
        raise unshared(location, f"The worker at {worker}")


def worker_without(runner: Runner, folder: Location) -> str | None:
    """The address of a worker that doesn't see the folder, if there is one."""
    if runner.client is None:
        return None
    token = temporary_in(folder)
    with whole_file(token):
        pass
    try:
        seen = runner.on_each_worker(partial(fingerprint, token))
    finally:
        discard(token)
    return min((worker for worker, found in seen.items() if found is None), default=None)


def unshared(folder: Location, worker: str) -> InputError:
    return InputError(
        f"{worker} doesn't see the driver's folder {folder}. Use storage that every machine can reach, "
        "such as s3:// with credentials on the workers, or write one file, which the driver does alone."
    )


def _if_visible(function: Callable[[Task], Value], checked_task: tuple[Task, Location, Any]) -> list[Value]:
    task, file, expected = checked_task
    return [function(task)] if expected is not None and fingerprint(file) == expected else []


def fingerprint(location: Location) -> tuple[int, int | None, int] | None:
    """What tells the driver's file from another machine's file of the same path. None if it is unreadable."""
    try:
        with location.stored.open() as file, location.reading():
            size = file.size()
            file.seek(max(size - _TAIL, 0))
            return size, location.info.mtime_ns, zlib.crc32(file.read())
    except InputError:
        return None
