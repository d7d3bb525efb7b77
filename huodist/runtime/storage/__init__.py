"""Files and folders, on the local disk or behind a URL that Arrow or fsspec can open."""
