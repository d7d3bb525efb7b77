"""What it costs to search on worker processes in place of threads."""

from collections.abc import Iterator
from functools import partial

import click

import huodist
from benchmarks.harness import Bench, best_of, command
from huodist.runtime.cluster import start_local

_LONG = ("T40I10D100K", 60, 0.3)  # the data, the support and the occupancy
_QUICK = ("T10I4D20K", 10, 0.3)


def overhead(bench: Bench) -> None:
    """One search on N threads, and on a warm local cluster of N workers.

    The data is in memory. Each time includes building the lists, and on the cluster sending them.
    """
    bench.table("Threads against worker processes", _rows(bench, *(_QUICK if bench.quick else _LONG)))


def _rows(bench: Bench, name: str, support: int, occupancy: float) -> Iterator[dict]:
    cores = bench.options["cores"]
    sales = huodist.read(huodist.generate(name))
    count = partial(huodist.count, sales, min_support=support, min_occupancy=occupancy)
    for turn in range(1, bench.repeats + 1):  # in turns, so that a noisy spell hits both
        on_threads, patterns = best_of(1, partial(count, threads=cores))
        with start_local(cores, threads=1) as client:  # an idle cluster would slow the threads
            count(min_support="1%", client=client)  # so that the workers have imported the package
            on_workers, again = best_of(1, partial(count, client=client))
        if again != patterns:
            raise click.ClickException(f"The threads counted {patterns:,}, and the workers {again:,}.")
        yield {
            "case": f"{name}, {support}, {occupancy}",
            "cores": cores,
            "turn": turn,
            "patterns": patterns,
            "threads (s)": on_threads,
            "workers (s)": on_workers,
            "ratio": on_workers / on_threads,
        }


main = command(
    __name__, overhead, options=[click.Option(["--cores"], type=click.IntRange(1), default=2, show_default=True)]
)
