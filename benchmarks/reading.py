"""Reading ten million lines from each format and in awkward shapes, against pyarrow doing the least."""

import sys
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq

import huodist
from benchmarks.harness import Bench, best_of, command, generated, run_command, scratch
from huodist.input.cells.arrow import distinct

_THREADS = (1, 2)
_WIDTH = 10  # items in a basket


def formats(bench: Bench) -> None:
    """One database as Parquet, CSV, SPMF text and frames.

    The floor is `pyarrow.parquet.read_table` for Parquet and frames, and `pyarrow.csv.read_csv` for text,
    on as many threads. "Beyond Parquet" is the time that a format adds, in units of its floor.
    """
    parquet = _database(bench)
    table = pq.read_table(parquet)
    csv, spmf = scratch("lines.csv"), scratch("spmf.txt")
    pyarrow.csv.write_csv(table, csv)
    huodist.convert(parquet, spmf)
    sources = {"Parquet": parquet, "CSV": csv, "SPMF": spmf, "Arrow": table, "pandas": table.to_pandas()}
    rows = (row for threads in _THREADS for row in _compare(bench, sources, threads))
    bench.table(f"Reading {len(table):,} lines", rows)


def _compare(bench: Bench, sources: dict, threads: int) -> Iterator[dict]:
    pa.set_cpu_count(threads)
    options = pyarrow.csv.ReadOptions(use_threads=threads > 1)
    table_floor, _ = best_of(bench.repeats, partial(pq.read_table, sources["Parquet"], use_threads=threads > 1))
    text_floor, _ = best_of(bench.repeats, partial(pyarrow.csv.read_csv, sources["CSV"], options))
    for name, source in sources.items():
        seconds, read = best_of(bench.repeats, partial(huodist.read, source, threads=threads))
        if name == "Parquet":
            parquet_seconds, expected = seconds, read
        floor = text_floor if name in ("CSV", "SPMF") else table_floor
        yield {
            "source": name,
            "threads": threads,
            "seconds": seconds,
            "floor s": floor,
            "beyond Parquet": (seconds - parquet_seconds) / floor,
            "equal": np.array_equal(read.whole().items, expected.whole().items) and read.amounts == expected.amounts,
        } | (_memory(source, threads, read.entries) if isinstance(source, Path) else {})


def shapes(bench: Bench) -> None:
    """The same lines as Parquet that is shuffled, has text ids, is in many files, and so on."""
    table = pq.read_table(_database(bench))
    bench.table("Reading Parquet in awkward shapes", _shapes(bench, table))


