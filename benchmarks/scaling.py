"""How reading, building and searching scale with the data, threads, workers and simulated cores."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import click
from dask.system import CPU_COUNT

from benchmarks.harness import Bench, command, profiles
from benchmarks.harness.data import Case, generated_data
from benchmarks.harness.miners import require_agreement
from benchmarks.harness.plots import plot
from benchmarks.harness.tables import Row
from huodist.runtime.cluster import start_local
from huodist.runtime.runner import Runner
from huodist.runtime.threads import open_runner


def size(bench: Bench) -> None:
    """From 100,000 to 10 million transactions, on all cores or the given scheduler."""
    sizes = bench.options["sizes"] or (("10K", "20K") if bench.quick else ("100K", "300K", "1M", "3M", "10M"))
    cases = (Case(generated_data(f"T10I4D{size}", "T10I4"), 0.05, 0.25) for size in sizes)
    with open_runner(scheduler=bench.options["scheduler"]) as runner:
        rows = (_row(bench, case, runner.cores, {"client": runner.client}) for case in cases)
        _report(bench, "Seconds as the database grows", "transactions", rows)


def threads(bench: Bench) -> None:
    """More and more threads, on a sparse and a dense database."""
    _report(bench, "Seconds on threads", "cores", _on_cores(bench, (open_runner(n) for n in _cores(bench))))


def workers(bench: Bench) -> None:
    """More and more worker processes of one thread, or the given scheduler."""
    address = bench.options["scheduler"]
    places = [open_runner(1), open_runner(scheduler=address)] if address else map(_cluster, _cores(bench))
    _report(bench, "Seconds on a cluster, without its start", "cores", _on_cores(bench, places))


def simulation(bench: Bench) -> None:
    """The search alone, on more cores than this machine has, by a virtual clock."""
    counts = bench.options["cores"] or (4, 16, 64)
    cases = profiles.long_searches(bench)
    rows = (row for case in cases for row in profiles.simulated(bench, case, counts))
    done = bench.table("A simulation of the search on more cores", rows)
    lines = {column: {column: column} for column in ("simulated speed-up", "simulated efficiency")}
    plot(bench.file(".png"), done, "simulated cores", lines)


def _cores(bench: Bench) -> list[int]:
    powers = (2**power for power in range(CPU_COUNT.bit_length()))
    return bench.options["cores"] or sorted({*powers, CPU_COUNT})


@contextmanager
def _cluster(processes: int) -> Iterator[Runner]:
    with start_local(processes, threads=1) as client, open_runner(processes, client=client) as runner:
        yield runner


def _on_cores(bench: Bench, places: Iterable[AbstractContextManager[Runner]]) -> Iterator[Row]:
    sparse, dense = ("T10I4D10K", "A23V5D2K") if bench.quick else ("T10I4D1000K", "A40V4D100K")
    cases = Case(generated_data(sparse), 0.05, 0.25), Case(generated_data(dense), 18, 0.3)
    firsts: dict[Case, Row] = {}
    for place in places:
        with place as runner:
            for case in cases:
                row = _row(bench, case, runner.cores, {"threads": runner.local.cores, "client": runner.client})
                first = firsts.setdefault(case, row)
                require_agreement(case.data, first=first["patterns"], this=row["patterns"])
                yield {**row, "speed-up": first["total"] / row["total"]}


def _row(bench: Bench, case: Case, cores: int, execution: dict[str, Any]) -> Row:
    runs = (profiles.profile(case.data.path, case.thresholds, execution) for _ in range(bench.repeats))
    return {**case.columns, "transactions": case.data.size, "cores": cores, **profiles.best(runs)}


def _report(bench: Bench, title: str, x: str, rows: Iterable[Row]) -> None:
    lines = {"seconds": {phase: phase for phase in profiles.PHASES}}
    plot(bench.file(".png"), bench.table(title, rows), x, lines)


main = command(
    __name__,
    size,
    threads,
    workers,
    simulation,
    options=[
        click.Option(["--size", "sizes"], metavar="D", multiple=True, help="Such as 50M; repeatable."),
        click.Option(["--cores"], type=click.IntRange(1), multiple=True, help="Cores to try; repeatable."),
        click.Option(["--scheduler"], metavar="ADDRESS", help="A running cluster, for size and workers."),
    ],
)
