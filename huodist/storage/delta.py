"""The Parquet files that make up a Delta table now, as the `deltalake` library reads them from its log."""

import json
import tempfile
from dataclasses import field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from huodist.errors import InputError
from huodist.storage.location import Location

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
        except (InputError, UnsupportedFeature):
            raise
        except Exception as error:  # the library raises many kinds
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
