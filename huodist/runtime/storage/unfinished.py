"""A folder while it is written: only one process writes it, and no reader takes it for complete."""

import json
import os
import random
import re
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pyarrow.fs import FileInfo

from huodist.errors import HuodistError, InputError, RunError
from huodist.runtime.storage.location import Location
from huodist.runtime.storage.writing import discard, is_temporary, remove, whole_file

# ----------------------------------------------------------------------------------------------------------------------
# Which process is using a folder, in a way that works on any storage and that a dead process lets go of.
#
# A holder keeps a small file of its own in the folder, and writes it again every few seconds. The file names the
# process, so its own machine knows at once whether it lives. Others go by the file's age.

RENEW_EVERY = 3.0  # seconds
EXPIRES_AFTER = 30.0

_NAME = re.compile(r"_lease-[0-9a-f]{16}\.json")
_TRIES = 3


class Lease:
    """This process's use of a folder, until `release`."""

    def __init__(self, folder: Location) -> None:
        self.file = folder / f"_lease-{os.urandom(8).hex()}.json"
        self._record = json.dumps({"machine": _machine(), "pid": os.getpid(), "started": _started(os.getpid())})
        self._released = threading.Event()
        self._write()
        self._renewer = threading.Thread(target=self._renew, name="huodist-lease", daemon=True)
        self._renewer.start()

    @classmethod
    def alone(cls, folder: Location) -> "Lease | None":
        """The only lease on the folder, or None if another process is using it.

        Each process writes its file before it looks for others, so of two at least one sees the other.
        """
        for _ in range(_TRIES):
            lease, alone = cls(folder), False
            try:
                alone = all(
                    lease._remove_if_dead(folder / name) for name in leases_in(folder) if name != lease.file.name
                )
            finally:
                if not alone:
                    lease.release()
            if alone:
                return lease
            time.sleep(random.uniform(0.02, 0.2))  # two that started together have both stepped back
        return None

    @property
    def is_held(self) -> bool:
        """Whether the lease's file is still there. Another process removes it if it takes this one for dead."""
        return self.file.exists

    def release(self) -> None:
        self._released.set()
        if self._renewer is not threading.current_thread():  # the garbage collector can call from any thread
            self._renewer.join(EXPIRES_AFTER)
        discard(self.file)

    def _write(self) -> None:
        with whole_file(self.file, private=True) as stream:
            stream.write(self._record.encode())

    def _renew(self) -> None:
        while not self._released.wait(RENEW_EVERY):
            with suppress(HuodistError, RuntimeError):  # no upload can start while Python exits
                if not self.is_held:
                    return
                self._write()

    def _remove_if_dead(self, other: Location) -> bool:
        """Whether another lease's holder is dead, in which case it is removed. Its age goes by the storage's clock."""
        if is_running(other):
            return False
        if is_running(other) is None and (written := other.info.mtime_ns):
            deadline = time.monotonic() + EXPIRES_AFTER - max(self.file.info.mtime_ns - written, 0) / 1e9
            while (latest := other.info.mtime_ns) == written and time.monotonic() < deadline:
                time.sleep(RENEW_EVERY / 6)
            if latest not in (written, None):
                return False
        discard(other)
        return True


def is_lease(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def leases_in(folder: Location) -> dict[str, FileInfo]:
    return {name: info for name, info in folder.contents().items() if is_lease(name)}


def is_running(lease: Location) -> bool | None:
    """Whether the holder of a lease lives. None if this process can't tell."""
    with suppress(InputError, ValueError, KeyError, TypeError):
        holder = json.loads(lease.read())
        if holder["machine"] == _machine():
            started = _started(holder["pid"])
            return started is not None and abs(started - holder["started"]) < 2
    return None


def _machine() -> str:
    """A name that two processes share only if they can look each other up by their ids."""
    parts = [socket.gethostname(), str(os.getuid())]
    with suppress(OSError):
        parts += [
            Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
            str(Path("/proc/self/ns/pid").readlink()),
        ]
    return " ".join(parts)


def _started(pid: int) -> float | None:
    """When the process started, in seconds after the machine did. That tells it from a later one with the same id."""
    import psutil

    with suppress(psutil.Error):
        if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
            return process.create_time() - psutil.boot_time()
    return None


# ----------------------------------------------------------------------------------------------------------------------
# A folder while it is written: only one process writes it, and no reader takes it for complete.
#
# The file that marks it ends in .parquet but is text, so any reader of the folder fails with an error that shows its
# name. It sorts before the parts, since some readers open only the first file for the columns.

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
