"""A folder while it is written: only one process writes it, and no reader takes it for complete.

The file that marks it ends in .parquet but is text, so any reader of the folder fails with an error that
shows its name. It sorts before the parts, since some readers open only the first file for the columns.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from huodist.errors import InputError, RunError
from huodist.storage.lease import Lease, is_lease, is_running, leases_in
from huodist.storage.location import Location
from huodist.storage.writing import is_temporary, remove, whole_file

UNFINISHED = "0-UNFINISHED-huodist-is-still-writing-or-was-stopped.parquet"

_TEXT = "huodist is still writing this folder, or was stopped. It removes this file when all rows are there.\n"

_leases: dict[str, Lease] = {}  # of the folders that this process is writing, by path


@contextmanager
def new_folder(folder: Location) -> Iterator[None]:
    """Have the block write a dataset. The folder must be empty, and stays marked if the block fails."""
    with only_writer(folder):
        require_empty(folder)
        mark_unfinished(folder)
        yield
        require_still_writer(folder)
        mark_finished(folder)


@contextmanager
def only_writer(folder: Location) -> Iterator[None]:
    """Keep other runs out of the folder, or refuse to go on if one is in it."""
    if (lease := Lease.alone(folder)) is None:
        raise in_use(folder)
    _leases[folder.path.rstrip("/")] = lease
    try:
        yield
    finally:
        _leases.pop(folder.path.rstrip("/"), None)
        lease.release()


def require_no_writer(folder: Location) -> None:
    """Refuse a folder that another run on this machine is writing. It is a quick check, made before any work."""
    if any(is_running(folder / name) for name in leases_in(folder)):
        raise in_use(folder)


def require_still_writer(folder: Location) -> None:
    if (lease := _leases.get(folder.path.rstrip("/"))) and not lease.is_held:
        raise RunError(
            f"The folder {folder} was removed, or another run took it over while this one was suspended. "
            "If no other is writing it, run this one again."
        )


def in_use(folder: Location) -> InputError:
    return InputError(f"Another run is writing {folder}. Wait for it to end, or choose another --output.")


def is_bookkeeping(name: str) -> bool:
    return name == UNFINISHED or is_temporary(name) or is_lease(name)


def is_empty(folder: Location) -> bool:
    """Whether the folder holds nothing but huodist's marks, leases and temporary files."""
    return all(map(is_bookkeeping, folder.contents()))


def require_empty(folder: Location) -> None:
    if not is_empty(folder):
        raise InputError(f"The folder {folder} is not empty. Choose another --output, or remove it.")


def mark_unfinished(folder: Location) -> str:
    """Mark the folder, unless it is marked. Gives the mark's id, which no other folder has."""
    if not (mark := mark_of(folder)):
        mark = os.urandom(8).hex()
        with whole_file(folder / UNFINISHED) as stream:
            stream.write(f"{_TEXT}id: {mark}\n".encode())
    return mark


def mark_finished(folder: Location) -> None:
    remove(folder / UNFINISHED)


def mark_of(folder: Location) -> str | None:
    """The id of the folder's mark, if it has one."""
    file = folder / UNFINISHED
    if file.exists:
        with suppress(InputError):  # it has just been removed
            if found := re.search(rb"^id: ([0-9a-f]{16})$", file.read(), re.MULTILINE):
                return found[1].decode()
    return None


def require_finished(files: Iterable[Location]) -> None:
    """Refuse an input that includes a folder which is marked as unfinished."""
    if mark := next((file for file in files if file.name == UNFINISHED), None):
        raise InputError(
            f"The folder {mark.parent} is unfinished: huodist is still writing it, or was stopped. "
            "Wait for that run, or remove the folder and write it again."
        )
