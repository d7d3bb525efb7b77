"""Opening the input: a reader for each file, frame or list that the user gave."""

import os
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from huodist.errors import InputError
from huodist.input.plan.options import Options
from huodist.input.readers.by_ending import PARQUET, ending_of, readers_for
from huodist.input.readers.frames import arrow_frame, as_frame
from huodist.input.readers.matrices import as_matrix, is_matrix
from huodist.input.readers.plain import table_of
from huodist.input.readers.source import Source
from huodist.storage import Location, expand, locate

_WITHIN_ZIP = re.compile(r"(?is)(.*?\.zip)/(.+)")


def open_sources(given: Any, options: Options, threads: int) -> tuple[list[Source], list[str]]:
    """A reader for each file or frame, and the paths to show for them."""
    if isinstance(given, Source):
        return [given], []
    if _is_path(given):
        given = [given]
    elif frame := as_frame(given, options, threads):
        return [frame], []
    if isinstance(given, Mapping):
        return [arrow_frame(table_of(given, options))], []
    if not isinstance(given, Iterable) or isinstance(given, bytes) or hasattr(given, "read"):
        raise InputError(f"Can't read a value of type {type(given).__name__}. Give paths, a data frame or baskets.")
    members = list(given)
    if members and all(map(_is_path, members)):
        return _open_files(members, options)
    if members and all(hasattr(member, "columns") or is_matrix(member, options) for member in members):
        return [source for member in members for source in open_sources(member, options, threads)[0]], []
    if (matrix := as_matrix(members, options)) is not None:
        return open_sources(matrix, options, threads)
    return [arrow_frame(table_of(members, options))], []


def reusable(given: Any, options: Options) -> Any:
    """The input in a form that can be read twice. An iterator or a database's cursor is fetched into memory."""
    if hasattr(given, "read") or not (isinstance(given, Iterator) or hasattr(given, "fetchall")):
        return given
    return as_frame(given, options, threads=1) or (list(given) if isinstance(given, Iterator) else given)


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike | Location)


def _open_files(paths: list[Any], options: Options) -> tuple[list[Source], list[str]]:
    shown: list[str] = []
    files: dict[Hashable, Location] = {}
    for path in paths:
        place, within = _place(path, options)
        found = expand(place, alone=len(paths) == 1)
        shown += [f"{name}/{within}" if within else str(name) for name in ([place] if place.exists else found)]
        for file in found:
            identity = _identity(file)
            # If a file has two names, the one with more key=value folders counts, since those give columns.
            for part in _unpacked(file, within):
                key = identity, getattr(part, "within", "")
                files[key] = max(files.get(key, part), part, key=lambda name: str(name).count("="))
    if not files:
        raise InputError(
            f"{_place(paths[0], options)[0]} holds no current rows of its Delta table. Name the table's folder."
        )
    return readers_for([_seekable(file, options) for file in files.values()], options), list(dict.fromkeys(shown))


def _place(path: Any, options: Options) -> tuple[Location, str]:
    """Where the path leads, and what it names within a zip file there."""
    place = locate(path)
    if (dash := isinstance(path, str) and path == "-") or _is_pipe(place):
        from huodist.storage.packed import named_pipe, standard_input

        piped = standard_input(options.scratch) if dash else named_pipe(place, options.scratch)
        return replace(piped, ending=ending_of(piped)), ""
    if not isinstance(path, Location) and (parts := _WITHIN_ZIP.fullmatch(os.fspath(path))):
        archive = locate(parts[1])
        return (place, "") if archive.is_folder else (archive, parts[2].rstrip("/"))
    return place, ""


def _is_pipe(place: Location) -> bool:
    with place.reading():
        return place.is_local and place.path.startswith("/dev/") and Path(place.path).is_fifo()


def _unpacked(file: Location, within: str) -> list[Location]:
    if not file.name.lower().endswith(".zip"):
        return [file]
    from huodist.storage.packed import members

    return list(members(file, within))


def _seekable(file: Location, options: Options) -> Location:
    """The file, or a copy if it is Parquet within a zip file, since reading Parquet needs random access."""
    if file.stored is file or ending_of(file) not in PARQUET:
        return file
    from huodist.storage.packed import copied

    with file.open() as stream:
        return copied(stream, str(file), options.scratch)


def _identity(file: Location) -> Hashable:
    """A key that is the same for all names of one file, so that a link or a glob doesn't double its values.

    Two URLs can differ only in what isn't shown, such as `?month=2`.
    """
    if not file.is_local:
        return str(file), frozenset(file.secrets)
    with file.reading():
        status = Path(file.path).stat()
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(file.path)
