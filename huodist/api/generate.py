"""`huodist.generate`."""

from os import PathLike
from typing import Any

import pyarrow as pa

from huodist.api.calls import public
from huodist.input.generated.databases import SCHEMA, Database, stream_blocks, write_database
from huodist.model.numbers import Number
from huodist.runtime.memory import require_memory
from huodist.runtime.storage.location import locate
from huodist.runtime.threads import open_runner


@public
def generate(
    name: str,
    *,
    items: Number | None = None,
    seed: Number = 0,
    output: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    memory: int | str | None = None,
    scratch: str | PathLike[str] | None = None,
) -> pa.Table | None:
    """Make up transactions for benchmarks, with quantities from 1 to 10 and prices from 0.01 to 10.00.

    Parameters
    ----------
    name : str
        ``"T10I4D100K"`` is 100,000 sparse baskets of about 10 items, made of patterns of about 4,
        by the IBM Quest generator. ``"A23V5D8K"`` is 8,000 dense rows of 23 correlated attributes,
        with 5 values each. D takes K, M and B for thousands, millions and billions.
    items : int, optional
        How many items the Quest generator draws from; 1,000 by default.
    seed : int
        The same seed gives the same lines on any number of threads or workers.
    output : path or URL, optional
        A ``.parquet`` or ``.csv`` file, or a Parquet dataset if the path ends in ``/``.
    config, threads, workers, scheduler, client, memory, scratch
        As for `mine`.

    Returns
    -------
    pyarrow.Table or None
        Without `output`, the lines: ``transaction``, ``item``, ``quantity`` and ``price``, sorted by
        transaction and item. Every function that takes transactions takes this table.

    Raises
    ------
    InputError
        If the name is no database's, a size is out of range, or the output has another ending.
    RunError
        If the lines don't fit in memory and there is no `output`, or if they can't be written.

    Examples
    --------
    >>> import huodist
    >>> lines = huodist.generate("A6V3D1K", seed=1)
    >>> lines.column_names, lines.num_rows
    (['transaction', 'item', 'quantity', 'price'], 6000)
    """
    database = Database(name, items, seed)
    with open_runner(threads, workers, scheduler, client, memory, scratch) as runner:
        if output is not None:
            write_database(database, locate(output), runner)
            return None
        require_memory(database.nbytes, name, "Give an --output, which is written block by block.")
        blocks: list[pa.RecordBatch] = []
        stream_blocks(database, runner, blocks.append)
        return pa.Table.from_batches(blocks, SCHEMA)
