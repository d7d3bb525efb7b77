"""Each of the project's targets for speed and memory, beside what this machine reaches."""

import compileall
import sys
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path

import pyarrow.parquet as pq

import huodist
from benchmarks import baselines
from benchmarks.harness import Bench, Run, best_of, command, miners, profiles, run_command, run_huodist, scratch
from benchmarks.harness.data import Case, Data, generated, generated_data, nine_cases, standard
from benchmarks.harness.tables import Row, with_mean

_huomil_runs: dict[Case, Run | None] = {}  # the slowest thing here, and two parts need it


def count(bench: Bench) -> None:
    """`huodist.count` on one thread against HUOMIL, on the nine cases. Target: 90× in the mean."""
    rows = (_counted(bench, case) for case in nine_cases(bench))
    bench.table("Counting on one thread (target: 90× in geometric mean)", with_mean(rows, "× HUOMIL"))


def whole_command(bench: Bench) -> None:
    """From Parquet to Parquet on 2 threads, against HUOMIL in memory. Targets: 24× and 20×."""
    targets = {_sparse(bench): 24, Case(standard("mushroom", bench.data), 30 if bench.quick else 5, 0.3): 20}
    rows = (
        {**case.columns, **miners.compared(bench, _mine(bench, case), HUOMIL=_huomil(bench, case)), "target": target}
        for case, target in targets.items()
    )
    bench.table("The whole command on 2 threads, against HUOMIL, which reads and writes nothing", rows)


def second_thread(bench: Bench) -> None:
    """What a second thread gains, against a second one-thread run beside the first. Target: 90%."""
    dense = Case(generated_data("A37V2D3K"), 60 if bench.quick else 28, 0.3)  # it takes no time to read or build

    def rows(case: Case, phases: Sequence[str]) -> Iterator[Row]:
        alone, threaded, twins = profiles.side_by_side(case, 3 * bench.repeats - 2)
        for phase in phases:
            yield {
                "data": case.data.label,
                "phase": phase,
                "1 thread s": alone[phase],
                "2 threads s": threaded[phase],
                "each of 2 runs s": twins[phase],
                "gain of 2 threads": alone[phase] / threaded[phase],
                "gain of 2 runs": 2 * alone[phase] / twins[phase],
                "ratio": twins[phase] / 2 / threaded[phase],
            }

    both = chain(rows(_sparse(bench), profiles.PHASES), rows(dense, ["search"]))
    bench.table("The second thread (target: a ratio of 0.9)", both)


def simulation(bench: Bench) -> None:
    """Simulated efficiency at 64 cores, on searches of about 10 s. Target: 80%."""
    rows = (row for case in profiles.long_searches(bench) for row in profiles.simulated(bench, case, [64]))
    bench.table("A simulation of 64 cores (target: an efficiency of 0.8)", rows)


def growth(bench: Bench) -> None:
    """1 and 10 million transactions. Targets: 12× the time; 100 MB plus 24 bytes a line."""

    def rows() -> Iterator[Row]:
        first = None
        for case in (_sparse(bench), _sparse(bench, "T10I4D100K" if bench.quick else "T10I4D10M")):
            run, lines = _mine(bench, case), pq.read_metadata(case.data.path).num_rows
            first = first or run
            yield {
                **case.columns,
                "lines": lines,
                "seconds": run.seconds,
                "× the first": run.seconds / first.seconds,
                "peak MB": run.peak_mb,
                "target MB": 100 + 24 * lines / 1e6,
            }

    bench.table("The whole command on ten times the data (target: at most 12× the time)", rows())


def start_up(bench: Bench) -> None:
    """The whole command on the paper's ten transactions. Target: 0.08 s over the imports."""
    case = Case(Data("the paper's example", _papers_example()), 30, 0.3)
    imports = partial(run_command, sys.executable, "-c", "import numpy, pyarrow.parquet")
    turns = [(imports().seconds, _mine(bench, case, repeats=1).seconds) for _ in range(3 * bench.repeats)]
    floor, whole = map(min, zip(*turns, strict=True))
    row = {"whole command s": whole, "importing numpy and pyarrow.parquet s": floor, "over": whole - floor}
    bench.table("Start-up (target: at most 0.08 s over the imports)", [row])


def generator(bench: Bench) -> None:
    """Generating a file on one thread, against pyarrow writing its table. Target: at most 2×."""

    def row(name: str) -> Row:
        table, path = pq.read_table(generated(name)), scratch("written.parquet")
        ours, _ = best_of(bench.repeats, lambda: huodist.generate(name, output=path, threads=1))
        floor, _ = best_of(bench.repeats, lambda: pq.write_table(table, path))
        return {"data": name, "generating s": ours, "pyarrow's writing s": floor, "ratio": ours / floor}

    names = ["T10I4D10K"] if bench.quick else ["T10I4D1000K", "T40I10D100K", "A40V4D100K"]
    bench.table("Generating and writing (target: at most twice pyarrow's writing)", map(row, names))


def _sparse(bench: Bench, name: str | None = None) -> Case:
    return Case(generated_data(name or ("T10I4D10K" if bench.quick else "T10I4D1000K")), 0.05, 0.25)


def _counted(bench: Bench, case: Case) -> Row:
    ours, theirs = (miners.race(bench, case.data, partial(miners.counting, **case.thresholds)), _huomil(bench, case))
    if ours and theirs:
        miners.require_agreement(case.data, huodist=ours.value, huomil=theirs.value[0])
    return {**case.columns, "patterns": ours and ours.value, **miners.compared(bench, ours, HUOMIL=theirs)}


def _huomil(bench: Bench, case: Case) -> Run | None:
    if case not in _huomil_runs:
        thresholds = case.min_support, case.min_occupancy
        _huomil_runs[case] = miners.race_baseline(bench, case.data, baselines.huomil, *thresholds)
    return _huomil_runs[case]


def _mine(bench: Bench, case: Case, repeats: int | None = None) -> Run:
    _compile_bytecode()
    flags = (*case.flags, "--threads", 2, "-o", scratch("patterns.parquet"))
    return run_huodist("mine", *flags, repeats=repeats or bench.repeats)


@cache
def _compile_bytecode() -> None:
    """As installing does. A checkout has none where PYTHONDONTWRITEBYTECODE is set."""
    compileall.compile_dir(Path(huodist.__file__).parent, quiet=1)


def _papers_example() -> Path:
    utilities = "A6 B6 C1,D12 F8,B8 G6,A9 C4 E4 F4,B4 D6 E2,B8 C1 D6,F4 G6,A9 B2 C5,F4 G12,B4 C5 D12"
    baskets = [{entry[0]: int(entry[1:]) for entry in basket.split()} for basket in utilities.split(",")]
    huodist.convert(baskets, output=scratch("example.parquet"))
    return scratch("example.parquet")


main = command(__name__, count, whole_command, second_thread, simulation, growth, start_up, generator)
