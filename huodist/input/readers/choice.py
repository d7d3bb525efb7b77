"""From what the user gave to the readers for it. Only the readers that a run needs are imported."""

import math
import os
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from huodist.errors import InputError
from huodist.input.options import Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.frames import arrow_frame, as_frame, as_matrix, is_matrix, table_of
from huodist.input.readers.parquet import ParquetFile
from huodist.input.readers.source import Source
from huodist.model.text import shell_word
from huodist.runtime.storage.listing import expand
from huodist.runtime.storage.location import Location, locate

# ----------------------------------------------------------------------------------------------------------------------
# Which reader a file needs. Only the one that a run needs is imported.

PARQUET = (".parquet", ".parq", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")
_SPMF = (".txt", ".dat", ".spmf")
_TABLES = (".csv", ".tsv")
_UNREADABLE = (*PARQUET, *_WORKBOOKS, ".zip", ".xz", ".tar", ".tgz", ".7z", ".feather", ".arrow", ".orc")

_EXPORT_ADVICE = {
    (".sqlite", ".sqlite3"): "an SQLite database. Save a table or a query as CSV, and read that:\n"
    "  sqlite3 -header -csv {path} 'select * from TABLE' > sales.csv",
    (".duckdb", ".ddb"): "a DuckDB database. In Python, give `huodist.read` the result of a query. Or save a table as "
    "Parquet, and read that:\n  duckdb -readonly {path} -c \"copy TABLE to 'sales.parquet'\"",
    (".mdb", ".accdb"): "an Access database. Export a table from Access as a workbook or as CSV, and read that. "
    "Or use mdbtools:\n  mdb-export {path} TABLE > sales.csv",
    (".arff",): "ARFF, Weka's format. Save it as CSV in Weka, with an empty cell for each ?, and read that with "
    "--format attributes.",
}
_SIGNATURES = {
    ".parquet": rb"PAR1",
    ".xlsx": rb"PK\x03\x04.{26}(?:\[Content_Types\]|_rels/|xl/|docProps/|mimetype)",
    ".zip": rb"PK\x03\x04",
    ".gz": rb"\x1f\x8b",
    ".zst": rb"\x28\xb5\x2f\xfd",
    ".sqlite": rb"SQLite format 3\0",
    ".duckdb": rb".{8}DUCK..\0\0",
    ".mdb": rb"\0\x01\0\0Standard (?:Jet|ACE) DB",
}
_TEXT_SIGNATURES = {
    ".arff": rb"(?i)(?:\s*%[^\r\n]*[\r\n])*+\s*@relation\b",
    ".json": rb'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*\[',
    ".txt": rb"\s*@(?:CONVERTED|ITEM=)|\s*\d+(?: +-?\d+)+ *(?:[\r\n]|$)",
}
_UTILITY_LINE = rb"\s*(?:\d+:)?[^:,;\r\n]+:[ \t]*-?[\d.]+[ \t]*:[-\d. \t]+(?::[ \t]*\d+[ \t]*)?(?:[\r\n]|$)"


def ending_of(file: Location) -> str:
    """The name's ending, or where that says nothing, the one that the first bytes call for.

    Hive and Trino write Parquet files without an ending, and a pipe has no name.
    """
    ending = os.path.splitext(file.name.lower())[1]  # noqa: PTH122
    if ending in (*_UNREADABLE, *_JSON, *_SPMF, *_TABLES):
        return ending
    with file.open() as stream, file.reading():
        start = stream.read(64)
    return next((found for found, mark in _SIGNATURES.items() if re.match(mark, start, re.DOTALL)), ending)


def readers_for(files: list[Location], options: Options) -> list[Source]:
    """A reader for each file. Where content must show the kind of text, the first file of an ending decides."""
    seen: dict[str, str] = {}
    return [_reader(file, options, seen) for file in files]


def _reader(file: Location, options: Options, seen: dict[str, str]) -> Source:
    ending = ending_of(file)
    if ending in PARQUET:
        return ParquetFile(file)
    if ending in _WORKBOOKS:
        from huodist.input.readers.excel import Workbook

        return Workbook(file)

    from huodist.input.readers.text import COMPRESSIONS, BasketFile, TableFile

    if ending in COMPRESSIONS:
        ending = os.path.splitext(file.name.lower().removesuffix(ending))[1]  # noqa: PTH122
    _refuse_unreadable(file, ending)
    if ending not in seen:
        seen[ending] = ending if ending in _JSON else _kind_of_text(file, ending, options)
    _refuse_unreadable(file, ending := seen[ending])
    if ending in _JSON:
        from huodist.input.readers.json import JsonFile

        return JsonFile(file)
    if options.format == "spmf" or (options.format is None and not options.item_separator and ending in _SPMF):
        from huodist.input.readers.spmf import SpmfFile

        return SpmfFile(file)
    return BasketFile(file) if options.format == "baskets" else TableFile(file)


def _kind_of_text(file: Location, ending: str, options: Options) -> str:
    """The ending that the file's first lines call for. PAMI, for one, publishes SPMF text in files named .csv."""
    from huodist.input.readers.text import characters

    with closing(characters(file, ReadPlan(options), 2**13)) as texts:
        start = next(texts, b"")
    starts = {".arff": _TEXT_SIGNATURES[".arff"]} if ending in (*_SPMF, *_TABLES) else _TEXT_SIGNATURES
    if found := next((found for found, mark in starts.items() if re.match(mark, start)), None):
        return found
    return ".txt" if re.match(_UTILITY_LINE, start) and _adds_up(start) else ending


def _adds_up(text: bytes) -> bool:
    """Whether most lines have a total that is the sum of their utilities, or of the positive ones.

    This tells SPMF text from a table with times such as 10:30:15.
    """
    sums = []
    for total, field in re.findall(rb"(?=:[ \t]*(-?\d+\.?\d*)[ \t]*:([-\d. \t]+))", text):
        parts = list(map(float, re.findall(rb"-?\d+\.?\d*", field)))
        sums.append(any(math.isclose(float(total), sum(some)) for some in (parts, [max(part, 0) for part in parts])))
    return sum(sums) > min(len(sums), len(text.splitlines())) / 2 and not re.search(rb"\b\d\d:00:00\b", text)


def _refuse_unreadable(file: Location, ending: str) -> None:
    if ending in _UNREADABLE:
        raise InputError(
            f"{file} is in no format that huodist reads. Give Parquet, CSV, TSV, xlsx, JSON or SPMF text, "
            "or a zip file of those."
        )
    for endings, advice in _EXPORT_ADVICE.items():
        if ending in endings:
            raise InputError(f"{file} is {advice.format(path=shell_word(str(file)))}")


# ----------------------------------------------------------------------------------------------------------------------
# Opening the input: a reader for each file, frame or list that the user gave.

_WITHIN_ZIP = re.compile(r"(?is)(.*?\.zip)/(.+)")


def open_sources(given: Any, options: Options, threads: int) -> tuple[list[Source], list[str]]:
    """A reader for each file or frame, and the paths to show for them."""
    sources, paths = _open(given, options, threads)
    if not options.fill_down:
        return sources, paths
    from huodist.input.readers.fill_down import FilledDown

    return list(map(FilledDown, sources)), paths


def _open(given: Any, options: Options, threads: int) -> tuple[list[Source], list[str]]:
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
        return [source for member in members for source in _open(member, options, threads)[0]], []
    if (matrix := as_matrix(members, options)) is not None:
        return _open(matrix, options, threads)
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
        from huodist.runtime.storage.archives import named_pipe, standard_input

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
    from huodist.runtime.storage.archives import members

    return list(members(file, within))


def _seekable(file: Location, options: Options) -> Location:
    """The file, or a copy if it is Parquet within a zip file, since reading Parquet needs random access."""
    if file.stored is file or ending_of(file) not in PARQUET:
        return file
    from huodist.runtime.storage.archives import copied

    with file.open() as stream:
        return copied(stream, str(file), options.scratch)


def _identity(file: Location) -> Hashable:
    """A key that is the same for all names of one file, so that a link or a glob doesn't double its values.

    Two URLs can differ only in what isn't shown, such as `?month=2`.
    """
    if not file.is_local:
        return str(file), frozenset(file.secrets)
    with file.reading():
        status = os.stat(file.path)  # noqa: PTH116  A Path takes longer to make than this call.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(file.path)
