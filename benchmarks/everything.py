"""Every function and command against its floor, on every format, at three sizes of three kinds of data.

A floor is what can't be avoided: pyarrow reading the input, the plain search, pyarrow writing the output,
and for a command the imports. The aim is a ratio of 3 at most. Growth is the time for each line and pattern,
over that at the size before, so a job above 1 grows faster than its input and output.
"""

import re
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq

import huodist
from benchmarks.harness import Bench, best_of, command, generated, run_command, run_huodist, scratch
from benchmarks.harness.tables import Row
from benchmarks.reading import awkward_shapes
from benchmarks.writing import write_flat_csv
from huodist.database import export as transactions
from huodist.results import formats

_SEED = 41
_OCCUPANCY, _CONFIDENCE = 0.3, 0.9
_BRIEF = 0.25  # seconds, under which a call is repeated
_SEGMENT = 100  # transactions
_VISITS = 10  # of a customer

Call = Callable[[], Any]
_numbers = count()


@dataclass(frozen=True)
class Sample:
    """Generated data, and supports in percent: for patterns, and for rules, which are far more."""

    name: str
    items: int | None
    percent: float
    rule_percent: float

    @cached_property
    def path(self) -> Path:
        return generated(self.name, self.items, _SEED)

    @cached_property
    def lines(self) -> pa.Table:
        return pq.read_table(self.path)

    @cached_property
    def data(self) -> huodist.Transactions:
        return huodist.read(self.path)

    @cached_property
    def result(self) -> huodist.Result:
        return self.mine()

    @cached_property
    def table(self) -> pa.Table:
        return self.result.to_arrow()

    @cached_property
    def commonest(self) -> Any:
        return self.data.item_ids[int(np.bincount(self.data.whole().items).argmax())].as_py()

    @cached_property
    def export(self) -> pa.Table:
        """The lines with a customer and a quarter for each transaction."""
        numbers = self.lines["transaction"].to_numpy()
        columns = {"customer": numbers % (len(self.data) // _VISITS), "quarter": numbers % 4 + 1}
        return pa.table({name: self.lines[name] for name in self.lines.column_names} | columns)

    @cached_property
    def best(self) -> huodist.Result:
        """As many patterns as a person would act on."""
        return self.mine(min_length=2, min_occupancy=None, top=20)

    @property
    def thresholds(self) -> dict[str, Any]:
        return {"min_support": f"{self.percent}%", "min_occupancy": _OCCUPANCY}

    @property
    def rule_thresholds(self) -> dict[str, Any]:
        return {"min_support": f"{self.rule_percent}%", "min_confidence": _CONFIDENCE}

    @property
    def quarter_thresholds(self) -> dict[str, Any]:
        """A support of one or two transactions would make every subset of a basket a pattern."""
        return self.thresholds | {"min_support": max(round(self.percent / 100 * len(self.data) / 4), 4)}

    def mine(self, **options: Any) -> huodist.Result:
        return huodist.mine(self.data, **self.thresholds | options)

    def search(self, **options: Any) -> pa.Table:
        return self.mine(**options).to_arrow()

    def rules(self, **options: Any) -> pa.Table:
        return huodist.rules(self.data, **self.rule_thresholds | options).to_arrow()


# Small, usual, and ten times that: the transactions grow in the first two, and the patterns in the last.
_SERIES = {
    "sparse": [Sample(f"T12I5D{size}K", 2500, 0.1, 0.2) for size in (3, 30, 300)],
    "dense": [Sample(f"A19V4D{size}", None, 12, 20) for size in ("600", "6K", "60K")],
    "deep": [Sample("A21V4D5K", None, *percents) for percents in ((22, 36), (13, 24), (6.5, 15))],
}


@dataclass(frozen=True)
class Job:
    name: str
    run: Call
    floor: tuple[Call, ...]  # their times add up
    size: int  # lines and patterns


def inputs(bench: Bench) -> None:
    """`read` from each format and shape, `convert` to each format, and `generate`."""
    _compare(bench, "Transactions in and out", _inputs, ("sparse", "dense"))


def searches(bench: Bench) -> None:
    """`mine` with each option, `count`, `evaluate`, `describe`, `rules` and `hide`, on data in memory."""
    _compare(bench, "Searches", _searches, tuple(_SERIES))


def uses(bench: Bench) -> None:
    """`bundles`, `compare`, `recommend`, `match` and `evaluate` of rules, on data in memory."""
    _compare(bench, "Finding and applying", _uses, tuple(_SERIES))


def results(bench: Bench) -> None:
    """A result written to each format and loaded from it, as frames, and as a report."""
    _compare(bench, "Results in and out", _results, ("sparse", "deep"))


def commands(bench: Bench) -> None:
    """Each whole command, from file to file."""
    _compare(bench, "Commands", _commands, ("sparse", "deep"))


def _inputs(sample: Sample) -> Iterator[Job]:
    lines, job = sample.lines, partial(Job, size=len(sample.lines))
    parquet, csv = partial(pq.read_table, sample.path), _written(".csv", partial(pyarrow.csv.write_csv, lines))
    for shape, write in awkward_shapes(lines).items():
        if shape != "a tenth of it":
            path = _written(".parquet", write)
            yield job(f"read Parquet: {shape}", partial(huodist.read, path), (partial(pq.read_table, path),))
    offsets, items = pa.array(sample.data.whole().offsets, pa.int32()), lines["item"].combine_chunks()
    lists = pa.table({"item": pa.ListArray.from_arrays(offsets, items)})
    path = _written(".parquet", partial(pq.write_table, lists))
    yield job("read Parquet: lists", partial(huodist.read, path), (partial(pq.read_table, path),))
    packed = _written(".csv.zst", lambda path: path.write_bytes(pa.compress(csv.read_bytes(), "zstd")))
    spmf = _written(".txt", partial(huodist.convert, sample.data))
    for name, path, table in (("CSV", csv, csv), ("compressed CSV", packed, packed), ("SPMF", spmf, csv)):
        yield job(f"read {name}", partial(huodist.read, path), (partial(pyarrow.csv.read_csv, table),))
    for name, frame in (("Arrow", lines), ("pandas", lines.to_pandas())):
        yield job(f"read {name}", partial(huodist.read, frame), (parquet,))
    baskets = lists["item"].to_pylist()
    yield job("read Python lists", partial(huodist.read, baskets), (partial(pa.array, baskets), parquet))

    export = _written(".parquet", partial(pq.write_table, sample.export))
    for options in ({"customer": "customer"}, {"per": "quarter"}, {"where": "quarter < 3"}, {"focus": "item < 50"}):
        floor = partial(pq.read_table, export)
        yield job(f"read Parquet, {next(iter(options))}", partial(huodist.read, export, **options), (floor,))
    records = _written(".jsonl", partial(lines.to_pandas().to_json, orient="records", lines=True))
    yield job("read JSON Lines", partial(huodist.read, records), (partial(pyarrow.json.read_json, records),))

    for ending in (*transactions.ENDINGS, "/"):
        write = pyarrow.csv.write_csv if ending in (".csv", ".txt") else pq.write_table
        floor = _writing(".floor", partial(write, lines))
        yield job(f"convert to {ending}", _writing(ending, partial(huodist.convert, sample.data)), (floor,))
    generate = partial(huodist.generate, sample.name, items=sample.items, seed=_SEED)
    yield job("generate", _writing(".parquet", lambda path: generate(output=path)), (floor,))


def _searches(sample: Sample) -> Iterator[Job]:
    data, search = sample.data, sample.search
    job = partial(Job, size=len(sample.lines) + len(sample.result))
    yield job("count", partial(huodist.count, data, **sample.thresholds), (search,))
    for options in (
        {"top": 100},
        {"by": "support", "min_occupancy": None},
        {"by": "utility", "min_occupancy": None},
        {"max_length": 3},
        {"include": sample.commonest},
        {"exclude": sample.commonest},
        {"closed": True},
        {"maximal": True},
        {"details": True},
        {"min_lift": 1.1},
        {"min_adjusted_lift": 1.1},
        {"significance": 0.05},
        {"max_repeats": 3},
        {"max_overlap": 0.5},
        {"max_overlap": 0.9},
    ):
        name, value = next(iter(options.items()))
        label = f"{name}={value}" if name in ("by", "max_overlap") else name
        yield job(f"mine, {label}", partial(search, **options), (search,))
    yield job("evaluate", lambda: huodist.evaluate(data, sample.result).to_arrow(), (search,))
    yield job("describe", partial(huodist.describe, data), (search,))

    # The segments' floor is one search of them all, for as short a list.
    shops = sample.lines.append_column("shop", pa.array(sample.lines["transaction"].to_numpy() // _SEGMENT))
    segmented, few = huodist.read(shops, per="shop"), {"min_support": "5%", "max_length": 2}
    whole = partial(huodist.read, shops), partial(search, **few)
    yield job("mine, per segment", lambda: huodist.mine(segmented, **few, top=10).to_arrow(), whole)

    itemsets = partial(search, by="support", min_support=sample.rule_thresholds["min_support"], min_occupancy=None)
    rules = sample.rules()
    job, listing = partial(Job, size=len(sample.lines) + len(rules)), _writing(".floor", partial(pq.write_table, rules))
    yield job("rules", sample.rules, (itemsets, listing))
    yield job("rules, top", partial(sample.rules, top=100), (itemsets,))
    yield job("rules, details", partial(sample.rules, details=True), (itemsets, listing))
    yield job("rules, representative", partial(sample.rules, representative=True), (itemsets,))
    yield job("count_rules", partial(huodist.count_rules, data, **sample.rule_thresholds), (itemsets,))
    for method in ("move", "delete"):
        hide = partial(huodist.hide, data, sensitive=sample.commonest, method=method, **sample.rule_thresholds)
        yield job(f"hide, {method}", hide, (sample.rules,) * 3)  # it mines before, for the item, and after


def _uses(sample: Sample) -> Iterator[Job]:
    data, search, rules = sample.data, sample.search, huodist.rules(sample.data, **sample.rule_thresholds)

    def job(name: str, call: Callable[[], Any], *floor: Call) -> Job:
        rows = call().to_arrow()  # they can be far more than the patterns
        listing = _writing(".floor", partial(pq.write_table, rows))
        return Job(name, lambda: call().to_arrow(), (*floor, listing), len(sample.lines) + len(rows))

    export = huodist.read(sample.export, customer="customer", per="quarter")
    customers = huodist.read(sample.export, customer="customer")
    read = partial(pq.read_table, sample.path)
    yield job("bundles", partial(huodist.bundles, data), search)
    yield job("mine, min_customers", partial(huodist.mine, customers, **sample.thresholds, min_customers=5), search)
    yield job("compare", partial(huodist.compare, export, **sample.quarter_thresholds), search)
    yield job("compare, given patterns", partial(huodist.compare, export, patterns=sample.result), search)
    yield job("evaluate rules", partial(huodist.evaluate, data, rules), sample.rules)
    yield job("recommend", partial(huodist.recommend, data, rules), sample.rules, read)
    yield job("match", partial(huodist.match, data, sample.best), read)
    yield job("match, missing", partial(huodist.match, data, sample.best, missing=1), read)
    yield job("match, by customer", partial(huodist.match, customers, sample.best, by_customer=True), read)
    test = partial(huodist.recommend, data, rules, test=True)
    yield Job("recommend, test", test, (sample.rules, read), len(sample.lines) + len(rules))


def _results(sample: Sample) -> Iterator[Job]:
    result, table, job = sample.result, sample.table, partial(Job, size=len(sample.result))
    parquet, text = _writing(".floor", partial(pq.write_table, table)), partial(write_flat_csv, table)
    for ending in (*formats.STREAMED, "/"):
        is_text = ending in (".csv", ".jsonl", ".txt")
        yield job(f"write {ending}", _writing(ending, result.write), (text if is_text else parquet,))
    yield job("write .parquet, long", _writing(".parquet", partial(result.write, long=True)), (parquet,))
    for ending, read in ((".parquet", pq.read_table), ("/", pq.read_table), (".jsonl", pyarrow.json.read_json)):
        path = _written(ending, result.write)
        yield job(f"load {ending}", partial(_load, path), (partial(read, path),))
    floor = tuple(partial(pyarrow.csv.read_csv, path) for path in text())
    yield job("load .csv", partial(_load, _written(".csv", result.write)), floor)
    yield job("to_pandas", result.to_pandas, (result.to_arrow, table.to_pandas))
    yield job("to_mlxtend", result.to_mlxtend, (result.to_arrow, partial(_frozen_sets, table)))
    yield job("each row", partial(list, result), (result.to_arrow, table.to_pylist))
    yield job("report", _writing(".html", partial(huodist.report, result)), (sample.search, parquet))


def _commands(sample: Sample) -> Iterator[Job]:
    def job(name: str, arguments: tuple, ending: str | None, *floor: Call) -> Job:
        run = partial(run_huodist, name.split()[0], *arguments)
        size = len(sample.lines) + len(sample.result)
        return Job(name, _writing(ending, partial(run, "-o")) if ending else run, (_imports, *floor), size)

    path, search, table = sample.path, sample.search, sample.table
    csv = _written(".csv", partial(pyarrow.csv.write_csv, sample.lines))
    patterns = _written(".parquet", sample.result.write)
    read, load = partial(pq.read_table, path), partial(pq.read_table, patterns)
    write, copy, rules = (_writing(".floor", partial(pq.write_table, t)) for t in (table, sample.lines, sample.rules()))
    mining, ruling = _flags(sample.thresholds), _flags(sample.rule_thresholds)
    text = partial(pyarrow.csv.read_csv, csv), search, partial(write_flat_csv, table)
    yield job("mine", (path, *mining), ".parquet", read, search, write)
    yield job("mine CSV to CSV", (csv, *mining), ".csv", *text)
    yield job("describe", (path,), None, read, search)
    yield job("evaluate", (path, "--patterns", patterns), ".parquet", read, load, search, write)
    yield job("rules", (path, *ruling), ".parquet", read, sample.rules, rules)
    yield job("hide", (path, *ruling, "--sensitive", sample.commonest), ".parquet", read, *[sample.rules] * 3, copy)
    yield job("bundles", (path,), ".parquet", read, search)
    export, best, known = (
        _written(".parquet", partial(pq.write_table, sample.export)),
        _written(".parquet", sample.best.write),
        _written(".parquet", huodist.rules(sample.data, **sample.rule_thresholds).write),
    )
    for name, arguments, work in (
        ("compare", (export, "--per=quarter", *_flags(sample.quarter_thresholds)), search),
        ("recommend", (path, "--rules", known), sample.rules),
        ("match", (path, "--patterns", best), read),
    ):
        rows = pq.read_table(_written(".parquet", partial(run_huodist, name, *arguments, "-o")))
        yield job(name, arguments, ".parquet", read, work, _writing(".floor", partial(pq.write_table, rows)))
    yield job("report", (patterns,), ".html", load)
    yield job("convert", (csv,), ".parquet", text[0], copy)
    yield job("generate", (sample.name, *_flags({"items": sample.items, "seed": _SEED})), ".parquet", copy)
    if sample is _SERIES["sparse"][0]:
        yield job("demo", (), None)


def _compare(bench: Bench, title: str, jobs: Callable[[Sample], Iterator[Job]], series: tuple[str, ...]) -> None:
    kinds = [kind for kind in series if kind in (bench.options["kinds"] or series)]
    bench.table(title, (row for kind in kinds for row in _rows(bench, jobs, kind)))


def _rows(bench: Bench, jobs: Callable[[Sample], Iterator[Job]], kind: str) -> Iterator[Row]:
    """A row for each job, with its sizes side by side."""
    rows: dict[str, dict[str, Any]] = {}
    pace: dict[str, float] = {}
    for size, sample in zip(("small", "usual", "10×"), _SERIES[kind][: 1 if bench.quick else None], strict=False):
        timed = cache(partial(_seconds, bench))  # jobs share their floors
        for job in jobs(sample):
            if re.search(bench.options["only"], job.name):
                seconds, row = _seconds(bench, job.run), rows.setdefault(job.name, {"job": job.name, "data": kind})
                row |= {f"{size} s": seconds, f"{size} ratio": seconds / sum(map(timed, job.floor))}
                if size == "10×":
                    row["growth"] = seconds / job.size / pace[job.name]
                pace[job.name] = seconds / job.size
    yield from rows.values()


def _seconds(bench: Bench, call: Call) -> float:
    first = best_of(1, call)[0]
    return min(first, best_of(bench.repeats - 1, call)[0]) if first < _BRIEF and bench.repeats > 1 else first


def _imports() -> None:
    run_command(sys.executable, "-c", "import numpy, pyarrow.parquet")


def _frozen_sets(table: pa.Table) -> list[frozenset]:
    return list(map(frozenset, table["items"].to_pylist()))


def _load(path: Path) -> pa.Table:
    return huodist.load(path).to_arrow()


def _flags(options: dict[str, Any]) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value is not None]


def _written(ending: str, write: Callable[[Any], Any]) -> Path:
    """A new file, or for the ending "/" a new folder."""
    path = scratch(f"everything-{next(_numbers)}{ending}")
    write(f"{path}/" if ending == "/" else path)
    return path


def _writing(ending: str, write: Callable[[Any], Any]) -> Call:
    def write_and_remove() -> None:
        path = _written(ending, write)
        shutil.rmtree(path) if path.is_dir() else path.unlink()

    return write_and_remove


_OPTIONS = (
    click.Option(["--only"], default="", metavar="REGEX", help="Only the jobs whose names match."),
    click.Option(["--kind", "kinds"], type=click.Choice(list(_SERIES)), multiple=True, help="Only this kind of data."),
)
main = command(__name__, inputs, searches, uses, results, commands, options=_OPTIONS)
