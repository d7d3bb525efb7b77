"""The run: read the transactions, let the analysis prepare them, and hand both to a sink."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from huodist.database.transactions import Transactions
from huodist.input.given import Input
from huodist.pipeline.miner import Analysis
from huodist.pipeline.sinks import Sink
from huodist.runtime.choice import open_runner
from huodist.runtime.runner import Runner
from huodist.storage.scratch import remove_abandoned

Taken = TypeVar("Taken", bound=Analysis)
Outcome = TypeVar("Outcome")


def run(analysis: Taken, sink: Sink[Taken, Outcome], source: Input, **execution: Any) -> Outcome:
    sink.check(source.paths)
    with opened(source, **execution, job=sink.job(analysis)) as (data, runner):
        sink.check(data.origin.sources)
        return sink.take(analysis, analysis.prepare(data, runner), runner)


@contextmanager
def opened(source: Input, **execution: Any) -> Iterator[tuple[Transactions, Runner]]:
    """The transactions, read if they are not yet, and the runner that these keywords of `open_runner` ask for."""
    with open_runner(**execution) as runner:
        remove_abandoned(runner)
        data = source.read(runner)
        try:
            yield data, runner
        except BaseException:  # a notebook keeps its last error, and through that the data's files
            if data.scratch and not source.is_read:
                data.scratch.close()
            raise
