"""`huodist.convert`."""

from os import PathLike
from typing import Any

from huodist.api.read import as_transactions
from huodist.database.export import check_transactions_output, write_transactions
from huodist.errors import InputError
from huodist.runtime.choice import open_runner
from huodist.runtime.progress import phase
from huodist.storage import locate


def convert(
    transactions: Any,
    output: str | PathLike[str],
    *,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
) -> None:
    """Write transactions as a clean table, or as text that SPMF accepts. They mine to the same patterns.

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes
    output : path or URL
        A ``.parquet`` or ``.csv`` file, or a Parquet dataset if the path ends in ``/``, with the default
        column names. Or a ``.txt`` file for SPMF, with integer ids, ``@ITEM`` names and whole utilities.
    threads, workers, scheduler, client
        Where the reading runs, as for `mine`.

    Examples
    --------
    >>> import huodist, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     huodist.convert([{"tea": 3.5, "cup": 6}, {"tea": 7}], f"{folder}/shop.txt")
    ...     print(pathlib.Path(folder, "shop.txt").read_text(), end="")
    @CONVERTED_FROM_TEXT
    @ITEM=1=cup
    @ITEM=2=tea
    # The utilities are the input's, times 10.
    1 2:95:60 35
    2:70:70
    """
    location = locate(output)
    check_transactions_output(location)
    with open_runner(threads, workers, scheduler, client) as runner:
        transactions = as_transactions(transactions, runner)
    if transactions.origin.unnamed_values:
        raise InputError(transactions.origin.unnamed_values)
    with phase("write"):
        write_transactions(transactions, location)
