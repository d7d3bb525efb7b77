"""The flags that say where tasks run."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from huodist.cli.progress import Progress
from huodist.runtime.choice import open_runner
from huodist.runtime.progress import watching

Command = Callable[..., None]


def execution_options(command: Command) -> Command:
    """Add the flags that say where tasks run, and show progress while the command runs.

    The command gets `execution`, the keywords for its public functions, so that they share one cluster.
    """

    @click.option("--threads", metavar="N", help="Threads in this process.  [default: all usable cores]")
    @click.option("--workers", metavar="N", help="Start a local Dask cluster of N processes.")
    @click.option("--scheduler", metavar="ADDRESS", help="Use a running Dask cluster.")
    @click.option("--memory", metavar="SIZE", help="What one process may use, such as 2GB.")
    @click.option("--scratch", metavar="DIR", help="The folder or bucket for partitions.  [default: the temporary one]")
    @wraps(command)
    def run(threads: Any, workers: Any, scheduler: str | None, memory: Any, scratch: Any, **options: Any) -> None:
        with (
            Progress() as progress,
            watching(progress),
            open_runner(threads, workers, scheduler, None, memory) as runner,
        ):
            execution = {"threads": runner.local.cores, "client": runner.client, "memory": memory, "scratch": scratch}
            command(execution=execution, **options)

    return run
