"""Awkward inputs under --memory 300MB: each keeps within it, or is refused with a --memory that it keeps within."""

import gzip
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import xlsxwriter

from benchmarks.harness import Bench, command, scratch
from benchmarks.harness.tables import Row

_CAP = 6 * 10**9  # bytes that a run may allocate, so that a fault can't take the machine down
_SECONDS = 300
_MINE = "mine --min-support 1% --no-values -o found.parquet"
_COMPARE = "compare --per shop --min-support 2 --max-length 2 --significance 1 -o found.parquet"
_LINES = '{"transaction": 1, "item": "tea"}\n'
# A small process starts each run, because a child's peak begins at the size of its parent.
_CAPPED = f"""
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_DATA, ({_CAP}, {_CAP}))
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, timeout={_SECONDS})
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def limits(bench: Bench) -> None:
    """Many ids, columns, rows of a result, huge baskets, unused JSON fields and sheets, and blank text."""
    cases: list[tuple[str, Callable[[Path], object], str]] = [
        ("keys.jsonl", _changing_keys, _MINE),
        ("deep.jsonl", _deep, _MINE),
        ("unused-sheet.xlsx", partial(_stray_cell, "Notes", "XFD1048576"), _MINE),
        ("used-sheet.xlsx", partial(_stray_cell, "Sales", "H1048576"), _MINE),
        ("blank.csv.gz", partial(_repeated, "transaction,item\n1,tea\n", "\n", 10**9), _MINE),
        ("spaces.csv.gz", partial(_repeated, "transaction,item\n1,tea\n", " ", 10**9), _MINE),
        ("blank.jsonl.gz", partial(_repeated, _LINES, "\n", 10**9), _MINE),
        ("orders.json", _orders, f"{_MINE} --transaction orders.transaction --item orders.item"),
        ("customers.parquet", _customers, f"{_MINE} --customer customer --min-customers 5"),
        ("items.parquet", _items, _MINE),
        ("items.parquet", _items, "recommend -o found.parquet"),
        ("columns.csv", _columns, "bundles --transaction c0 --item c1 --no-values -o found.parquet"),
        ("columns.csv", _columns, f"{_MINE} --format onehot"),
        ("columns.parquet", _columns, f"{_MINE} --format onehot"),
        ("segments.parquet", _segments, _COMPARE),
        ("segments.parquet", _segments, f"{_COMPARE} --report found.html"),
        ("one-group.parquet", lambda path: pq.write_table(_lines(4_500_000), path, row_group_size=2**23), _MINE),
        ("dense.txt", lambda path: path.write_text(" ".join(map(str, range(25)))), "mine --min-support 1 -o found/"),
        ("one-basket.csv.gz", partial(_repeated, "transaction,item\n", "1,tea\n1,mug\n", 26 * 10**6), _MINE),
    ]

    def rows() -> Iterator[Row]:
        for name, write, arguments in cases[:2] if bench.quick else cases:
            if bench.sets and not name.startswith(bench.sets):
                continue
            if not (path := scratch(name)).exists():
                write(path)
            row, said = _run(path, arguments, 300)
            yield row
            if named := re.search(r"Or give --memory (\d+)MB", said):
                yield _run(path, arguments, int(named[1]))[0]

    bench.table("Keeping within --memory", rows())


def _run(path: Path, arguments: str, megabytes: int) -> tuple[Row, str]:
    """The figures of one run, and what it said."""
    words = [sys.executable, "-P", "-m", "huodist", *arguments.split(), str(path), "--memory", f"{megabytes}MB"]
    (folder := scratch(f"run-{time.monotonic_ns()}")).mkdir()
    started = time.perf_counter()
    run = subprocess.run(
        [sys.executable, "-c", _CAPPED, *words], cwd=folder, capture_output=True, text=True, check=False
    )
    peak = int(run.stdout or 0) * 1024 / 1e6
    said = " ".join(run.stderr.rpartition("huodist: ")[2].replace(f"{path.parent}/", "").split())
    return {
        "input": path.name,
        "command": words[4],
        "--memory MB": megabytes,
        "peak MB": peak,
        "holds": "yes" if 0 < peak <= megabytes else "NO",
        "seconds": time.perf_counter() - started,
        "outcome": said[:70] if run.returncode else "a result",
    }, said


def _lines(count: int) -> pa.Table:
    """Baskets of three, from a thousand items."""
    return pa.table({"transaction": np.arange(count) // 3, "item": np.random.default_rng(0).zipf(1.3, count) % 1000})


def _named(start: str, numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(start, numbers.cast(pa.string()), "")


def _customers(path: Path) -> None:
    lines = _lines(3 * 1_300_000)
    pq.write_table(lines.append_column("customer", _named("customer-", lines["transaction"])), path)


def _items(path: Path) -> None:
    lines = _lines(3 * 950_000)
    items = pc.if_else(np.arange(len(lines)) % 3 > 0, lines["item"], lines["transaction"])
    pq.write_table(lines.set_column(1, "item", _named("item-", items)), path)


def _columns(path: Path) -> None:
    cells = (np.random.default_rng(0).random((5000, 5000)) < 0.005).astype(np.int8)
    table = pa.table({f"c{at}": column for at, column in enumerate(cells)})
    (pyarrow.csv.write_csv if path.suffix == ".csv" else pq.write_table)(table, path)


def _segments(path: Path) -> None:
    baskets, items = np.arange(300_000) // 6, np.random.default_rng(0).integers(0, 114, 300_000)
    pq.write_table(pa.table({"transaction": baskets, "item": items, "shop": baskets % 2500}), path)


def _changing_keys(path: Path) -> None:
    records = (line | {"meta": {f"key{at}": 1}} for at, line in enumerate(_lines(25_000).to_pylist()))
    path.write_text("\n".join(map(json.dumps, records)))


def _deep(path: Path) -> None:
    path.write_text(_LINES.replace("}", ', "unused": ' + '{"a":' * 900 + "1" + "}" * 901))


def _orders(path: Path) -> None:
    path.write_text(json.dumps({"orders": _lines(1_050_000).to_pylist()}))


def _stray_cell(sheet: str, cell: str, path: Path) -> None:
    with xlsxwriter.Workbook(path) as book:
        sheets = {name: book.add_worksheet(name) for name in ("Sales", "Notes")}
        sheets["Sales"].write_column("A1", ["transaction", 1, 1, 2])
        sheets["Sales"].write_column("B1", ["item", "tea", "mug", "tea"])
        sheets["Notes"].write("A1", "Exported on Monday")
        sheets[sheet].write(cell, "stray")


def _repeated(start: str, text: str, times: int, path: Path) -> None:
    path.write_bytes(gzip.compress(start.encode()) + gzip.compress(text.encode() * 10**6) * (times // 10**6))


main = command(__name__, limits)
