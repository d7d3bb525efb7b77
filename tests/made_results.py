"""Results that are put together by hand, for the tests of everything that shows or stores one."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from huodist.model.about import LeftOut, Origin
from huodist.model.arrays import offsets_of
from huodist.model.patterns import Patterns
from huodist.model.rows import Catalog, pattern_batch
from huodist.results.result import About, Result

HOSTILE = [
    "<script>window.hacked = 1</script>",
    "</script><img src=x onerror='window.hacked = 1'>",
    "<a href='x'>link</a> &amp; $1 $2",
    "=1+1",
    "a;=1+1",
    "[red]:smile:[/red]",
    "\x1b[2J\x9b2J\x07",
    'say "hi", \\ then\nleave',
    "{{ 7 * 7 }} %{x}",
    "紅茶 🍵",
]

ABOUT = About(
    options={"min_support": "3%", "min_occupancy": 0.3, "exclude": ["gift wrap"], "closed": True},
    min_support=3,
    transactions=100,
    items=7,
    origin=Origin(
        sources=("sales.csv",),
        lines=420,
        columns={"transaction": "Invoice", "item": "Code"},
        left_out=(LeftOut("returns", 12, -80.5),),
    ),
)


def patterns(item_lists, explain=None, options=None, **columns):
    """Rows with these items, whose support and occupancy fall from one to the next."""
    count = len(item_lists)
    falling = {"support": np.arange(count, 0, -1) + 2, "occupancy": np.linspace(0.9, 0.3, count)}
    names = {"names": columns.pop("names")} if "names" in columns else {}
    table = pa.table({"items": item_lists, **names, **falling, **columns})
    return Result.of(table, ABOUT if options is None else replace(ABOUT, options=options), explain)


def rules():
    table = pa.table(
        {
            "antecedent": [[1], [2, 3]],
            "consequent": [[2], [1]],
            "support": [2, 4],
            "confidence": [1.0, 0.5],
            "lift": [2.5, 1.25],
            "leverage": [0.012, 0.008],
            "conviction": [math.inf, 1.2],
        }
    )
    return Result.of(table, replace(ABOUT, kind="rules", by="confidence"))


def generated(item_ids, names=None, rows=1000, batch_rows=300, length=3):
    """Random patterns that are built batch by batch, as those of a search are."""
    random = np.random.default_rng(1)
    steps = random.integers(1, len(item_ids) // length + 1, (rows, length))
    codes = (steps.cumsum(axis=1) - 1).astype(np.int32).ravel()
    support = random.integers(3, 100, rows)
    found = Patterns(offsets_of(np.full(rows, length)), codes, support, np.linspace(1, 0.1, rows))
    catalog = Catalog(pa.array(item_ids), names and pa.array(names))

    def batch(start, stop):
        return pattern_batch(catalog, found.take(np.arange(start, min(stop, rows))), "occupancy")

    def batches():
        return (batch(start, start + batch_rows) for start in range(0, rows, batch_rows))

    return Result(batch(0, 0).schema, rows, batches, ABOUT)
