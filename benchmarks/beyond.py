"""Data beyond memory: the whole command under --memory, on workers, and beside Spark."""

import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import click
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from dask.system import CPU_COUNT

import huodist
from benchmarks.harness import Bench, command, generated, scratch
from benchmarks.harness.extrapolation import Ledger, Machines, simulated
from benchmarks.harness.shop import write_shop
from benchmarks.harness.tables import AtLeast, Row
from benchmarks.harness.timing import best_of
from benchmarks.harness.watching import Watched, watch_mine
from huodist.input.generated.shop import shop_lines
from huodist.runtime import adding
from huodist.runtime.cluster import start_local
from huodist.runtime.progress import watching

_LOW, _HIGH = (("--min-support", support, "--min-occupancy", 0.25) for support in ("0.05%", "0.5%"))
_PLENTY = ("--memory", psutil.virtual_memory().total)
_SHUFFLED_LINES = 2**22  # in a file, drawn from all over the data


def billion(bench: Bench) -> None:
    """A billion lines in 2 GB, against a tenth of them."""
    names, memory = (("T10I4D100K", "T10I4D1M"), "300MB") if bench.quick else (("T10I4D10M", "T10I4D100M"), "2GB")

    def rows() -> Iterator[Row]:
        first = None
        for name in names:
            run = watch_mine(path := _lines(bench, name), *_LOW, "--memory", memory)
            first = first or run
            yield {"data": name, "--memory": memory, **_figures(run, path), "× the first": run.seconds / first.seconds}

    bench.table("Ten times the data under one limit", rows())


def floor(bench: Bench) -> None:
    """The whole command against pyarrow, which only decodes the same files on the same threads."""
    cases = {"T10I4D1M": "300MB"} if bench.quick else {"T10I4D20M": "1GB", "T10I4D100M": "2GB"}
    cases = {bench.options["size"]: "1GB"} if bench.options["size"] else cases

    def rows() -> Iterator[Row]:
        for name, memory in cases.items():
            decoding, _ = best_of(2, partial(_decode, path := _lines(bench, name)))
            for thresholds in (_LOW, _HIGH):
                run = watch_mine(path, *thresholds, "--memory", memory)
                row = {"data": name, "support": thresholds[1], "--memory": memory, **_figures(run, path)}
                yield row | {"decoding s": decoding, "× decoding": run.seconds / decoding}

    bench.table("Against decoding the files", rows())


def shop(bench: Bench) -> None:
    """200 million lines with seasons, returns, text ids and changing items, beside the release of --other."""
    lines, memory = (2 * 10**6, "300MB") if bench.quick else (2 * 10**8, "2GB")
    if not (folder := bench.data / f"shop-{lines}" if bench.data else scratch("shop")).exists():
        write_shop(folder, lines)

    def rows() -> Iterator[Row]:
        for name, columns in (("by amount", ()), ("by customer", ("--customer", "customer", "--time", "time"))):
            run = watch_mine(*(case := (folder, *columns, *_LOW, "--memory", memory)))
            row = {"returns matched": name, **_figures(run, folder)}
            if python := bench.options["other"]:
                _require_same(run, other := watch_mine(*case, python=python))
                row |= {"other s": other.seconds, "times as fast": other.seconds / run.seconds}
            yield row

    bench.table("A shop's year", rows())


def limit(bench: Bench) -> None:
    """Sorted, shuffled, shop-like and dense lines under a limit, against the same in memory."""
    sparse, wide, dense = (
        ("T10I4D1M", "T30I6D300K", "A23V5D400K") if bench.quick else ("T10I4D20M", "T30I6D3M", "A23V5D5M")
    )
    memory = "300MB" if bench.quick else "1GB"
    cases = {
        f"{sparse}, 0.05%": lambda: (_lines(bench, sparse), *_LOW),
        f"{sparse}, 0.5%": lambda: (_lines(bench, sparse), *_HIGH),
        f"{sparse} shuffled, with text ids, 0.05%": lambda: (_shuffled(_lines(bench, sparse)), *_LOW),
        f"{wide} of 50,000 items, 0.05%": lambda: (_lines(bench, wide, 50_000), *_LOW),
        f"{dense}, 15%": lambda: (_lines(bench, dense), "--min-support", "15%", "--min-occupancy", 0.25),
    }
    bench.table(
        "Under a limit, against memory", (_against_memory(name, case(), memory) for name, case in cases.items())
    )


