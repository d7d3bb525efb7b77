"""`huodist.convert`."""

from os import PathLike
from typing import Any

from huodist.api.calls import Call, public
from huodist.database.export import check_transactions_output, write_transactions
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.pipeline.run import opened
from huodist.runtime.progress import phase
from huodist.runtime.storage.location import locate


@public
def convert(
    transactions: Any,
    output: str | PathLike[str],
    *,
    config: str | PathLike[str] | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    memory: int | str | None = None,
    scratch: str | PathLike[str] | None = None,
    **reading: Any,
) -> Transactions:
    """Write transactions as a clean table, or as text that SPMF accepts. They mine to the same patterns.

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes
    output : path or URL
        A ``.parquet`` or ``.csv`` file, or a Parquet dataset if the path ends in ``/``, with the default
        column names. Or a ``.txt`` file for SPMF, with integer ids, ``@ITEM`` names and whole utilities.
    config, threads, workers, scheduler, client, memory, scratch
        As for `mine`.
    **reading
        The keywords of `read`, such as `transaction` or `where`, for data that is not read yet.

    Returns
    -------
    Transactions
        What was written. Its `origin` says what was left out.

    Raises
    ------
    InputError
        If the data or an option is wrong, or the format can't hold the data.

    Examples
    --------
    >>> import huodist, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     written = huodist.convert([{"tea": 3.5, "cup": 6}, {"tea": 7}], f"{folder}/shop.txt")
    ...     print(pathlib.Path(folder, "shop.txt").read_text(), end="")
    @CONVERTED_FROM_TEXT
    @ITEM=1=cup
    @ITEM=2=tea
    # The utilities are the input's, times 10.
    1 2:95:60 35
    2:70:70
    """
    call = Call.of(locals())
    check_transactions_output(location := locate(output), call.source.paths)
    with opened(call.source, **call.execution) as (data, runner):
        if data.origin.unnamed_values:
            raise InputError(data.origin.unnamed_values)
        with phase("write"):
            write_transactions(data, location, runner)
    return data
