"""A run's private folder, for data that doesn't fit in memory or that workers hand to each other."""

import hashlib
import json
import os
import re
import signal
import socket
import stat
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, TypeVar

import numpy as np
from pyarrow import fs

from huodist.errors import HuodistError, InputError, RunError
from huodist.runtime.runner import Runner
from huodist.runtime.storage.location import Location, locate, options_of
from huodist.runtime.storage.stored import Sections, Stored, encode
from huodist.runtime.storage.unfinished import Lease, in_use, is_empty, is_running, leases_in, mark_of, mark_unfinished
from huodist.runtime.storage.writing import discard_folder, whole_file, worker_without, writing_to
from huodist.version import __version__

# ----------------------------------------------------------------------------------------------------------------------
# Where scratch folders go, and removing those that killed runs left there.

PREFIX = "_huodist-scratch-"  # a reader of the folder around it passes over such a name

_NAME = re.compile(PREFIX + "[0-9a-f]{16}")
_FOR_LARGE_FILES = "/var/tmp"
_JOB = "job.json"
_SILENT_FOR = 3600  # seconds after which a run on another machine counts as dead, whatever its clock says
_KEPT_FOR = 14 * 24 * 3600  # seconds that a job's scratch is kept if this run can't look at the job's folder


def scratch_root(runner: Runner) -> Location:
    return locate(_temporary_disk(tempfile.gettempdir()) if runner.scratch is None else runner.scratch)


def remove_abandoned(runner: Runner) -> None:
    """Remove the scratch folders that no process is using, and that no unfinished job needs."""
    with suppress(HuodistError, OSError):
        if runner.scratch is None and not any(map(_has_scratch, (tempfile.gettempdir(), _FOR_LARGE_FILES))):
            return  # most runs end here, which saves finding out which of the two is on a disk
        root = scratch_root(runner)
        in_reach = [root, locate("/"), *([locate(runner.job)] if runner.job else [])]
        for name in filter(_NAME.fullmatch, os.listdir(root.path) if root.is_local else root.contents()):  # noqa: PTH208
            with suppress(HuodistError, OSError, ValueError, KeyError, TypeError):
                if is_own(folder := root / name) and not _is_needed(folder, in_reach):
                    discard_folder(folder)


def is_own(folder: Location) -> bool:
    """Whether the folder belongs to this user and is no link. On other storage than a disk, it is assumed to."""
    if not folder.is_local:
        return True
    found = Path(folder.path).lstat()
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid()


def note_job(folder: Location, job: Location) -> None:
    with whole_file(folder / _JOB, private=True) as stream:
        stream.write(json.dumps({"storage": _storage_of(job), "path": job.path}).encode())


def _has_scratch(folder: str) -> bool:
    return any(Path(folder).glob(f"{PREFIX}*"))


def _is_needed(folder: Location, in_reach: list[Location]) -> bool:
    """Whether a run or an unfinished job may need it. Jobs are looked for on the storages of `in_reach`."""
    running = [is_running(folder / name) for name in leases_in(folder)]
    if any(running):
        return True
    times = [info.mtime_ns for info in (folder.info, *folder.contents(recursive=True).values()) if info.mtime_ns]
    silent = time.time() - max(times, default=0) / 1e9
    for_job = (folder / _JOB).exists
    # A folder with neither a lease nor a job is being made or removed.
    if silent < _SILENT_FOR and (None in running or not (running or for_job)):
        return True
    if not for_job:
        return False
    job = json.loads((folder / _JOB).read())
    for place in in_reach:
        if _storage_of(place) == job["storage"]:
            return f"{PREFIX}{mark_of(Location(place.filesystem, job['path'], job['path']))}" == folder.name
    return silent < _KEPT_FOR


def _storage_of(location: Location) -> str:
    """A name for the location's storage. Where two locations have the same, equal paths mean the same file."""
    filesystem = location.filesystem
    if filesystem.type_name == "s3":
        return f"s3 {options_of(filesystem)['endpoint_override']}"
    return socket.gethostname() if isinstance(filesystem, fs.LocalFileSystem) else location.shown


