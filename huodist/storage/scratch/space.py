"""A run's scratch folder, as its driver and its tasks use it."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, TypeVar

import numpy as np

from huodist.errors import InputError, RunError
from huodist.runtime.runner import Runner
from huodist.storage.location import Location
from huodist.storage.scratch.owner import Owner
from huodist.storage.scratch.serialization import encode
from huodist.storage.scratch.stored import Sections, Stored
from huodist.storage.sharing import worker_without
from huodist.storage.writing import discard_folder, whole_file, writing_to
from huodist.version import __version__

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
