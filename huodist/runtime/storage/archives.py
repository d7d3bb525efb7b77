"""Data that is no file of its own: the members of a zip file, and what comes through a pipe."""

import os
import re
import sys
import weakref
import zipfile
import zlib
from dataclasses import field
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from huodist.errors import InputError
from huodist.runtime.storage.listing import is_hidden, refuse_no_bytes
from huodist.runtime.storage.location import Location
from huodist.runtime.storage.scratch import Scratch
from huodist.runtime.threads import Threads

_NOTES = ("readme", "license", "licence")

_spaces: "weakref.WeakValueDictionary[Any, Scratch]" = weakref.WeakValueDictionary()  # by process and --scratch
_read_pipes: "dict[object, Copy]" = {}  # a pipe gives its bytes once, and a command can ask for them again


class ArchivedFile(Location):
    """A file within a zip file. Its path is the zip file's, and it is unpacked while it is read."""

    archive: Location = field(kw_only=True, repr=False)
    within: str = field(kw_only=True)

    @property
    def stored(self) -> Location:
        return self.archive

    def open(self) -> pa.NativeFile:
        with self.reading():
            return pa.PythonFile(_directory(self.archive).open(self.within), mode="r")


class Copy(Location):
    """A file in a scratch folder, which is removed with the last of these objects."""

    ending: str = ""  # for data that came without a name
    space: Scratch | None = field(default=None, compare=False, repr=False)

    @property
    def name(self) -> str:
        return super().name + self.ending


def members(archive: Location, pattern: str = "") -> list[ArchivedFile]:
    """The data files of a zip file, sorted: all, or those that a path or glob within it names."""
    contents: dict[str, set[tuple[int, int]]] = {}  # the size and the checksum of each member of that name
    for entry in _directory(archive).infolist():
        contents.setdefault(entry.filename, set()).add((entry.file_size, entry.CRC))
    names = sorted(name for name in contents if not name.endswith("/"))
    if any(re.search(r"(^|/)(_delta_log/|\.hoodie/|metadata/.*\.metadata\.json$)", name) for name in names):
        raise InputError(f"{archive} holds a Delta, Iceberg or Hudi table, with its deleted rows. Unpack it first.")
    data = [name for name in names if not any(map(is_hidden, name.split("/"))) and not _is_note(name)]
    chosen = [name for name in data if not pattern or fnmatchcase(name, pattern) or name.startswith(f"{pattern}/")]
    if not (chosen := [pattern] if pattern in names else chosen):
        raise InputError(f"{archive} holds no {pattern or 'data file'}. It has: {', '.join(names[:20]) or 'nothing'}.")
    found = []
    for name in chosen:
        member = ArchivedFile(
            archive.filesystem, archive.path, f"{archive}/{name}", archive.secrets, archive=archive, within=name
        )
        if len(contents[name]) > 1:
            raise InputError(
                f"{archive} holds {len(contents[name])} different files called {name}, and one may replace or continue "
                "another. Unpack it with `unzip -B`, which keeps them all, and name those that count."
            )
        if len(chosen) > 1 and contents[name] == {(0, 0)}:
            refuse_no_bytes(member)
        found.append(member)
    return found


def copied(stream: BinaryIO | pa.NativeFile, shown: str, scratch: Any) -> Copy:
    """The stream as a file under `--scratch`, which can be read twice and in any order."""
    key = os.getpid(), scratch  # a forked child can outlive its parent's folder
    space = _spaces.get(key) or _spaces.setdefault(key, Scratch.open(Threads(1, scratch=scratch)))
    try:
        file = space.put_bytes("input", iter(partial(stream.read, 2**20), b""))
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Can't read {shown}: {error}.") from None
    return Copy(file.filesystem, file.path, shown, file.secrets, space=space)


def standard_input(scratch: Any) -> Copy:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("- stands for standard input, and nothing is piped to it. Pipe the data in, or name a file.")
    if (stream := sys.stdin.buffer) not in _read_pipes:
        _read_pipes[stream] = copied(stream, "standard input", scratch)
    return _read_pipes[stream]


def named_pipe(pipe: Location, scratch: Any) -> Copy:
    """A copy of the pipe that a shell gives for `<(command)`. Pipes are known by inode, since names are reused."""
    with pipe.reading():
        if (key := (pipe.path, Path(pipe.path).stat().st_ino)) not in _read_pipes:
            with Path(pipe.path).open("rb") as stream:
                _read_pipes[key] = copied(stream, str(pipe), scratch)
    return _read_pipes[key]


def _directory(archive: Location) -> zipfile.ZipFile:
    info = archive.info
    # A forked child opens the file again, or it would share its parent's position in it.
    return _opened(archive, archive.secrets, info.size, info.mtime_ns, os.getpid())


@lru_cache(maxsize=1)
def _opened(archive: Location, *version: object) -> zipfile.ZipFile:
    """The open zip file. It is cached while its `version` stays, so that its list of members is read only once."""
    with archive.reading():
        try:
            return zipfile.ZipFile(archive.open())
        except zipfile.BadZipFile:
            raise InputError(f"Can't read {archive} as a zip file. It may be cut short, so copy it again.") from None


def _is_note(name: str) -> bool:
    return name.rpartition("/")[2].partition(".")[0].lower() in _NOTES