@cache
def _temporary_disk(usual: str) -> str:
    """The system's temporary folder, or /var/tmp if the former is held in memory."""
    import psutil

    kinds = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    for folder in (usual, _FOR_LARGE_FILES):
        path = Path(folder).resolve()
        kind = next((kinds[str(above)] for above in (path, *path.parents) if str(above) in kinds), None)
        if kind not in ("tmpfs", "ramfs") and os.access(folder, os.W_OK):
            return folder
    return usual


# ----------------------------------------------------------------------------------------------------------------------
# The driver's hold on a scratch folder: making it, and removing it however the run ends.

_owners: "weakref.WeakValueDictionary[str, Owner]" = weakref.WeakValueDictionary()  # by their folders' paths
os.register_at_fork(after_in_child=_owners.clear)  # the folders stay the parent's


class Owner:
    def __init__(self, folder: Location, job: Location | None) -> None:
        self.folder, self.job = folder, job
        try:
            _make_private(folder)
            lease = Lease.alone(folder) if job else Lease(folder)
        except (OSError, HuodistError) as error:
            if job is None:
                discard_folder(folder)
            cause = folder.explain(error) if isinstance(error, OSError) else error
            raise InputError(f"Can't use {folder.parent} for --scratch: {cause}") from None
        if lease is None:
            raise in_use(job or folder)
        self.close = weakref.finalize(self, _release, folder, job, lease, os.getpid())
        _owners[folder.path] = self
        _close_on_signals()
        if job:
            note_job(folder, job)

    @classmethod
    def of(cls, runner: Runner) -> "Owner":
        """The owner of a new folder, or of the one that belongs to the runner's job folder."""
        job = runner.job and locate(runner.job)
        if job and not (mark_of(job) or is_empty(job)):  # a finished folder, or one that will be refused
            job = None
        folder = scratch_root(runner) / f"{PREFIX}{mark_unfinished(job) if job else os.urandom(8).hex()}"
        if not ((owner := _owners.get(folder.path)) and owner.close.alive):
            owner = cls(folder, job)
            remove_abandoned(runner)
        return owner


def close_finished(job: Location) -> None:
    """Remove the scratch folder of a job that has just finished."""
    for owner in list(_owners.values()):
        if owner.job and owner.job.path.rstrip("/") == job.path.rstrip("/"):
            owner.close()


def _make_private(folder: Location) -> None:
    if folder.is_local:
        Path(folder.path).mkdir(0o700, parents=True, exist_ok=True)
        if not is_own(folder):
            raise InputError(f"{folder} belongs to another user.")


def _release(folder: Location, job: Location | None, lease: Lease, pid: int) -> None:
    if os.getpid() != pid:  # a forked child
        return
    lease.release()
    with suppress(HuodistError):
        if not job or f"{PREFIX}{mark_of(job)}" != folder.name:
            for _ in range(3):  # a task that is being stopped can still add a file
                discard_folder(folder)
                if not folder.exists:
                    break


def _close_on_signals() -> None:
    """Remove the folders on SIGTERM and SIGHUP, which skip Python's exit handlers. A program's own handlers stay."""
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, _close_and_end)


def _close_and_end(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_DFL)
    for owner in list(_owners.values()):
        owner.close()
    signal.raise_signal(number)


# ----------------------------------------------------------------------------------------------------------------------
# A run's scratch folder, as its driver and its tasks use it.

Value = TypeVar("Value")


class UnsharedScratch(InputError):
    """A worker doesn't see the scratch folder."""


