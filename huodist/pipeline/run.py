"""The run: read the transactions, let the analysis prepare them, and hand both to a sink."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from huodist.database.transactions import Transactions
from huodist.input.given import as_transactions, paths_of
from huodist.pipeline.miner import Analysis
from huodist.pipeline.sinks import Sink
from huodist.runtime.choice import open_runner
from huodist.runtime.runner import Runner
from huodist.storage import Location
from huodist.storage.scratch import remove_abandoned

Taken = TypeVar("Taken", bound=Analysis)
Outcome = TypeVar("Outcome")
Keywords = dict[str, Any]

EXECUTION = ("threads", "workers", "scheduler", "client", "memory", "scratch")
RUN = ("transactions", "per", "window", *EXECUTION)


def run(
    analysis: Taken,
    sink: Sink[Taken, Outcome],
    transactions: Any,
    per: Any = None,
    window: Any = None,
    **execution: Any,
) -> Outcome:
    sink.check(paths_of(transactions))
    with opened(transactions, execution, per, sink.job(analysis), window) as (data, runner):
        sink.check(data.origin.sources)
        return sink.take(analysis, analysis.prepare(data, runner), runner)


@contextmanager
def opened(
    transactions: Any, execution: Keywords, per: Any = None, job: Location | None = None, window: Any = None
) -> Iterator[tuple[Transactions, Runner]]:
    """The transactions, read if they are not yet, and the runner that these keywords ask for."""
    with open_runner(**execution, job=job) as runner:
        remove_abandoned(runner)
        data = as_transactions(transactions, runner, per, window)
        try:
            yield data, runner
        except BaseException:  # a notebook keeps its last error, and through that the data
            if data.scratch and not isinstance(transactions, Transactions):
                data.scratch.close()
            raise


def taken(keywords: Keywords, names: tuple[str, ...]) -> Keywords:
    """Move these out of a call's keywords. Whoever gets the rest refuses any that it doesn't know."""
    return {name: keywords.pop(name) for name in names if name in keywords}
