"""From what the user named to the files that it stands for."""

import os
import re
from fnmatch import fnmatchcase
from functools import partial

from pyarrow import fs

from huodist.errors import InputError
from huodist.storage.lakes import without_deleted
from huodist.storage.location import Location, locate
from huodist.storage.unfinished import require_finished

_WILDCARD = re.compile(r"[*?\[]")
# Markers such as SUCCESS and Hive's files have no ending. Spark writes an empty text file for a task with no rows.
_MAY_BE_EMPTY = re.compile(r"[^.]*|part-\d{5}.*(?<!\.parquet)")


def expand(where: str | os.PathLike[str] | Location, alone: bool = True) -> list[Location]:
    """The files that a path, folder, glob or URL names, sorted.

    Folders and wildcards pass over names that start with `.`, `_` or `~$`, which mark what isn't data.
    Of a Delta table, they give the files that its log names. A file may have no bytes only if `where` names it
    and is `alone`, that is, the whole input.
    """
    location = locate(where)
    sizes: dict[Location, int | None] = {}
    files = without_deleted(location, partial(_listed, location, sizes))
    for file in files:
        if sizes.get(file) == 0 and not (alone and file == location):
            refuse_no_bytes(file)
    return files


def refuse_no_bytes(file: Location) -> None:
    """Refuse an empty file among the input's files, unless its name shows that it is meant to be empty."""
    if not _MAY_BE_EMPTY.fullmatch(file.name):
        raise InputError(
            f"{file} has no bytes, as after an export or a copy that failed, so its lines would be missing. "
            "Export or copy it again. If it is meant to be empty, remove it or name only the other files."
        )


def _listed(location: Location, sizes: dict[Location, int | None]) -> list[Location]:
    """The files that the location names. Their sizes are added to `sizes`."""
    if location.exists or not _WILDCARD.search(location.shown):
        found = _files(location)
        problem = f"The folder {location} holds no data file. Name a file, or a folder with files in it."
    else:
        found = {file: size for match in _matches(location) for file, size in _files(match).items()}
        problem = f"No file matches {location}. Check the pattern."
    if not found:
        raise InputError(problem)
    require_finished(found)
    sizes.update(found)
    return sorted(found, key=str)


def _files(location: Location) -> dict[Location, int | None]:
    """The file itself, or the data files in the folder at any depth, each with its size."""
    info = location.info
    if info.type == fs.FileType.NotFound:
        raise InputError(f"There is no file or folder {location}. Check the path.")
    if info.type != fs.FileType.Directory:
        return {location: info.size}
    return {
        location / name: info.size
        for name, info in location.contents(recursive=True).items()
        if info.is_file and not any(map(is_hidden, name.split("/")))
    }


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
    """Whether the name marks what isn't data. `~$` starts Excel's lock files, and `_day=1` is a partition's folder."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)
