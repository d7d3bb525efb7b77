"""Files and folders, on the local disk or behind a URL that Arrow or fsspec can open."""

from huodist.storage.listing import expand
from huodist.storage.location import Location, locate
from huodist.storage.sharing import map_where_visible, require_shared_folder
from huodist.storage.unfinished import new_folder
from huodist.storage.urls import without_secrets
from huodist.storage.writing import check_output, whole_file

__all__ = [
    "Location",
    "check_output",
    "expand",
    "locate",
    "map_where_visible",
    "new_folder",
    "require_shared_folder",
    "whole_file",
    "without_secrets",
]
