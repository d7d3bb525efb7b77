"""From what the user gave to the readers for it."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

from huodist.errors import InputError
from huodist.input.plan.options import Options
from huodist.input.readers.frames import arrow_frame, as_frame
from huodist.input.readers.parquet import ParquetFile
from huodist.input.readers.plain import table_of
from huodist.input.readers.source import Source
from huodist.storage import Location, expand, locate

_PARQUET = (".parquet", ".parq", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_SPMF = (".txt", ".dat", ".spmf")
_UNREADABLE = (*_PARQUET, *_WORKBOOKS, ".zip", ".xz", ".tar", ".json", ".jsonl", ".feather", ".arrow", ".orc")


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
        return _open_files([locate(path) for path in members], options)
    if members and all(hasattr(member, "columns") for member in members):
        return [source for member in members for source in open_sources(member, options, threads)[0]], []
    return [arrow_frame(table_of(members, options))], []


def reusable(given: Any, options: Options) -> Any:
    """The input in a form that can be opened again, as an iterator or a database's cursor can't."""
    if hasattr(given, "read") or not (isinstance(given, Iterator) or hasattr(given, "cursor")):
        return given
    return as_frame(given, options, threads=1) or (list(given) if isinstance(given, Iterator) else given)


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike | Location)


def _open_files(places: list[Location], options: Options) -> tuple[list[Source], list[str]]:
    shown: list[str] = []
    files: dict[Hashable, Location] = {}
    for place in places:
        found = expand(place)
        shown += [str(place)] if place.exists else map(str, found)
        files |= {_identity(file) if len(places) > 1 else file.path: file for file in found}
    return [_reader(file, options) for file in files.values()], list(dict.fromkeys(shown))


def _identity(file: Location) -> Hashable:
    """A file that is named twice is read once, or its values would double.

    Two URLs can differ only in what isn't shown, such as `?month=2`.
    """
    return os.path.realpath(file.path) if file.is_local else (str(file), frozenset(file.secrets))


def _reader(file: Location, options: Options) -> Source:
    """The ending picks the reader. Only the one that a run needs is imported."""
    name = file.name.lower()
    if name.endswith(_PARQUET) or ("." not in name and _starts_as_parquet(file)):
        return ParquetFile(file)
    if name.endswith(_WORKBOOKS):
        from huodist.input.readers.excel import Workbook

        return Workbook(file)

    from huodist.input.readers.delimited import BasketFile, TableFile
    from huodist.input.readers.spmf import SpmfFile
    from huodist.input.readers.text import COMPRESSIONS

    stem, ending = os.path.splitext(name)  # noqa: PTH122
    name = stem if ending in COMPRESSIONS else name
    if name.endswith(_UNREADABLE):
        raise InputError(f"{file} is in no format that huodist reads. Give Parquet, CSV, TSV, xlsx or SPMF text.")
    if options.format == "spmf" or (options.format is None and name.endswith(_SPMF)):
        return SpmfFile(file)
    return BasketFile(file) if options.format == "baskets" else TableFile(file)


def _starts_as_parquet(file: Location) -> bool:
    """Hive and Trino write Parquet files without an ending."""
    with file.open() as stream, file.reading():
        return stream.read(4) == b"PAR1"
