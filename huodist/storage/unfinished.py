"""The file that marks a folder as unfinished.

It has the ending of a Parquet file and is none, so any reader of the folder fails with its name. It
sorts before the parts, since some readers open only the first file until they need the others.
"""

import os
import re
from contextlib import suppress

from huodist.errors import InputError
from huodist.storage.location import Location
from huodist.storage.writing import UNFINISHED, whole_file

_TEXT = "huodist is still writing this folder, or was stopped. It removes this file when all rows are there.\n"


def mark_unfinished(folder: Location) -> str:
    """Mark the folder, unless it is marked. Gives the mark's id, which no other folder has."""
    if not (mark := mark_of(folder)):
        mark = os.urandom(8).hex()
        with whole_file(folder / UNFINISHED) as stream:
            stream.write(f"{_TEXT}id: {mark}\n".encode())
    return mark


def mark_of(folder: Location) -> str | None:
    """The id of the folder's mark, if it has one."""
    file = folder / UNFINISHED
    if file.exists:
        with suppress(InputError):  # it has just been removed
            if found := re.search(rb"^id: ([0-9a-f]{16})$", file.read(), re.MULTILINE):
                return found[1].decode()
    return None