def invoices(bench: Bench) -> None:
    """15 million shuffled invoice lines in 500 MB: copies of --lines, or else of the made-up shop."""
    given = bench.options["lines"]
    lines = pq.read_table(given) if given else pa.table(shop_lines())
    copies, invoice = (
        (1_000_000 if bench.quick else 15_000_000) // len(lines) + 1,
        lines["transaction"].cast(pa.string()),
    )
    with pq.ParquetWriter(path := scratch("invoices.parquet"), _with_ids(lines, invoice).schema) as writer:
        for copy in range(copies):
            writer.write_table(_with_ids(lines, pc.binary_join_element_wise(invoice, str(copy), "-")))
    case = _shuffled(path), "--min-support", "1%", "--min-occupancy", 0.1
    bench.table("Invoices under a limit", [_against_memory(f"{copies} copies", case, "500MB")])


def workers(bench: Bench) -> None:
    """Two workers of 1 GB, against two threads with 2 GB."""
    path = _lines(bench, "T10I4D2M" if bench.quick else bench.options["size"] or "T10I4D20M")
    threads = watch_mine(path, *_LOW, "--threads", 2, "--memory", "2GB")
    cluster = watch_mine(path, *_LOW, "--threads", 2, "--workers", 2, "--memory", "1GB")
    _require_same(threads, cluster)
    row = {"threads s": threads.seconds, "workers s": cluster.seconds, "ratio": cluster.seconds / threads.seconds}
    row |= {"driver and scheduler MB": cluster.driver_mb, "worker MB": cluster.worker_mb}
    row |= {"scratch bytes": cluster.scratch_bytes}
    bench.table("Workers against threads", [row | {"driver's % of processor time": 100 * cluster.driver_part}])


def spark(bench: Bench) -> None:
    """Frequent itemsets from Parquet to Parquet, beside Spark's FP-growth. It needs pyspark and Java."""
    if not find_spec("pyspark"):
        raise huodist.RunError("This part needs pyspark, which the extra `bench` has.")
    name = "T10I4D10K" if bench.quick else bench.options["size"] or "T10I4D1000K"
    path, output, gigabytes = _lines(bench, name), scratch("spark"), psutil.virtual_memory().total // 2**31
    ours = min((watch_mine(path, "--by", "support", "--min-support", "0.05%") for _ in range(3)), key=_seconds)
    program = [
        sys.executable,
        "-m",
        "benchmarks.harness.spark",
        *map(str, (path, 0.0005, output, CPU_COUNT, gigabytes)),
    ]
    try:
        theirs = float(subprocess.run(program, stdout=subprocess.PIPE, timeout=bench.cap, check=True).stdout)
    except subprocess.TimeoutExpired:
        figures = {"Spark s": AtLeast(bench.cap), "× Spark": AtLeast(bench.cap / ours.seconds)}
    else:
        if _itemsets(output, "freq") != _itemsets(ours.result, "support"):
            raise huodist.RunError("Spark found other itemsets.")
        figures = {"Spark s": theirs, "× Spark": theirs / ours.seconds}
    found = pq.read_metadata(ours.result).num_rows
    bench.table("Beside Spark", [{"data": name, "itemsets": found, "huodist s": ours.seconds, **figures}])