class Scratch:
    """Stores values under names such as "lines/7". A task gets a copy, which never removes the folder.

    The folder goes when the driver's object is closed or dropped, or its process ends. That of a job
    folder stays until the job has finished. `Stored` values don't keep it alive.
    """

    def __init__(self, folder: Location, kept: bool, owner: Owner | None = None) -> None:
        self.folder = folder
        self.kept = kept  # whether a resumed job will find it
        self._owner = owner

    @classmethod
    def open(cls, runner: Runner) -> "Scratch":
        """A new folder that all the runner's workers see. Within one job, it is always the same folder."""
        owner = Owner.of(runner)
        scratch = cls(owner.folder, owner.job is not None, owner)
        if worker := worker_without(runner, scratch.folder):
            scratch.close()
            raise UnsharedScratch(
                f"The worker at {worker} doesn't see the scratch folder {scratch.folder.parent}, which this much "
                "data needs. Give --scratch a folder that every machine shares, or a bucket such as s3://bucket/tmp."
            )
        return scratch

    @classmethod
    def open_if_shared(cls, runner: Runner) -> "Scratch | None":
        """As `open`, but None if the workers don't see the default folder. An unseen --scratch is still an error."""
        try:
            return cls.open(runner)
        except UnsharedScratch:
            if runner.scratch is not None:
                raise
            return None

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, (self.folder, self.kept)

    def __enter__(self) -> "Scratch":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        owner, self._owner = self._owner, None
        if owner and not self.kept:  # a job's folder has several users, and closes when the last one drops it
            owner.close()

    def put(self, name: str, value: object) -> Stored:
        return self.put_each(name, [value])[0]

    def put_each(self, name: str, values: Iterable[object]) -> Sections:
        """Store the values in one file, holding only one of them at a time.

        Each call makes a file of its own, so a task that runs twice never spoils what another is reading.
        """
        file, offsets = f"{name}/{os.urandom(8).hex()}", [0]
        with self._new_file(file) as stream:
            for value in values:
                with self._writing():
                    offsets.append(offsets[-1] + sum(map(stream.write, encode(value, self.folder))))
                del value  # before the next one is made
        return Sections(self.folder, file, np.array(offsets, np.int64))

    def put_bytes(self, name: str, chunks: Iterable[bytes]) -> Location:
        """Store a file as it is."""
        with self._new_file(file := f"{name}/{os.urandom(8).hex()}") as stream:
            for chunk in chunks:
                with self._writing():
                    stream.write(chunk)
        return self.folder / file

    def remove(self, name: str) -> None:
        """Free what was put under this name, or under any that starts with it and a slash."""
        discard_folder(self.folder / name)

    def once(self, name: str, function: Callable[[], Value], removable: bool = False) -> Value:
        """What the function gives, or gave under this name before the job was resumed.

        The value is stored whole, so it should be small: references and counts. `remove` leaves it,
        unless it is `removable`.
        """
        if not self.kept:
            return function()
        record = _record(name, removable)
        if earlier := self._recorded(record):
            return earlier[0]
        value = function()
        encoded = b"".join(encode(value, self.folder))
        if self.folder.is_local:
            with self._writing():
                with self._new_file(attempt := f"{record}.{os.urandom(8).hex()}") as stream:
                    stream.write(encoded)
                Path(self.folder.path, attempt).replace(Path(self.folder.path, record))
        else:
            with whole_file(self.folder / record) as stream:
                stream.write(encoded)
        return value

    def recall(self, name: str) -> Any:
        """What `once` gave under this name before the job was resumed, or None."""
        earlier = self._recorded(_record(name, removable=False)) if self.kept else ()
        return earlier[0] if earlier else None

    def _recorded(self, record: str) -> tuple[Any, ...]:
        """A tuple of the recorded value, which may be None. The tuple is empty if there is no sound record."""
        if size := (self.folder / record).info.size:
            with suppress(RunError):  # it is damaged
                return (Stored(self.folder, record, 0, size).load(),)
        return ()

    @contextmanager
    def _new_file(self, name: str) -> Iterator[BinaryIO]:
        file = self.folder / name
        with self._writing():
            if file.is_local:
                # The scratch folder itself is never made here: a worker that lacks it must fail, as must a late task.
                for folder in PurePosixPath(name).parents[-2::-1]:
                    Path(self.folder.path, folder).mkdir(0o700, exist_ok=True)
                stream = os.fdopen(os.open(file.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", 2**18)
            else:
                if not file.is_in_bucket:
                    file.filesystem.create_dir(file.parent.path)
                stream = file.filesystem.open_output_stream(file.path, compression=None)
        try:
            yield stream
            with self._writing():
                if self.kept and file.is_local:  # no record may outlive its data in a power cut
                    stream.flush()
                    os.fsync(stream.fileno())
                stream.close()
        finally:
            with suppress(OSError):
                stream.close()

    def _writing(self) -> AbstractContextManager[None]:
        return writing_to(self.folder, " --scratch can name any folder or bucket that every machine can write to.")


def _record(name: str, removable: bool) -> str:
    record = f"{name}/done" if removable else f"done/{hashlib.sha256(name.encode()).hexdigest()[:32]}"
    return f"{record}-{__version__}"  # another release can mean something else by the same name
