"""Where scratch folders go, and removing those that killed runs left there."""

import json
import os
import re
import socket
import stat
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from pyarrow import fs

from huodist.errors import HuodistError
from huodist.runtime.runner import Runner
from huodist.storage.lease import is_running, leases_in
from huodist.storage.location import Location, locate
from huodist.storage.s3 import options_of
from huodist.storage.unfinished import mark_of
from huodist.storage.writing import discard_folder, whole_file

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
