"""Noticing that an input changed while it was read."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from huodist.errors import InputError
from huodist.storage.location import Location

_REQUESTS = 16  # at once
# These change when an object is written. Other metadata, such as Azure's last access, can change when it is only read.
_TAGS = ("ETag", "generation")


@contextmanager
def unchanged(locations: Iterable[Location | None]) -> Iterator[None]:
    """Refuse what the block read if one of the files has changed by its end, whichever process read it."""
    files = list({id(location.stored): location.stored for location in locations if location}.values())
    before = _versions(files)

    def check() -> None:
        for file, old, new in zip(files, before, _versions(files), strict=True):
            if old != new:
                raise InputError(
                    f"{file} changed while it was read, so the result could mix its old and new lines. "
                    "Run again when nothing writes to it, or read a copy."
                ) from None

    try:
        yield
    except Exception:  # a file that is half written looks damaged
        check()
        raise
    check()


def _versions(files: list[Location]) -> list[object]:
    if all(file.is_local for file in files):
        return list(map(_version, files))
    with ThreadPoolExecutor(_REQUESTS) as pool:
        return list(pool.map(_version, files))


def _version(file: Location) -> object:
    """A value that changes with the file's bytes. In a bucket it has the tag, since times are only whole seconds."""
    try:
        if file.is_local:
            status = Path(file.path).stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        if file.is_in_bucket:
            with file.open() as stream:
                return stream.size(), [value for key, value in stream.metadata().items() if key in _TAGS]
        info = file.info
        return info.size, info.mtime_ns
    except (OSError, InputError):  # the reader will report that the file can't be read
        return None
