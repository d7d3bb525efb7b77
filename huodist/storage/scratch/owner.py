"""The driver's hold on a scratch folder: making it, and removing it however the run ends."""

import os
import signal
import threading
import weakref
from contextlib import suppress
from pathlib import Path

from huodist.errors import HuodistError, InputError
from huodist.runtime.runner import Runner
from huodist.storage.lease import Lease
from huodist.storage.location import Location, locate
from huodist.storage.scratch.cleanup import PREFIX, is_own, note_job, remove_abandoned, scratch_root
from huodist.storage.unfinished import in_use, is_empty, mark_of, mark_unfinished
from huodist.storage.writing import discard_folder

_owners: "weakref.WeakValueDictionary[str, Owner]" = weakref.WeakValueDictionary()  # by their folders' paths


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
