"""Which process is using a folder, in a way that works on any storage and that a dead process lets go of.

A holder keeps a small file of its own in the folder, and writes it again every few seconds. The file
names the process, so its own machine knows at once whether it lives. Others go by the file's age.
"""

import json
import os
import random
import re
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

from pyarrow.fs import FileInfo

from huodist.errors import HuodistError, InputError
from huodist.storage.location import Location
from huodist.storage.writing import discard, whole_file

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
