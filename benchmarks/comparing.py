"""What `compare` and `evaluate` cost beside `mine --per`: over the weeks of a year, and in many small segments."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import huodist
from benchmarks.harness import Bench, best_of, command, generated, scratch

_DAYS = 52 * 7
_SEASONAL = 20  # one item in so many sells only in the first half of the year


def weeks(bench: Bench) -> None:
    """With the same thresholds: from a file to a file, and on transactions that are read already.

    The lower the support, the more candidates reach it in one week alone, which `compare` counts in all 52.
    """
    path = _dated("T10I4D100K" if bench.quick else "T10I4D1000K")
    data, output = huodist.read(path, per="day:week"), scratch("rows.parquet")
    cases: list[dict[str, Any]] = [
        {"min_support": "1%"},
        {"min_support": "0.5%", "min_occupancy": 0.3},
        {"min_support": "0.25%"},
        {"min_support": "0.5%", "window": 4},
    ]

    def row(options: dict[str, Any]) -> dict:
        cells: dict[str, Any] = {"options": ", ".join(f"{name}={value}" for name, value in options.items())}
        for name, source in (("file", path), ("read", data)):
            (mining, mined), (comparing, compared) = (
                best_of(bench.repeats, partial(function, source, per="day:week", output=output, **options))
                for function in (huodist.mine, huodist.compare)
            )
            cells |= {"mine rows": len(mined), "compare rows": len(compared)}
            cells |= {f"{name}: mine s": mining, f"{name}: compare s": comparing, f"{name}: ratio": comparing / mining}
        return cells

    bench.table(f"Comparing {len(data):,} transactions by week", map(row, cases))


def small_segments(bench: Bench) -> None:
    """Processor time in 2,000 segments of ten transactions. No command may take over three times what `mine` does."""
    lines = huodist.generate("T5I2D20K", items=50)
    data = huodist.read(lines.append_column("shop", pa.array(lines["transaction"].to_numpy() % 2000)), per="shop")
    mined = huodist.mine(data, min_support=3)
    commands: dict[str, Callable[..., huodist.Result]] = {
        "mine": partial(huodist.mine, min_support=3),
        "mine, details": partial(huodist.mine, min_support=3, details=True),
        "evaluate, the mined patterns": partial(huodist.evaluate, patterns=mined),
        "evaluate, ten in each segment": partial(huodist.evaluate, patterns=[row["items"] for row in mined[:10]]),
        "compare": partial(huodist.compare, min_support=3, significance=1, top=5),
    }

    def timed(function: Callable[..., huodist.Result]) -> tuple[float, int]:
        started = time.process_time()
        rows = len(function(data, threads=1).to_arrow())
        return time.process_time() - started, rows

    best = {name: min(timed(function) for _ in range(max(bench.repeats, 2))) for name, function in commands.items()}
    bench.table(
        "2,000 small segments",
        (
            {"command": name, "rows": rows, "processor s": seconds, "times mine": seconds / best["mine"][0]}
            for name, (seconds, rows) in best.items()
        ),
    )


def _dated(name: str) -> Path:
    lines = pq.read_table(generated(name))
    ids, items = lines["transaction"].to_numpy().astype(np.int64), lines["item"].to_numpy()
    days = ids * _DAYS // (ids.max() + 1)
    lines = lines.append_column("day", pa.array(np.datetime64("2024-01-01") + days))
    pq.write_table(lines.filter((items % _SEASONAL > 0) | (days < _DAYS // 2)), path := scratch("dated.parquet"))
    return path


main = command(__name__, weeks, small_segments)
