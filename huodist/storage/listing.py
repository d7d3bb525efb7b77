"""From what the user named to the files that it stands for."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial

from pyarrow import fs

from huodist.errors import InputError
from huodist.storage.lakes import without_deleted
from huodist.storage.location import Location, locate
from huodist.storage.unfinished import require_finished

_WILDCARD = re.compile(r"[*?\[]")


def expand(where: str | os.PathLike[str] | Location) -> list[Location]:
    """The files that a path, folder, glob or URL names, sorted.

    Folders and wildcards pass over names that start with `.`, `_` or `~$`, which mark what isn't data.
    Of a Delta table, they give the files that its log names.
    """
    location = locate(where)
    return without_deleted(location, partial(_listed, location))


def _listed(location: Location) -> list[Location]:
    if location.exists or not _WILDCARD.search(location.shown):
        found = set(_files(location))
        problem = f"The folder {location} holds no data file. Name a file, or a folder with files in it."
    else:
        found = {file for match in _matches(location) for file in _files(match)}
        problem = f"No file matches {location}. Check the pattern."
    if not found:
        raise InputError(problem)
    require_finished(found)
    return sorted(found, key=str)


def _files(location: Location) -> Iterator[Location]:
    kind = location.info.type
    if kind == fs.FileType.NotFound:
        raise InputError(f"There is no file or folder {location}. Check the path.")
    if kind != fs.FileType.Directory:
        yield location
        return
    for name, info in location.contents(recursive=True).items():
        if info.is_file and not any(map(is_hidden, name.split("/"))):
            yield location / name


def _matches(pattern: Location) -> list[Location]:
    if not _WILDCARD.search(pattern.shown):
        return [pattern]
    folders = [folder for folder in _matches(pattern.parent) if folder.is_folder]
    if pattern.name == "**":
        return folders + [
            folder / name
            for folder in folders
            for name, info in folder.contents(recursive=True).items()
            if not info.is_file and not any(map(is_hidden, name.split("/")))
        ]
    return [
        folder / name
        for folder in folders
        for name in folder.contents()
        if name == pattern.name
        or (fnmatchcase(name, pattern.name) and (is_hidden(pattern.name) or not is_hidden(name)))
    ]


def is_hidden(name: str) -> bool:
    """Excel keeps a `~$` lock file beside each workbook that is open. A folder `_day=1` is a partition."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)
