"""From the paths, globs and tables that the user named to the files that they stand for."""

import json
import os
import posixpath
import re
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from huodist.errors import InputError
from huodist.runtime.storage.location import Location, locate
from huodist.runtime.storage.unfinished import require_finished

# ----------------------------------------------------------------------------------------------------------------------
# The Parquet files that make up a Delta table now, as the `deltalake` library reads them from its log.

# With these features, a table's files are still plain Parquet, unless a file has a deletion vector.
_HARMLESS = {"columnmapping", "deletionvectors", "timestampntz", "timestampwithouttimezone", "v2checkpoint"}
_HARMLESS |= {"typewidening", "vacuumprotocolcheck", "varianttype"}


class UnsupportedFeature(Exception):
    """The table's Parquet files alone would give wrong rows. The message names the feature that causes that."""


class DeltaFile(Location):
    """A data file of a Delta table. It lacks the partition columns, and what the table gained after it was written."""

    # For each flat column, its value if the file lacks it: that of the file's partition, or else null.
    constants: dict[str, str | None] = field(kw_only=True, repr=False, compare=False)
    # For each nested column, its type in the table now. The fields that the file lacks are null.
    nested: dict[str, pa.DataType] = field(kw_only=True, repr=False, compare=False)


def live_files(root: Location) -> list[DeltaFile]:
    try:
        from deltalake import DeltaTable
    except ImportError:
        raise InputError(f"Reading the Delta table {root} needs deltalake. Run `pip install deltalake`.") from None

    with tempfile.TemporaryDirectory(prefix="huodist-delta-") as folder:
        try:
            table = DeltaTable(root.path if root.is_local else _copy_of_log(root, Path(folder)))
            _require_plain_files(table)
            actions = pa.table(table.get_add_actions(flatten=True))
            schema = pa.schema(table.schema().to_arrow())
        except (InputError, UnsupportedFeature, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # the library raises many kinds, and in a forked child one that is no Exception
            raise InputError(f"Can't read the log of the Delta table {root}: {error}") from None
    nested = {column.name: column.type for column in schema if pa.types.is_nested(column.type)}
    nulls = dict.fromkeys(name for name in schema.names if name not in nested)
    partition_columns = table.metadata().partition_columns if len(actions) else []
    partitions = {name: actions[f"partition.{name}"].cast(pa.string()).to_pylist() for name in partition_columns}
    files = []
    for at, path in enumerate(map(unquote, actions["path"].to_pylist())):
        if path.startswith("/") or ":/" in path:
            raise UnsupportedFeature("files in other places")
        file, constants = root / path, nulls | {name: values[at] for name, values in partitions.items()}
        files.append(
            DeltaFile(file.filesystem, file.path, file.shown, file.secrets, constants=constants, nested=nested)
        )
    return files


def _require_plain_files(table: Any) -> None:
    features = {name.lower(): name for name in table.protocol().reader_features or ()}
    if table.metadata().configuration.get("delta.columnMapping.mode", "none").lower() != "none":
        raise UnsupportedFeature("column mapping")
    if unknown := sorted(features.keys() - _HARMLESS):
        raise UnsupportedFeature(f"the feature {features[unknown[0]]}")
    if "deletionvectors" in features:
        try:
            deletes = any(batch.num_rows for batch in table.deletion_vectors())
        except Exception:  # the vectors' own files are missing from a copied log, so the table has some
            deletes = True
        if deletes:
            raise UnsupportedFeature("deletion vectors")


def _copy_of_log(root: Location, folder: Path) -> str:
    """Copy the log from its last checkpoint on to a local folder, so that `deltalake` needs no access to the store."""
    log = root / "_delta_log"
    names = [name for name, info in log.contents(recursive=True).items() if info.is_file]
    first = json.loads((log / "_last_checkpoint").read())["version"] if "_last_checkpoint" in names else 0
    for name in names:
        if ".." not in name.split("/") and not (name[:20].isdecimal() and int(name[:20]) < first):
            copy = folder / "_delta_log" / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes((log / name).read())
    return str(folder)


# ----------------------------------------------------------------------------------------------------------------------
# Tables whose folders also hold deleted rows: Delta Lake, Iceberg and Hudi. Only their logs say which files count.

_OF_TABLES = (".parquet", ".orc", ".avro", ".metadata.json")
_LOGS = {"_delta_log", ".hoodie", "metadata"}  # the folders in which the three formats keep their logs
_MANY_FOLDERS = 100


def without_deleted(place: Location, listing: Callable[[], list[Location]]) -> list[Location]:
    """The files that `listing` gives for `place`, without those that a Delta table has dropped from its log."""
    files = listing()
    roots = {}
    for folder in _possible_roots([*map(_real, _one_of_each_folder(filter(_may_be_in_a_table, files)))]):
        if _is_folder(folder / "_delta_log"):
            roots[folder.path] = folder
        elif not any(folder.path.startswith(f"{root}/") for root in roots):
            _refuse_iceberg_and_hudi(folder)
    if not roots:
        return files

    live: list[Location] = []
    for root in roots.values():
        try:
            live += sorted(live_files(root), key=str)
        except UnsupportedFeature as feature:
            query = f"QueryBuilder().register('sales', DeltaTable({_address(root)!r})).execute('select * from sales')"
            imports = "from deltalake import DeltaTable, QueryBuilder"
            raise _unreadable(root, f"a Delta table with {feature}", imports, query) from None
    files = listing()  # files are written before the log names them, so this listing has all that are live
    named = {_real(file).path for file in files}
    within = tuple(f"{path.rstrip('/')}/" for path in roots)
    folder_path = f"{_real(place).path.rstrip('/')}/"  # a live file here is kept even if missing, and then fails
    found = [file for file in live if file.path in named or file.path.startswith(folder_path)]
    return found + [file for file in files if not _real(file).path.startswith(within)]


def _may_be_in_a_table(file: Location) -> bool:
    name = file.name.lower()
    on_the_web = file.shown.startswith(("http://", "https://"))  # the web has no folders to look into
    return not on_the_web and (name.endswith(_OF_TABLES) or "/_delta_log/" in file.path or "/.hoodie/" in file.path)


def _one_of_each_folder(files: Iterable[Location]) -> Iterable[Location]:
    """One file of each folder, and every link, since a link leads to another folder than its neighbours."""
    return {
        file.path if file.is_local and os.path.islink(file.path) else file.path.rpartition("/")[0]: file  # noqa: PTH114
        for file in files
    }.values()


def _real(file: Location) -> Location:
    """The file with any links in its path resolved."""
    return replace(file, path=os.path.realpath(file.path)) if file.is_local else file


def _possible_roots(files: list[Location]) -> list[Location]:
    """The folders above the files that could be a table's root, each once and the outer ones first."""
    folders: dict[str, Location] = {}
    for file in files:
        while (path := posixpath.dirname(file.path)).strip("/") and path not in folders:
            shown = file.parent.shown.rstrip("/")
            fits = posixpath.basename(shown) == posixpath.basename(path) or not file.is_local
            folders[path] = file = replace(file, path=path, shown=shown if fits else path)
    is_costly = len(folders) >= _MANY_FOLDERS and not files[0].is_local  # each takes several requests to look into
    if is_costly and (top := folders.get(posixpath.commonpath(file.path for file in files))):
        # One listing tells which of the folders below the common one have a log.
        paths = [name.split("/") for name in top.contents(recursive=True)]
        with_log = {"/".join([top.path, *path[:at]]) for path in paths for at in range(len(path)) if path[at] in _LOGS}
        folders = {path: folders[path] for path in folders if path in with_log or not path.startswith(f"{top.path}/")}
    return [folders[path] for path in sorted(folders)]


def _is_folder(location: Location) -> bool:
    with suppress(InputError):  # the folders above the data need not be open to the user
        return location.is_folder
    return False


def _refuse_iceberg_and_hudi(folder: Location) -> None:
    if _is_folder(folder / ".hoodie"):
        call = f"pyarrow.Table.from_batches(hudi.HudiTable({_address(folder)!r}).read())"
        raise _unreadable(folder, "a Hudi table, whose files also hold deleted rows", "import hudi, pyarrow", call)
    if _is_folder(metadata := folder / "metadata"):
        versions = [name for name in metadata.contents() if name.endswith(".metadata.json")]
        if newest := max(versions, key=_version_number, default=None):
            call = f"StaticTable.from_metadata({_address(metadata / newest)!r}).scan().to_arrow()"
            imports = "from pyiceberg.table import StaticTable"
            raise _unreadable(folder, "an Iceberg table, whose files also hold deleted rows", imports, call)


def _version_number(name: str) -> int:
    """The 12 of `v12.metadata.json` or `00012-UUID.metadata.json`."""
    digits = name.lstrip("v").replace("-", ".").partition(".")[0]
    return int(digits) if digits.isdecimal() else -1


def _address(location: Location) -> str:
    return location.path if location.is_local else location.shown


def _unreadable(root: Location, what: str, imports: str, call: str) -> InputError:
    return InputError(
        f"{root} is {what}. Read it in Python, through its own library:\n"
        f"  import huodist; {imports}\n  sales = huodist.read({call})"
    )


# ----------------------------------------------------------------------------------------------------------------------
# From what the user named to the files that it stands for.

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
