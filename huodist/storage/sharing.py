"""Which files the workers of a cluster share with the driver."""

import zlib
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from huodist.errors import InputError
from huodist.runtime.runner import Runner, Task, Value
from huodist.storage.location import Location
from huodist.storage.writing import discard, temporary_in, whole_file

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
    expected = dict(zip(distinct, runner.local.map(name, _fingerprint, distinct), strict=True))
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
        seen = runner.on_each_worker(partial(_fingerprint, token))
    finally:
        discard(token)
    return min((worker for worker, fingerprint in seen.items() if fingerprint is None), default=None)


def unshared(folder: Location, worker: str) -> InputError:
    return InputError(
        f"{worker} doesn't see the driver's folder {folder}. Use storage that every machine can reach, "
        "such as s3:// with credentials on the workers, or write one file, which the driver does alone."
    )


def _if_visible(function: Callable[[Task], Value], checked_task: tuple[Task, Location, Any]) -> list[Value]:
    task, file, expected = checked_task
    return [function(task)] if expected is not None and _fingerprint(file) == expected else []


def _fingerprint(location: Location) -> tuple[int, int | None, int] | None:
    """What tells the driver's file from another machine's file of the same path. None if it is unreadable."""
    try:
        with location.stored.open() as file, location.reading():
            size = file.size()
            file.seek(max(size - _TAIL, 0))
            return size, location.info.mtime_ns, zlib.crc32(file.read())
    except InputError:
        return None
