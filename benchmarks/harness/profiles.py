"""A run of huodist, phase by phase: on real cores, and on simulated ones."""

import multiprocessing
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import huodist
from benchmarks.harness.bench import Bench
from benchmarks.harness.data import Case, generated_data
from benchmarks.harness.simulation import VirtualCores, task_overhead
from benchmarks.harness.tables import Row
from benchmarks.harness.timing import Phases, best_of
from huodist.database.segments import Scope
from huodist.model.patterns import Question
from huodist.runtime.progress import watching
from huodist.runtime.threads import Threads
from huodist.search.tasks import ALL_TECHNIQUES, Search, Techniques, count_patterns

PHASES = ("read", "build", "search", "total")

Profile = dict[str, float]


def profile(path: Path, thresholds: dict[str, Any], execution: dict[str, Any]) -> Profile:
    """The seconds of each phase of reading the file and counting its patterns, and their number."""
    phases, started = Phases(), time.perf_counter()
    with watching(phases):
        patterns = huodist.count(path, **thresholds, **execution)
    total = time.perf_counter() - started
    read, search = phases.seconds["read"], phases.seconds["search"]
    build = total - read - search  # with the support pass, and all else between the two
    return {"patterns": patterns, "read": read, "build": build, "search": search, "total": total}


def best(profiles: Iterable[Profile]) -> Profile:
    """Each phase at its fastest."""
    first, *rest = profiles
    return {phase: min(each[phase] for each in (first, *rest)) for phase in first}


def side_by_side(case: Case, repeats: int) -> tuple[Profile, Profile, Profile]:
    """The run on one thread, on two threads, and on one thread while a twin does the same beside it."""
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:

        def at_once(*threads: int) -> Profile:
            runs = [pool.submit(profile, case.data.path, case.thresholds, {"threads": n}) for n in threads]
            done = [run.result() for run in runs]
            return {phase: sum(each[phase] for each in done) / len(done) for phase in PHASES}

        at_once(1, 1)  # both processes start, and import the package
        rounds = [(at_once(1), at_once(2), at_once(1, 1)) for _ in range(repeats)]
    alone, threaded, twins = map(best, zip(*rounds, strict=True))
    return alone, threaded, twins


def long_searches(bench: Bench) -> list[Case]:
    """Sparse and dense searches of 10 s or more: two with small conditional lists, and two with large ones."""
    if bench.quick:
        return [Case(generated_data("T20I6D10K"), 0.1, 0.3), Case(generated_data("A23V5D2K"), 5, 0.3)]
    cases = [("T10I4D1000K", 0.0003, 0.25), ("A37V2D3K", 18, 0.3), ("T40I10D150K", 0.1, 0.3), ("A40V4D100K", 10, 0.3)]
    return [Case(generated_data(name), support, occupancy) for name, support, occupancy in cases]


def simulated(
    bench: Bench, case: Case, counts: Iterable[int], techniques: Techniques = ALL_TECHNIQUES
) -> Iterator[Row]:
    """The search on each number of virtual cores, against the real search on one thread."""
    question = Question("occupancy", case.min_support, case.min_occupancy)
    search = Search.of(Scope.of(case.data.transactions), question, Threads(1), techniques=techniques)
    overhead = task_overhead(search.within(*search.waves))  # which builds the lists
    one_core, patterns = best_of(bench.repeats, lambda: count_patterns(search, Threads(1)))
    for cores in counts:
        runner, started = VirtualCores(cores, overhead), time.perf_counter()
        with runner.pacing_reports():
            found = count_patterns(search, runner)
        if found != patterns:
            raise huodist.RunError(f"The search on {cores} simulated cores found other patterns.")
        planning = time.perf_counter() - started - runner.real_seconds
        seconds = planning + runner.seconds
        yield {
            **case.columns,
            "real s on 1 core": one_core,
            "simulated cores": cores,
            "tasks": runner.tasks,
            "simulated s": seconds,
            "simulated speed-up": one_core / seconds,
            "simulated efficiency": one_core / seconds / cores,
        }