def simulation(bench: Bench) -> None:
    """All phases on 8 and 64 workers, simulated from a real run on two."""
    path = _lines(bench, "T10I4D2M" if bench.quick else bench.options["size"] or "T10I4D20M")
    with start_local(2, threads=1) as client:
        count = partial(huodist.count, min_support="0.05%", min_occupancy=0.25, client=client, memory="2GB")
        count(generated("T10I4D2M"))  # so that every process has imported what it needs
        # As on many workers, a task takes five parts, and hands its sum over through the scratch space.
        with mock.patch.multiple(adding, _MANY_TASKS=0, _MOST_PARTS=5):
            with watching(small := Ledger(client)):
                count(generated("T10I4D2M"))
            with watching(ledger := Ledger(client)):
                count(path)

    def rows() -> Iterator[Row]:
        for lines in (10**9, 10**10):
            for machines in (Machines(8), Machines(64)):
                growth = lines / pq.read_metadata(path).num_rows
                phases = list(simulated(small.phases, ledger.phases, growth, machines))
                linear = growth * sum(it.tasks for it in ledger.phases.values()) / (machines.workers * machines.cores)
                row = {
                    "lines": lines,
                    "workers": machines.workers,
                    "simulated s": (took := sum(s for _, s, _ in phases)),
                }
                row |= {"% of linear": 100 * linear / took}
                yield row | {name: f"{seconds:.1f} ({limit})" for name, seconds, limit in phases}

    title = "Simulated: workers of 4 cores, 500 MB/s of scratch and 10 Gbit/s each; seconds and limits by phase"
    bench.table(title, rows())


def _lines(bench: Bench, name: str, items: int | None = None) -> Path:
    """Generated lines. With --data they are kept there, since they take minutes to make."""
    if bench.data is None:
        return generated(name, items)
    if not (path := bench.data / f"{name}-{items or 1000}.parquet").exists():
        huodist.generate(name, items=items, output=path)
    return path


def _decode(path: Path) -> None:
    def decode(group: int) -> None:
        pq.ParquetFile(path, metadata=footer).read_row_group(group, use_threads=False)

    footer = pq.read_metadata(path)
    with ThreadPoolExecutor(CPU_COUNT) as threads:
        list(threads.map(decode, range(footer.num_row_groups)))


def _against_memory(name: str, case: tuple, memory: str) -> Row:
    whole, limited = watch_mine(*case, *_PLENTY), watch_mine(*case, "--memory", memory)
    _require_same(whole, limited)
    row = {"data": name, "--memory": memory, **_figures(limited, case[0])}
    return row | {
        "in memory s": whole.seconds,
        "in memory MB": whole.driver_mb,
        "ratio": limited.seconds / whole.seconds,
    }


def _figures(run: Watched, path: Path) -> Row:
    lines = sum(pq.read_metadata(file).num_rows for file in (path.iterdir() if path.is_dir() else [path]))
    return {
        "lines": lines,
        "s": run.seconds,
        "peak MB": run.driver_mb,
        "scratch bytes a line": run.scratch_bytes / lines,
    }


def _require_same(first: Watched, second: Watched) -> None:
    if not first.same_rows(second):
        raise huodist.RunError(f"{first.result} and {second.result} have different rows.")


def _seconds(run: Watched) -> float:
    return run.seconds


def _with_ids(lines: pa.Table, ids: pa.ChunkedArray) -> pa.Table:
    return lines.set_column(lines.column_names.index("transaction"), "transaction", ids)


def _shuffled(path: Path) -> Path:
    """A folder with the lines in a random order, and with text for the transactions' ids."""
    if (folder := path.with_suffix(".shuffled")).exists():
        return folder
    lines = pq.read_table(path).combine_chunks()
    order = np.random.default_rng(0).permutation(len(lines))
    folder.mkdir()
    for start in range(0, len(lines), _SHUFFLED_LINES):
        part = lines.take(order[start : start + _SHUFFLED_LINES])
        ids = pc.binary_join_element_wise("R", part["transaction"].cast(pa.string()), "")
        pq.write_table(_with_ids(part, ids), folder / f"{start}.parquet")
    return folder


def _itemsets(path: Path, support: str) -> dict[frozenset, int]:
    table = pq.read_table(path)
    return dict(zip(map(frozenset, table["items"].to_pylist()), table[support].to_pylist(), strict=True))


main = command(
    __name__,
    billion,
    floor,
    shop,
    limit,
    invoices,
    workers,
    spark,
    simulation,
    options=[
        click.Option(
            ["--size"], metavar="NAME", help="Other generated data, for floor, workers, spark and simulation."
        ),
        click.Option(["--other"], metavar="PYTHON", help="The interpreter of another release, for shop."),
        click.Option(
            ["--lines"], type=click.Path(exists=True), help="Invoice lines as Parquet, with the default columns."
        ),
    ],
)
