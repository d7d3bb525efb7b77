"""Where a run takes place: threads or a Dask cluster, the memory that it may use, and storage."""
