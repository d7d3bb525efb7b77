"""`huodist.bundles`."""

import inspect
from typing import Any

from huodist.api.config import configurable
from huodist.api.read import read
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.given import Input
from huodist.input.guess.completion import complete
from huodist.input.plan.options import Options
from huodist.itemsets.bundles import BundleMiner
from huodist.pipeline.destination import DESTINATION, Destination
from huodist.pipeline.run import EXECUTION, RUN, run, taken
from huodist.pipeline.sinks import Store
from huodist.results.result import Result

_READING = tuple(name for name in inspect.signature(read).parameters if name not in ("source", "config", *EXECUTION))


@configurable
def bundles(transactions: Any, **options: Any) -> Result:
    """Find the best distinct bundles that beat chance, with no threshold to give.

    It is `mine` with options that suit the data. It chooses the support and the length, leaves out
    charges such as postage, and keeps the best 20 by occupancy, with no item in more than 3.

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes
        Unless they are read already, their columns are found where the evidence is clear.
    **options
        The keywords of `mine` and of `read`, such as `top`, `per`, `level` or `report`. Those that are given stand.

    Returns
    -------
    Result
        The bundles, with every measure. `about.origin.columns` has the columns that were taken, and
        `about.options` the keywords with which `mine` gives the same rows. If there are none, `about.hint` says so.

    Raises
    ------
    InputError
        If the columns are not clear, or the data or an option is wrong. The message gives the cause and the fix.
    RunError
        If the run can't finish, as on a full disk.

    Examples
    --------
    >>> import huodist
    >>> baskets = [["gin", "tonic"]] * 30 + [["bread", "milk"], ["bread", "eggs"], ["eggs", "milk"], ["gin"]] * 50
    >>> found = huodist.bundles(baskets + [["bread"], ["milk"], ["eggs"]] * 200)
    >>> [(row["items"], row["support"]) for row in found]
    [(['gin', 'tonic'], 30)]
    """
    sink, execution = Store(Destination(**taken(options, DESTINATION))), taken(options, EXECUTION)
    reading = {name: value for name, value in taken(options, _READING).items() if value is not None}
    miner = BundleMiner(**options)
    if not isinstance(transactions, Transactions):
        found = complete(transactions, Options.of(**reading, scratch=execution.get("scratch")))
        return run(miner, sink, Input(found.source, found.options), **execution)
    if late := reading.keys() - set(RUN):
        raise InputError(f"These transactions are read already. Give {min(late)}= to `read`.")
    return run(miner, sink, transactions, **reading, **execution)
