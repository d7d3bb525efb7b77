"""Tables whose folders also hold deleted rows: Delta Lake, Iceberg and Hudi. Only their logs say which files count."""

import os
import posixpath
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from huodist.errors import InputError
from huodist.storage.location import Location

_OF_TABLES = (".parquet", ".orc", ".avro", ".metadata.json")
_LOGS = {"_delta_log", ".hoodie", "metadata"}  # the folders in which the three formats keep their logs
_MANY_FOLDERS = 100


def without_deleted(place: Location, listing: Callable[[], list[Location]]) -> list[Location]:
    """The files that `listing` gives for `place`, without those that a Delta table has dropped from its log."""
    files = listing()
    roots = {}
    for folder in _possible_roots([_real(file) for file in files if _may_be_in_a_table(file)]):
        if _is_folder(folder / "_delta_log"):
            roots[folder.path] = folder
        elif not any(folder.path.startswith(f"{root}/") for root in roots):
            _refuse_iceberg_and_hudi(folder)
    if not roots:
        return files

    from huodist.storage.delta import UnsupportedFeature, live_files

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
