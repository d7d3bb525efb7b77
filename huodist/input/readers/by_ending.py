"""Which reader a file needs. Only the one that a run needs is imported."""

import math
import os
import re
from contextlib import closing

from huodist.errors import InputError
from huodist.input.plan.options import Options
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.parquet import ParquetFile
from huodist.input.readers.source import Source
from huodist.model.text import shell_word
from huodist.storage import Location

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

    from huodist.input.readers.delimited import BasketFile, TableFile
    from huodist.input.readers.text_files import COMPRESSIONS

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
    from huodist.input.readers.text_files import characters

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
