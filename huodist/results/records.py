"""The JSON files of a job folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from huodist.errors import InputError
from huodist.storage import Location, whole_file
from huodist.storage.unfinished import require_still_writer
from huodist.version import __version__

FOLDER_VERSION = 1  # of a finished folder's layout, which every later release must be able to read


def write_record(file: Location, record: dict[str, Any]) -> None:
    """Write the record whole. It is an error if another run has taken over the job's folder meanwhile."""
    for folder in (file.parent, file.parent.parent):
        require_still_writer(folder)
    with whole_file(file) as stream:
        stream.write(json.dumps({"folder_version": FOLDER_VERSION, **record}, indent=1).encode())


@contextmanager
def record_in(file: Location) -> Iterator[dict[str, Any]]:
    """The record in a file. If the `with` block fails on a missing or wrong field, the file is reported as damaged."""
    text = file.read()
    try:
        record = json.loads(text)
        if record["folder_version"] != FOLDER_VERSION:
            raise InputError(
                f"{file} is in version {record['folder_version']} of the folder format, and huodist "
                f"{__version__} reads version {FOLDER_VERSION}. Use the huodist that wrote it."
            )
        yield record
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is damaged. Restore it, or run the job anew in an empty folder.") from None