def awkward_shapes(table: pa.Table) -> dict[str, Callable[[Path], None]]:
    """For each shape, what writes the lines in it."""
    random, lines = np.random.default_rng(0), np.arange(len(table))
    shuffled = random.permutation(lines)
    texts = _with(table, **{name: _as_text(table[name], name[0]) for name in ("transaction", "item")})
    return {
        "as generated": partial(pq.write_table, table),
        "a tenth of it": partial(pq.write_table, table[: len(table) // 10]),
        "one row group": partial(pq.write_table, table, row_group_size=len(table)),
        "shuffled": lambda path: pq.write_table(table.take(shuffled), path),
        "text ids": partial(pq.write_table, texts),
        "text ids, shuffled": lambda path: pq.write_table(texts.take(shuffled), path),
        "an item for every 10 lines": partial(pq.write_table, _with(table, item=shuffled // 10 * 7919)),
        "baskets of 100,000": partial(pq.write_table, _with(table, transaction=lines // 10**5, item=shuffled % 10**6)),
        "baskets of 1": partial(pq.write_table, _with(table, transaction=lines)),
        "files of 1,000 lines": partial(_write_parts, table),
    }


def _shapes(bench: Bench, table: pa.Table) -> Iterator[dict]:
    for number, (name, write) in enumerate(awkward_shapes(table).items()):
        write(path := scratch(f"shape-{number}.parquet"))
        row: dict = {"shape": name}
        for threads in _THREADS:
            row[f"{threads} thread s"], read = best_of(bench.repeats, partial(huodist.read, path, threads=threads))
        yield row | _memory(path, _THREADS[-1], read.origin.lines)


def readers(bench: Bench) -> None:
    """Ten million entries in each shape and source, on one thread, against the library's parser on the same file.

    "Lists" is the time for the same baskets as an Arrow table of lists, which is all that comes after the parser.
    "Added" is what the shape takes beyond that, in units of the parser's time. The aim is 2 at most.
    """
    count = 10**4 if bench.quick else 10**6
    bench.table(f"Reading {count * _WIDTH:,} entries in each shape", _readers(bench, count))


def _readers(bench: Bench, count: int) -> Iterator[dict]:
    pa.set_cpu_count(1)
    items = np.random.default_rng(0).integers(0, 10, (count, _WIDTH)) + np.arange(_WIDTH) * 10
    lists = pa.LargeListArray.from_arrays(np.arange(count + 1) * _WIDTH, items.ravel())
    after, _ = best_of(bench.repeats, partial(huodist.read, pa.table({"item": lists}), threads=1))
    for name, source, options, parser in _sources(items, lists):
        seconds, read = best_of(bench.repeats, partial(huodist.read, source, threads=1, **options))
        row = {"shape": name, "seconds": seconds, "lists s": after, "equal": read.origin.lines == items.size}
        if parser:
            floor, _ = best_of(bench.repeats, partial(parser, source))
            row |= {"parser s": floor, "in all": seconds / floor, "added": (seconds - after) / floor}
        yield row


def _sources(items: np.ndarray, lists: pa.Array) -> Iterator[tuple[str, Any, dict, Callable | None]]:
    import pandas as pd
    import scipy.sparse

    def saved(name: str, write: Callable[[Path], object]) -> Path:
        write(path := scratch(name))
        return path

    def each(separator: str, before: str = "", after: str = "") -> pa.Array:
        joined = pc.binary_join(names.cast(pa.list_(pa.string())), separator)
        return pc.binary_join_element_wise(before, joined, after, "")

    def text(name: str, lines: pa.Array, separator: str = "\n", around: str = "%s") -> Path:
        return saved(name, lambda path: path.write_text(around % separator.join(lines.to_pylist())))

    def table(name: str, cells: pa.Table) -> Path:
        return saved(name, partial(pq.write_table if name.endswith("parquet") else pyarrow.csv.write_csv, cells))

    csv, parquet, json = pyarrow.csv.read_csv, pq.read_table, pyarrow.json.read_json
    names = pa.LargeListArray.from_arrays(lists.offsets, _as_text(lists.values, "item"))
    cells = pa.table({f"c{at}": names.values.take(np.arange(at, items.size, _WIDTH)) for at in range(_WIDTH)})
    for shape in ("attributes", "wide"):
        yield f"{shape}, CSV", table("cells.csv", cells), {"format": shape}, csv
        yield f"{shape}, Parquet", table("cells.parquet", cells), {"format": shape}, parquet
    for name, joined in (("joined", each(", ")), ("printed lists", each("', '", "['", "']"))):
        yield f"{name}, CSV", table("joined.csv", pa.table({"item": joined})), {"item_separator": ","}, _split
    structs = pa.LargeListArray.from_arrays(lists.offsets, pa.StructArray.from_arrays([names.values], ["sku"]))
    yield "structs, Parquet", table("structs.parquet", pa.table({"lines": structs})), {"item": "lines.sku"}, parquet
    records = each('"}, {"sku": "', '{"lines": [{"sku": "', '"}]}')
    yield "JSON Lines", (lines := text("orders.jsonl", records)), {"item": "lines.sku"}, json
    yield "JSON array", text("orders.json", records, ",", "[%s]"), {"item": "lines.sku"}, lambda _: json(lines)
    yield "SPMF with names", text("names.txt", each("\t", "", ":10:" + "\t".join("1" * _WIDTH))), {}, _tabbed
    packed = saved("cells.zip", partial(_pack, table("cells.csv", cells)))
    yield "wide, zip", packed, {"format": "wide"}, _unpacked
    matrix = scipy.sparse.csr_array((np.ones(items.size, np.int8), items.ravel(), lists.offsets))
    onehot = pa.table({f"c{at}": column for at, column in enumerate(matrix.toarray().T)})
    yield "one-hot, CSV", table("onehot.csv", onehot), {"format": "onehot"}, csv
    yield "one-hot, Parquet", table("onehot.parquet", onehot), {"format": "onehot"}, parquet
    yield "NumPy", matrix.toarray(), {}, scipy.sparse.csr_array
    yield "SciPy", matrix, {}, None
    yield "sparse pandas", pd.DataFrame.sparse.from_spmatrix(matrix), {"format": "onehot"}, None


def _split(path: Path) -> pa.ChunkedArray:
    return pc.split_pattern(pyarrow.csv.read_csv(path)["item"], ",")


def _tabbed(path: Path) -> pa.Table:
    return pyarrow.csv.read_csv(
        path, pyarrow.csv.ReadOptions(autogenerate_column_names=True), pyarrow.csv.ParseOptions(delimiter="\t")
    )


def _unpacked(path: Path) -> pa.Table:
    with zipfile.ZipFile(path) as archive, archive.open("cells.csv") as file:
        return pyarrow.csv.read_csv(file)


def _pack(file: Path, path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(file, "cells.csv")


def numbering(bench: Bench) -> None:
    """Numbering ten million shuffled ids on one thread, against Arrow's `dictionary_encode`."""
    bench.table("Numbering ids", _numbering(bench, 10**5 if bench.quick else 10**7))


def _numbering(bench: Bench, size: int) -> Iterator[dict]:
    for count in (1000, size // 10):
        numbers = pa.array(np.random.default_rng(0).integers(0, count, size) * 7919 * 10**6)
        for kind, ids in (("integers", numbers), ("text", _as_text(numbers, "id"))):
            seconds, coded = best_of(bench.repeats, partial(distinct, ids))
            floor, encoded = best_of(bench.repeats, partial(pc.dictionary_encode, ids))
            row = {
                "ids": kind,
                "distinct": count,
                "seconds": seconds,
                "Arrow s": floor,
                "times as fast": floor / seconds,
            }
            yield row | {"equal": np.array_equal(coded.positions, encoded.indices)}


def rules(bench: Bench) -> None:
    """What matching returns, comparing files and scratch space add to a read, on two threads.

    Every 50th line comes back in a transaction of its own. Each customer has ten transactions.
    """
    table = pq.read_table(_database(bench))
    table = _with(table, customer=pc.divide(table["transaction"], 10))
    back = table.take(np.arange(0, len(table), 50))
    numbers = pa.array(np.arange(len(back)) + pc.max(table["transaction"]).as_py() + 1, table["transaction"].type)
    back = _with(back, transaction=numbers, quantity=pc.negate(back["quantity"]))
    pq.write_table(pa.concat_tables([table, back]), returned := scratch("returned.parquet"))
    _write_parts(table.take(np.random.default_rng(0).permutation(len(table))), spread := scratch("spread"), 10**5)
    cases = {
        "returns": (returned, {}, {"returns": "ignore"}),
        "returns, by customer": (returned, {"customer": "customer"}, {"returns": "ignore"}),
        "comparing files of shuffled lines": (spread, {}, {"duplicates": "sum"}),
        "scratch space, sorted": (_database(bench), {"memory": "300MB"}, {"memory": None}),
        "scratch space, shuffled": (spread, {"memory": "400MB"}, {"memory": None}),
    }
    bench.table("What the rules add to a read", (_added(bench, name, *case) for name, case in cases.items()))


def _added(bench: Bench, name: str, source: Path, options: dict, without: dict) -> dict:
    seconds, read = best_of(bench.repeats, partial(huodist.read, source, threads=2, **options))
    floor, _ = best_of(bench.repeats, partial(huodist.read, source, threads=2, **options | without))
    return {
        "with": name,
        "seconds": seconds,
        "without s": floor,
        "ratio": seconds / floor,
        "partitions": len(read.partitions),
    }


def _database(bench: Bench) -> Path:
    return generated("T10I4D10K" if bench.quick else "T10I4D1000K")


def _with(table: pa.Table, **columns: object) -> pa.Table:
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def _as_text(ids: pa.ChunkedArray, prefix: str) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(prefix, ids.cast(pa.string()), "-")


def _write_parts(table: pa.Table, folder: Path, lines: int = 1000) -> None:
    folder.mkdir()
    for start in range(0, len(table), lines):
        pq.write_table(table.slice(start, lines), folder / f"{start}.parquet")


def _memory(path: Path, threads: int, lines: int) -> dict:
    """The peak of a process that only reads, and the budget of 200 MB + 40 bytes a line."""
    code = f"import huodist, sys; huodist.read(sys.argv[1], threads={threads})"
    peak = run_command(sys.executable, "-c", code, path).peak_mb
    return {"peak MB": peak, "budget MB": 200 + 40 * lines / 1e6}


main = command(__name__, formats, shapes, readers, numbering, rules)
